apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: roadcast
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: roadcast}
  endpoints:
    - port: http
      interval: 15s
      # The alerts and dashboards expect this job, and treat one `deployment` as one store.
      relabelings:
        - {targetLabel: job, replacement: roadcast}
        - sourceLabels: [__meta_kubernetes_namespace, __meta_kubernetes_service_name]
          separator: /
          targetLabel: deployment
      # With read tokens, put one under this key of the Secret too:
      # authorization:
      #   credentials: {name: roadcast, key: metrics-token}
