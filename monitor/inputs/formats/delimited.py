"""Decodes CSV and other delimited tables into columns of text.

polars reads the rows that are plainly right. Rows with odd quoting, several lines or the wrong
number of fields go through Python's csv module, so that each spoils only itself.
"""

import csv
import re

import numpy as np
import polars as pl

from monitor.events.records import Record
from monitor.events.rejections import Rejections
from monitor.inputs.formats.paths import reach_through_text, steps_of
from monitor.inputs.limits import LINES_IN_A_CSV_ROW, LONGEST_LINE, MOST_COLUMNS
from monitor.inputs.rows import Rows
from monitor.stats.arrays import Bools, Ints
from monitor.text import counted, fold, quoted

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


class Header(Record):
    """The line of a table that names its columns."""

    text: str
    delimiter: str

    @property
    def names(self) -> list[str]:
        names = next(csv.reader([self.text], delimiter=self.delimiter, skipinitialspace=True), [])
        return [name.strip() for name in names[: MOST_COLUMNS + 1]]

    def indexes_of(self, wanted: list[str]) -> dict[str, list[int]]:
        """The columns of each wanted name: those spelled just so, else those in another case."""
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            exact.setdefault(name, []).append(index)
            if name not in wanted:
                loose.setdefault(fold(name), []).append(index)
        found = {name: exact.get(name) or loose.get(fold(name)) for name in wanted}
        return {name: indexes for name, indexes in found.items() if indexes}


def decode_table(
    block: bytes,
    ends: Ints,
    first_line: int,
    header: Header,
    wanted: list[str],
    rejections: Rejections,
    final: bool,
) -> tuple[Rows, bytes]:
    """The rows, and the lines at the end that may be the start of a row still to come."""
    width, unfinished = len(header.names), b""
    lines = np.arange(first_line, first_line + len(ends))
    if width <= MOST_COLUMNS and not _is_regular(block, ends, header, width):
        text = pl.read_lines(block).to_series()
        usable, plain = _classify(text, header, width, has_quotes=b'"' in block)
        if (usable & ~plain).any():
            text, unfinished = _rewrite_irregular(
                text, usable, plain, header, first_line, rejections, final
            )
        lines = np.flatnonzero(usable) + first_line
        if not (usable.all() and plain.all()):
            block = text.filter(usable).str.join("\n").item().encode() + b"\n"
    if width > MOST_COLUMNS:
        problem = f"the header has more than {MOST_COLUMNS:,} columns"
        rejections.add_rows(lines, np.arange(len(lines)), "malformed", problem)
        return Rows(lines[:0], {}), unfinished
    return _columns(block, lines, header, wanted, rejections), unfinished


def _columns(
    block: bytes, lines: Ints, header: Header, wanted: list[str], rejections: Rejections
) -> Rows:
    """Decodes regular rows. A dotted name that is no column's reaches into a cell of JSON."""
    indexes = header.indexes_of(wanted)
    paths = {n: steps for n in wanted if n not in indexes and len(steps := steps_of(n)) > 1}
    indexes = header.indexes_of([steps[0] for steps in paths.values()]) | indexes
    if not len(lines) or not indexes:
        return Rows(lines, {})
    schema = {str(index): pl.String for index in range(len(header.names))}
    frame = (
        pl.scan_csv(block, has_header=False, separator=header.delimiter, schema=schema)
        .select(sorted({str(index) for found in indexes.values() for index in found}))
        .collect()
    )
    columns = {name: frame[str(found[0])] for name, found in indexes.items()}
    for name, (root, *steps) in paths.items():
        if root in indexes:
            columns[name] = frame.select(reach_through_text(pl.lit(columns[root]), steps))[:, 0]
    agree = np.ones(len(lines), bool)
    for name, found in indexes.items():
        for other in found[1:]:  # as a SQL join exports them
            differ = agree & ~_agree(columns[name], frame[str(other)])
            problem = f"the header names {quoted(name)} twice, and they differ; rename one"
            rejections.add_rows(lines, np.flatnonzero(differ), "malformed", problem)
            agree &= ~differ
    rows = Rows(lines, {name: columns[name] for name in wanted if name in columns})
    return rows if agree.all() else rows[np.flatnonzero(agree)]


