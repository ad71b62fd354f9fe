"""A reader goes on rightly from a stored position, of either format, wherever the text was cut."""

import msgspec
import pytest

from monitor.inputs.reader import Reader
from monitor.inputs.sources.base import as_stored
from monitor.inputs.sources.files.position import FilePosition
from monitor.inputs.sources.kinds import SOURCE_KINDS
from monitor.store.migrations.format_1_positions import migrated
from tests.support.reading import Result, mapping

MAPPING = mapping(segments=["city"])
TABLE = 'label;score;city\r\n1;0,9;"Zü\n😀"\r\n'
ARRAY = '[{"label": 1, "score": 0.9, "city": "Zü\\n😀"}]'


def load(value):
    return msgspec.convert(value, FilePosition)


def through_storage(position):
    return load(msgspec.msgpack.decode(msgspec.msgpack.encode(as_stored(position))))


@pytest.mark.parametrize("data", [TABLE.encode("utf-16"), ARRAY.encode()], ids=["table", "array"])
def test_a_text_cut_at_any_byte(data):
    state, batches = Reader(MAPPING).state, []
    for at in range(len(data)):
        batches.append(Reader(MAPPING, state).feed(data[at : at + 1]))
        names = b"/logs/\xff*", "m", b"/logs/\xff"
        position = FilePosition(*names, 1, state, at, 2, 3, 4, at % 2 == 0, at % 3 == 0)
        loaded = through_storage(position)
        assert (loaded, loaded.path) == (position, "/logs/\udcff")
        state = loaded.reader
    result = Result(batches)
    assert [(row.values, row.segments) for row in result.rows] == [([0.9], ["Zü\n😀"])]


def released(transcoder, **progress):
    """A position as the first release stored it."""
    habits = {
        "date_order": None,
        "counts_seconds": False,
        "decimal_comma": True,
        "decimal_point": False,
    }
    progress = {
        "transcoder": {
            "encoding": None,
            "held": b"",
            "flags": None,
            "after_return": False,
            "begun": True,
        }
        | transcoder,
        "splitter": {"held": b"", "skipping": False},
        "habits": habits,
        "kind": "table",
        "unsniffed": b"",
        "flattener": None,
        "header": {"text": "label;score;city", "delimiter": ";"},
        "line": 2,
    } | progress
    file = {"path": "/logs/a", "inode": 7, "offset": 60, "head": 11, "tail": 12, "rows": 3}
    return {
        "pattern": "/logs/*",
        "bookmark": file | {"finished": False, "retired": True, "progress": progress},
    }


def held(line, skipping=False):
    return {"held": line, "skipping": skipping}


RELEASED = {
    "half a UTF-16 character": (
        released(
            {"encoding": "utf-16-le", "held": b"=\xd8\x00", "flags": 0}, splitter=held(b"1;0,900;")
        ),
        b"\xde\n\x00",
        "😀",
    ),
    "an encoding still to be detected": (
        released({"held": b"\xfcr"}, splitter=held(b"1;0,9;Z")),
        b"ich\n",
        "Zürich",
    ),
    "a shifted codec": (
        released(
            {"encoding": "iso2022_jp", "held": b"E", "flags": 4_342_466}, splitter=held(b"1;0,9;")
        ),
        b"l\x1b(B\n",
        "東",
    ),
    "half a byte order mark": (
        released({"held": b"\xff", "begun": False}, kind=None, header=None, line=1),
        b"\xfe" + "label;score;city\n1;0,9;Bern\n".encode("utf-16-le"),
        "Bern",
    ),
    "half a header": (
        released({}, kind=None, header=None, unsniffed=b"label;sco", line=1),
        b"re;city\n1;0,9;Bern\n",
        "Bern",
    ),
    "an escape in an array": (
        released(
            {},
            kind="json",
            header=None,
            flattener={"is_array": True, "depth": 2, "in_string": True, "in_escape": True},
            splitter=held(b' {"label": 1, "score": 0.9, "city": "a\\'),
        ),
        b'"]"}]',
        'a"]',
    ),
}


@pytest.mark.parametrize("case", RELEASED)
def test_a_position_of_format_1_goes_on(case):
    value, rest, city = RELEASED[case]
    position, names = load(migrated(value)), (b"/logs/*", None, b"/logs/a")
    assert position == FilePosition(*names, 7, position.reader, 60, 11, 12, 3, False, True)
    result = Result([Reader(MAPPING, position.reader).feed(rest)])
    assert ([(row.values, row.segments) for row in result.rows], result.errors) == (
        [([0.9], [city])],
        [],
    )


@pytest.mark.parametrize("read", [migrated, load])
def test_an_unknown_or_missing_field_is_an_error(read):
    value = released({}) if read is migrated else migrated(released({}))
    for wrong in (value | {"extra": 1}, {key: value[key] for key in value if key != "pattern"}):
        with pytest.raises(msgspec.ValidationError):
            read(wrong)


FILE_OF_FORMAT_2 = {
    "pattern": b"/logs/*",
    "model": "m",
    "path": b"/logs/a",
    "inode": 7,
    "offset": 60,
    "head_crc": 11,
    "tail_crc": 12,
    "parquet_rows": 3,
    "finished": False,
    "retired": True,
    "text": {
        "line": 2,
        "decoding": {
            "encoding": "utf-16-le",
            "undecoded": b"=",
            "codec_state": 0,
            "after_return": True,
            "begun": True,
        },
        "format": "table",
        "before_format": b"a",
        "header": {"text": "label;score", "delimiter": ";"},
        "nesting": {"is_array": True, "depth": 2, "in_string": True, "in_escape": True},
        "unfinished_line": b"1;0,",
        "in_long_line": True,
        "inferred": {
            "date_order": "dmy",
            "counts_seconds": True,
            "decimal_comma": True,
            "decimal_point": False,
        },
        "undated": [b"\x92\x90\x80"],
    },
}
QUERY_OF_FORMAT_2 = {
    "model": None,
    "columns": ["id", "label"],
    "floor": {"kind": "integer", "text": "17"},
    "below": 16,
    "digests": b"12345678",
}


@pytest.mark.parametrize(
    ("kind", "value"), [("file", FILE_OF_FORMAT_2), ("sql", QUERY_OF_FORMAT_2)]
)
def test_positions_keep_the_stored_names_of_format_2(kind, value):
    assert as_stored(msgspec.convert(value, SOURCE_KINDS[kind].position_type)) == value
