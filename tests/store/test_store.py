import sqlite3
from contextlib import closing

import pytest

from monitor.errors import MonitorError
from monitor.store.database import PAGE_BYTES
from monitor.store.store import Store
from tests.support.stepped import FN, TP, Stepped

CONFIG = "{windows: [1h, 3, all], segments: [region], features: [amount], label_wait: 1d}"


@pytest.fixture
def database(tmp_path):
    monitor = Stepped(CONFIG, tmp_path)
    monitor.send(*({"id": number, "score": 0.9} for number in range(2000)), TP, FN)
    monitor.store.close()
    return tmp_path / "state.sqlite"


def execute(database, statement):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(statement)


def without_time(status):
    return {key: value for key, value in status.items() if key != "time"}


@pytest.mark.parametrize("rows", [1, 30_000], ids=["journal", "checkpoint"])
def test_all_that_is_shown_is_the_same_after_a_restart(tmp_path, rows):
    monitor = Stepped(CONFIG, tmp_path)
    monitor.send(*(TP | {"score": n / rows, "region": n % 3, "amount": n} for n in range(rows)))
    monitor.send(FN, {"id": 1, "score": 0.7}, {"id": 1, "label": 0}, {"id": 2, "label": 1}, {})
    monitor.send({"id": 1, "label": 1})
    before = monitor.status()
    monitor.store.close()
    again = Stepped(CONFIG, tmp_path)
    assert without_time(again.status()) == without_time(before)
    again.send({"id": 1, "label": 1}, {"id": 2, "score": 0.9})
    assert again.window()["events"] == rows + 3


def test_a_changed_window_starts_empty_and_the_log_names_it(database, caplog):
    caplog.set_level("INFO")
    monitor = Stepped("{windows: [60m, 4], segments: [shop]}", database.parent)
    assert [monitor.window(name)["events"] for name in ("60m", "4")] == [2, 0]
    assert "window 4 of model default" in caplog.text
    assert "by shop" in caplog.text
    monitor.send({"id": 7, "label": 1})
    assert monitor.counts("60m") == (2, 0, 1, 0)


@pytest.mark.parametrize("days", [0, 8])
def test_a_correction_is_right_for_a_feature_that_was_removed_and_added_again(days):
    monitor = Stepped(config := CONFIG.replace("1d", "30d"))
    monitor.send(*({"id": n, "score": 0.9, "amount": 5} for n in (1, 2)), {"id": 1, "label": 0})
    monitor.configure(config.replace("amount", ""))
    monitor.send({"id": 2, "label": 0})
    monitor.wait(days * 86_400)
    monitor.configure(config)
    monitor.wait(1)
    monitor.send(*({"id": n, "label": 1} for n in (1, 2)), {"label": 0, "score": 0.1, "amount": 1})
    assert monitor.scrape().values("classifier_feature_roc_auc") == [1, 1, 1]


def test_a_second_process_on_the_directory_is_refused(tmp_path):
    with closing(Store(tmp_path)), pytest.raises(MonitorError, match="another monitor"):
        Store(tmp_path)


def overwrite_the_middle(database):
    content = database.read_bytes()
    middle = len(content) // (2 * PAGE_BYTES) * PAGE_BYTES
    database.write_bytes(content[:middle] + b"\xff" * 4096 + content[middle + 4096 :])


DAMAGE = {
    "emptied": lambda database: database.write_bytes(b""),
    "cut short": lambda database: database.write_bytes(database.read_bytes()[:20_000]),
    "overwritten": overwrite_the_middle,
    "not a database": lambda database: database.write_text("hello " * 1000),
    "another program's": lambda database: execute(database, "PRAGMA application_id = 7"),
    "a changed record": lambda database: execute(database, "UPDATE checkpoint SET crc = crc + 1"),
    "no checkpoint": lambda database: execute(database, "DELETE FROM checkpoint"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_store_is_refused_and_left_as_it_is(database, kind):
    DAMAGE[kind](database)
    content = database.read_bytes()
    with pytest.raises(MonitorError, match="is damaged"):
        Stepped(CONFIG, database.parent)
    assert database.read_bytes() == content


def test_the_joins_files_are_not_deleted_when_their_database_is_missing(tmp_path):
    monitor = Stepped(CONFIG, tmp_path)
    monitor.send(*({"id": number, "score": 0.9} for number in range(6000)))
    monitor.store.close()
    (tmp_path / "state.sqlite").unlink()
    with pytest.raises(MonitorError, match="the join's files"):
        Store(tmp_path)
    assert list(tmp_path.glob("join/*.run"))


def test_a_store_from_a_newer_release_is_refused_and_left_as_it_is(database):
    execute(database, "PRAGMA user_version = 99")
    content = database.read_bytes()
    with pytest.raises(MonitorError, match="format 99, from a newer release"):
        Store(database.parent)
    assert database.read_bytes() == content


def test_expired_halves_give_their_space_back(tmp_path):
    monitor = Stepped(CONFIG, tmp_path)
    monitor.send(*({"id": f"{number:0>400}", "score": 0.9} for number in range(60_000)))
    full = sum(path.stat().st_size for path in tmp_path.rglob("*"))
    monitor.wait(2 * 86_400 + 1)  # the ids are remembered for a second wait
    for _ in range(3):
        monitor.store.tidy(monitor.durable.engine.now)
    assert monitor.feed()["expired_predictions"] == 60_000
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) < full / 4
