"""Events, the monitor, Prometheus, Alertmanager and a webhook, all real."""

import re

from tests.deploy.webhook import webhook
from tests.support.processes import eventually, free_port
from tests.support.prometheus import Alertmanager, Prometheus

CONFIG = """
state_dir: state
windows: [all]
models:
  fraud: {segments: [region]}
alerts:
  - name: FalseNegativeSpike
    spike: false_negatives
    baseline: 0.1
    false_alarm_every: 50000
    per: region
    severity: critical
    labels: {team: risk}
    annotations: {runbook: "https://wiki.example.com/fraud?a=1&b=2", owner: Risk desk}
"""
REGION = 'são "paulo" \\ `{{ $value }}` %s \ufffd 😀'


def positives(hits=0, misses=0):
    scores = [0.9] * hits + [0.1] * misses
    return [
        {"id": f"case-{number}", "label": 1, "score": score, "region": REGION}
        for number, score in enumerate(scores)
    ]


def test_an_incident_pages_once_with_its_evidence_outlasts_a_crash_and_resolves(serve, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    monitor = serve("--listen", address, config=CONFIG)
    with (
        webhook() as (url, pages),
        Alertmanager(tmp_path, url) as alertmanager,
        Prometheus(tmp_path, monitor.url, alertmanager.address) as prometheus,
    ):
        eventually(lambda: prometheus.api("alertmanagers")["activeAlertmanagers"])
        monitor.post(positives(hits=90))
        prometheus.wait_for('classifier_recall{model="fraud", window="all"} == 1')
        assert pages == []

        monitor.post(positives(misses=30))
        prometheus.wait_for('classifier_recall{model="fraud", window="all"} == 0.75')
        prometheus.wait_for('ALERTS{alert="FalseNegativeSpike", alertstate="firing"}')
        [page] = eventually(lambda: pages)
        assert page["status"] == "firing"
        assert page["labels"] == {
            "alertname": "FalseNegativeSpike",
            "alert": "FalseNegativeSpike",
            "severity": "critical",
            "team": "risk",
            "model": "fraud",
            "class": "1",
            "field": "region",
            "segment": REGION,
            "job": "classifier-monitor",
            "instance": address,
        }
        notes = page["annotations"]
        assert re.search(r"\d+ false negatives in \d+ .* expected", notes["summary"])
        assert "case-" not in str(page)
        assert notes["runbook_url"] == "https://wiki.example.com/fraud?a=1&b=2"
        assert notes["description"] == f"owner: Risk desk\nrunbook: {notes['runbook_url']}"

        monitor.kill()
        prometheus.wait_for("max_over_time(up[3s]) == 0")
        monitor = serve("--listen", address, config=CONFIG)
        prometheus.wait_for("up == 1 and on (instance) classifier_alert_firing == 1")
        assert pages == [page]

        monitor.post(positives(hits=2000))
        eventually(lambda: len(pages) > 1)
        assert [sent["status"] for sent in pages] == ["firing", "resolved"]
        for key in ("fingerprint", "startsAt", "annotations"):
            assert pages[1][key] == page[key]


def test_classes_that_fail_and_recover_one_after_another_page_once(serve, tmp_path):
    def step(labels, are_right, firing):
        monitor.post({"label": n, "prediction": n if are_right else "rest"} for n in labels)
        # Twice Alertmanager's `group_interval`, in which it would send any change.
        count = 'count(classifier:alert:held{text=""}) or vector(0)'
        prometheus.wait_for(
            f"min_over_time(({count})[2s:500ms]) == max_over_time(({count})[2s:500ms]) == {firing}"
        )

    names = [f"k{number:02}" for number in range(50)]
    rule = "{name: RecallLow, metric: recall, window: all, below: 0.5}"
    monitor = serve(config=f"classes: {[*names, 'rest']}\nwindows: [all]\nalerts: [{rule}]")
    with (
        webhook() as (url, pages),
        Alertmanager(tmp_path, url) as alertmanager,
        Prometheus(tmp_path, monitor.url, alertmanager.address) as prometheus,
    ):
        eventually(lambda: prometheus.api("alertmanagers")["activeAlertmanagers"])
        step(["k07"], False, firing=1)
        [page] = eventually(lambda: pages)
        assert page["labels"]["class"] == "k07"
        assert page["annotations"]["summary"].startswith("recall is 0 ")
        step(names[:7] + names[8:], False, firing=50)
        step(names[:25], True, firing=25)
        assert pages == [page]

        step(names[25:], True, firing=0)
        eventually(lambda: len(pages) > 1)
        assert [sent["status"] for sent in pages] == ["firing", "resolved"]
        assert pages[1]["fingerprint"] == page["fingerprint"]
        classes = f"50 classes involved: {', '.join(names[:12])} and more. Class k07: "
        assert pages[1]["annotations"]["summary"] == classes + page["annotations"]["summary"]
