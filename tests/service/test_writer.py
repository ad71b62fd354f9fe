import sqlite3
import threading
from dataclasses import replace

from monitor.app.service import writer
from monitor.config.schema import SourceSettings
from monitor.inputs.mapping import mapping_of
from monitor.inputs.reader import Reader
from monitor.inputs.sources.base import Delivery
from tests.alerts.watched import Watched
from tests.support.processes import json_lines
from tests.support.stepped import FN, TP, Stepped


def test_a_burst_is_stored_when_it_ends_and_not_at_the_next_tick(monkeypatch, tmp_path):
    monkeypatch.setattr(writer, "TICK_SECONDS", 3600)
    durable = Stepped(state_dir=tmp_path).durable
    reader = Reader(mapping_of(durable.config, SourceSettings(format="jsonl")))
    burst = Delivery("test", reader.feed(json_lines([TP] * 20_000).encode()))
    running = writer.Writer(durable, send=lambda entries: None)
    threading.Thread(target=running.run).start()
    try:
        running.snapshot().result(60)  # the first tick is now behind it
        assert running.deliver(burst).result(60).accepted == 20_000
    finally:
        running.stop()
        running.finished.result(60)
        durable.store.close()


def test_rows_that_met_a_full_disk_count_once_when_their_source_starts_again(monkeypatch):
    monitor, source = Stepped("windows: [all]"), object()
    commit, is_full = monitor.store.commit, threading.Event()

    def commit_if_there_is_room(*arguments):
        if is_full.is_set():
            raise sqlite3.OperationalError("database or disk is full")
        commit(*arguments)

    monkeypatch.setattr(monitor.store, "commit", commit_if_there_is_room)
    running = writer.Writer(monitor.durable, send=lambda entries: None)
    rows = replace(monitor.delivery_of(TP), positions={"kafka:a": 1})
    is_full.set()
    threading.Thread(target=running.run).start()
    try:
        running.deliver(rows, source)
        running.deliver(monitor.delivery_of(FN))  # from a pipe, which cannot be read again
        assert isinstance(running.flush().exception(60), writer.CannotSave)
        assert running.restart_sources([source]).result(60) == {}
        is_full.clear()
        running.deliver(rows, source).result(60)
    finally:
        running.stop()
        running.finished.result(60)
    assert monitor.counts() == (1, 0, 1, 0)


def test_a_snapshot_whose_commit_fails_is_replaced_by_one_of_stored_state(monkeypatch):
    monitor = Stepped("windows: [all]")

    def fail(*arguments):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(monitor.store, "commit", fail)
    running = writer.Writer(monitor.durable, send=lambda entries: None)
    running.deliver(monitor.delivery_of(TP))
    committed = running.snapshot()
    threading.Thread(target=running.run).start()
    try:
        assert len(committed.result(60).models) == 0
    finally:
        running.stop()
        running.finished.result(60)


def test_a_page_that_was_sent_on_a_full_disk_resolves_after_a_restart(tmp_path):
    config = "alerts: [{name: Silent, silent_for: 10s}]"
    monitor = Watched(config, tmp_path)
    monitor.send(TP)
    monitor.seconds += 11
    ((_, _, page),) = monitor.durable.tick_without_store()
    monitor = monitor.restarted(config, tmp_path, after=5)
    monitor.send(TP)
    assert [(each.state, each.fired) for each in monitor.notified] == [
        ("firing", page.fired),
        ("resolved", page.fired),
    ]
