# Replicas report the same fleet figures, so those take `max`. Their own counters take `sum`.
# Severities: critical wakes somebody, warning is for the working day, info is for the record.
groups:
  - name: roadcast-service
    rules:
      - alert: RoadcastDown
        expr: max by (deployment) (up{job="roadcast"}) == 0 or absent(up{job="roadcast"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica answers, so no forecasts are served.
          runbook: docs/runbook.md#roadcastdown

      - alert: RoadcastStoreDown
        expr: min by (deployment) (roadcast_store_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The store does not answer, so no counts are accepted.
          runbook: docs/runbook.md#roadcaststoredown

      - alert: RoadcastBrokerDown
        expr: min by (deployment) (roadcast_broker_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Kafka does not answer. Forecasts are still served over HTTP.
          runbook: docs/runbook.md#roadcastbrokerdown

      - alert: RoadcastNoLeader
        expr: max by (deployment) (roadcast_leader) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No replica is training, repairing or publishing.
          runbook: docs/runbook.md#roadcastnoleader

      - alert: RoadcastTrainerRestarting
        expr: sum by (deployment) (increase(roadcast_trainer_restarts_total[1h])) > 2
        labels: {severity: warning}
        annotations:
          summary: The trainer has died more than twice in an hour.
          runbook: docs/runbook.md#roadcasttrainerrestarting

      - alert: RoadcastTrainerBehind
        expr: max by (deployment) (roadcast_trainer_lag_seconds) > 2 * 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Training and repair are {{ $value | humanizeDuration }} behind the counts.
          runbook: docs/runbook.md#roadcasttrainerbehind

      - alert: RoadcastRequestsFailing
        expr: |
          sum by (deployment) (rate(roadcast_request_seconds_count{status=~"5.."}[10m]))
            / sum by (deployment) (rate(roadcast_request_seconds_count[10m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests end in a server error."
          runbook: docs/runbook.md#roadcastrequestsfailing

  - name: roadcast-feed
    rules:
      # It outlasts the silence by ten minutes, to go on inhibiting while the sensors' alerts clear.
      - alert: RoadcastFeedOutage
        expr: min by (deployment) (max_over_time(roadcast_feed_silence_seconds[10m])) > 45 * 60
        labels: {severity: critical}
        annotations:
          summary: No counts have arrived for three intervals or more. Forecasts follow the profiles.
          runbook: docs/runbook.md#roadcastfeedoutage

      - alert: RoadcastRejectingRecords
        expr: |
          sum by (deployment, reason) (rate(roadcast_counts_rejected_total[30m]))
            > on (deployment) group_left ()
          0.02 * (
            sum by (deployment) (rate(roadcast_counts_accepted_total[30m]))
              or 0 * max by (deployment) (roadcast_segments)
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over 2% of records are refused as {{ $labels.reason }}.
          runbook: docs/runbook.md#roadcastrejectingrecords

      - alert: RoadcastConsumerBehind
        expr: |
          sum by (deployment) (roadcast_consumer_lag_records)
            > 2 * max by (deployment) (roadcast_segments) + 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than two intervals' worth of records are waiting in Kafka.
          runbook: docs/runbook.md#roadcastconsumerbehind

      # These two happen at start-up, before the first scrape, where `increase` would miss them.
      - alert: RoadcastOffsetGap
        expr: |
          count by (deployment) (
            roadcast_kafka_offset_gaps_total > 0
              unless roadcast_kafka_offset_gaps_total == roadcast_kafka_offset_gaps_total offset 1h
          )
        labels: {severity: warning}
        annotations:
          summary: Kafka deleted records before they were read, so counts are missing.
          runbook: docs/runbook.md#roadcastoffsetgap

      - alert: RoadcastReplaying
        expr: |
          count by (deployment) (
            roadcast_kafka_replays_total > 0
              unless roadcast_kafka_replays_total == roadcast_kafka_replays_total offset 1h
          )
        labels: {severity: info}
        annotations:
          summary: A partition is being read again from its start.
          runbook: docs/runbook.md#roadcastreplaying

  - name: roadcast-sensors
    rules:
      - alert: RoadcastManySensorsFaulty
        expr: |
          sum by (deployment) (
            max by (deployment, state) (roadcast_sensors{state=~"dead|stuck|impossible|silent"})
          ) > clamp_min(0.2 * max by (deployment) (roadcast_segments), 5)
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} sensors are faulty or silent, which suggests one cause."
          runbook: docs/runbook.md#roadcastmanysensorsfaulty

      - alert: RoadcastSensorFault
        expr: max by (deployment, segment_id, segment_path, state) (roadcast_segment_sensor_fault)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The sensor of {{ $labels.segment_id }} is {{ $labels.state }}.
          console: "{{ $externalLabels.console_url }}/#/segment/{{ $labels.segment_path }}"
          runbook: docs/runbook.md#roadcastsensorfault

  - name: roadcast-models
    rules:
      - alert: RoadcastRepairsFailing
        expr: max by (deployment, segment_id, segment_path) (roadcast_segment_repair_escalated)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Repairs of {{ $labels.segment_id }} keep failing.
          console: "{{ $externalLabels.console_url }}/#/segment/{{ $labels.segment_path }}"
          runbook: docs/runbook.md#roadcastrepairsfailing

      - alert: RoadcastSharedWeightsRefused
        expr: max by (deployment) (increase(roadcast_retrains_total{outcome="refused"}[3d])) > 1.5
        labels: {severity: warning}
        annotations:
          summary: The fleet's new weights were refused twice in three days. The last good ones serve.
          runbook: docs/runbook.md#roadcastsharedweightsrefused

      - alert: RoadcastBeatenByBaseline
        expr: |
          avg by (deployment) (roadcast_forecast_mae{forecaster="served"})
            > min by (deployment) (
              avg by (deployment, forecaster) (roadcast_forecast_mae{forecaster=~"last_.*"})
            )
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: The fleet's forecasts are worse than the last count or last week's.
          runbook: docs/runbook.md#roadcastbeatenbybaseline

      - alert: RoadcastIntervalsTooNarrow
        expr: avg by (deployment) (roadcast_forecast_coverage_ratio) < 0.8
        for: 1d
        labels: {severity: info}
        annotations:
          summary: The 90% intervals hold only {{ $value | humanizePercentage }} of counts.
          runbook: docs/runbook.md#roadcastintervalstoonarrow
