"""Text and bytes as columns, which NumPy lacks."""
