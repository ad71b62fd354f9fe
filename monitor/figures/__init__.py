"""Every number that is derived from counts, and the choice of its basis."""
