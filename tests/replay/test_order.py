"""Files are replayed in time order, and a label with no time takes its prediction's."""

import random
from contextlib import closing

import pytest

from monitor.app.replay.spool import Spool
from monitor.inputs.reader import Reader
from monitor.times import SECOND
from tests.support.processes import json_lines
from tests.support.reading import counts, mapping, report


def write(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.csv").write_text(text)
    return [folder / f"{name}.csv" for name in texts]


PREDICTIONS = "id,timestamp,score\n3,2030-12-31,0.2\n1,2030-01-01,0.9\n2,2030-06-01,0.8\n"


@pytest.mark.parametrize("step", [1, -1])
def test_a_year_of_predictions_joins_a_plain_list_of_labels(tmp_path, step):
    files = write(tmp_path, predictions=PREDICTIONS, labels="id,label\n2,0\n3,1\n1,1\n")
    result = report(*files[::step])
    assert (counts(result), counts(result, "24h")) == ((1, 1, 1, 0), (0, 0, 1, 0))


def test_labels_with_times_wait_only_so_long(tmp_path):
    labels = "id,timestamp,label\n1,2030-01-02,1\n2,2030-12-01,0\n"
    result = report(*write(tmp_path, labels=labels, predictions=PREDICTIONS))
    assert counts(result) == (1, 0, 0, 0)
    assert result["models"]["default"]["label_feed"]["never_labeled"] == 2


def test_files_without_times_join_and_have_no_time_windows(tmp_path):
    result = report(*write(tmp_path, a="id,score\n1,0.9\n2,0.1\n", b="id,label\n2,1\n1,1\n"))
    assert counts(result) == (1, 0, 1, 0)
    assert list(result["models"]["default"]["windows"]) == ["10000", "all"]


def test_count_window_holds_the_newest_of_all_files(tmp_path):
    header = "timestamp,score,label\n"
    files = write(tmp_path, a=header + "4,0.9,1\n1,0.1,1\n", b=header + "2,0.1,1\n3,0.1,0\n")
    assert counts(report(*files, windows=[2]), "2") == (1, 0, 0, 1)


def test_file_is_read_as_the_source_that_would_follow_it(tmp_path):
    files = write(tmp_path, predictions=PREDICTIONS, refunds="order,refunded\n1,yes\n")
    source = {"file": str(tmp_path / "ref*.csv"), "fields": {"id": "order", "label": "refunded"}}
    assert counts(report(*files, sources=[source])) == (1, 0, 0, 0)


@pytest.mark.parametrize(("seed", "in_order"), [(0, 0), (1, 0), (2, 35), (3, 60)])
def test_sorting_on_disk_agrees_with_sorting_in_memory(seed, in_order, monkeypatch):
    monkeypatch.setattr("monitor.app.replay.spool.ROWS_IN_MEMORY", 20)
    chance = random.Random(seed)
    times = {f"p{number}": chance.randrange(1, 8) for number in range(60)}
    rows = [{"id": id_, "timestamp": time, "score": 1} for id_, time in times.items()]
    rows += [{"id": id_, "label": 1} for id_ in [*times, "stray"]]
    rows += [{"id": f"w{n}", "label": 1, "score": 1, "model": "other"} for n in range(10)]
    first, rows = sorted(rows[:in_order], key=lambda row: row["timestamp"]), rows[in_order:]
    chance.shuffle(rows)
    rows[:0] = first
    rows[:0] = [{"id": "early", "label": 1}] * 12
    last, expected = next(times[row["id"]] for row in rows if row["id"] in times), []
    for row in rows:
        last = times.get(row["id"], last)
        expected.append((last * SECOND, row["id"], "label" in row))

    found = {}
    with closing(Spool(mapping().monitoring)) as spool:
        for start in range(0, len(rows), 11):
            batch = Reader(mapping()).feed(json_lines(rows[start : start + 11]).encode())
            spool.add(batch, lambda line: ("", line))
        spool.finish(now=0)
        for batch in spool.batches():
            assert batch.accepted <= 20 + 11
            for e in batch.events:
                found |= zip(e.line, zip(e.time, e.ids, e.label == 1, strict=True), strict=True)
    assert [found[line] for line in sorted(found)] == sorted(expected, key=lambda row: row[0])
