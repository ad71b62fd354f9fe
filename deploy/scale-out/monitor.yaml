# One config for `monitor worker` and `monitor serve`. Add models and alerts here.
listen: 0.0.0.0:10910
state_dir: /var/lib/classifier-monitor
sources:
  - kafka:
      brokers: ${KAFKA_BROKERS}
      topics: [predictions, labels]
      group: classifier-monitor
workers:
  results: classifier-monitor-results
  partitions: 16 # the most workers that can share the join; it cannot be changed later
