"""A source hands on batches of events, each with the position just after it."""
