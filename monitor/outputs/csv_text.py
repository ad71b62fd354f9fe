"""Writes CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

# Where a cell starts, also for a spreadsheet that splits on `;` or tabs and so ignores our quotes.
_BEFORE_A_FORMULA = re.compile(r'^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@])')


def csv_pieces(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> Iterator[bytes]:
    writer = csv.writer(text := io.StringIO())
    for row in chain([header], rows):
        writer.writerow([_inert(cell) if isinstance(cell, str) else cell for cell in row])
        yield text.getvalue().encode(errors="replace")
        text.seek(0)
        text.truncate()


def _inert(text: str) -> str:
    """A spreadsheet would run such a text as a formula. A negative number is left as it is."""
    is_negative = text.startswith("-") and text[1:].isdecimal()
    return text if is_negative else _BEFORE_A_FORMULA.sub("'", text)
