# For `promtool test rules`.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: each alert gets its own texts, and a new wording is not a new alert
    interval: 1m
    input_series:
      - {series: 'up{job="classifier-monitor", instance="a"}', values: 1x4}
      - series: classifier_alert_firing{job="classifier-monitor", instance="a", alert="Low", segment="eu"}
        values: 0 1 1 0
      - series: classifier_alert_firing{job="classifier-monitor", instance="a", alert="Low", segment="us"}
        values: 0 1 0 0
      - series: classifier_alert_annotation{job="classifier-monitor", instance="a", alert="Low", segment="eu", name="summary", text="bad"}
        values: _ 1 stale
      - series: classifier_alert_annotation{job="classifier-monitor", instance="a", alert="Low", segment="eu", name="summary", text="worse"}
        values: _ _ 1 stale
      - series: classifier_alert_annotation{job="classifier-monitor", instance="a", alert="Low", segment="us", name="runbook_url", text="https://us"}
        values: _ 1 stale
      - series: classifier_alert_annotation{job="classifier-monitor", instance="a", alert="Low", segment="us", name="blank"}
        values: _ 1 stale
    alert_rule_test:
      - {eval_time: 0m, alertname: ClassifierAlert}
      - eval_time: 1m
        alertname: ClassifierAlert
        exp_alerts:
          - exp_labels: &eu {job: classifier-monitor, instance: a, alert: Low, segment: eu}
            exp_annotations: {summary: bad, runbook_url: "", link: "", description: ""}
          - exp_labels: {job: classifier-monitor, instance: a, alert: Low, segment: us}
            exp_annotations: {summary: "", runbook_url: "https://us", link: "", description: "runbook_url: https://us"}
      - eval_time: 2m
        alertname: ClassifierAlert
        exp_alerts:
          - exp_labels: *eu
            exp_annotations: {summary: worse, runbook_url: "", link: "", description: ""}
      - {eval_time: 3m, alertname: ClassifierAlert}

  - name: classes join the alert of the first, and the next outage has its own
    interval: 1m
    input_series:
      - {series: 'up{job="classifier-monitor"}', values: 1x6}
      - {series: 'classifier_alert_firing{alert="Low", class="a"}', values: 0 1 1 0 1}
      - {series: 'classifier_alert_firing{alert="Low", class="b"}', values: 1 1 0 0 0}
      - {series: 'classifier_alert_annotation{alert="Low", class="a", name="summary", text="A"}', values: _ 1 1 stale 1}
      - {series: 'classifier_alert_annotation{alert="Low", class="b", name="summary", text="B"}', values: 1 1 stale}
    alert_rule_test:
      - eval_time: 2m
        alertname: ClassifierAlert
        exp_alerts:
          - exp_labels: {alert: Low, class: b}
            exp_annotations: {summary: "2 classes involved: a, b. Class b: B", runbook_url: "", link: "", description: ""}
      - {eval_time: 3m, alertname: ClassifierAlert}
      - eval_time: 4m
        alertname: ClassifierAlert
        exp_alerts:
          - exp_labels: {alert: Low, class: a}
            exp_annotations: {summary: A, runbook_url: "", link: "", description: ""}

  - name: a failure that is worse than the open incident is one more alert
    interval: 1m
    input_series:
      - {series: 'up{job="classifier-monitor"}', values: 1x4}
      - {series: 'classifier_alert_firing{alert="Low", class="a"}', values: 1 1 1 0}
      - {series: 'classifier_alert_firing{alert="Low", class="b"}', values: 0 1 1 0}
      - {series: 'classifier_alert_annotation{alert="Low", class="a", name="summary", text="A"}', values: 1 1 1 stale}
      - {series: 'classifier_alert_annotation{alert="Low", class="b", name="summary", text="B"}', values: _ 1 1 stale}
      - {series: 'classifier_alert_worse{alert="Low", class="b", name="worse at", text="noon"}', values: _ _ 1 stale}
    alert_rule_test:
      - eval_time: 2m
        alertname: ClassifierAlert
        exp_alerts:
          - exp_labels: {alert: Low, class: a}
            exp_annotations: {summary: "2 classes involved: a, b. Class a: A", runbook_url: "", link: "", description: ""}
          - exp_labels: {alert: Low, class: b, worse_at: noon}
            exp_annotations: {summary: "Worse: 2 classes involved: a, b. Class b: B", runbook_url: "", link: "", description: ""}
      - {eval_time: 3m, alertname: ClassifierAlert}

  - name: an alert stands for an hour without its monitor, but not without its rule
    interval: 1m
    input_series:
      - {series: 'up{job="classifier-monitor", instance="down"}', values: 1 0x70}
      - {series: 'up{job="classifier-monitor", instance="gone"}', values: 1 stale}
      - {series: 'up{job="classifier-monitor", instance="rule-removed"}', values: 1 1 0x70}
      - {series: 'classifier_alert_firing{job="classifier-monitor", instance="down"}', values: 1 stale}
      - {series: 'classifier_alert_firing{job="classifier-monitor", instance="gone"}', values: 1 stale}
      - {series: 'classifier_alert_firing{job="classifier-monitor", instance="rule-removed"}', values: 1 stale}
    promql_expr_test:
      - expr: &alerts count by (instance) (ALERTS{alertname="ClassifierAlert"})
        eval_time: 2m
        exp_samples: &held [{labels: '{instance="down"}', value: 1}, {labels: '{instance="gone"}', value: 1}]
      - {expr: *alerts, eval_time: 59m, exp_samples: *held}
      - {expr: *alerts, eval_time: 61m, exp_samples: []}

  - name: a restart is not an outage, but a failing or missing target is
    interval: 1m
    input_series:
      - {series: 'up{job="classifier-monitor", instance="a"}', values: 1 0 1 0 0 0 1 stale}
    promql_expr_test:
      - {expr: &firing 'count by (alertname, instance) (ALERTS{alertstate="firing"})', eval_time: 1m}
      - {expr: *firing, eval_time: 4m}
      - expr: *firing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="ClassifierMonitorDown", instance="a"}', value: 1}]
      - {expr: *firing, eval_time: 6m}
      - expr: *firing
        eval_time: 9m
        exp_samples: [{labels: '{alertname="ClassifierMonitorDown"}', value: 1}]

  - name: each fault of the monitor fires its own rule, through a failed scrape, until it is mended
    interval: 1m
    input_series:
      - {series: 'up{job="classifier-monitor"}', values: 1x10}
      - {series: 'classifier_store_writable{instance="a"}', values: 0x5 stale 1}
      - {series: 'classifier_config_last_reload_successful{instance="b"}', values: 0x5 stale 1}
      - {series: 'classifier_notifications_waiting{instance="c"}', values: 2x5 stale 0}
      - {series: 'classifier_notifications_waiting{instance="brief"}', values: 0 0 0 0 1 1 1 0}
      - {series: 'classifier_sql_up{instance="e"}', values: 0x5 stale 1}
      - {series: 'classifier_kafka_up{instance="d"}', values: 0x5 stale 1}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="ClassifierMonitorCannotSave", instance="a"}', value: 1}
          - {labels: '{alertname="ClassifierMonitorReloadRefused", instance="b"}', value: 1}
          - {labels: '{alertname="ClassifierMonitorNotificationsFailing", instance="c"}', value: 1}
          - {labels: '{alertname="ClassifierMonitorSqlDown", instance="e"}', value: 1}
          - {labels: '{alertname="ClassifierMonitorKafkaDown", instance="d"}', value: 1}
      - {expr: *firing, eval_time: 7m}

  - name: lost messages fire, also when they were lost before the first scrape
    interval: 1m
    input_series:
      - {series: 'up{job="classifier-monitor"}', values: 1x70}
      - {series: 'classifier_kafka_lost_messages_total{instance="none"}', values: 0x70}
      - {series: 'classifier_kafka_lost_messages_total{instance="later"}', values: 0 0 7x68}
      - {series: 'classifier_kafka_lost_messages_total{instance="at start"}', values: 7x70}
      - {series: 'classifier_kafka_lost_messages_total{instance="one failed scrape"}', values: 7x4 stale 7x4 stale 7x59}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="ClassifierMonitorKafkaLostMessages", instance="later"}', value: 1}
          - {labels: '{alertname="ClassifierMonitorKafkaLostMessages", instance="at start"}', value: 1}
          - {labels: '{alertname="ClassifierMonitorKafkaLostMessages", instance="one failed scrape"}', value: 1}
      - {expr: *firing, eval_time: 65m}
      - {expr: *firing, eval_time: 70m}

  - name: a monitor whose workers are all gone fires
    interval: 1m
    input_series:
      - {series: 'up{job="classifier-monitor"}', values: 1x10}
      - {series: 'classifier_uses_workers{namespace="a", instance="single"}', values: 0x10}
      - {series: 'classifier_uses_workers{namespace="b", instance="one left"}', values: 1x10}
      - {series: 'classifier_uses_workers{namespace="c", instance="none left"}', values: 1x10}
      - {series: 'classifier_worker_ready{namespace="b", instance="1"}', values: 1x10}
      - {series: 'classifier_worker_ready{namespace="b", instance="2"}', values: 1 stale}
      - {series: 'classifier_worker_ready{namespace="c", instance="1"}', values: 1 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: [{labels: '{alertname="ClassifierMonitorWorkersDown", instance="none left"}', value: 1}]

  - name: each severity has its own name, so none mutes another where that goes by the name
    interval: 1m
    input_series:
      - {series: 'up{job="classifier-monitor"}', values: 1x1}
      - {series: 'classifier_alert_firing{instance="a", severity="critical"}', values: 1x1}
      - {series: 'classifier_alert_firing{instance="b", severity="warning"}', values: 1x1}
      - {series: 'classifier_alert_firing{instance="c", severity="info"}', values: 1x1}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="ClassifierAlert", instance="a"}', value: 1}
          - {labels: '{alertname="ClassifierWarning", instance="b"}', value: 1}
          - {labels: '{alertname="ClassifierInfo", instance="c"}', value: 1}

  - name: many rejected rows fire, and a few do not
    interval: 1m
    input_series:
      - {series: 'up{job="classifier-monitor"}', values: 1x20}
      - {series: 'classifier_rejected_events_total{instance="idle"}', values: 0x20}
      - {series: 'classifier_rejected_events_total{instance="few"}', values: 0+4x20}
      - {series: 'classifier_predictions_total{instance="few"}', values: 0+100x20}
      - {series: 'classifier_rejected_events_total{instance="many"}', values: 0+6x20}
      - {series: 'classifier_predictions_total{instance="many"}', values: 0+100x20}
      - {series: 'classifier_rejected_events_total{instance="all"}', values: 0+1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ClassifierMonitorRejectingEvents", instance="many"}', value: 1}
          - {labels: '{alertname="ClassifierMonitorRejectingEvents", instance="all"}', value: 1}
