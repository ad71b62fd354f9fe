"""The one kind of error that is shown to users without a traceback."""


class MonitorError(Exception):
    """A mistake in usage, config or input. Its message says what to change."""
