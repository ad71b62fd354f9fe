"""Live precision, recall and AUC of production classifiers, for Prometheus."""
