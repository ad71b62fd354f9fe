"""Rows that are found by id or by deadline, in immutable runs of columns."""
