"""Rewrites an Excel workbook's sheet of events as CSV."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from itertools import islice
from typing import IO, Any

from monitor.errors import MonitorError
from monitor.inputs.formats.frames import key_for
from monitor.inputs.formats.headers import find_header
from monitor.inputs.limits import BLOCK_LINES, LARGEST_WORKBOOK, LINES_ABOVE_HEADER
from monitor.inputs.mapping import FieldMapping
from monitor.text import listed, quoted, suggestion


def as_csv(file: IO[bytes], mapping: FieldMapping) -> Iterator[bytes]:
    """Yields the sheet in blocks. A formula gives the value that was saved with it."""
    try:
        _check(zipfile.ZipFile(file))
        import openpyxl

        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        rows = _rows_of(_sheet({sheet.title: sheet for sheet in book.worksheets}, mapping))
        while block := _text_of(islice(rows, BLOCK_LINES)):
            yield block.encode()
    except (zipfile.BadZipFile, SyntaxError, KeyError, ValueError, TypeError) as error:
        raise MonitorError(f"not a whole Excel workbook ({type(error).__name__})") from None


def _check(archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > LARGEST_WORKBOOK:
        raise MonitorError(f"a workbook is at most {LARGEST_WORKBOOK >> 20} MiB once unpacked")
    if not find_spec("openpyxl"):
        raise MonitorError("this is an Excel workbook; install the monitor with its `excel` extra")


def _sheet(sheets: dict[str, Any], mapping: FieldMapping) -> Any:
    if name := mapping.source.records:
        if key := key_for(name, list(sheets)):
            return sheets[key]
        raise MonitorError(f"there is no sheet {quoted(name)}; {suggestion(name, sheets)}")
    starts = {n: _text_of(islice(_rows_of(s), LINES_ABOVE_HEADER)) for n, s in sheets.items()}
    filled = [name for name, text in starts.items() if text.strip(",\n")]
    fitting = [n for n in filled if find_header(starts[n].splitlines(), mapping).matches > 1]
    first, *others = fitting or filled or [*sheets]
    if others and filled:
        raise MonitorError(f"choose a sheet with --records: {listed([first, *others])}")
    return sheets[first]


def _rows_of(sheet: Any) -> Iterator[tuple[Any, ...]]:
    """A row leaves out the empty cells at its end, which a line of CSV may not."""
    sheet.reset_dimensions()  # some programs state them wrongly
    width = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True)):
        width = max(width, len(row)) if number < LINES_ABOVE_HEADER else width
        yield (*row, *[None] * (width - len(row))) if row else ()


def _text_of(rows: Iterable[tuple[Any, ...]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()
