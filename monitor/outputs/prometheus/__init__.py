"""Renders a snapshot as Prometheus metrics."""
