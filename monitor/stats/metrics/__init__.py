"""Declares each metric once, for rules and outputs to read."""
