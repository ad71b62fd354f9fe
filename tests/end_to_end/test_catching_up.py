"""What the monitor does with the backlog that a start finds."""

import json
import random
import time
from contextlib import closing
from dataclasses import replace
from pkgutil import resolve_name

import pytest
import yaml

from monitor.app.service.backfill import Backfill, BackfillCancelled
from tests.deploy.webhook import webhook
from tests.support.in_process import in_process
from tests.support.processes import eventually, json_lines
from tests.support.reading import counts, report
from tests.support.stepped import START, TP, Stepped

DAY = 86_400
BACKFILL = """
windows: [7d, 500, all]
label_wait: 3d
unlabeled: negative
alerts:
  - {name: Daily, spike: false_negatives, baseline: 0.1, step: 1d}
  - {name: Low, metric: labeled_recall, window: 7d, below: 0.7, for: 1d}
"""


def ninety_days(folder, now):
    """An incident that ended long ago, and one that goes on. Only positives get a label."""
    chance, predictions, labels = random.Random(0), [], []
    for number in range(9000):
        day, is_positive = number / 100, chance.random() < 0.3
        is_missed = chance.random() < (0.7 if 20 < day < 30 or day > 78 else 0.1)
        at = now - round((90 - day) * DAY)
        score = 0.9 if is_positive and not is_missed else 0.1
        predictions.append({"id": number, "score": score, "timestamp": at})
        if is_positive and (labeled_at := at + chance.randrange(2 * DAY)) < now:
            labels.append({"id": number, "label": 1, "timestamp": labeled_at})
    (folder / "predictions.jsonl").write_text(json_lines([*predictions, TP | {"timestamp": now}]))
    (folder / "labels.jsonl").write_text(json_lines(labels))
    return [folder / "predictions.jsonl", folder / "labels.jsonl"]


def test_a_backfill_ends_as_report_does_pages_only_what_still_fires_and_goes_on(serve, tmp_path):
    files = ninety_days(tmp_path, int(time.time()))
    expected = report(*files, **yaml.safe_load(BACKFILL))
    with webhook() as (url, pages):
        config = BACKFILL + f"notify: [{{webhook: '{url}'}}]"
        server = serve(*files, "--state-dir", tmp_path / "state", config=config)
        eventually(lambda: server.status() and server.http.get("/-/ready").is_success)
        found = server.status()
        eventually(lambda: server.scrape().value("classifier_notifications_total") == 2)
    assert [each["state"] for each in expected["alerts"]].count("resolved") == 2
    assert found["alerts"] == expected["alerts"]
    ours, theirs = found["models"]["default"], expected["models"]["default"]
    assert ours["rules"] == theirs["rules"]
    assert ours["label_feed"].items() <= theirs["label_feed"].items()  # it adds late labels
    assert ours["windows"]["500"] == theirs["windows"]["500"]
    assert counts(found) == counts(expected)
    # Its clock is some seconds past the last event, which the estimate sees.
    estimates = [
        each["windows"]["all"]["estimated"]["classes"]["1"]["fn"] for each in (ours, theirs)
    ]
    assert estimates[0] == pytest.approx(estimates[1], rel=1e-3)
    assert sorted((page["status"], page["startsAt"]) for page in pages) == [
        ("firing", each["time"]) for each in expected["alerts"][-2:]
    ]
    assert "backfilled" in server.log
    assert server.scrape().value("classifier_backfill_progress") == 1

    server.kill()
    with files[0].open("a") as file:
        file.write(json_lines([TP | {"timestamp": time.time()}]))
    server = serve(*files, "--state-dir", tmp_path / "state", config=BACKFILL)
    assert server.post([TP]).status_code == 200
    assert counts(server.status())[0] == counts(expected)[0] + 2


def backfilled(monitor, *events):
    """As a start does it, on the stepped clock."""
    durable = monitor.durable
    durable.watermarks.expect(["file"])
    with closing(Backfill(durable.config, ["file"], durable.clock)) as backfill:
        backfill.add(replace(monitor.delivery_of(*events), read_through=monitor.seconds), "file")
        backfill.replay(durable)
        monitor.commit()
        backfill.finish()


@pytest.mark.parametrize("models", ["", "models: {old: {}, new: {}}"])
def test_the_history_of_a_new_model_is_replayed_beside_stored_state(tmp_path, caplog, models):
    files = ninety_days(tmp_path, START)
    events = [json.loads(line) | {"model": "new"} for file in files for line in file.open()]
    (tmp_path / "all.jsonl").write_text(json_lines(events))
    config = BACKFILL + models
    expected = report(tmp_path / "all.jsonl", **yaml.safe_load(config))
    monitor = Stepped(config, seconds=START - 60)
    monitor.send(TP | {"model": "old"})
    monitor.seconds = START
    backfilled(monitor, *events, TP | {"model": "old", "timestamp": START - 5 * DAY})
    found = monitor.status()
    assert found["alerts"] == expected["alerts"] != []
    assert found["models"]["new"]["windows"] == expected["models"]["new"]["windows"]
    assert "newer than 1 backfilled event" in caplog.text


