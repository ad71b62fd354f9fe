"""Writes log lines to standard error."""

import logging
import time
from traceback import format_tb

from monitor.text import printable


class _OneLine(logging.Formatter):
    """Formats a record as one printable line, with its time in UTC, and then any traceback."""

    def format(self, record: logging.LogRecord) -> str:
        when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        line = f"{when} {record.levelname:<7} {printable(record.getMessage())}"
        chain, error = list[BaseException](), record.exc_info[1] if record.exc_info else None
        while error is not None and error not in chain:
            chain.append(error)
            error = error.__cause__ or error.__context__
        return "\n".join([line, *map(_traceback, reversed(chain))])


def _traceback(error: BaseException) -> str:
    """Formats it without the error's message, which can quote an id or any value of a row."""
    frames = "".join(format_tb(error.__traceback__))
    return f"Traceback (most recent call last):\n{frames}{type(error).__name__}"


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("monitor").setLevel(logging.INFO)
