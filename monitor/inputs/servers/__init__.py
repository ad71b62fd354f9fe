"""Unwraps what model servers log into plain events."""
