# Follow one file of labeled events, and alert when recall falls.
sources:
  - file: events.jsonl
alerts:
  - name: RecallLow
    metric: recall
    window: 1h
    below: 0.8
    min_events: 50
