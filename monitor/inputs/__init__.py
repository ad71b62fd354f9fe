"""Sources, formats and fields: from bytes to validated columns of events."""
