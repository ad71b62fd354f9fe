"""Where bytes come from. A source hands on batches, each with the position just after it."""
