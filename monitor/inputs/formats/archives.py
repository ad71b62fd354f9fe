"""Opens the one table in a zip archive."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from monitor.errors import MonitorError
from monitor.inputs.formats.frames import key_for
from monitor.inputs.patterns import is_hidden
from monitor.text import listed

MAGIC = b"PK\x03\x04"


def is_workbook(file: IO[bytes]) -> bool:
    with _explained():
        return "xl/workbook.xml" in zipfile.ZipFile(file).namelist()


@contextmanager
def member_of(file: IO[bytes], chosen: str | None) -> Iterator[tuple[io.BufferedReader, bool]]:
    """The file that `chosen` names, or else the only one; and whether it was named."""
    with _explained(), zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        if {"[Content_Types].xml", "mimetype"} & set(names):
            raise MonitorError("this is a document other than .xlsx; save it as CSV")
        names = [n for n in names if not (n.endswith("/") or any(map(is_hidden, n.split("/"))))]
        named = key_for(chosen, names) if chosen else None
        if not named and len(names) != 1:
            raise MonitorError(f"choose a file of this zip archive with --records: {listed(names)}")
        if archive.getinfo(name := named or names[0]).flag_bits & 1:
            raise MonitorError("this zip archive needs a password; unpack it")
        with archive.open(name) as member:
            yield cast(io.BufferedReader, member), bool(named)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise MonitorError(f"not a whole Excel workbook or zip archive ({error})") from None
