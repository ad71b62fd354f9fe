import io
import json
import re
import subprocess
from dataclasses import replace
from datetime import datetime

import httpx
import pytest
import requests

from monitor.alerts.notify.channels import NotDelivered, channel_for, warnings_about
from monitor.config.schema import Receiver
from tests.notify.changes import change
from tests.support.outside import program
from tests.support.processes import eventually, free_port


def test_the_webhook_says_what_a_real_alertmanager_says(receivers, tmp_path):
    ours, theirs = receivers(), receivers()
    channel_for(Receiver(webhook=f"http://{ours.address}/"), lambda: "http://page")(change())
    (payload,) = ours.taken
    (alert,) = payload["alerts"]
    config, address = tmp_path / "alertmanager.yml", f"127.0.0.1:{free_port()}"
    name, hooks = payload["receiver"], [{"url": f"http://{theirs.address}/"}]
    route = {"receiver": name, "group_by": ["..."], "group_wait": "0s"}
    config.write_text(
        json.dumps({"route": route, "receivers": [{"name": name, "webhook_configs": hooks}]})
    )
    command = [program("prometheus-alertmanager", "alertmanager"), f"--config.file={config}"]
    command += [f"--storage.path={tmp_path}", f"--web.listen-address={address}"]

    def posted():
        try:
            raised = {key: alert[key] for key in ("labels", "annotations", "startsAt")}
            raised["endsAt"] = "2100-01-01T00:00:00Z"
            return httpx.post(f"http://{address}/api/v2/alerts", json=[raised]).is_success
        except httpx.ConnectError:
            return False

    with subprocess.Popen([*command, "--cluster.listen-address="]) as alertmanager:
        try:
            eventually(posted)
            real = eventually(lambda: theirs.taken)[0]
        finally:
            alertmanager.kill()
    assert alert.pop("evidence") == {"misses": 9}
    assert len(alert["fingerprint"]) == len(real["alerts"][0]["fingerprint"])
    real["alerts"][0]["fingerprint"] = alert["fingerprint"]
    assert alert["generatorURL"].startswith("http://page/#alert=Spike&model=fraud&")
    real["alerts"][0]["generatorURL"] = alert["generatorURL"]
    assert payload == real | {"groupKey": payload["groupKey"], "externalURL": "http://page"}


def test_a_resolution_names_the_alert_that_it_ends(receivers):
    hook = receivers()
    send = channel_for(Receiver(webhook=f"http://{hook.address}/"), lambda: "http://page")
    segment = 'a "b"\\\n{{ c }}'
    for each in (change("firing", segment), change("resolved", segment), change()):
        send(each)
    fired, resolved, other = (payload["alerts"][0] for payload in hook.taken)
    assert fired["fingerprint"] == resolved["fingerprint"] != other["fingerprint"]
    assert resolved["labels"]["segment"] == segment
    start, end = (datetime.fromisoformat(resolved[key]) for key in ("startsAt", "endsAt"))
    assert (resolved["status"], (end - start).total_seconds()) == ("resolved", 3600)


def test_apprise_delivers_and_text_from_events_stays_text(receivers):
    hook = receivers()
    send = channel_for(Receiver(apprise=f"json://{hook.address}/"), lambda: "http://page")
    send(change("firing", "eu\nBcc: x", "Latest ids: @everyone, <@17>, ann@example.com."))
    send(change("resolved"))
    fired, resolved = hook.taken
    assert fired["title"] == r"[FIRING] Spike (model fraud, class 1, region=eu\nBcc: x)"
    assert fired["message"].splitlines() == [
        "Latest ids: @\u200beveryone, <@\u200b17>, ann@example.com.",
        "team: risk",
        "runbook: https://example.com/spike",
        "http://page/#alert=Spike&model=fraud&class=1&field=region&segment=eu%0ABcc:%20x"
        "&fired=2030-01-05T09:00:00Z&until=2030-01-05T09:00:00.000001Z",
    ]
    assert (fired["type"], resolved["type"]) == ("failure", "success")
    hook.status = 500
    with pytest.raises(NotDelivered):
        send(change())


