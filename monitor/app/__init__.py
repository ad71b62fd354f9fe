"""Wiring and protocols: serve, report, the worker, HTTP, the command line and Python."""
