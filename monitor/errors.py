"""The one kind of error that is shown to users without a traceback."""


class MonitorError(Exception):
    """A mistake in usage, config or input. Its message says what to change."""


class Refused(MonitorError):
    """A request that cannot be met as things stand. Nothing was changed."""


class NotFound(Refused):
    """It names something that the monitor does not have."""


class TooLarge(Refused):
    """Its answer would take more memory or time than a read may."""
