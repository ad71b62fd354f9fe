# The monitor of ../kubernetes, with workers. Kustomize reads files above this folder only if told:
# kubectl kustomize --load-restrictor LoadRestrictionsNone deploy/scale-out | kubectl apply -f -
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../kubernetes/statefulset.yaml
  - ../kubernetes/service.yaml
  - ../kubernetes/servicemonitor.yaml # needs the Prometheus Operator
  - workers.yaml
  - podmonitor.yaml # likewise

patches:
  # In place of the token, every key of the secret: KAFKA_BROKERS, and any that the config names.
  - target: {kind: StatefulSet, name: classifier-monitor}
    patch: |
      - {op: remove, path: /spec/template/spec/containers/0/env}
      - op: add
        path: /spec/template/spec/containers/0/envFrom
        value: [{secretRef: {name: classifier-monitor}}]
  # The operator skips a ServiceMonitor that names a key which the secret lacks.
  - target: {kind: ServiceMonitor, name: classifier-monitor}
    patch: |
      - {op: remove, path: /spec/endpoints/0/authorization}

images:
  - name: classifier-monitor
    newName: registry.example.com/classifier-monitor # built with --build-arg EXTRAS=worker
    newTag: 0.2.0

configMapGenerator:
  - name: classifier-monitor
    files: [monitor.yaml]
