apiVersion: 1
providers:
  - name: Roadcast
    folder: Roadcast
    type: file
    options:
      path: /var/lib/grafana/dashboards
