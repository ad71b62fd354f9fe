"""Services that keep incidents: how, through Apprise, a resolution ends the one that was opened."""

import inspect
import logging
from typing import Any, cast
from urllib.parse import parse_qs, quote, urlencode

# The parameter that names an incident. Apprise calls it `dedup` for all other such services.
_KEYS = {"NotifySplunk": "entity_id", "NotifyOpsgenie": "alias", "NotifyJira": "alias"}
_ALSO_KEYS = {"external_id", "thirdparty", "tid", "id"}
_OPEN_ONLY = {"NotifyBetterStack", "NotifyGitHub", "NotifySpike", "NotifyXMatters"}
_SEVERITIES = {"warn": "warning", "information": "info"}


class AppriseService:
    """An Apprise URL, which is a secret."""

    def __init__(self, address: str) -> None:
        import apprise

        logging.getLogger("apprise").disabled = True  # it would log the URL
        self._plugin = cast(Any, apprise.Apprise.instantiate(address))
        if not address.lower().startswith(("http://", "https://")):
            self._address = address
        else:  # a service's own URL takes no parameter of Apprise's
            self._address = _without_defaults(self._plugin.url(privacy=False), address)
        self._own = parse_qs(self._address.partition("?")[2].lower())
        self._kind = type(self._plugin).__name__
        has_dedup = "dedup" in self._plugin.template_args
        self._key = _KEYS.get(self._kind, "dedup" if has_dedup else None)
        self._address = self._address if self._key else address

    @property
    def can_resolve(self) -> bool:
        """If not, telling it of a resolution would open another incident."""
        return self._kind not in _OPEN_ONLY

    @property
    def warning(self) -> str | None:
        name = self._plugin.service_name
        if not self.can_resolve:
            return f"Apprise cannot close an incident in {name}, so no resolution is sent there"
        if self._key and self._own.get("action", ["map"]) != ["map"]:
            return f"with `action` in its URL, a resolution may not close the incident in {name}"
        if self._key and self._has_own_key:
            return f"its URL gives all alerts one incident in {name}, which the first to end closes"
        return None

    def for_incident(self, fingerprint: str, severity: str) -> str:
        if not self._key:
            return self._address
        usual = {"action": "map", "overflow": "truncate"}  # some refuse long texts
        usual |= {} if self._has_own_key else {self._key: fingerprint}
        severity = _SEVERITIES.get(severity.lower(), severity.lower())
        if severity in self._plugin.template_args.get("severity", {}).get("values", ()):
            usual["severity"] = severity
        start, _, given_query = self._address.partition("?")
        return f"{start}?{urlencode(usual)}&{given_query}"  # the last of a name counts

    @property
    def closes_by_alias(self) -> bool:
        """Apprise closes these only by an id that it remembers, and that is not the alert's."""
        return self._key == "alias" and "action" not in self._own

    def close_by_alias(self, fingerprint: str, note: str) -> bool:
        import requests

        plugin, module = self._plugin, vars(inspect.getmodule(type(self._plugin)))
        alerts = (module.get("OPSGENIE_API_LOOKUP") or module["JIRA_API_LOOKUP"])[
            plugin.region_name
        ]
        url = f"{alerts}/{quote(plugin.alias or fingerprint, safe='')}/close"
        payload = {"source": "classifier-monitor", "note": note}
        return bool(plugin._fetch(requests.post, url, payload, {"identifierType": "alias"})[0])

    @property
    def _has_own_key(self) -> bool:
        plugin = self._plugin  # Splunk's may be in the path, and by default ends in the route
        in_path = (
            self._key == "entity_id" and plugin.entity_id != f"{plugin.app_id}/{plugin.routing_key}"
        )
        return in_path or not self._own.keys().isdisjoint({self._key, *_ALSO_KEYS})


def _without_defaults(rewritten: str, given: str) -> str:
    """Apprise's form of a URL spells out every default, which would pass for the user's choice."""
    start, _, query = rewritten.partition("?")
    pairs = (pair.partition("=") for pair in query.split("&"))
    parameters = parse_qs(given.partition("?")[2])
    kept = [
        "".join(pair)
        for pair in pairs
        if pair[0] in parameters or pair[0] not in ("action", "overflow")
    ]
    return f"{start}?{'&'.join(kept)}"
