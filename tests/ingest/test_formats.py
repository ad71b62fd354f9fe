"""Files as data frames, Spark and archivers write them."""

import bz2
import io
import json
import lzma
import uuid
import zipfile
from datetime import UTC, datetime

import fastavro
import polars as pl
import pytest

from monitor.errors import MonitorError
from monitor.inputs.compression import zstd
from tests.sources.test_files import follow  # noqa: F401
from tests.support.reading import counts, read, report
from tests.support.reports import report_json

ROWS = pl.DataFrame({"n": [1, 2], "label": [1, 0], "score": [0.7, 0.2]})
CSV = ROWS.write_csv().encode()


def written(write, **options):
    write(file := io.BytesIO(), **options)
    return file.getvalue()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def avro(rows, codec="snappy"):
    types = {"n": "int", "label": ["null", "int"], "score": "float"}
    fields = [{"name": name, "type": type_} for name, type_ in types.items()]
    fields.append({"name": "more", "type": {"type": "map", "values": "bytes"}, "default": {}})
    schema = {"type": "record", "name": "row", "fields": fields}
    return written(lambda file: fastavro.writer(file, schema, rows, codec, sync_marker=b"s" * 16))


FORMATS = {
    "zstd": zstd.compress(CSV),
    "bzip2": bz2.compress(CSV, 5),
    "xz": lzma.compress(CSV),
    "zip": zipped({"a/": "", "a/rows.csv": CSV, "__MACOSX/a/._rows.csv": "x"}),
    "zip of Parquet": zipped({"rows": written(ROWS.write_parquet)}),
    "Feather": written(ROWS.write_ipc, compression="lz4"),
    "Arrow's stream": written(ROWS.write_ipc_stream),
    "Avro": avro(ROWS.to_dicts()),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_read_and_followed_and_refused_when_cut_short(name, follow, tmp_path):  # noqa: F811
    rows = read(data := FORMATS[name], threshold=0.7).rows
    assert [(row.label, row.predicted, row.values) for row in rows] == [
        (1, 1, [0.7]),
        (0, 0, [0.2]),
    ]
    with pytest.raises(MonitorError, match=r"cut short|not a whole"):
        read(data[:-30])
    (tmp_path / "rows").write_bytes(data[:-30])
    (follower := follow("rows")).poll()
    with (tmp_path / "rows").open("ab") as file:
        file.write(data[-30:])
    assert follower.poll() == [1, 2]


@pytest.mark.parametrize("write", ["write_parquet", "write_ipc", "write_ipc_stream", "write_avro"])
def test_a_file_that_is_larger_than_a_read_buffer(write, follow, tmp_path):  # noqa: F811
    n = pl.int_range(20_000)
    getattr(pl.select(n=1, label=n % 2, score=n / 20_000), write)(tmp_path / "rows")
    assert counts(report_json(tmp_path / "rows")) == (5000, 5000, 5000, 5000)
    assert len(follow("rows").poll()) == 20_000


def test_an_avro_file_that_grows_is_read_on(follow, tmp_path):  # noqa: F811
    (tmp_path / "rows").write_bytes(FORMATS["Avro"])
    (follower := follow("rows")).poll()
    with (tmp_path / "rows").open("a+b") as file:
        fastavro.writer(file, None, [{"n": 3, "label": 1, "score": 0.5}])
    assert follower.poll() == [1, 2, 3]


def test_a_zip_archive_of_several_files_needs_records():
    data = zipped({"test.csv": CSV, "train.csv": "a,b"})
    with pytest.raises(MonitorError, match=r"--records: test.csv, train.csv"):
        read(data)
    assert len(read(data, records="test.csv").rows) == 2
    with pytest.raises(MonitorError, match="within another"):
        read(zipped({"inner.zip": data}))


@pytest.mark.parametrize("field", ["made_at", "timestamp"])
def test_a_time_column_at_an_offset(field):
    times = pl.Series([0, 1]).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone("+05:30")
    rows = read(
        written(ROWS.with_columns(**{field: times}).write_parquet), timezone="Asia/Tokyo"
    ).rows
    assert len(rows) == 2 and rows[0].time == (
        "1970-01-01T00:00:00Z" if field == "timestamp" else None
    )


def test_sparks_times_are_instants_and_others_without_a_zone_are_local():
    rows = ROWS.with_columns(timestamp=pl.lit(datetime(2025, 2, 1), pl.Datetime("ns")))
    for metadata, hour in ({"org.apache.spark.version": "4"}, "00"), ({}, "05"):
        data = written(rows.write_parquet, metadata=metadata)
        assert read(data, timezone="America/New_York").rows[0].time == f"2025-02-01T{hour}:00:00Z"


def test_binary_ids_meet_their_text(tmp_path):
    ids = {
        uuid.UUID(int=2**127 + 5).bytes: uuid.UUID(int=2**127 + 5),
        "ä-1".encode(): "ä-1",
        b"\xff\0": "ff00",
    }
    pl.DataFrame({"id": [*ids], "score": 0.9}).write_parquet(tmp_path / "scores")
    (tmp_path / "labels").write_text("id,label\n" + "".join(f"{id_},1\n" for id_ in ids.values()))
    assert counts(report(tmp_path)) == (3, 0, 0, 0)


@pytest.mark.parametrize(
    ("index", "stored", "fields", "ids"),
    [
        ({"kind": "range", "name": "id", "start": 5, "stop": 9, "step": 2}, None, {}, ["5", "7"]),
        (
            {"kind": "range", "name": None, "start": 0, "stop": 2, "step": 1},
            None,
            {"id": "index"},
            ["0", "1"],
        ),
        ("__index_level_0__", ["a", "b"], {}, ["a", "b"]),
        ("__index_level_0__", [7, 3], {"id": "index"}, ["7", "3"]),
        ("__index_level_0__", [7, 3], {}, [None, None]),
    ],
)
def test_pandas_index(index, stored, fields, ids):
    rows = ROWS.with_columns(pl.Series(index, stored)) if stored else ROWS
    data = written(rows.write_parquet, metadata={"pandas": json.dumps({"index_columns": [index]})})
    assert read(data, fields=fields).column("id") == ids


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2025-02-01", "2025-02-01T05:00"),
        ("2025-07-01 12:00:00.5", "2025-07-01T16:00"),
        ("1 Feb 2025 9:00 PM", "2025-02-02T02:00"),
        ("2025-03-09T02:30:00", "2025-03-09T07:30"),  # which the clocks skipped
        ("2025-11-02T01:30:00", "2025-11-02T05:30"),  # which came twice
        ("202602", "2026-02-01T05:00"),
        ("2026-02", "2026-02-01T05:00"),
        ("2026", "2026-01-01T05:00"),
        ("202602031230", "2026-02-03T17:30"),
        ("45689.5", "2025-02-01T17:00"),
        ("2025-02-01T00:00:00Z", "2025-02-01T00:00"),
        ("2025-02-01 00:00:00-01:00", "2025-02-01T01:00"),
        ("1 Feb 2025 9:00 PM +0100", "2025-02-01T20:00"),
        ("20250201T000000+0100", "2025-01-31T23:00"),
        (str(int(datetime(2025, 2, 1, tzinfo=UTC).timestamp())), "2025-02-01T00:00"),
    ],
)
def test_a_time_without_a_zone_is_in_the_configured_one(text, utc):
    (row,) = read(f"timestamp,label,score\n{text},1,0.9\n", timezone="America/New_York").rows
    assert row.time.startswith(utc)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Writes the files, whose lines are separated by ` / `, and reports on them."""
    monkeypatch.chdir(tmp_path)

    def run(*flags, **files):
        for name, data in files.items():
            data = data.replace(" / ", "\n").encode() if isinstance(data, str) else data
            (tmp_path / f"{name}.csv").write_bytes(data)
        return report_json(*(f"{name}.csv" for name in files), *flags)

    return run


def notes(status):
    return " ".join(
        [*status["backtest"]["notes"], *status["models"]["default"]["interpretation"]["notes"]]
    )


def test_a_field_of_one_name_in_two_files_needs_its_file(run):
    files = {
        "solution": "PassengerId,Survived / 1,1 / 2,0 / 3,1",
        "submission": "PassengerId,Survived / 1,1 / 2,0 / 3,0",
    }
    with pytest.raises(MonitorError, match="FILE:FIELD"):
        run("--id", "PassengerId", "--label", "Survived", "--prediction", "Survived", **files)
    for prediction in "submission.csv:Survived", "Survived":
        flags = ["--id", "PassengerId", "--label", "solution.csv:Survived"]
        status = run(*flags, "--prediction", prediction, **files)
        assert counts(status) == (1, 0, 1, 1) and "No row has" not in notes(status)
    with pytest.raises(MonitorError, match="names none of the files"):
        run("--label", "solutoin.csv:Survived", **files)


def test_an_id_and_a_segment_may_name_their_file_and_a_field_may_have_a_colon(run):
    files = {"a": "key,site,p:1 / 1,x,0.9", "b": "id,label / 1,1"}
    status = run("--id", "a.csv:key", "--segment", "a.csv:site", "--score", "p:1", **files)
    assert status["models"]["default"]["windows"]["all"]["segments"]["site"]["x"]["events"] == 1


def test_prediction_none_cuts_the_score(run):
    rows = "label,prediction,score / 1,0,0.4 / 0,0,0.1"
    assert counts(run("--prediction", "none", "--threshold", "0.3", rows=rows)) == (1, 0, 0, 1)


def test_a_note_names_an_unused_time_or_score(run):
    rows = (
        "date,wait_time,label,prediction,probability / 2025-02-01,3,1,1,0.9 / 2025-02-02,4,0,0,0.2"
    )
    assert "--timestamp date," in notes(run(rows=rows)) and "wait_time" not in notes(run(rows=rows))
    assert "--score probability," in notes(run(rows=rows))
    assert "not used" not in notes(run("--timestamp", "date", "--score", "probability", rows=rows))


def test_sparks_vector_is_named_as_the_score_and_is_one(run):
    vectors = [
        {"type": 1, "size": None, "indices": None, "values": [1 - p, p]} for p in (0.75, 0.25)
    ]
    rows = written(
        pl.DataFrame({"label": [1, 0], "prediction": [1, 1], "probability": vectors}).write_parquet
    )
    assert "--score probability," in notes(run(rows=rows))
    for field in "probability", "probability.values.1":
        assert counts(run("--score", field, "--prediction", "none", rows=rows)) == (1, 0, 0, 1)


def test_a_note_names_the_settings_that_no_file_had_a_use_for(run):
    flags = "--delimiter", ",", "--encoding", "utf-8", "--records", "rows"
    assert "no use for --delimiter, --encoding, --records." in notes(run(*flags, a=FORMATS["Avro"]))
    assert "no use for --records." in notes(run(*flags, a=FORMATS["Feather"], b=CSV))


def advice(run, *flags, **files):
    with pytest.raises(MonitorError) as raised:
        run(*flags, **files)
    return str(raised.value).splitlines()[-1]


def test_none_is_offered_as_a_class_where_the_model_predicts_it(run):
    rows = "label,prediction / none,high / none,none / high,high / low,low"
    assert advice(run, rows=rows) == "try adding: --classes high,low,none"
    rows = "label,prediction / None,high / mid,low / high,high / low,low"
    assert advice(run, rows=rows) == "try adding: --classes high,low,mid"


@pytest.mark.parametrize(("copy", "rows"), [("label", 8), ("decision", 8), ("predicted", 200)])
def test_a_copy_of_the_label_is_not_suggested(run, copy, rows):
    lines = [f"{n % 2},{n % 2},{0.2 + n % 2 * 0.5 + (n % 8 == 0) * 0.6}" for n in range(rows)]
    with_score = " / ".join([f"truth,{copy},risk", *lines])
    if copy != "label":
        assert advice(run, rows=with_score).endswith("--label truth --score risk")
    alone = " / ".join([f"truth,{copy}", *(line[:3] for line in lines)])
    assert f"'{copy}' seems to be a copy of the label" in advice(run, rows=alone)


def test_catboosts_raw_output_is_suggested(run):
    rows = "SampleId\tRawFormulaVal\tLabel / 0\t1.5\t1 / 1\t-2.25\t0 / 2\t0.25\t1"
    assert advice(run, rows=rows).endswith("--score RawFormulaVal --threshold 0")
    names = "\t".join(f"RawFormulaVal:Class={name}" for name in "abc")
    rows = f"{names}\tLabel / 2.5\t-1.5\t0.1\ta / -1.5\t3.5\t0.1\tb / 0.5\t-1.5\t2.5\tc"
    assert advice(run, rows=rows).endswith("--score 'RawFormulaVal:Class=*' --classes a,b,c")


def test_tags_in_a_column_each(run):
    rows = (
        "label_toxic,label_spam,score_toxic,score_spam / 1,0,0.9,0.8 / True,1,0.2,0.7 / ,,0.1,0.1"
    )
    assert advice(run, rows=rows).endswith("--tags toxic,spam --score 'score_*'")
    apart = {"a": "id,toxic,spam / 1,1,0 / 2,1,1", "b": "id,toxic,spam / 1,0.9,0.8 / 2,0.2,0.7"}
    for status in (
        run("--tags", "toxic,spam", rows=rows),
        run("--tags", "toxic,spam", "--label", "a.csv:*", **apart),
    ):
        assert counts(status, class_="toxic") == (1, 0, 1, 0) and not status["rejected"]
        assert counts(status, class_="spam") == (1, 1, 0, 0) and "No row has" not in notes(status)


@pytest.mark.parametrize(
    ("written", "amount"),
    [('"1,200"', 1200), ("$1250.5", 1250.5), ('"1.250,50 €"', 1250.5), ('"USD 1,200.25"', 1200.25)],
)
def test_an_amount_as_it_is_printed(written, amount):
    costs = {"false_negative": "amount", "false_positive": 1}
    rows = read(f"label,score,amount\n1,0.1,{written}\n1,0.2,34\n", costs=costs).rows
    assert [row.values[1] for row in rows] == [amount, 34]


def test_an_amount_that_is_no_number_is_named(run):
    rows = "label,score,amount / 1,0.1,12k / 1,0.2,34 / 1,0.2,NA"
    found = notes(run("--cost-fn", "amount", "--cost-fp", "1", rows=rows))
    assert (
        "'amount' has values that cannot be read as numbers, and count as missing: '12k' (1)."
        in found
    )


def test_segments_that_differ_only_in_case_are_named(run):
    rows = "label,score,region / 1,0.9,EU / 1,0.9,eu / 1,0.9,us"
    assert "--rename region:eu=EU" in notes(run("--segment", "region", rows=rows))
    assert "case" not in notes(run("--segment", "region", "--rename", "region:eu=EU", rows=rows))


@pytest.mark.parametrize("text", ["fields:\n\xa0\xa0label: y\n", "# a\xa0b\nthreshold:\xa00.5\n"])
def test_no_break_spaces_in_a_config_are_named(run, tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    assert "a.yaml:2: has a no-break space" in advice(run, "--config", "a.yaml", rows=CSV)
