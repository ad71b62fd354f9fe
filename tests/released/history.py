"""One monitor's events before and after an upgrade, on a clock that moves a second at a time."""

import hashlib
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.released.webhook import webhook
from tests.support.processes import Server, eventually
from tests.support.stepped import Stepped

HERE = Path(__file__).parent
CONFIG = (HERE / "history.yaml").read_text()
START = 1_736_154_000  # 2025-01-06T09:00:00Z
UPGRADE = START + 270  # in the middle of a step
UNSENT = {"RecallLow", "Spike", "LearnedSpike"}  # alerts whose firing is still to be notified


def fraud(draws, count, region, missed=0.1, false_alarms=0.1):
    def event():
        label = int(draws.random() < 0.5)
        flagged = draws.random() > missed if label else draws.random() < false_alarms
        score = round(0.01 + 0.48 * draws.random() + 0.5 * flagged, 2)
        amount = round(100 * draws.random() + 40 * label)
        return {
            "model": "fraud",
            "label": label,
            "score": score,
            "region": region,
            "amount": amount,
        }

    return [event() for _ in range(count)]


def topics(draws, count):
    def event():
        label, scores = int(3 * draws.random()), [draws.random() for _ in "abc"]
        scores[label] += 0.5
        probabilities = [round(score / sum(scores), 2) for score in scores]
        return {"model": "topics", "label": "abc"[label], "score": probabilities}

    return [event() for _ in range(count)]


def prediction(id_, score, region="eu"):
    return {"model": "fraud", "id": id_, "score": score, "region": region, "amount": 70}


def wait(monitor, seconds):
    for _ in range(seconds):
        monitor.wait(1)


def before_the_upgrade(monitor):
    draws = random.Random(1)
    for _ in range(8):
        wait(monitor, 25)
        monitor.send(*fraud(draws, 60, "eu"), *fraud(draws, 10, "us"), *topics(draws, 10))
    monitor.send(
        prediction("waits", 0.9),
        prediction("expires", 0.7),
        prediction("joined", 0.2),
        {"model": "topics", "id": "waits", "score": [0.2, 0.7, 0.1]},
        {"model": "fraud", "id": "early label", "label": 1},
        {"id": "label without a model", "label": 1},
        {"id": "label that expires", "label": 0},
        {"model": "fraud", "label": 1, "score": "high"},
    )
    wait(monitor, 7)
    monitor.send({"id": "joined", "label": 0})
    wait(monitor, 43)
    monitor.send(*fraud(draws, 80, "us", missed=0.7, false_alarms=0.8))
    # No alert fires or resolves from here on, so the rest is stored in the journal alone.
    wait(monitor, 10)
    monitor.send(prediction("waits in the journal", 0.3, "asia"), prediction("joined later", 0.8))
    monitor.send(*topics(draws, 10), {"id": "joined later", "label": 1})
    wait(monitor, 10)
    monitor.send(*fraud(draws, 5, "us", missed=0.7, false_alarms=0.8))
    assert monitor.seconds == UPGRADE


def after_the_upgrade(folder):
    """What the monitor shows at each stage, going on from a copy of the stored state."""
    monitor = Stepped(CONFIG, shutil.copytree(HERE / "state", folder / "state"), UPGRADE)
    draws = random.Random(2)
    stages = {"opened": shown(monitor)}

    wait(monitor, 5)
    monitor.send(
        {"model": "fraud", "id": "waits", "label": 1},
        {"model": "topics", "id": "waits", "label": "c"},
        {"id": "waits in the journal", "label": 1},
        prediction("early label", 0.1),
        prediction("label without a model", 0.6),
        {"id": "joined", "label": 1},  # a correction
        {"id": "joined later", "label": 0},  # a correction
        prediction("expires", 0.7),  # a duplicate
    )
    wait(monitor, 60)  # the step ends, and so does the `for` of the pending alert
    stages["labeled"] = shown(monitor)

    for _ in range(5):  # the other model stays silent
        wait(monitor, 26)
        monitor.send(*fraud(draws, 120, "us", missed=0.05, false_alarms=0.05))
    wait(monitor, 5)
    stages["recovered"] = shown(monitor)

    wait(monitor, 80)
    monitor.send(*topics(draws, 10))
    wait(monitor, 5)
    stages["expired"] = shown(monitor)
    return stages


def shown(monitor):
    """The status, and the samples that it does not repeat."""
    samples = {
        f"{sample.name} {sorted(sample.labels.items())}": sample.value
        for sample in monitor.scrape().samples
        if not sample.labels.keys() & {"window", "text", "version"}
    }
    return {"status": monitor.status(), "samples": samples}


def unsent_notifications(folder):
    """The first webhook body of each alert that `monitor serve` sends from the stored state."""
    state = shutil.copytree(HERE / "state", folder / "state")
    with webhook() as (url, bodies):
        # Format 1 names a receiver by a hash of its URL, and this one's port is new each time.
        with closing(sqlite3.connect(state / "state.sqlite")) as database, database:
            receiver = hashlib.sha256(url.encode()).hexdigest()[:16]
            database.execute("UPDATE outbox SET receiver = ?", [receiver])
        (config := folder / "monitor.yaml").write_text(f"{CONFIG}notify: [{{webhook: '{url}'}}]")

        def first_bodies():
            first = {body["commonLabels"]["alertname"]: body for body in reversed(bodies)}
            return (
                {name: first[name] for name in sorted(UNSENT)} if first.keys() >= UNSENT else None
            )

        with closing(Server(folder / "log", "--config", config, "--state-dir", state)) as server:
            server.wait_until_listening()
            return eventually(first_bodies)
