"""Stored values carry a checksum, which SQLite's own pages do not."""

import sqlite3
import zlib


def add_crc(data: bytes) -> tuple[int, bytes]:
    return zlib.crc32(data), data


def verify_crc(crc: int, data: bytes) -> bytes:
    if not isinstance(data, bytes) or zlib.crc32(data) != crc:
        raise sqlite3.DatabaseError("a record fails its checksum")
    return data
