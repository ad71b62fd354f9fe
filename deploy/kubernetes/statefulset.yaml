apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: classifier-monitor
spec:
  serviceName: classifier-monitor
  replicas: 1 # two would each see half of the events, and join few labels to their predictions
  podManagementPolicy: Parallel # or a pod with a bad config is never replaced by the mended one
  selector:
    matchLabels: {app.kubernetes.io/name: classifier-monitor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: classifier-monitor}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10910
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: monitor
          image: classifier-monitor
          env:
            - name: MONITOR_TOKEN
              valueFrom:
                secretKeyRef: {name: classifier-monitor, key: token}
          ports:
            - {name: http, containerPort: 10910}
          startupProbe:
            httpGet: {path: /-/healthy, port: http}
            periodSeconds: 5
            failureThreshold: 60
          # Not /-/ready: a restart does not mend a full disk.
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 1000m, memory: 512Mi} # with 100 models, a scrape needs it to end in 30 s
            limits: {memory: 2Gi}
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
          requests: {storage: 10Gi}
