"""Kafka topics, a source and an acknowledged publisher."""
