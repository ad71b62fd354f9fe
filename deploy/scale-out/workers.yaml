# A StatefulSet, so that a worker that restarts finds its state and need not read it from Kafka.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: classifier-monitor-worker
spec:
  serviceName: classifier-monitor-worker
  replicas: 2 # up to `workers.partitions`
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: classifier-monitor-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: classifier-monitor-worker}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10910
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: classifier-monitor
          args: [worker, --config, /etc/classifier-monitor/monitor.yaml, --listen, "0.0.0.0:10911"]
          ports:
            - {name: http, containerPort: 10911}
          startupProbe:
            httpGet: {path: /-/healthy, port: http}
            periodSeconds: 5
            failureThreshold: 60
          # Not /-/ready: a restart does not bring Kafka back.
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
            timeoutSeconds: 10
          envFrom:
            - secretRef: {name: classifier-monitor}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/classifier-monitor, readOnly: true}
            - {name: state, mountPath: /var/lib/classifier-monitor}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: classifier-monitor}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi} # docs/reference/kafka.md says how to size it
