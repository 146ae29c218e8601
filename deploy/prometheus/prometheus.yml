global:
  scrape_interval: 15s
  evaluation_interval: 30s
  external_labels:
    # Where a person's browser finds the console. Alerts about one segment link to it.
    console_url: http://localhost:8000

rule_files:
  - alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: roadcast
    static_configs:
      # List every replica. Those that share a store share a `deployment`.
      - targets: [roadcast:8000]
        labels:
          deployment: roadcast
