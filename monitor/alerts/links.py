"""The address of the page at an alert's own model, segment and time."""

from urllib.parse import quote, urlencode

from monitor.alerts.alert import AlertTransition
from monitor.config.models import VERSION
from monitor.config.values import parse_window
from monitor.times import SECOND, iso


def link_to(transition: AlertTransition, page_url: str) -> str:
    return f"{page_url}/#{urlencode(selection_of(transition), quote_via=quote, safe=':')}"


def selection_of(transition: AlertTransition) -> dict[str, str]:
    """`fired` tells the rule's incidents apart, and `worse` the notifications of one.

    A count window does not say when it began. A comparison has no span: the page shows it first.
    """
    evidence, fired = transition.evidence, transition.fired
    found = {key: value for key, value in transition.subject.labels.items() if key != "severity"}
    found |= {"class": evidence["class"]} if "class" in evidence else {}
    if found.get("field") == VERSION:
        found["version"], _ = found.pop("segment"), found.pop("field")
    found["fired"], told = iso(fired), fired
    if transition.is_update or (transition.state == "firing" and transition.time > fired):
        found["worse"], told = str(transition.event), transition.time
    if "champion" in evidence:
        return found
    if began := evidence.get("began"):
        found["since"] = began
    elif "silent_seconds" in evidence:
        found["since"] = iso(transition.time - round(evidence["silent_seconds"] * SECOND))
    elif "metric" in evidence and (length := parse_window(evidence.get("window", "all")).duration):
        found["since"] = iso(told - length)
    return found | {"until": iso(transition.time + 1)}
