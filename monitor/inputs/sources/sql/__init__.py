"""A database query, polled by a growing column. Only `database` and `drivers` need the extra."""
