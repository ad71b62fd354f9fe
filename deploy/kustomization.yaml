# kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - kubernetes/statefulset.yaml
  - kubernetes/service.yaml
  - kubernetes/servicemonitor.yaml # needs the Prometheus Operator

images:
  - name: classifier-monitor
    newName: registry.example.com/classifier-monitor # where you pushed the image
    newTag: 0.2.0

configMapGenerator:
  - name: classifier-monitor
    files: [monitor.yaml]
  - name: classifier-monitor-dashboard
    files: [classifier-monitor.json=grafana/dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"} # for the dashboard sidecar of Grafana's Helm chart
