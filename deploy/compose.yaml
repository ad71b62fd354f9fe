# The demo with Prometheus, Alertmanager and Grafana: docker compose -f deploy/compose.yaml up
# Nothing here asks for a password, so every port is published on loopback only.
name: classifier-monitor

services:
  monitor:
    build: {context: .., dockerfile: deploy/Dockerfile}
    # The demo makes its own events. It has no token, so on this address it refuses posted ones.
    command: [demo, --listen, "0.0.0.0:10910"]
    ports: ["127.0.0.1:10910:10910"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:10910/-/ready')"]
      interval: 10s
      start_period: 30s

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/rules.yml:/etc/prometheus/rules.yml:ro
    configs:
      - {source: monitors, target: /etc/prometheus/monitors.yml}
      - {source: alertmanagers, target: /etc/prometheus/alertmanagers.yml}

  alertmanager:
    image: prom/alertmanager:v0.28.1
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./alertmanager/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      GF_AUTH_ANONYMOUS_ENABLED: "true" # as a viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/classifier-monitor.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/classifier-monitor.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/classifier-monitor.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/classifier-monitor.json:ro

configs:
  monitors:
    content: |
      - targets: ["monitor:10910"]
        labels: {__scrape_interval__: 5s, __scrape_timeout__: 5s} # the demo is small and quick
  alertmanagers:
    content: '- targets: ["alertmanager:9093"]'
