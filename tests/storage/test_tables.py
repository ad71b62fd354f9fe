import json
import struct
import zlib

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake

from monitor.errors import MonitorError
from monitor.inputs.sources import compaction
from tests.support.reading import counts, report
from tests.support.reports import report_json


@pytest.fixture
def table(tmp_path):
    return tmp_path / "table"


def write(table, *numbers, label=1, mode="append", **options):
    """The rows have no id or time, so only the table's log can tell which are repeats."""
    rows = pl.DataFrame({"n": numbers, "label": label, "prediction": 1, "region": "a b/c"})
    write_deltalake(table, rows, mode=mode, **options)


def segments(status, field):
    found = status["models"]["default"]["windows"]["all"]["segments"][field]
    return {name: figures["events"] for name, figures in found.items()}


def write_partition(folder, **columns):
    folder.mkdir(parents=True)
    pl.DataFrame({"label": [1], "score": [0.9]} | columns).write_parquet(folder / "part-0.parquet")


def test_partition_folders_are_fields_and_work_in_progress_is_skipped(table):
    for folders in "Region=eu", "Region=a%2Fb", "Region=__HIVE_DEFAULT_PARTITION__", "_temporary/0":
        write_partition(table / "day=2025-03-01" / folders)
    write_partition(table / "day=2025-03-02" / "Region=eu", region=["its own"])
    (table / "_SUCCESS").write_text("done")
    for pattern in table, f"{table}/**/*.parquet":
        status = report(pattern, segments=["region"], fields={"timestamp": "day"})
        assert segments(status, "region") == {"eu": 1, "a/b": 1, "__missing__": 1, "its own": 1}
        assert not status["rejected"]
    assert counts(report(table / "day=2025-03-01" / "_temporary")) == (1, 0, 0, 0)


@pytest.mark.parametrize(
    ("old", "new", "is_skipped"),
    [
        ("day=2025-03-01", "day=2025-03-09", True),
        ("year=2025/month=2", "year=2025/month=3", True),
        ("dt=20250301/hour=3", "dt=20250309/hour=0", True),
        ("signup_date=2025-03-01", "signup_date=2020-01-01", False),
    ],
)
def test_since_skips_the_folders_of_earlier_dates(table, old, new, is_skipped):
    write_partition(table / old, timestamp=["2025-02-28"], label=[0])
    write_partition(table / new, timestamp=["2025-03-09"])
    status = report_json(table, "--since", "2025-03-09")
    assert counts(status, "range") == (1, 0, 0, 0)
    assert ("--since skipped 1 file" in " ".join(status["backtest"]["notes"])) == is_skipped


@pytest.mark.parametrize("mode", ["none", "name"])
def test_a_delta_table_gives_its_present_rows(table, mode):
    options = {"partition_by": ["region"], "configuration": {"delta.columnMapping.mode": mode}}
    write(table, 1, 2, label=0, **options)
    write(table, 3, 4, 5, mode="overwrite")
    DeltaTable(table).delete("n = 4")
    for pattern in table, table.parent, f"{table}/**/*.parquet":
        status = report(pattern, segments=["region"])
        assert (counts(status), segments(status, "region")) == ((2, 0, 0, 0), {"a b/c": 2})


def test_rows_that_a_deletion_vector_marks_are_left_out(table):
    """deltalake writes none, so this one is made as the protocol describes it."""
    options = {"partition_by": ["region"], "configuration": {"delta.enableDeletionVectors": "true"}}
    write(table, 10, 11, 12, **options)
    log = (table / "_delta_log" / f"{0:020}.json").read_text().splitlines()
    (added,) = (action["add"] for action in map(json.loads, log) if "add" in action)
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + struct.pack("<IIHHIH", 12346, 1, 0, 0, 16, 1)
    stored = struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (table / "vector.bin").write_bytes(stored)
    vector = {"storageType": "p", "pathOrInlineDv": (table / "vector.bin").as_uri(), "offset": 1}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": 1}
    removed = {"remove": {"path": added["path"], "dataChange": True}}
    actions = [removed, {"add": added | {"deletionVector": vector}}]
    (table / "_delta_log" / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    assert segments(report(table, segments=["n"]), "n") == {"10": 1, "12": 1}


@pytest.mark.parametrize(
    ("name", "mark", "data"),
    [
        ("Iceberg", "metadata/v1.metadata.json", "data/a=1"),
        ("Hudi", ".hoodie/hoodie.properties", "a=1"),
    ],
)
def test_a_table_of_another_format_is_refused_by_name(table, follow, caplog, name, mark, data):
    write_partition(table / data)
    (table / mark).parent.mkdir()
    (table / mark).write_text("{}")
    for pattern in table, table.parent, table / data, f"{table}/**/*.parquet":
        with pytest.raises(MonitorError, match=f"a table of {name}"):
            report(pattern)
    assert follow(table).poll() == [] and f"a table of {name}" in caplog.text


@pytest.mark.parametrize("is_stopped", [False, True])
@pytest.mark.parametrize("remembered", [0, 100])
def test_a_followed_delta_table_counts_each_row_once(
    table, follow, monkeypatch, is_stopped, remembered
):
    monkeypatch.setattr(compaction, "MOST_ROWS", remembered)
    follower = follow(table)

    def after(*changes):
        for change in changes:
            change()
        if is_stopped:
            follower.restart()
        return follower.poll()

    def compact():
        DeltaTable(table).optimize.compact()

    assert after() == []
    assert after(lambda: write(table, 1, 2, partition_by=["region"])) == [1, 2]
    assert after(lambda: write(table, 2, 3)) == after(compact) == [1, 2, 2, 3]
    assert after(lambda: write(table, 3, 4), compact) == [1, 2, 2, 3, 3, 4]
    assert after(lambda: DeltaTable(table).delete("n = 1")) == [1, 2, 2, 3, 3, 4]
    assert after(lambda: write(table, 1)) == [1, 1, 2, 2, 3, 3, 4]
    assert after(lambda: write(table, 4, 5, mode="overwrite")) == [1, 1, 2, 2, 3, 3, 4, 5]


def test_a_table_that_was_compacted_and_vacuumed_meanwhile(table, follow):
    write(table, 1)
    write(table, 2)
    (follower := follow(table)).poll()
    write(table, 3)
    DeltaTable(table).optimize.compact()
    DeltaTable(table).vacuum(0, dry_run=False, enforce_retention_duration=False)
    follower.restart()
    assert follower.poll() == [1, 2, 3]
