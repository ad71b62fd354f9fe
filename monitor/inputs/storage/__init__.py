"""Finds and opens files where they are kept: on disk, in an object store, or in a table."""
