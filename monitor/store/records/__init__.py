"""Stored format 2."""
