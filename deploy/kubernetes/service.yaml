apiVersion: v1
kind: Service
metadata:
  name: classifier-monitor
  labels: {app.kubernetes.io/name: classifier-monitor}
spec:
  selector: {app.kubernetes.io/name: classifier-monitor}
  ports:
    - {name: http, port: 10910, targetPort: http}
