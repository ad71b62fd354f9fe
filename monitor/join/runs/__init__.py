"""Stores rows in immutable runs of columns, and finds them by id or by deadline."""
