# Screening: a missed case costs far more than a needless follow-up, and cases are few.
state_dir: state

sources:
  - file: exports/*.csv
    date_order: dmy

fields: {id: study_id, timestamp: reported_at, score: risk, label: biopsy}
windows: [30d, 2000, all]

models:
  mammography:
    positive: malignant
    negative: benign
    threshold: 0.08
    segments: [site, scanner]
    label_wait: 90d
    beta: 2                   # also export the F score that weighs recall twice
    target_recall: 0.98       # the page shows which threshold reaches it

alerts:
  - name: MissedCancers
    spike: false_negatives
    baseline: 0.05            # the miss rate at validation
    false_alarm_every: 20000  # confirmed cancers
    per: site
    severity: critical
  - name: SpecificityLow
    metric: specificity
    window: 30d
    below: 0.85
    min_events: 300           # benign results
    per: scanner
  - name: FlaggedShareMoved   # a scanner sends far more, or far fewer, to follow-up
    drift: predicted_rate
    per: scanner
  - name: ResultsStalled
    silent_for: 5d
    per: site
