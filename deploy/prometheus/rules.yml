# Thresholds are written once, in the monitor's config. Nothing here needs to change with them.
groups:
  - name: classifier-alerts
    rules:
      # What fires, and its texts. A monitor that cannot be scraped has not said that an incident
      # is over, so the last verdict stands until it answers again, or for an hour.
      - record: classifier:alert:held
        expr: |
          classifier_alert_firing == 1
          or classifier_alert_annotation{text!=""}
          or classifier_alert_link
          or classifier_alert_worse
          or (
            classifier:alert:held
            and on (job, instance) (max_over_time(up{job="classifier-monitor"}[1h]) == 1)
            unless on (job, instance) (up{job="classifier-monitor"} == 1)
          )

      # One outage is one incident: the first class to fire stands for all, until the last recovers.
      - record: classifier:incident:open
        expr: |
          (classifier:incident:open and ignoring (class) classifier:alert:held{text=""})
          or ignoring (class) topk without (class) (1, classifier:alert:held{text=""})

      # An open incident must not hide a worse one, so each of those is one more alert.
      - record: classifier:incident:alerts
        expr: |
          classifier:incident:open
          or max without (name, text)
          (label_replace(classifier:alert:held{name="worse at"}, "worse_at", "$1", "text", "(.*)"))

      # The texts of those classes, which are kept if one recovers before the others.
      - record: classifier:incident:texts
        expr: |
          (classifier:alert:held{text!=""} and ignoring (name, text, worse_at) classifier:incident:alerts)
          or ignoring (name, text)
          (classifier:incident:texts and ignoring (name, text, worse_at) classifier:incident:alerts)

      # Every class that has fired since the incident opened.
      - record: classifier:incident:classes
        expr: |
          classifier:alert:held{text=""}
          or (classifier:incident:classes and ignoring (class) classifier:incident:open)

      # The texts are looked up, not joined in: as labels, each new wording would be a new alert.
      # %+q escapes all but ASCII, since PromQL refuses U+FFFD as it is.
      - alert: ClassifierAlert
        expr: classifier:incident:alerts{severity!~"warning|info"}
        annotations: &texts
          summary: >-
            {{ if $labels.worse_at }}Worse: {{ end }}{{ $classes := printf "classifier:incident:classes{job=%+q,instance=%+q,alert=%+q,model=%+q,field=%+q,segment=%+q}"
            $labels.job $labels.instance $labels.alert $labels.model $labels.field $labels.segment
            | query | sortByLabel "class" }}{{ if gt (len $classes) 1 }}{{ len $classes }} classes involved:
            {{ range $i, $each := $classes }}{{ if lt $i 12 }}{{ if $i }}, {{ end }}{{ .Labels.class }}{{ end }}{{ end -}}
            {{ if gt (len $classes) 12 }} and more{{ end }}. Class {{ $labels.class }}: {{ end -}}
            {{ range printf "classifier:incident:texts{name='summary',job=%+q,instance=%+q,alert=%+q,model=%+q,class=%+q,field=%+q,segment=%+q}"
            $labels.job $labels.instance $labels.alert $labels.model $labels.class $labels.field $labels.segment
            | query }}{{ .Labels.text }}{{ end }}
          runbook_url: >-
            {{ with printf "classifier:incident:texts{name=~'runbook|runbook_url',job=%+q,instance=%+q,alert=%+q,model=%+q,class=%+q,field=%+q,segment=%+q}"
            $labels.job $labels.instance $labels.alert $labels.model $labels.class $labels.field $labels.segment
            | query }}{{ . | sortByLabel "name" | first | label "text" }}{{ end }}
          link: >-
            {{ with printf "classifier:incident:texts{name='link',job=%+q,instance=%+q,alert=%+q,model=%+q,class=%+q,field=%+q,segment=%+q}"
            $labels.job $labels.instance $labels.alert $labels.model $labels.class $labels.field $labels.segment
            | query }}{{ . | first | label "text" }}{{ end }}
          # Prometheus cannot name an annotation at run time, so all the others share this one.
          description: >-
            {{ range $i, $note := printf "classifier:incident:texts{name!~'|summary|link|worse at',job=%+q,instance=%+q,alert=%+q,model=%+q,class=%+q,field=%+q,segment=%+q}"
            $labels.job $labels.instance $labels.alert $labels.model $labels.class $labels.field $labels.segment
            | query | sortByLabel "name" }}{{ if $i }}{{ "\n" }}{{ end }}{{ .Labels.name }}: {{ .Labels.text }}{{ end }}

      # kube-prometheus-stack lets an alert mute all lesser ones of its name, whatever their model.
      - alert: ClassifierWarning
        expr: classifier:incident:alerts{severity="warning"}
        annotations: *texts
      - alert: ClassifierInfo
        expr: classifier:incident:alerts{severity="info"}
        annotations: *texts

  # last_over_time keeps one failed scrape from resolving an alert.
  - name: classifier-monitor-health
    rules:
      - alert: ClassifierMonitorDown
        expr: up{job="classifier-monitor"} == 0 or absent(up{job="classifier-monitor"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The monitor cannot be scraped, so a failing model would page nobody.

      - alert: ClassifierMonitorCannotSave
        expr: last_over_time(classifier_store_writable[5m]) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The monitor cannot save its state and takes no events. Is its disk full?

      - alert: ClassifierMonitorReloadRefused
        expr: last_over_time(classifier_config_last_reload_successful[5m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The monitor refused its new config and runs on the old one. Its log says why.

      - alert: ClassifierMonitorNotificationsFailing
        expr: last_over_time(classifier_notifications_waiting[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Notifications to {{ $labels.receiver }} have been waiting for 5 minutes.

      - alert: ClassifierMonitorSqlDown
        expr: last_over_time(classifier_sql_up[5m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The monitor cannot read the query {{ $labels.source }}. Its log says why.

      - alert: ClassifierMonitorKafkaDown
        expr: last_over_time(classifier_kafka_up[5m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The monitor cannot read the topic {{ $labels.topic }}. Its log says why.

      - alert: ClassifierMonitorWorkersDown
        expr: |
          last_over_time(classifier_uses_workers[5m]) == 1
          unless on (namespace) max_over_time(classifier_worker_ready[2m]) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is in its group, or none is scraped. Without one, no event is counted.

      - alert: ClassifierMonitorWorkersBehind
        expr: time() - last_over_time(classifier_worker_watermark_timestamp_seconds[5m]) > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The workers have not read their topics to the end for 10 minutes.

      # A loss is often found at start-up, before any scrape has seen the counter at 0.
      - alert: ClassifierMonitorKafkaLostMessages
        expr: |
          increase(classifier_kafka_lost_messages_total[1h]) > 0
          or last_over_time(classifier_kafka_lost_messages_total[5m]) > 0
            unless last_over_time(classifier_kafka_lost_messages_total[1d] offset 1h)
        labels: {severity: warning}
        annotations:
          summary: Kafka deleted messages of {{ $labels.topic }} before the monitor had read them.

      # `unless`, because a monitor that rejects everything has no predictions to divide by.
      - alert: ClassifierMonitorRejectingEvents
        expr: |
          sum by (job, instance) (rate(classifier_rejected_events_total[10m])) > 0
          unless
          sum by (job, instance) (rate(classifier_rejected_events_total[10m]))
            <= 0.05 * sum by (job, instance) (rate(classifier_predictions_total[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The monitor rejects more than 1 row for every 20 predictions, so its metrics may be
            skewed. Its page shows examples.
