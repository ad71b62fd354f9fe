"""Derives every number from counts, and chooses its basis. Start at selection.py."""
