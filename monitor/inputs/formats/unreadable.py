"""Names the formats that are not read, and what to do with each."""

import re

BINARY = "binary data, in no format that is read; use CSV, JSON or Parquet"

_EXPORT = "export it as CSV, JSON or Parquet"
_BY_START = {
    rb"\x1f\x8b": "gzip, which cannot be followed in a pipe; name the file, or use zcat",
    rb"\x28\xb5\x2f\xfd|BZh\d1AY|\xfd7zXZ": "compressed; name the file, or decompress it",
    rb"PAR1\x15": "Parquet, which is read from a plain file only; name the file",
    rb"PK\x03\x04": "a zip archive or an Excel workbook; name the file, or unpack it",
    rb"SQLite format 3\0": "a SQLite database; read it with a `sql` source in a --config file",
    rb"(?i:(?:%[^\n]*\n|\s)*+@relation\s)": f"ARFF; {_EXPORT}",
    rb"<stata_dta>": f"a Stata file; {_EXPORT}",
    rb"(?i:(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table))": f"XML or HTML; {_EXPORT}",
    rb"ARROW1\0": "Arrow or Feather, which is read from a plain file only; name the file",
    rb"FEA1\0": f"Feather of version 1; {_EXPORT}",
    rb"Obj\x01": "Avro, which is read from a plain file only; name the file",
    rb"ORC[\0-\x1f]": f"an ORC file; {_EXPORT}",
    rb"\x93NUMPY": f"a NumPy array; {_EXPORT}",
    rb"\x80[\x02-\x05]": f"a Python pickle; {_EXPORT}",
    rb"\x89HDF": f"an HDF5 file; {_EXPORT}",
    rb"X\n\0\0\0|RDX\d\n": f"R data; {_EXPORT}",
    rb"\$FL[23]@": f"an SPSS file; {_EXPORT}",
    rb".{8}DUCK@": f"a DuckDB database; {_EXPORT}",
    rb"%PDF-": f"a PDF document; {_EXPORT}",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[ \0]": "an archive; unpack it",
}
_ANY = re.compile(b"|".join(b"(%b)" % start for start in _BY_START), re.DOTALL)
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x1a\x1c-\x1f]")


def unreadable_format(start: bytes) -> str | None:
    found = _ANY.match(start)
    return f"this is {[*_BY_START.values()][(found.lastindex or 1) - 1]}" if found else None


def is_binary(text: str) -> bool:
    return bool(_CONTROL.search(text)) or "\0" in text.lstrip("\0")
