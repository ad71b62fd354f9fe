"""Polls a database query by a growing column. Only `database` and `drivers` need the extra."""
