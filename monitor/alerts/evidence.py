"""What a spike's page says: how many misses, since when, where, and which."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from monitor.alerts.watch import Arrival, Scope
from monitor.stats.arrays import Bools, Ints
from monitor.stats.intervals import wilson
from monitor.stats.spike import Stretch
from monitor.times import iso

_LONGEST_TRAIL = 5000
_SHOWN_IDS = 5
_SHOWN_SEGMENTS = 3


@dataclass
class Trail:
    """The latest cases of one test, as far back as an incident could reach."""

    missed: Bools
    groups: list[Ints]  # for each segment field
    ids: list[str | None] = field(default_factory=list)  # of the last few misses

    def extend(self, arrival: Arrival, rows: Ints, missed: Bools, reach: int) -> None:
        reach = max(min(reach, _LONGEST_TRAIL), 1)
        shown = rows[np.flatnonzero(missed)[-_SHOWN_IDS:]].tolist()
        ids = arrival.by_field[None].outcomes.ids
        self.ids = [*self.ids, *(ids[row] for row in shown)][-_SHOWN_IDS:]
        self.missed = np.concatenate([self.missed, missed[-reach:]])[-reach:]
        added = [batch.groups[rows[-reach:]] for name, batch in arrival.by_field.items() if name]
        self.groups = [
            np.concatenate(both)[-reach:] for both in zip(self.groups, added, strict=True)
        ]

    def worst_segments(self, scope: Scope, cases: int, rate: float, per: str | None) -> list[Any]:
        """By misses beyond the expected, so that being large is not enough."""
        found = []
        for name, groups in zip(scope.settings.segments, self.groups, strict=True):
            seen = np.bincount(groups[-cases:])
            misses = np.bincount(groups[-cases:], self.missed[-cases:]).astype(int)
            excess = misses - rate * seen
            for group in np.argsort(-excess)[:_SHOWN_SEGMENTS].tolist() if name != per else ():
                segment = {"field": name, "segment": scope.breakdowns[name].segments[group]}
                counts = {"misses": int(misses[group]), "cases": int(seen[group])}
                found.append((excess[group], segment | counts))
        found.sort(key=lambda entry: -entry[0])
        return [segment for excess, segment in found[:_SHOWN_SEGMENTS] if excess > 0]


def figures(incident: Stretch, rate: float, timed: bool) -> dict[str, Any]:
    return {
        "misses": incident.misses,
        "cases": incident.cases,
        "expected": rate * incident.cases,
        "baseline": rate,
        "rate": incident.misses / incident.cases,
        "rate_interval": list(wilson(incident.misses, incident.cases)),
        "began": iso(incident.began) if timed and incident.began is not None else None,
    }


def sentence(kind: str, evidence: dict[str, Any]) -> str:
    errors, cases = (
        kind.replace("_", " "),
        "positives" if kind == "false_negatives" else "negatives",
    )
    low, high = evidence["rate_interval"]
    text = (
        f"{evidence['misses']:,} {errors} in {evidence['cases']:,} labeled {cases}, where "
        f"{evidence['expected']:,.1f} were expected: {evidence['rate']:.1%} "
        f"(95% interval {low:.1%} to {high:.1%}) against a baseline of {evidence['baseline']:.1%}."
    )
    if evidence["began"]:
        text += f" Probably began {evidence['began'][:19].replace('T', ' ')} UTC."
    if segments := evidence["segments"]:
        where = (f"{s['field']}={s['segment']} ({s['misses']} of {s['cases']})" for s in segments)
        text += f" Most in {', '.join(where)}."
    if evidence["ids"]:
        text += f" Latest ids: {', '.join(evidence['ids'])}."
    return text
