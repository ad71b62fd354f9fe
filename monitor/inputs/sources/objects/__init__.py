"""Follows files that never change: the objects of a bucket, and the files of a Delta table."""
