import logging

import pytest
from prometheus_client import CollectorRegistry, generate_latest

from monitor.alerts.notify import backlog, channels
from monitor.alerts.notify.notifier import Notifier, receiver_key
from monitor.config.schema import Receiver
from tests.notify.changes import change
from tests.support.processes import Scrape, eventually
from tests.support.stepped import FN, TP

SECRET = "s3cret"


class Office:
    def __init__(self):
        self.registry, self.struck = CollectorRegistry(), []
        self.notifier = Notifier(self.registry, self.struck.extend)

    def send(self, number, receiver, state="firing"):
        self.notifier.send([(number, receiver_key(receiver), change(state))])

    def scrape(self):
        return Scrape(generate_latest(self.registry).decode())

    def failures(self):
        return sum(self.scrape().values("classifier_notification_failures_total"))


@pytest.fixture
def office(monkeypatch):
    monkeypatch.setattr(backlog, "FIRST_RETRY", 0.01)
    office = Office()
    yield office
    office.notifier.stop()


def webhook(hook):
    return Receiver(webhook=f"http://user:{SECRET}@{hook.address}/{SECRET}")


@pytest.mark.parametrize("kind", ["webhook", "apprise"])
def test_failures_are_retried_in_order_and_counted_without_the_url(office, receivers, caplog, kind):
    caplog.set_level(logging.DEBUG)
    hook = receivers()
    hook.status, scheme = 503, {"webhook": "http", "apprise": "json"}[kind]
    receiver = Receiver(**{kind: f"{scheme}://user:{SECRET}@{hook.address}/{SECRET}"})
    office.notifier.configure([receiver])
    office.send(1, receiver)
    office.send(2, receiver, "resolved")
    eventually(lambda: office.failures() >= 2)
    assert office.scrape().value("classifier_notifications_waiting", receiver=f"{kind}-0") == 2
    assert office.struck == []
    hook.status = 200
    eventually(lambda: office.scrape().value("classifier_notifications_total") == 2)
    assert office.struck == [1, 2]
    assert f"could not tell {kind}-0" in caplog.text
    assert SECRET not in caplog.text + office.scrape().text


def test_an_unexpected_error_neither_ends_delivery_nor_leaks(
    office, receivers, caplog, monkeypatch
):
    def fail(url, payload):
        raise ValueError(url)

    office.notifier.configure([receiver := webhook(hook := receivers())])
    with monkeypatch.context() as patch:
        patch.setattr(channels, "_post", fail)
        office.send(1, receiver)
        eventually(office.failures)
    eventually(lambda: hook.taken)
    assert "ValueError" in caplog.text
    assert SECRET not in caplog.text


def test_a_reload_keeps_the_backlog_of_a_receiver_that_stays(office, receivers):
    going, staying = receivers(), receivers()
    going.status = staying.status = 500
    office.notifier.configure([webhook(going), webhook(staying)])
    office.send(1, webhook(going))
    office.send(2, webhook(staying))
    office.notifier.configure([webhook(staying)])
    office.send(3, webhook(going))
    assert office.struck == [1, 3]
    staying.status = 200
    eventually(lambda: office.struck == [1, 3, 2])


def test_a_page_survives_a_hung_receiver_and_kill_9(serve, receivers):
    hung, other = receivers(), receivers()
    hung.status = 500
    hung.awake.clear()
    config = f"""
state_dir: state
external_url: http://page
alerts: [{{name: Spike, spike: false_negatives, baseline: 0.1}}]
notify: [{{webhook: "http://{hung.address}/{SECRET}"}}, {{webhook: "http://{other.address}/"}}]
"""
    server = serve(config=config)
    server.post([FN] * 20).raise_for_status()
    eventually(lambda: hung.attempts)
    server.post([TP] * 500).raise_for_status()
    eventually(lambda: len(other.taken) == 2)
    eventually(lambda: server.scrape().values("classifier_notifications_waiting") == [2, 0])
    server.post([TP]).raise_for_status()  # commits what was struck from the outbox
    shown = server.log + server.scrape().text + str(server.status())
    server.kill()

    hung.status = 200
    hung.awake.set()
    server = serve(config=config)
    eventually(lambda: len(hung.taken) == 2)
    assert server.stop() == 0
    assert [payload["status"] for payload in hung.taken] == ["firing", "resolved"]
    assert hung.taken == other.taken
    assert SECRET not in shown + server.log
