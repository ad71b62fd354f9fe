import polars as pl
import pytest

from monitor.inputs.sources.compaction import GONE_SECONDS, LONG_WAIT_SECONDS
from tests.sources.test_files import follow  # noqa: F401

# ruff: noqa: F811


def write(path, numbers, has_ids=True):
    rows = pl.DataFrame(
        {"n": numbers, "label": 1, "score": 0.9} | ({"id": numbers} if has_ids else {})
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    {".csv": rows.write_csv, ".jsonl": rows.write_ndjson, ".parquet": rows.write_parquet}[
        path.suffix
    ](path)
    return path


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize("way", ["write first", "delete first", "while stopped"])
def test_small_files_that_are_merged_count_once(follow, tmp_path, suffix, has_ids, way):
    small = [write(tmp_path / f"logs/{n}{suffix}", [n, n], has_ids) for n in (1, 2)]
    follower = follow("logs")
    assert follower.poll() == [1, 1, 2, 2]
    steps = [
        lambda: write(tmp_path / f"logs/all{suffix}", [1, 1, 2, 3, 2, 1], has_ids),
        *(path.unlink for path in small),
    ]
    if way == "while stopped":
        follower.stop()
    for step in steps[::-1] if way == "delete first" else steps:
        step()
        if way != "while stopped":
            follower.poll()
    if way == "while stopped":
        follower.start()
    assert follower.poll() == [1, 1, 1, 2, 2, 3]


@pytest.mark.parametrize("is_merged", [True, False])
def test_files_past_the_remembered_rows_are_known_by_their_checksums(
    follow, tmp_path, monkeypatch, is_merged
):
    monkeypatch.setattr("monitor.inputs.sources.compaction.MOST_ROWS", 5)
    rows = [[n, n + 1, n + 2] for n in (1, 4, 7)]
    small = [write(tmp_path / f"logs/{each[0]}.csv", each, has_ids=False) for each in rows]
    follower = follow("logs")
    follower.poll()
    follower.stop()
    new = [9, 8, 7, 6, 5, 4, 3, 2 if is_merged else 10, 1]
    write(tmp_path / "logs/all.parquet", new, has_ids=False)
    for path in small:
        path.unlink()
    follower.start()
    assert len(follower.poll()) == (9 if is_merged else 18)


def test_rows_that_are_dealt_to_other_files_of_another_format_twice_over(follow, tmp_path):
    files = [write(tmp_path / f"logs/hour={n}/a.jsonl", [n, n + 1]) for n in (1, 3, 5)]
    follower = follow("logs")
    follower.poll()
    for number, parts in enumerate([[[5, 1, 3], [2, 4, 6]], [[1, 2, 3, 4, 5, 6]]]):
        merged = [write(tmp_path / f"logs/{number}-{at}.parquet", n) for at, n in enumerate(parts)]
        for path in files:
            path.unlink()
        assert follower.poll() == [1, 2, 3, 4, 5, 6]
        files = merged


def test_a_file_with_the_rows_of_others_that_stay_counts_after_a_wait(follow, tmp_path):
    for number in 1, 2:
        write(tmp_path / f"logs/{number}.csv", [number], has_ids=False)
    follower = follow("logs")
    follower.poll()
    write(tmp_path / "logs/copy.csv", [1], has_ids=False)
    assert follower.poll() == [1, 1, 2]
    write(tmp_path / "logs/more.csv", [1, 1, 2], has_ids=False)
    assert follower.poll() == [1, 1, 2]
    follower.monitor.seconds += LONG_WAIT_SECONDS
    assert follower.poll() == [1, 1, 1, 1, 2, 2]


def test_rows_that_are_equal_by_chance_to_those_of_a_deleted_file_count(follow, tmp_path):
    follower = follow("logs")
    for number, rows in enumerate([[1, 2], [2, 1]]):
        path = write(tmp_path / f"logs/{number}.parquet", rows, has_ids=False)
        follower.poll()
        path.unlink()
        follower.poll()
    assert follower.poll() == [1, 1, 2, 2]
    follower.monitor.seconds += GONE_SECONDS
    follower.poll()
    assert not [key for key in follower.monitor.durable.positions if key.startswith("rows:")]


def test_a_followed_folder_has_its_partitions_but_no_work_in_progress_or_table(
    follow, tmp_path, caplog
):
    for folder in "n=1", "day=1/n=2", "_temporary/n=3", "n=4/.staging", "t=1/x":
        (tmp_path / "logs" / folder).mkdir(parents=True)
        (tmp_path / "logs" / folder / "a.csv").write_text("label,score\n1,0.9\n")
    pl.DataFrame({"n": [5], "label": [1], "score": [0.9]}).write_delta(tmp_path / "logs/t=1/x")
    assert follow("logs").poll() == [1, 2]
    assert "has subfolders" in caplog.text
