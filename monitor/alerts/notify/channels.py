"""One attempt to tell one receiver of one transition. Its URL is a secret."""

import hashlib
import logging
import re
from collections.abc import Callable, Iterator
from typing import Any

import httpx

from monitor.alerts.alert import AlertTransition
from monitor.alerts.links import link_to
from monitor.alerts.notify.pagers import AppriseService
from monitor.config.schema import Receiver
from monitor.text import printable
from monitor.times import iso

_TIMEOUT_SECONDS = 10
_NOT_ENDED = "0001-01-01T00:00:00Z"  # as Alertmanager spells it
_MENTION = re.compile(r"(?<!\w)@|@(?=everyone|here)")

Channel = Callable[[AlertTransition], bool]  # False if the receiver is not to be told of it


class NotDelivered(Exception):
    """Its message is safe to log, which that of any other error may not be."""


def channel_for(receiver: Receiver, page_url: Callable[[], str]) -> Channel:
    for library in ("httpx", "httpcore", "apprise", "urllib3"):  # they log URLs
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    if receiver.webhook:
        url = receiver.webhook.get_secret_value()
        return lambda transition: _post(url, webhook_payload(transition, page_url()))
    assert receiver.apprise
    service = AppriseService(receiver.apprise.get_secret_value())
    return lambda transition: _apprise(service, transition, page_url())


def warnings_about(receivers: list[Receiver]) -> Iterator[str]:
    for index, receiver in enumerate(receivers):
        if receiver.apprise and (
            warning := AppriseService(receiver.apprise.get_secret_value()).warning
        ):
            yield f"notify[{index}]: {warning}"


def webhook_payload(transition: AlertTransition, page_url: str) -> dict[str, Any]:
    """Version 4 of Alertmanager's webhook format, with the evidence as one more key."""
    of_subject = transition.subject.labels
    labels = transition.labels | {"alertname": of_subject.pop("alert")} | of_subject
    annotations = {"summary": transition.summary} | transition.annotations
    alert = {
        "status": transition.state,
        "labels": labels,
        "annotations": annotations,
        "startsAt": iso(transition.fired),
        "endsAt": iso(transition.time) if transition.state == "resolved" else _NOT_ENDED,
        "generatorURL": link_to(transition, page_url),
        "fingerprint": _fingerprint(transition),
        "evidence": transition.evidence,
    }
    return {
        "version": "4",
        "groupKey": _fingerprint(transition),
        "truncatedAlerts": 0,
        "status": transition.state,
        "receiver": "classifier-monitor",
        "groupLabels": labels,
        "commonLabels": labels,
        "commonAnnotations": annotations,
        "externalURL": page_url,
        "alerts": [alert],
    }


def _fingerprint(transition: AlertTransition) -> str:
    return hashlib.sha256(repr(transition.subject.labels).encode()).hexdigest()[:16]


def _post(url: str, payload: dict[str, Any]) -> bool:
    with httpx.stream("POST", url, json=payload, timeout=_TIMEOUT_SECONDS) as response:
        if not response.is_success:
            raise NotDelivered(f"HTTP {response.status_code}")
    return True


def _apprise(service: AppriseService, transition: AlertTransition, page_url: str) -> bool:
    import apprise

    sender, is_resolved = apprise.Apprise(), transition.state == "resolved"
    if is_resolved and not service.can_resolve:
        return False
    if not sender.add(service.for_incident(_fingerprint(transition), transition.subject.severity)):
        raise NotDelivered("Apprise does not understand the URL")
    notes = (transition.labels | transition.annotations).items()
    body = "\n".join([_inert(transition.summary), *(f"{name}: {text}" for name, text in notes)])
    body += f"\n{link_to(transition, page_url)}"
    if is_resolved and service.closes_by_alias:
        is_delivered = service.close_by_alias(_fingerprint(transition), body)
    else:
        is_delivered = bool(
            sender.notify(
                title=_inert(f"[{transition.state.upper()}] {transition.subject}"),
                body=body,
                notify_type=apprise.NotifyType("success" if is_resolved else "failure"),
                body_format=apprise.NotifyFormat.TEXT,
            )
        )
    if not is_delivered:
        raise NotDelivered("Apprise could not deliver")
    return True


def _inert(text: str) -> str:
    """Ids and segments come from events: they may neither add a line nor call a whole chat."""
    return _MENTION.sub("@\N{ZERO WIDTH SPACE}", printable(text))
