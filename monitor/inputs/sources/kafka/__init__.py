"""Reads Kafka topics. `health`, `kind` and `messages` import without the optional client."""
