"""One attempt to tell one receiver of one change. A URL is a secret, so no error may quote it."""

import hashlib
import logging
from collections.abc import Callable
from typing import Any

import httpx

from monitor.alerts.alert import Change
from monitor.config.schema import Receiver
from monitor.times import iso

_TIMEOUT_SECONDS = 10
_NOT_ENDED = "0001-01-01T00:00:00Z"  # as Alertmanager spells it

Channel = Callable[[Change], None]


class NotDelivered(Exception):
    pass


def channel_for(receiver: Receiver) -> Channel:
    for library in ("httpx", "httpcore", "apprise", "urllib3"):  # they log URLs
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    if receiver.webhook:
        url = receiver.webhook.get_secret_value()
        return lambda change: _post(url, webhook_payload(change))
    assert receiver.apprise
    address = receiver.apprise.get_secret_value()
    return lambda change: _apprise(address, change)


def webhook_payload(change: Change) -> dict[str, Any]:
    """Version 4 of Alertmanager's webhook format, with the evidence as one more key."""
    own = change.subject.labels
    labels = change.labels | {"alertname": own.pop("alert")} | own
    annotations = {"summary": change.summary} | change.annotations
    alert = {
        "status": change.state,
        "labels": labels,
        "annotations": annotations,
        "startsAt": iso(change.fired),
        "endsAt": iso(change.time) if change.state == "resolved" else _NOT_ENDED,
        "generatorURL": "",
        "fingerprint": _fingerprint(change),
        "evidence": change.evidence,
    }
    return {
        "version": "4",
        "groupKey": _fingerprint(change),
        "truncatedAlerts": 0,
        "status": change.state,
        "receiver": "classifier-monitor",
        "groupLabels": labels,
        "commonLabels": labels,
        "commonAnnotations": annotations,
        "externalURL": "",
        "alerts": [alert],
    }


def _fingerprint(change: Change) -> str:
    return hashlib.sha256(repr(change.subject.labels).encode()).hexdigest()[:16]


def _post(url: str, payload: dict[str, Any]) -> None:
    try:
        with httpx.stream("POST", url, json=payload, timeout=_TIMEOUT_SECONDS) as response:
            if not response.is_success:
                raise NotDelivered(f"HTTP {response.status_code}")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise NotDelivered(type(error).__name__) from None


def _apprise(address: str, change: Change) -> None:
    import apprise

    sender = apprise.Apprise()
    if not sender.add(address):
        raise NotDelivered("Apprise does not understand the URL")
    notes = [f"{name}: {text}" for name, text in (change.labels | change.annotations).items()]
    if not sender.notify(
        title=f"[{change.state.upper()}] {change.subject}",
        body="\n".join([change.summary, *notes]),
        notify_type=apprise.NotifyType("failure" if change.state == "firing" else "success"),
        body_format=apprise.NotifyFormat.TEXT,
    ):
        raise NotDelivered("Apprise could not deliver")
