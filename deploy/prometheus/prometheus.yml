global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yml]

scrape_configs:
  - job_name: classifier-monitor # rules.yml looks for this name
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
      regex: ClassifierAlert;(.+)
      target_label: alertname
