# Run with `promtool test rules alerts.test.yml`. Each check lists every alert that is firing.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a fault names its segment and links to the console
    interval: 1m
    external_labels: {console_url: "http://console.test"}
    input_series:
      - &up {series: 'up{job="roadcast"}', values: 1x2000}
      - series: 'roadcast_segment_sensor_fault{instance="a", segment_id="A1/N", segment_path="A1%2FN", state="dead"}'
        values: 1x90
      - series: 'roadcast_segment_sensor_fault{instance="b", segment_id="A1/N", segment_path="A1%2FN", state="dead"}'
        values: 1x90
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 55m
        exp_samples: []
    alert_rule_test:
      - alertname: RoadcastSensorFault
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, segment_id: A1/N, segment_path: A1%2FN, state: dead}
            exp_annotations:
              summary: The sensor of A1/N is dead.
              console: http://console.test/#/segment/A1%2FN
              runbook: docs/runbook.md#roadcastsensorfault

  - name: one replica down is no outage, but both are
    interval: 1m
    input_series:
      - {series: 'up{job="roadcast", instance="a"}', values: 0x30}
      - {series: 'up{job="roadcast", instance="b"}', values: 1x10 0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="RoadcastDown"}', value: 1}

  - name: a service that is not even a target is down
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="RoadcastDown"}', value: 1}

  - name: a blip of the store or broker is let pass
    interval: 1m
    input_series:
      - *up
      - {series: 'roadcast_store_up', values: 1 0 1x8 0x20}
      - {series: 'roadcast_broker_up', values: 1 0 0 0 1x6 0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="RoadcastStoreDown"}', value: 1}
          - {labels: '{alertname="RoadcastBrokerDown"}', value: 1}

  - name: one leader is enough
    interval: 1m
    input_series:
      - *up
      - {series: 'roadcast_leader{instance="a"}', values: 0x40}
      - {series: 'roadcast_leader{instance="b"}', values: 1x15 0x25}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RoadcastNoLeader"}', value: 1}

  - name: one crash of the trainer is let pass
    interval: 1m
    input_series:
      - *up
      - {series: 'roadcast_trainer_restarts_total', values: 0x10 1x20 2 3 4x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="RoadcastTrainerRestarting"}', value: 1}

  - name: a short catch-up is not a trainer behind
    interval: 1m
    input_series:
      - *up
      - {series: 'roadcast_trainer_lag_seconds', values: 90000x20 900x10 9000x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="RoadcastTrainerBehind"}', value: 1}

  - name: clients' mistakes are not server errors
    interval: 1m
    input_series:
      - *up
      - {series: 'roadcast_request_seconds_count{status="404"}', values: 0+100x60}
      - {series: 'roadcast_request_seconds_count{status="500"}', values: 0x30 5+5x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}
      - expr: *firing
        eval_time: 55m
        exp_samples:
          - {labels: '{alertname="RoadcastRequestsFailing"}', value: 1}

  - name: the wait between intervals is no outage
    interval: 1m
    input_series:
      - *up
      - {series: 'roadcast_feed_silence_seconds', values: 0+60x14 0+60x14 0+60x60 0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 70m, exp_samples: []}
      - expr: *firing
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="RoadcastFeedOutage"}', value: 1}
      - expr: *firing
        eval_time: 95m
        exp_samples:
          - {labels: '{alertname="RoadcastFeedOutage"}', value: 1}
      - {expr: *firing, eval_time: 105m, exp_samples: []}

  - name: a few rejects are let pass
    interval: 1m
    input_series:
      - *up
      - {series: 'roadcast_counts_accepted_total', values: 0+1000x150}
      - {series: 'roadcast_counts_rejected_total{reason="bad_count"}', values: 0+5x60 400+100x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 60m, exp_samples: []}
      - expr: *firing
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="RoadcastRejectingRecords"}', value: 1}

  - name: a feed of which nothing was ever accepted
    interval: 1m
    input_series:
      - *up
      - {series: 'roadcast_segments', values: 0x60}
      - {series: 'roadcast_counts_rejected_total{reason="no_zone"}', values: 0+5x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="RoadcastRejectingRecords"}', value: 1}

  - name: one interval's records may wait
    interval: 1m
    input_series:
      - *up
      - {series: 'roadcast_segments', values: 5000x60}
      - {series: 'roadcast_consumer_lag_records{instance="a"}', values: 2500x30 6000x30}
      - {series: 'roadcast_consumer_lag_records{instance="b"}', values: 2500x30 6000x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}
      - expr: *firing
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="RoadcastConsumerBehind"}', value: 1}

  - name: a lost position is reported for an hour, even from before the first scrape
    interval: 1m
    input_series:
      - *up
      - {series: 'roadcast_kafka_offset_gaps_total', values: 1x200}
      - {series: 'roadcast_kafka_replays_total', values: 0x100 1x100}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="RoadcastOffsetGap"}', value: 1}
      - {expr: *firing, eval_time: 90m, exp_samples: []}
      - expr: *firing
        eval_time: 110m
        exp_samples:
          - {labels: '{alertname="RoadcastReplaying"}', value: 1}
      - {expr: *firing, eval_time: 170m, exp_samples: []}

  - name: replicas do not count the same sensors twice
    interval: 1m
    input_series:
      - *up
      - {series: 'roadcast_segments', values: 100x90}
      - {series: 'roadcast_sensors{instance="a", state="silent"}', values: 15x40 30x50}
      - {series: 'roadcast_sensors{instance="b", state="silent"}', values: 15x40 30x50}
      - {series: 'roadcast_sensors{instance="a", state="spike"}', values: 10x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 40m, exp_samples: []}
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="RoadcastManySensorsFaulty"}', value: 1}

  - name: an escalated repair
    interval: 1m
    input_series:
      - *up
      - {series: 'roadcast_segment_repair_escalated{segment_id="A1"}', values: _x10 1x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 12m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="RoadcastRepairsFailing"}', value: 1}

  - name: one refusal of the shared weights is let pass
    interval: 1m
    input_series:
      - *up
      - {series: 'roadcast_retrains_total{outcome="refused"}', values: 0x60 1x1440 2x100}
    promql_expr_test:
      - {expr: *firing, eval_time: 20h, exp_samples: []}
      - expr: *firing
        eval_time: 26h
        exp_samples:
          - {labels: '{alertname="RoadcastSharedWeightsRefused"}', value: 1}

  - name: forecasts must beat both baselines
    interval: 1m
    input_series:
      - *up
      - {series: 'roadcast_forecast_mae{forecaster="served"}', values: 10x400 16x400}
      - {series: 'roadcast_forecast_mae{forecaster="shared"}', values: 9x800}
      - {series: 'roadcast_forecast_mae{forecaster="last_value"}', values: 30x800}
      - {series: 'roadcast_forecast_mae{forecaster="last_week"}', values: 15x800}
    promql_expr_test:
      - {expr: *firing, eval_time: 390m, exp_samples: []}
      - expr: *firing
        eval_time: 13h
        exp_samples:
          - {labels: '{alertname="RoadcastBeatenByBaseline"}', value: 1}

  - name: intervals that stay too narrow
    interval: 1m
    input_series:
      - *up
      - {series: 'roadcast_forecast_coverage_ratio', values: 0.7x1500}
    promql_expr_test:
      - {expr: *firing, eval_time: 23h, exp_samples: []}
      - expr: *firing
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="RoadcastIntervalsTooNarrow"}', value: 1}
