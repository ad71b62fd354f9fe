"""Kafka topics. `health` and `messages` import without the optional client."""
