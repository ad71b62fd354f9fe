"""format_1/ was written by the first release and is never written again.

It holds a checkpoint, a journal, firing alerts, waiting halves, a half-read file, a kept reply and
unsent notifications. scrape.txt is what that release showed just before it stopped.
"""

import shutil
from pathlib import Path

import pytest

from monitor.app.service.durable import IdempotencyKey
from monitor.config.schema import SourceSettings
from monitor.events.batch import Batch
from monitor.inputs.mapping import mapping_of
from monitor.inputs.sources.base import Delivery
from monitor.inputs.sources.files.follower import Files
from tests.support.processes import Scrape
from tests.support.stepped import START, TN, TP, Stepped

FIXTURE = Path(__file__).parent / "format_1"


@pytest.fixture
def monitor(tmp_path):
    state = shutil.copytree(FIXTURE / "state", tmp_path / "state")
    return Stepped((FIXTURE / "monitor.yaml").read_text(), state, seconds=START + 910)


def test_it_shows_what_it_showed(monitor):
    """But for the AUC intervals, which were too narrow, and summaries, which are kept current."""

    def by_series(scrape):
        others = ("classifier_roc_auc_interval", "classifier_alert_annotation")
        samples = (s for s in scrape.samples if s.name not in others)
        return {(s.name, *sorted(s.labels.items())): s.value for s in samples}

    before, now = (
        by_series(Scrape((FIXTURE / "scrape.txt").read_text())),
        by_series(monitor.scrape()),
    )
    assert {series: now.get(series) for series in before} == pytest.approx(before)
    assert monitor.counts(model="fraud") == (280, 51, 56, 467)


def test_its_halves_are_joined_corrected_and_expired(monitor):
    monitor.send({"id": "waiting", "label": 1}, {"id": "joined", "label": 1})
    assert monitor.counts(model="fraud") == (281, 51, 57, 466)
    monitor.wait(31 * 86_400)
    assert monitor.status()["labels_without_model"]["expired_labels"] == 1


def test_its_alerts_resolve_and_its_notifications_are_still_to_be_sent(monitor):
    unsent = [
        (change.subject.labels["alert"], change.state)
        for *_, change in monitor.durable.outbox.left_over
    ]
    assert unsent == [("Spike", "firing"), ("RecallLow", "firing"), ("Learned", "firing")]
    monitor.send(*(event | {"model": "fraud", "region": "eu"} for event in [TP, TN] * 300))
    assert [alert["state"] for alert in monitor.status()["alerts"]] == ["firing"] * 3 + [
        "resolved"
    ] * 3


def test_its_request_is_recognised(monitor):
    assert (
        monitor.durable.take(
            Delivery("HTTP", Batch()), IdempotencyKey("batch-17", b"digest")
        ).accepted
        == 1
    )


def test_its_file_is_read_on_from_the_middle_of_a_line(monitor, tmp_path):
    (path := tmp_path / "events.csv").write_text((FIXTURE / "events.csv").read_text() + "9;eu\n")
    (position,) = (
        each for key, each in monitor.durable.positions.items() if key.startswith("file")
    )
    position["pattern"] = position["path"] = bytes(path)
    files = Files([mapping_of(monitor.durable.config, SourceSettings(file=str(path)))])
    files.start(monitor.deliver, monitor.durable.positions)
    files.poll()
    files.close()
    assert monitor.counts(model="fraud") == (281, 51, 56, 467)
