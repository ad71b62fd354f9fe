"""The state directory: records, migrations and the transaction. See docs/reference/state.md."""
