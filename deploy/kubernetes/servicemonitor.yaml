apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: classifier-monitor
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: classifier-monitor}
  endpoints:
    - port: http
      interval: 30s
      scrapeTimeout: 30s # a million series can take longer than the default of 10 s
      honorLabels: true # a rule's own `service` or `namespace` label keeps its name
      authorization: # only looked at with `auth.protect_reads`
        credentials: {name: classifier-monitor, key: token}
      relabelings:
        # By default it is the pod's address, and a new pod would page again for the same incident.
        - sourceLabels: [__meta_kubernetes_namespace, __meta_kubernetes_pod_name]
          separator: /
          targetLabel: instance
