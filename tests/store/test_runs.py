"""The store of runs against a dictionary, and its files through crashes and damage."""

import os
import random
import sqlite3
import threading
from contextlib import closing

import numpy as np
import pytest

from monitor.errors import MonitorError
from monitor.events.columns.blobs import Blobs
from monitor.events.columns.factor import Factor
from monitor.join.runs import merging
from monitor.join.runs import store as runs
from monitor.store.store import Store
from tests.support.stepped import Stepped

PREDICTIONS = [{"id": number, "score": 0.9} for number in range(50)]


@pytest.fixture(autouse=True)
def small_runs(monkeypatch):
    monkeypatch.setattr(runs, "_MOST_ROWS_IN_THE_DATABASE", 20)
    monkeypatch.setattr(runs, "_MANY_IDS", 3)
    monkeypatch.setattr(runs, "_MANY_ROWS", 30)
    monkeypatch.setattr(merging, "_SIZE_CLASSES", [300, 1000])
    monkeypatch.setattr(merging, "_LARGE", 8000)


def columns_of(rows):
    ids, until, numbers, texts = zip(*rows, strict=True)
    return {
        "id": Blobs.of([id_.encode() for id_ in ids]),
        "until": np.array(until),
        "number": np.array(numbers),
        "text": Factor(np.arange(len(rows)), list(texts)),
    }


def rows_of(parts):
    return sorted(
        row
        for p in parts
        for row in zip(p["id"].to_text(), p["until"], p["number"], p["text"].to_list(), strict=True)
    )


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_a_dictionary_through_commits_rollbacks_and_restarts(seed, tmp_path):
    chance, store, plain, committed = random.Random(seed), Store(tmp_path), {}, {}
    for now in range(150):
        ids = {"é" * chance.randrange(9) + str(chance.randrange(200)) for _ in range(1 + now % 60)}
        found = store.runs.take(Blobs.of([id_.encode() for id_ in ids]))
        assert rows_of(found) == sorted(plain[id_] for id_ in ids if id_ in plain)
        for id_ in ids:
            number = chance.choice([0, 255, 70_000, -(2**62), 2**62])
            plain[id_] = id_, now + chance.randrange(60), number, chance.choice("abc")
        store.runs.put(columns_of([plain[id_] for id_ in ids]))
        if chance.random() < 0.3:
            due = []
            while some := rows_of(store.runs.take_due(now, 7)):
                assert len(some) <= 7
                due += some
            assert sorted(due) == sorted(row for row in plain.values() if row[1] < now)
            plain = {id_: row for id_, row in plain.items() if row[1] >= now}
        if (step := chance.random()) < 0.6:
            with store.runs.written():
                store.connection.commit()
            committed = dict(plain)
        elif step < 0.7:
            store.roll_back()
            plain = dict(committed)
        elif step < 0.8:
            store.close()
            store, plain = Store(tmp_path), dict(committed)
    assert rows_of(store.runs.take_due(1000, None)) == sorted(plain.values()) != []
    with closing(store), store.runs.written():
        store.connection.commit()
    assert list((tmp_path / "join").iterdir()) == []


def test_a_rewrite_changes_each_row_once_though_it_sets_off_a_merge(tmp_path):
    def only_the_first_of_each(rows):
        return {name: column[:1] for name, column in rows.items()} | {"number": np.ones(1, int)}

    with closing(Store(tmp_path)) as store:
        store.runs.put(columns_of([(f"large {number}", 0, 0, "") for number in range(100)]))
        for number in range(7):
            store.runs.put(columns_of([(f"small {number}", 0, 0, "")]))
        store.runs.rewrite(only_the_first_of_each)
        found = [(id_, number) for id_, _, number, _ in rows_of(store.runs.take_due(1, None))]
    assert found == [("large 0", 1), *((f"small {number}", 1) for number in range(7))]


def test_no_merge_is_large_when_all_runs_empty_at_once(tmp_path, monkeypatch):
    sizes, merge = [], merging.Merge.__init__

    def measured(self, parts):
        sizes.append(sum(run.live_bytes for run in parts))
        merge(self, parts)

    monkeypatch.setattr(merging.Merge, "__init__", measured)
    store, ids = Store(tmp_path), [f"{number:05}" for number in range(20_000)]
    for start in range(0, len(ids), 500):
        store.runs.put(columns_of([(id_, 1, 2, "a") for id_ in ids[start : start + 500]]))
    taken = store.runs.take(Blobs.of([id_.encode() for id_ in ids if int(id_) % 5 < 3]))
    sizes.clear()
    store.runs.put(columns_of([("new", 1, 2, "a")]))
    assert len(sizes) > 10
    assert max(sizes) < 2 * merging._LARGE
    assert len(rows_of(taken + store.runs.take_due(2, None))) == len(ids) + 1
    store.close()


