"""Provides columns of text and of bytes, which NumPy lacks."""
