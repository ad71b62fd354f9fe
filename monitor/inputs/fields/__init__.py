"""Rows to typed columns."""