@pytest.mark.parametrize("labels_come", ["by HTTP", "without a timestamp"])
def test_a_backlog_does_not_turn_downtime_into_silence_or_negatives(labels_come):
    monitor = Stepped(
        "{clock: event, windows: [5s, all], label_wait: 6s, unlabeled: negative,"
        " alerts: [{name: Silent, silent_for: 6s}]}"
    )
    source, labels = "HTTP" if labels_come == "by HTTP" else "file", [{"id": 1, "label": 1}]
    monitor.deliver(replace(monitor.delivery_of(TP, {"id": 1, "score": 0.9}), source=source))
    monitor.seconds += 60
    prediction = {"id": 2, "score": 0.9, "timestamp": monitor.seconds - 1}
    backfilled(monitor, prediction, *([] if source == "HTTP" else labels))
    monitor.wait(1)
    monitor.send(*labels)
    assert (monitor.counts(), monitor.counts("5s"), monitor.notified) == (
        (2, 0, 0, 0),
        (1, 0, 0, 0),
        [],
    )


def test_in_a_backlog_a_row_without_a_timestamp_takes_its_partners_or_else_its_arrival():
    monitor = Stepped("windows: [1h, all]")
    dated = {"id": 1, "score": 0.1, "timestamp": START - 20 * DAY}
    backfilled(monitor, dated, {"id": 1, "label": 1}, TP, TP | {"model": "undated"})
    assert (monitor.counts(), monitor.counts("1h")) == ((1, 0, 1, 0), (1, 0, 0, 0))
    assert monitor.counts("1h", "undated") == (1, 0, 0, 0)
    assert monitor.notified == []


def test_a_row_of_1970_does_not_move_the_start_of_a_backfill(caplog):
    monitor = Stepped("{clock: event, windows: [1h, all], alerts: [{name: S, silent_for: 1h}]}")
    backfilled(monitor, TP | {"timestamp": 1}, *[TP | {"timestamp": START - 60}] * 5)
    assert (monitor.counts(), monitor.counts("1h")) == ((6, 0, 0, 0), (5, 0, 0, 0))
    assert monitor.status()["alerts"] == []
    assert "A stray timestamp in 1 row" in caplog.text


@pytest.mark.parametrize(
    ("step", "most_counted"), [("replay.spool.Partitions", 0), ("service.backfill.iso", 30)]
)
def test_a_stop_ends_a_backfill_within_a_batch_and_leaves_no_file(
    tmp_path, monkeypatch, step, most_counted
):
    monkeypatch.setattr("monitor.app.replay.spool.ROWS_IN_MEMORY", 20)
    monitor, original = (
        Stepped("{clock: event, windows: [all]}", tmp_path),
        resolve_name(f"monitor.app.{step}"),
    )
    config = monitor.durable.config.model_copy(update={"state_dir": tmp_path})
    with closing(Backfill(config, ["file"], monitor.durable.clock)) as backfill:
        monkeypatch.setattr(f"monitor.app.{step}", lambda *a: backfill.cancel() or original(*a))
        backfill.add(
            monitor.delivery_of(*(TP | {"timestamp": START - n} for n in range(200))), "file"
        )
        with pytest.raises(BackfillCancelled):
            backfill.replay(monitor.durable)
        assert (tmp_path / "backfill").exists()
    assert (
        sum(m["windows"]["all"]["events"] for m in monitor.status()["models"].values())
        <= most_counted
    )
    assert not (tmp_path / "backfill").exists()


def test_labels_written_during_downtime_are_read_before_any_wait_ends(tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.app.service.watermarks._LONGEST_RETRY", 0)  # for HTTP senders
    config = "{windows: [all], label_wait: 1h, unlabeled: negative}"
    stopped = Stepped(config, tmp_path / "state", seconds=time.time() - DAY)
    stopped.send(*({"id": n, "score": 0.9 if n < 50 else 0.1} for n in range(101)))
    stopped.store.close()
    (tmp_path / "labels.jsonl").write_text(json_lines({"id": n, "label": 1} for n in range(100)))
    sources = [{"file": str(tmp_path / "labels.jsonl")}]
    with in_process(config, state_dir=tmp_path / "state", sources=sources) as server:
        eventually(lambda: sum(counts(server.status())) == 101)
        assert counts(server.status()) == (50, 0, 50, 1)
