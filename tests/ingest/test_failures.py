"""No row can stop a reader, and an unforeseen error costs only its block."""

import io
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from monitor.app.api.columns import rows_of
from monitor.inputs import reader as reader_module
from monitor.inputs.bodies import read_body
from monitor.inputs.fields import validation
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.reader import Reader
from monitor.inputs.servers import kserve
from tests.support.reading import Result, mapping, read, read_posted, report

GOOD = '{"label": 1, "score": 0.9}\n'
ERRORS = [ZeroDivisionError, pl.exceptions.PanicException]


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(file := io.BytesIO())
    return file.getvalue()


def break_(patch, module, name, error=ZeroDivisionError):
    def broken(*_):
        raise error("unforeseen")

    patch.setattr(module, name, broken)


@pytest.mark.parametrize(
    "first", ["2030-01-05T09:00:00-05:00", "2030-01-05T09:00:00Z", "1893834000"]
)
@pytest.mark.parametrize(
    "far", ["9999-12-31T23:59:59-05:00", "+10000-01-01T00:00:00Z", "12/31/9999 23:00-05", "-9e16"]
)
def test_a_written_time_out_of_range_rejects_its_row(first, far):
    result = read(f"label,score,timestamp\n1,1,{first}\n1,1,{far}\n1,1,9999-12-31T23:59:59Z\n")
    assert result.rejected == {"bad_timestamp": 1}
    assert result.column("time")[1:] == ["9999-12-31T23:59:59Z"]


@pytest.mark.parametrize(
    ("dtype", "day", "far"),
    [
        (pl.Date, 1, 2**31 - 1),
        (pl.Datetime("ms"), 86_400_000, 2**61),  # in microseconds it would wrap round to 0
        (pl.Datetime("us", "Asia/Tokyo"), 86_400_000_000, 2**63 - 1),
    ],
)
def test_a_typed_time_out_of_range_rejects_its_row(tmp_path, dtype, day, far):
    times = pl.Series([day, far, -far, None]).cast(dtype)
    columns = {"label": [1] * 4, "score": [0.9] * 4, "timestamp": times}
    rows = rows_of(columns, mapping().wanted)
    batch = validation.validate(rows, mapping(), InferredFormat())
    for result in (Result([batch]), read(parquet(**columns))):
        assert result.column("time") == ["1970-01-02T00:00:00Z", None]
        assert result.rejected == {"bad_timestamp": 2}
    (path := tmp_path / "far.parquet").write_bytes(parquet(**columns))
    assert report(path)["rejected"] == {"bad_timestamp": 2}


def test_typed_nanoseconds_are_read():
    times = np.array([datetime(2030, 1, 5, 9)], "datetime64[ns]")
    result = read(parquet(label=[1], score=[0.9], timestamp=times))
    assert result.column("time") == ["2030-01-05T09:00:00Z"]


def test_lone_surrogates_become_valid_text():
    line = '{"id": "\\ud800", "model": "m\\udc00", "score": 1, "region": "\\udfff"}\n'
    (row,) = read(line, segments=["region"]).rows
    assert (row.id, row.model, row.segments) == ("?", "m?", ["?"])


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize(
    ("header", "row", "module", "name"),
    [
        ("", GOOD, reader_module, "decode_objects"),
        ("", GOOD, reader_module.Transcoder, "feed"),
        ("", GOOD, validation, "by_model"),
        ("label,score\n", "1,0.9\n", reader_module, "decode_table"),
    ],
)
def test_only_the_block_that_fails_is_set_aside(
    monkeypatch, caplog, error, header, row, module, name
):
    reader = Reader(mapping())
    batches = [reader.feed((header + row).encode())]
    with monkeypatch.context() as patch:
        break_(patch, module, name, error)
        batches.append(reader.feed(f"{row}\n{row}{row[:3]}".encode()))
    batches.append(reader.feed(f"{row[3:]}oops\n".encode()))
    result, first = Result(batches), 1 + bool(header)
    assert len(result.rows) == 2
    assert [(each.line - first, each.reason) for each in result.errors] == [
        (1, "internal_error"),
        (3, "internal_error"),
        (5, "malformed"),
    ]
    assert [record.exc_info[0] for record in caplog.records] == [error]


def test_an_error_while_detecting_the_format_sets_aside_what_was_seen(monkeypatch):
    reader = Reader(mapping())
    with monkeypatch.context() as patch:
        break_(patch, reader_module, "sniff")
        first = reader.feed((GOOD + GOOD[:5]).encode())
    result = Result([first, reader.feed(GOOD[5:].encode())])
    assert (len(result.rows), result.rejected) == (1, {"internal_error": 1})


def test_every_way_in_sets_a_block_aside(monkeypatch):
    break_(monkeypatch, validation, "by_model")
    break_(monkeypatch, kserve, "predictions_of")
    response = Result([read_body(b'{"predictions": [0.9]}', mapping(), {"ce-id": "a"})])
    for result in (read(GOOD), read_posted(GOOD), read(parquet(label=[1], score=[1])), response):
        assert (result.rows, result.rejected) == ([], {"internal_error": 1})


def test_an_id_with_one_part_rounded_and_one_missing_is_no_id():
    table = "order,item,score\n1.23457E+17,,0.9\n1.23457E+17,1,0.9\n7,1,0.9\n"
    result = read(table, fields={"id": ["order", "item"]})
    assert (result.column("id"), result.rejected) == ([None, "7|1"], {"bad_id": 1})
