route:
  receiver: tickets
  # One message lists all of a deployment's faulty sensors.
  group_by: [deployment, alertname]
  group_wait: 1m
  group_interval: 15m
  repeat_interval: 24h
  routes:
    - receiver: on-call
      matchers: [severity = critical]
      group_wait: 30s
      group_interval: 5m
      repeat_interval: 4h
    - receiver: record
      matchers: [severity = info]

# Alerts show at http://localhost:9093 as they are. To have them sent, give a receiver a way, such as
#   webhook_configs: [{url: "https://example.org/hooks/roadcast"}]
receivers:
  - name: on-call
  - name: tickets
  - name: record

# A cause silences its symptoms.
inhibit_rules:
  - source_matchers: [alertname =~ "RoadcastStoreDown|RoadcastBrokerDown"]
    target_matchers: [alertname =~ "RoadcastFeedOutage|RoadcastConsumerBehind"]
    equal: [deployment]
  - source_matchers: [alertname = RoadcastStoreDown]
    target_matchers: [alertname =~ "RoadcastNoLeader|RoadcastTrainer.*|RoadcastRequestsFailing"]
    equal: [deployment]
  - source_matchers: [alertname = RoadcastFeedOutage]
    target_matchers: [alertname =~ "RoadcastSensorFault|RoadcastManySensorsFaulty"]
    equal: [deployment]
  - source_matchers: [alertname = RoadcastManySensorsFaulty]
    target_matchers: [alertname = RoadcastSensorFault, state = silent]
    equal: [deployment]
