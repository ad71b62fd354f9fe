"""Writes log lines to standard error."""

import logging
import time

from monitor.text import printable


class _OneLine(logging.Formatter):
    """Formats a record as one printable line, with its time in UTC."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        return f"{when} {record.levelname:<7} {printable(record.message)}"


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("monitor").setLevel(logging.INFO)
