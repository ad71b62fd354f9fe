# Card fraud: few positives, and the truth comes weeks later from another system.
state_dir: state

sources:
  - file: logs/scoring-*.jsonl
    fields: {id: payment_id, score: output.p_fraud}
  - file: chargebacks/*.csv
    fields: {id: payment_ref, label: verdict}

models:
  fraud:
    positive: fraud
    negative: legitimate      # a third verdict is then rejected, not taken for legitimate
    threshold: 0.2
    segments: [region, channel]
    features: [amount, account_age_days]  # one that breaks upstream falls to an AUC of 0.5
    # Nobody reports a payment that was fine, but a blocked one gets no chargeback either way.
    # Where flagged payments go through, use `negative`.
    unlabeled: negative_unless_flagged
    costs: {false_negative: 120, false_positive: 4}

alerts:
  - name: FalseNegativeSpike
    spike: false_negatives
    false_alarm_every: 90d
    step: 1d                  # chargebacks come in a nightly file, so judge each day as a whole
    per: region
    severity: critical
    annotations:
      runbook_url: https://wiki.example.com/fraud/false-negatives
  - name: ScoresDrifted       # a broken input shows within the hour, weeks before its chargebacks
    drift: scores
  - name: PrecisionLow
    metric: precision
    window: 7d
    below: 0.3
    min_events: 200           # flagged payments
    for: 1h
  - name: ChargebacksStalled
    silent_for: 36h