@pytest.fixture
def intercepted(monkeypatch):
    """What Apprise would send to a service. Nothing leaves the process."""
    bodies = []

    def send(_, request, **__):
        is_json = request.body[:1] in ("{", b"{")
        bodies.append((json.loads(request.body) if is_json else {}) | {"url": request.url})
        response = requests.Response()
        response.status_code, response.raw = (
            200,
            io.BytesIO(b"ok" if "slack" in request.url else b'{"requestId": "r"}'),
        )
        return response

    monkeypatch.setattr(requests.Session, "send", send)
    return bodies


def test_pagerduty_gets_one_incident_and_its_end(intercepted):
    send = channel_for(Receiver(apprise="pagerduty://key@token?region=eu"), lambda: "http://page")
    for each in (change(summary="long " * 300), change("resolved"), change(segment="us")):
        send(each)
    fired, resolved, other = intercepted
    assert (fired["event_action"], resolved["event_action"]) == ("trigger", "resolve")
    assert fired["dedup_key"] == resolved["dedup_key"] != other["dedup_key"]
    assert len(fired["payload"]["summary"]) <= 1024


def test_slack_gets_no_markup_from_events(intercepted):
    send = channel_for(Receiver(apprise="slack://T1234/B1234/abcd"), lambda: "http://page")
    send(change(segment="<!channel>", summary="Latest ids: <!here>."))
    assert "&lt;!here&gt;" in json.dumps(intercepted)
    assert "<!" not in json.dumps(intercepted)


KEY = "a1b2c3d4" * 4
PAGERS = {  # with the word by which each is told that an incident is over
    f"opsgenie://{KEY}": "/close?identifiertype=alias",
    f"jira://{KEY}": "/close?identifiertype=alias",
    f"splunk://route@{KEY}": "recovery",
    f"https://alert.victorops.com/integrations/generic/20131114/alert/{KEY}/route": "recovery",
    **{f"{name}://{KEY}": "resolve" for name in ("ilert", "squadcast", "signl4")},
    f"pagertree://int_{KEY[:11]}": "resolve",
    f"incidentio://{KEY[:26]}/{KEY}": "resolved",
    f"firehydrant://{KEY}": "closed",
    f"opsimate://{KEY}@example.com": "resolved",
}


@pytest.mark.parametrize("url", PAGERS)
def test_a_resolution_closes_its_own_incident_after_a_restart(intercepted, url):
    for each in (change(), change(segment="us"), change("resolved")):
        assert channel_for(Receiver(apprise=url), lambda: "http://page")(each)
    texts = [json.dumps(each).lower().replace(KEY, "") for each in intercepted]
    fired, other, resolved = (set(re.findall(r"\b[0-9a-f]{16}\b", text)) for text in texts)
    assert fired == resolved != other
    assert fired
    assert PAGERS[url] in texts[2].replace("[resolved]", "")
    assert not [*warnings_about([Receiver(apprise=url)])]


def test_a_service_that_cannot_close_gets_no_second_incident(intercepted):
    receivers = [Receiver(apprise=url) for url in (f"spike://{KEY}", f"splunk://r@{KEY}/mine")]
    send = channel_for(receivers[0], lambda: "http://page")
    assert (send(change()), send(change("resolved")), len(intercepted)) == (True, False, 1)
    cannot, shared = warnings_about(receivers)
    assert "cannot close" in cannot
    assert "one incident" in shared
    assert KEY not in cannot + shared


@pytest.mark.parametrize(("ours", "theirs"), [("warning", "warning"), ("page", "critical")])
def test_pagerduty_gets_the_rules_severity(intercepted, ours, theirs):
    fired = replace(change(), subject=replace(change().subject, severity=ours))
    channel_for(Receiver(apprise="pagerduty://key@token"), lambda: "http://page")(fired)
    assert intercepted[0]["payload"]["severity"] == theirs
