global:
  evaluation_interval: 5s

rule_files: [rules.yml]

scrape_configs:
  - job_name: classifier-monitor # rules.yml looks for this name
    scrape_interval: 30s
    scrape_timeout: 30s # for a million series, which `max_series` allows by default
    file_sd_configs:
      - files: [monitors.yml]
    # With `auth.protect_reads`:
    # authorization: {credentials_file: /etc/prometheus/classifier-monitor.token}

alerting:
  alertmanagers:
    - file_sd_configs:
        - files: [alertmanagers.yml]
  alert_relabel_configs:
    # Call a page after the monitor's rule, such as RecallLow, instead of ClassifierAlert.
    - source_labels: [alertname, alert]
      regex: Classifier(?:Alert|Warning|Info);(.+)
      target_label: alertname