def held_merge(store, monkeypatch):
    """Gives the rows that set off a merge, and the event that lets it write."""
    may_write, keys = threading.Event(), merging.Merge.keys
    monkeypatch.setattr(merging.Merge, "keys", lambda merge: may_write.wait(30) and keys(merge))
    rows = [(str(number), -number, number, "") for number in range(900)]
    for start in (0, 300, 600):
        store.runs.put(columns_of(rows[start : start + 300]))
    return rows, may_write


def test_rows_that_are_taken_during_a_merge_stay_taken(tmp_path, monkeypatch):
    with closing(Store(tmp_path)) as store:
        rows, may_write = held_merge(store, monkeypatch)
        taken = store.runs.take(columns_of(rows[:350])["id"])
        may_write.set()
        store.runs._merging[1].result()
        with store.runs.written():
            store.connection.commit()
    with closing(Store(tmp_path)) as store:
        left = store.runs.take_due(1, None)
    assert (rows_of(taken), rows_of(left)) == (sorted(rows[:350]), sorted(rows[350:]))


def test_a_merge_that_is_under_way_at_the_close_leaves_no_file(tmp_path, monkeypatch):
    with closing(Store(tmp_path)) as store:
        _, may_write = held_merge(store, monkeypatch)
        with store.runs.written():
            store.connection.commit()
        listed = set((tmp_path / "join").iterdir())
        may_write.set()
    assert set((tmp_path / "join").iterdir()) == listed


def test_many_small_batches_make_few_runs(tmp_path):
    with closing(Store(tmp_path)) as store:
        for number in range(500):
            store.runs.put(columns_of([(str(number), number, 0, "")]))
        assert len(store.runs.take_due(1000, None)) < 25


@pytest.mark.parametrize(
    "damage", [lambda data: None, lambda data: data[:-8], lambda data: b"?" + data[1:]]
)
def test_a_missing_or_changed_file_is_refused_by_name(tmp_path, damage):
    monitor = Stepped("", tmp_path)
    monitor.send(*PREDICTIONS)
    monitor.store.close()
    (path,) = (tmp_path / "join").iterdir()
    path.write_bytes(data) if (data := damage(path.read_bytes())) else path.unlink()
    with pytest.raises(MonitorError, match=f"is damaged .*{path.name}"):
        Store(tmp_path)


def test_a_file_that_cannot_be_written_fails_like_the_database_and_loses_nothing(tmp_path):
    monitor = Stepped("windows: [all]", tmp_path)
    monitor.send(*PREDICTIONS)
    (tmp_path / "join/2.run").symlink_to("/dev/full")
    labels = [{"id": number, "label": 1} for number in range(50)]
    with pytest.raises(sqlite3.OperationalError, match="No space left"):
        monitor.send(*labels)
    monitor.durable.roll_back()
    monitor.send(*labels)
    assert monitor.counts() == (50, 0, 0, 0)


def test_a_new_file_and_its_name_are_synced_before_the_commit_that_lists_it(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor)))
    with closing(Store(tmp_path)) as store:
        store.runs.put(columns_of([(str(number), 0, 0, "") for number in range(50)]))
        (path,) = (tmp_path / "join").iterdir()
        with store.runs.written():
            sizes = {status.st_ino: status.st_size for status in synced}
            store.connection.commit()
    assert sizes.keys() >= {entry.stat().st_ino for entry in (path, path.parent, tmp_path)}
    assert sizes[path.stat().st_ino] == path.stat().st_size


@pytest.mark.parametrize("asked", [3, 150])
def test_ids_that_share_a_key_are_all_found_by_few_and_by_many(asked, tmp_path, monkeypatch):
    """Few ids are searched for in a run; for many, the run's keys are looked up among theirs."""
    hashes = Blobs.hashes
    monkeypatch.setattr(Blobs, "hashes", lambda ids: hashes(ids) >> 57 << 57)
    ids = Blobs.of([str(number).encode() for number in range(200)])
    with closing(Store(tmp_path)) as store:
        store.runs.put(columns_of([(str(number), 0, number, "") for number in range(200)]))
        found = [number for _, _, number, _ in rows_of(store.runs.take(ids[:asked]))]
    sharing = np.flatnonzero(np.isin(ids.hashes(), ids[:asked].hashes())).tolist()
    assert sorted(found) == sharing and len(sharing) > asked
