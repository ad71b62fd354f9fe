"""Files as pandas, NumPy, R, Excel, databases and container runtimes write them."""

import io
import json
import pickle
import sqlite3

import numpy as np
import openpyxl
import pandas as pd
import pytest

from monitor.errors import MonitorError
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.sources.kafka.messages import decode_messages
from tests.support.reading import Result, mapping, read, read_in_pieces, read_posted
from tests.support.reports import report

FRAME = pd.DataFrame({"label": [1, 0, 1], "score": [0.9, 0.2, 0.4]})
ROWS = [(1, [0.9]), (0, [0.2]), (1, [0.4])]
EVENTS = FRAME.to_dict("records")
STAMP = "2030-01-05T09:00:00.123456789Z"

every_way = pytest.mark.parametrize("reader", [read, read_posted, read_in_pieces])


def rows_of(result):
    assert result.rejected == {}
    return [(row.label, row.values) for row in result.rows]


def savetxt(**options):
    np.savetxt(text := io.StringIO(), FRAME, **options)
    return text.getvalue()


def docker(text):
    return json.dumps({"log": text, "stream": "stdout", "time": STAMP}) + "\n"


LONG = json.dumps(EVENTS[0] | {"text": "x" * 20_000}) + "\n"
TEXTS = {
    **{each: FRAME.to_json(orient=each) for each in ("columns", "index", "split", "table")},
    "indented": FRAME.to_json(indent=2),
    "lists": json.dumps(FRAME.to_dict("list")),
    "results": json.dumps({"count": 3, "results": EVENTS}),
    "pages": "".join(json.dumps({"data": {"items": [each]}}) + "\n" for each in EVENTS),
    "index column": FRAME.to_csv(),
    "printed": FRAME.to_string(),
    "savetxt": savetxt(header="label score"),
    "savetxt with commas": savetxt(header="label,score", delimiter=","),
    "write.table": '"label" "score"\n"1" 1 0.9\n"2" 0 0.2\n"3" 1 0.4\n',
    "write.table with tabs": "label\tscore\n1\t1\t0.9\n2\t0\t0.2\n3\t1\t0.4\n",
    "a title of field names": "Model score by label\n" + FRAME.to_csv(index=False),
    "a join": "label,score,score\n1,0.9,0.90\n0,0.2,0.2\n1,0.4,0.4\n",
    "docker": docker(LONG[:16384])
    + docker(LONG[16384:])
    + "".join(docker(json.dumps(each) + "\n") for each in EVENTS[1:]),
    "cri": f"{STAMP} stdout P {LONG[:9]}\n{STAMP} stdout F {LONG[9:]}"
    + "".join(f"{STAMP} stdout F {json.dumps(each)}\n" for each in EVENTS[1:]),
}


@every_way
@pytest.mark.parametrize("name", TEXTS)
def test_every_row_is_read(reader, name):
    assert rows_of(reader(TEXTS[name])) == ROWS


def test_kafka_messages_may_hold_rows():
    batch = decode_messages([TEXTS["results"].encode()] * 2, mapping(), InferredFormat())
    assert rows_of(Result([batch])) == ROWS * 2


def test_a_document_may_be_longer_than_a_line():
    text = pd.concat([FRAME] * 30_000, ignore_index=True).to_json()
    assert len(text) > 1 << 20
    assert rows_of(read(text)) == ROWS * 30_000


def test_records_chooses_among_lists():
    text = json.dumps({"old": EVENTS[:1], "new": EVENTS})
    assert "under 'new', 'old'; name one with --records" in read(text).errors[0].message
    assert rows_of(read(text, records="new")) == ROWS
    assert "no rows under 'nw'" in read(text, records="nw").errors[0].message


@every_way
@pytest.mark.parametrize(
    ("text", "classes", "labels"),
    [
        (",label,prediction\n0,cat,cat\n1,dog,cat\n2,bird,bird\n", "bird,cat,dog", [1, 2, 0]),
        ("label,prediction,fold\n0,0,0\n1,1,0\n2,1,0\n2,2,0\n", "0,1,2", [0, 1, 2, 2]),
        ("label,0,1,2\n2,0,0,1\n1,0,1,0\n", "0,1,2", [2, 1]),
    ],
)
def test_a_row_of_classes_is_no_header(reader, text, classes, labels):
    result = reader(text, classes=classes.split(","))
    assert (result.column("label"), result.rejected) == (labels, {})


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b",actual,proba\n0,1,0.9\n1,0,0.2\n", "has the fields: actual, proba"),
        (b"1,0.9\n0,0.2\n", "has no header"),
        (b"% iris\n@RELATION iris\n@attribute a {x,y}\n@data\nx\n", "this is ARFF"),
        (
            sqlite3.connect(":memory:").execute("CREATE TABLE t (a)").connection.serialize(),
            "SQLite",
        ),
        (pickle.dumps(EVENTS), "pickle"),
        (np.random.default_rng(1).bytes(3000), "binary data"),
    ],
    ids=range(6),
)
def test_the_message_says_what_the_file_is(tmp_path, data, said):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(MonitorError, match=said) as error:
        report(tmp_path / "file")
    assert "\\x" not in str(error.value)


def test_columns_of_one_name_that_differ():
    result = read("label,score,score\n1,0.9,0.9\n0,0.2,0.7\n")
    assert (result.column("label"), result.errors[0].line) == ([1], 3)
    assert "'score' twice, and they differ" in result.errors[0].message


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"label": 1, "response": '{"predictions": [0.9]}'}),
        'label,response\n1,"{""predictions"": [0.9]}"\n',
    ],
)
def test_json_in_a_string(text):
    assert rows_of(read(text, fields={"score": "response.predictions.0"})) == ROWS[:1]


def test_a_container_log_gives_the_time_and_can_be_named_from_outside():
    text = docker(json.dumps(EVENTS[0]) + "\n")
    assert read(text).column("time") == ["2030-01-05T09:00:00.123456Z"]
    assert rows_of(read(text, fields={"label": "log.label", "score": "log.score"})) == ROWS[:1]


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_workbook():
    rows = [["Review"], [], ["label", "score", "note"], *FRAME.values.tolist()]
    assert rows_of(read(workbook(about=[["Made by us"]], events=rows))) == ROWS
    with pytest.raises(MonitorError, match="choose a sheet with --records: a, b"):
        read(workbook(a=rows[:4], b=rows))
    assert rows_of(read(workbook(a=rows[:4], b=rows), records="B")) == ROWS
    with pytest.raises(MonitorError, match="not a whole Excel workbook"):
        read(workbook(a=rows)[:-30])


@pytest.mark.parametrize("size", [1, 5, 1000])
def test_a_stray_byte_spoils_only_its_own_row(size):
    data = b"label,score,city\n1,0.9,a\xff\n" + "1,0.9,Zürich\n".encode()
    assert read_in_pieces(data, size, segments=["city"]).rows[1].segments == ["Zürich"]


@pytest.mark.parametrize("size", [1, 20, 40, 1000])
@pytest.mark.parametrize("last", ["13/02/2024", "02/13/2024", "03/02/2024"])
def test_dates_are_the_same_in_any_batching(size, last):
    text = f"timestamp,label,score\n01/02/2024,1,0.9\n05/05/2024,1,0.9\n{last},1,0.9\n"
    whole, pieces = read(text), read_in_pieces(text, size)
    assert (pieces.rows, pieces.errors) == (whole.rows, whole.errors)
    first = {"13": "2024-02-01", "02": "2024-01-02", "03": "2024-05-05"}[last[:2]]
    assert whole.rows[0].time.startswith(first)
