"""Mergeable summaries of outcomes, one kind to a file. Windows hold any of them."""
