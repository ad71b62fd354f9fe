"""Finds a table's header, and its delimiter, among the first lines."""

import re
from typing import NamedTuple

from monitor.inputs.formats.delimited import Header
from monitor.inputs.mapping import FieldMapping

_DELIMITERS = ",;\t|"
_COMMENT = "# "  # NumPy's `savetxt` puts it before the header
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_ALL_QUOTED = re.compile(r'"[^"]*"(."[^"]*")+')


class Candidate(NamedTuple):
    """Holds a line that may be the header, with how many wanted fields it names."""

    line: int
    header: Header
    matches: int  # how many wanted names it has


def find_header(lines: list[str], mapping: FieldMapping) -> Candidate:
    source = mapping.source
    delimiters = source.delimiter or ("\t" if source.format == "tsv" else _DELIMITERS)
    best = _best(_headers(lines, delimiters), mapping)
    if best.matches < 2 and delimiters == _DELIMITERS:
        spaced = [found for found in _headers(lines, " ") if _is_above_its_rows(*found, lines)]
        best = _best([(best.line, best.header), *spaced], mapping)
    rows = [line for line in lines[best.line + 1 :] if line.strip()]
    if _has_row_names(best.header, rows):
        delimiter = best.header.delimiter
        return best._replace(header=Header(f'""{delimiter}{best.header.text}', delimiter))
    return best


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def _headers(lines: list[str], delimiters: str) -> list[tuple[int, Header]]:
    """Gives each way to read the lines as headers. Between spaces, `#` is never a field."""
    return [
        (at, Header(text, mark))
        for at, line in enumerate(lines)
        for mark in delimiters
        for text in dict.fromkeys([line, line.removeprefix(_COMMENT)][-1 if mark == " " else 0 :])
    ]


def _best(headers: list[tuple[int, Header]], mapping: FieldMapping) -> Candidate:
    """Picks the header that names most fields. Classes do not count, since rows hold them too."""
    classes = {name for settings in mapping.all_settings for name in settings.classes or ()}
    telling = [name for name in mapping.wanted if name not in classes]

    def rank(candidate: tuple[int, Header]) -> tuple[int, bool, int, int]:
        line, header = candidate
        has_words = any(name and not is_number(name) for name in header.names)
        return (
            len(header.indexes_of(telling)),
            has_words and _width(header) > 1,
            _width(header),
            -line,
        )

    line, header = best = max(headers, key=rank)
    return Candidate(line, header, len(header.indexes_of(mapping.wanted)) if rank(best)[0] else 0)


def _width(row: Header) -> int:
    """Counts the cells up to the last filled one, since an index column has no name."""
    return max((at + 1 for at, name in enumerate(row.names) if name), default=0)


def _is_above_its_rows(line: int, header: Header, lines: list[str]) -> bool:
    """Tells names with spaces between them from a title."""
    row = Header(next((text for text in lines[line + 1 :] if text.strip()), ""), " ")
    is_plain = any(map(is_number, row.names)) and not re.search(f"[{_DELIMITERS}]", header.text)
    fits = _width(header) > 1 and _width(row) - _width(header) in (0, 1)
    return fits and (is_plain or bool(_ALL_QUOTED.fullmatch(header.text)))


def _has_row_names(header: Header, rows: list[str]) -> bool:
    """R's `write.table` starts each row with a name, for which the header has no cell."""
    cells = [Header(row, header.delimiter) for row in rows]
    width = len(header.names)
    if not cells or _width(cells[0]) != width + 1 or any(len(c.names) == width for c in cells):
        return False
    is_quoted = _ALL_QUOTED.fullmatch(header.text) and rows[0].startswith('"')
    return bool(is_quoted or (header.delimiter in " \t" and cells[0].names[0] in ("0", "1")))
