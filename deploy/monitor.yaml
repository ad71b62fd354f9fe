# The config of the container image and of the Kubernetes manifests. Add models and alerts here.
listen: 0.0.0.0:10910
state_dir: /var/lib/classifier-monitor
auth:
  token: ${MONITOR_TOKEN} # beyond loopback, posting events needs it
