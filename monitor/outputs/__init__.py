"""Renders a snapshot as Prometheus metrics, JSON, a terminal report or a page."""
