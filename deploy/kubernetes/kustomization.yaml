# kubectl apply -k deploy/kubernetes, once the Secret exists: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - service-monitor.yaml  # needs the Prometheus operator

labels:
  - pairs: {app.kubernetes.io/name: roadcast}

images:
  - name: roadcast
    newName: registry.example.org/roadcast
    newTag: 0.1.0

configMapGenerator:
  - name: roadcast
    literals:
      - ROADCAST_KAFKA_BOOTSTRAP=kafka:9092
      - ROADCAST_TIMEZONE=UTC
