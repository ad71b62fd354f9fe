windows: [1h, 50, all]
segments: [region]
models:
  fraud: {features: [amount], label_wait: 7d}
  triage: {classes: [low, medium, high]}
alerts:
  - {name: Spike, model: fraud, spike: false_negatives, baseline: 0.1, false_alarm_every: 1000}
  - {name: Learned, spike: false_negatives, per: region, false_alarm_every: 30d}
  - {name: Daily, model: fraud, spike: false_positives, step: 1d}
  - {name: RecallLow, model: fraud, metric: recall, window: 50, below: 0.6}
  - {name: Stalled, silent_for: 2h}
