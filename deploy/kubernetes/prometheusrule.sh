#!/bin/sh
# Prints the rule file as a resource for the Prometheus Operator. Pipe it to `kubectl apply -f -`.
set -eu
cat <<END
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: classifier-monitor
spec:
END
sed 's/^/  /' "$(dirname "$0")/../prometheus/rules.yml"
