"""Follows files as they grow and rotate."""
