"""Each kind of file and row is changed by a bit, cut short and deleted."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from monitor.app.service.durable import IdempotencyKey
from monitor.errors import MonitorError, Refused
from monitor.inputs.sources.base import Delivery
from monitor.store.backup import back_up
from monitor.store.database import PAGE_BYTES
from monitor.store.repair import repair
from tests.support.stepped import FN, START, TP, Stepped

DAY = 86_400
CONFIG = """
models: {a: {}, b: {}}
windows: [all, 1000]
alerts: [{name: Low, metric: recall, window: all, below: 0.999, model: b}]
"""
WHOLE = {"a": 1305, "b": 1, "waiting": 4999}


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """A state directory with every kind of file and row, as a kill leaves it."""
    folder, copy = tmp_path_factory.mktemp("state"), tmp_path_factory.mktemp("killed") / "state"
    monitor = Stepped(CONFIG.replace("b: {}", "b: {}, c: {}"), folder)
    for _ in range(3):
        monitor.send(*[TP | {"model": "a"}] * 100, TP | {"model": "c"})
        monitor.wait(DAY)
    monitor.send(*(TP | {"model": "a", "score": 0.5 + n / 4000} for n in range(1000)))
    monitor.send(*({"id": n, "score": 0.9, "model": "a"} for n in range(5000)))
    monitor.durable.take(monitor.delivery_of(FN | {"model": "b"}), IdempotencyKey("key", b"digest"))
    monitor.configure(CONFIG)
    monitor.store.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    monitor.wait(1)
    monitor.deliver(Delivery("HTTP", monitor.delivery_of({"id": 0, "label": 1}).batch))
    for _ in range(4):
        monitor.seconds += 1
        monitor.send(TP | {"model": "a"})
    shutil.copytree(folder, copy)
    monitor.store.close()
    return copy


@pytest.fixture
def state(killed, tmp_path):
    return shutil.copytree(killed, tmp_path / "state")


def started(state):
    return Stepped(CONFIG, state, START + 3 * DAY + 10)


def held(monitor):
    models = monitor.status()["models"]
    counts = {name: models[name]["windows"]["all"]["events"] for name in "ab"}
    return counts | {"waiting": models["a"]["label_feed"]["pending_predictions"]}


def harmed(data, harm):
    at = len(data) // 2
    return data[:at] + (bytes([data[at] ^ 1]) + data[at + 1 :] if harm == "flip" else b"")


def harm_row(state, table, harm, where="1", column="data"):
    with closing(sqlite3.connect(state / "state.sqlite")) as db, db:
        query = f"SELECT rowid, {column} FROM {table} WHERE {where} ORDER BY rowid"
        number, data = db.execute(query).fetchone()
        if harm == "delete":
            db.execute(f"DELETE FROM {table} WHERE rowid = ?", (number,))
        else:
            data = data ^ 1 if isinstance(data, int) else harmed(data, harm)
            db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (data, number))


def repaired(state):
    """It is refused until it is repaired, and then works."""
    with pytest.raises(MonitorError, match="monitor repair"):
        started(state)
    lost, aside = repair(state)
    assert lost and aside.is_dir()
    assert repair(state) == ([], None)
    monitor = started(state)
    found = held(monitor)
    assert monitor.send({"id": 1, "label": 0}, {"id": 0, "label": 0}).rejected == 0
    assert min(monitor.counts(model="a")) >= 0
    monitor.store.close()
    return found


HARMS = pytest.mark.parametrize("harm", ["flip", "cut", "delete"])


def test_a_sound_directory_is_left_as_it_is(state):
    assert repair(state) == ([], None)
    assert held(started(state)) == WHOLE


@HARMS
@pytest.mark.parametrize(
    ("table", "where", "changes"),
    [
        ("checkpoint", "1", {}),
        ("models", "name = 'b'", {"b": 0}),
        ("models", "name = ''", {}),
        ("arrays", "1", {"a": 5}),
        ("journal", "id = (SELECT max(id) - 1 FROM journal)", {"a": 1304}),
        ("journal", "id = (SELECT max(id) FROM journal)", {"a": 1304}),
        ("journal", "id = (SELECT max(id) - 4 FROM journal)", {"a": 1304}),
        ("runs", "1", {"waiting": 0}),
        ("taken", "1", {"waiting": 0}),
        *[(table, "1", {}) for table in ("positions", "requests", "outbox", "unused")],
    ],
)
def test_a_damaged_row_costs_only_what_it_held(state, table, where, changes, harm):
    harm_row(state, table, harm, where)
    assert repaired(state) == WHOLE | changes


@pytest.mark.parametrize(
    ("table", "column", "harm"),
    [
        ("history", "since", "flip"),
        ("history", "data", "delete"),
        ("history_start", "time", "flip"),
    ],
)
def test_a_changed_key_or_a_missing_row_of_the_history_is_noticed(state, table, column, harm):
    harm_row(state, table, harm, column=column)
    assert repaired(state) == WHOLE


def harm_file(path, harm):
    path.unlink() if harm == "delete" else path.write_bytes(harmed(path.read_bytes(), harm))


@HARMS
def test_a_damaged_run_costs_only_its_ids(state, harm):
    harm_file(next(state.glob("join/*.run")), harm)
    assert repaired(state) == WHOLE | {"waiting": 0}


@HARMS
def test_a_damaged_log_is_not_silent(state, harm):
    harm_file(state / "state.sqlite-wal", harm)
    (state / "state.sqlite-shm").unlink()
    assert 1300 <= repaired(state)["a"] < WHOLE["a"]


def test_a_log_that_is_lost_with_the_number_of_its_last_commit_deletes_no_run(tmp_path):
    monitor = Stepped(CONFIG, tmp_path / "live")
    monitor.send(*({"id": n, "score": 0.9, "model": "a"} for n in range(5000)))
    lost = shutil.ignore_patterns("*-wal", "*-shm", "last-commit")
    state = shutil.copytree(tmp_path / "live", tmp_path / "copy", ignore=lost)
    with pytest.raises(MonitorError, match="latest commits are lost"):
        started(state)
    assert [*state.glob("join/*.run")]
    assert "the latest commits" in repair(state)[0][0]
    assert held(started(state))["waiting"] == 0


@pytest.mark.parametrize("harm", ["cut", "delete", "overwrite a page"])
def test_a_damaged_database_is_repaired_to_one_that_starts(state, harm):
    if harm == "overwrite a page":
        with closing(sqlite3.connect(state / "state.sqlite")) as db:
            query = "SELECT rootpage FROM sqlite_schema WHERE name = 'history'"
            (page,) = db.execute(query).fetchone()
        with (state / "state.sqlite").open("r+b") as file:
            file.seek((page - 1) * PAGE_BYTES)
            file.write(b"\xff" * 100)
        assert repaired(state) == WHOLE
    else:
        harm_file(state / "state.sqlite", harm)
        assert repaired(state)["a"] <= WHOLE["a"]


@HARMS
@pytest.mark.parametrize("name", ["last-commit", "unsaved-time"])
def test_a_damaged_number_file_is_named_and_costs_nothing(state, caplog, name, harm):
    harm_file(state / name, harm)
    assert held(started(state)) == WHOLE
    assert name in caplog.text


@pytest.mark.parametrize("harm", ["flip", "cut"])
def test_damaged_history_is_named_and_only_its_period_is_unreadable(state, caplog, harm):
    of_a = """series LIKE '["a"%outcomes%'"""
    for unit in "month", "day":  # the parts of the month and the hours stand in for these
        harm_row(state, "history", harm, f"{of_a} AND unit = '{unit}'")
    monitor = started(state)
    assert (
        monitor.status(since="2030-01", until="2030-02")["models"]["a"]["windows"]["range"][
            "events"
        ]
        == 1305
    )
    for _ in range(5):  # the archive meets them
        monitor.send(TP | {"model": "a", "timestamp": START})
        monitor.wait(3600)
    assert "history of model a from 2030-01-01" in caplog.text
    monitor.wait(20 * DAY)  # the hours are gone
    with pytest.raises(Refused, match="model a from 2030-01-05T00:00:00Z to 2030-01-06"):
        monitor.status(since="2030-01-05", until="2030-01-06")
    status = monitor.status(by="day")
    assert list(status["models"]["a"]["periods"]) == ["2030-01-06", "2030-01-07", "2030-01-08"]
    assert [mark["action"] for mark in status["marks"]] == ["unreadable"]


def test_a_backup_is_whole_and_refuses_damage_and_a_folder_in_use(state, tmp_path):
    back_up(state, copy := tmp_path / "backups" / "1")
    assert held(started(copy)) == WHOLE
    with pytest.raises(MonitorError, match="not empty"):
        back_up(state, copy)
    (empty := tmp_path / "empty").mkdir()
    empty.chmod(0o777)
    back_up(state, empty)
    assert empty.stat().st_mode & 0o777 == 0o700
    assert held(started(empty)) == WHOLE
    harm_row(state, "models", "flip")
    with pytest.raises(MonitorError, match="monitor repair"):
        back_up(state, tmp_path / "backups" / "2")
    assert list(copy.parent.iterdir()) == [copy]
