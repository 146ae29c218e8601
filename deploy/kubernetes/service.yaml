apiVersion: v1
kind: Service
metadata:
  name: roadcast
spec:
  selector: {app.kubernetes.io/name: roadcast}
  ports:
    - {name: http, port: 8000, targetPort: http}
