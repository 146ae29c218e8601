apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: roadcast
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: roadcast}