def _agree(one: pl.Series, other: pl.Series) -> Bools:
    one, other = (
        column.fill_null("").str.strip_chars().str.replace(r"\.0+$|(\.\d*[1-9])0+$", "$1")
        for column in (one, other)
    )
    return (one == other).to_numpy()


def _is_regular(block: bytes, ends: Ints, header: Header, width: int) -> bool:
    """A quick proof that every line is a row with the right number of fields."""
    if b'"' in block:
        return False
    codes, mark = np.frombuffer(block, np.uint8), ord(header.delimiter)
    starts = np.concatenate([[0], ends[:-1]])
    first = codes[starts]
    if ((first <= ord(" ")) | (first > ord("~")) | (first == mark)).any():  # it may be empty
        return False
    repeated = header.text.encode() + b"\n"
    if (first == repeated[0]).any() and repeated in block:
        return False
    is_mark = codes == mark
    if np.count_nonzero(is_mark) != len(ends) * (width - 1) or width > 256:
        return False
    # Sums of bytes wrap round at 256, but then the total above would be too large.
    return bool(
        (np.add.reduceat(is_mark.view(np.uint8), starts, dtype=np.uint8) == width - 1).all()
    )


def _classify(text: pl.Series, header: Header, width: int, has_quotes: bool) -> tuple[Bools, Bools]:
    """Which lines are rows (not empty, no repeated header), and which of them are regular."""
    line, mark = pl.col("line"), f"\\x{ord(header.delimiter):02x}"
    bare = line.str.replace_all('"[^"]*"', "") if has_quotes else line
    plain = bare.str.count_matches(header.delimiter, literal=True) == width - 1
    if has_quotes:
        field = f'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
        plain &= line.str.contains(f"^{field}(?:{mark}{field})*$")
    usable = ~line.str.contains(f'^(?:[\\s{mark}]|"")*$') & (line != header.text)
    result = text.to_frame("line").select(usable=usable, plain=plain)
    return result["usable"].to_numpy(writable=True), result["plain"].to_numpy()


def _rewrite_irregular(
    text: pl.Series,
    usable: Bools,
    plain: Bools,
    header: Header,
    first_line: int,
    rejections: Rejections,
    final: bool,
) -> tuple[pl.Series, bytes]:
    """Rewrite odd rows plainly; those that cannot be are taken out of `usable`."""
    lines, names = text.to_list(), header.names
    named = max((index + 1 for index, name in enumerate(names) if name), default=0)
    for index in np.flatnonzero(usable & ~plain).tolist():
        if not usable[index]:
            continue
        ahead = range(index, min(index + LINES_IN_A_CSV_ROW, len(lines)))
        reader = csv.reader(
            (lines[at] + "\n" for at in ahead),
            delimiter=header.delimiter,
            skipinitialspace=True,
            strict=True,
        )
        try:
            fields = next(reader)
            fits = len(fields) >= named and not "".join(fields[len(names) :]).strip()
            problem = f"has {counted(len(fields), 'field')}, but the header has {len(names)}"
        except csv.Error as error:
            if "end of data" in str(error) and len(ahead) < LINES_IN_A_CSV_ROW and not final:
                usable[index:] = False
                return pl.Series(lines), "\n".join([*lines[index:], ""]).encode()
            fits, problem = False, "has a quote that is not closed"
        if fits:
            usable[index + 1 : index + reader.line_num] = False
            cells = [*fields, *[""] * len(names)][: len(names)]
            lines[index] = header.delimiter.join(
                '"' + re.sub('"', '""', cell) + '"' for cell in cells
            )
        else:
            usable[index] = False
            rejections.add(first_line + index, "malformed", f"{problem}: {quoted(lines[index])}")
    return pl.Series(lines), b""
