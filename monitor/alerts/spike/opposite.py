"""What the rule of false negatives and that of false positives know of each other's incidents.

A break that raises one error often lowers the other, so its repair would look like a spike. Each
rule therefore keeps the other's incidents out of its reference. The two take their cases a day at a
time, and know what had happened by the last midnight, so that no result depends on the batches.
"""

from functools import cached_property
from itertools import zip_longest

from monitor.alerts.evaluator import IncomingOutcomes, Key, Point
from monitor.alerts.spike import evidence as words
from monitor.alerts.spike.evaluator import SpikeEvaluator
from monitor.alerts.spike.evidence import Evidence
from monitor.alerts.spike.incident_log import IncidentLog
from monitor.alerts.spike.state import ONLY_AUDITED
from monitor.stats.arrays import run_starts
from monitor.times import DAY


class OppositeSpikeEvaluator(SpikeEvaluator):
    """It logs its incidents, and reads those of the rules of the opposite error."""

    @cached_property
    def _spike_rules(self) -> "list[OppositeSpikeEvaluator]":
        return [
            rule for rule in self._context.evaluators if isinstance(rule, OppositeSpikeEvaluator)
        ]

    def _opposite_incidents(self, key: Key, time: int) -> list[tuple[int, int]]:
        logs = (
            other.state.logs.get((key[0], segment))
            for other in self._spike_rules
            if other.rule.spike != self.rule.spike and other.rule.per in (None, self.rule.per)
            for segment in ([key[1]] if other.rule.per else [0, ONLY_AUDITED])
        )
        return [incident for log in logs if log for incident in log.known_at(time)]

    def before(self, incoming: IncomingOutcomes) -> None:
        """The first of a model's spike rules takes them all through the outcomes, day by day."""
        if self is not (rules := self._spike_rules)[0]:
            return
        times = incoming.outcomes.processed_at
        has_both_kinds = self._context.timed and len({rule.rule.spike for rule in rules}) > 1
        days = set(run_starts(times // DAY)[1:].tolist() if has_both_kinds else ())
        for row, *_ in zip_longest(*(rule._take_up_to_each(days, incoming) for rule in rules)):
            while (due := min(rule.next_evaluation for rule in rules)) < times[row] // DAY * DAY:
                for rule in rules:
                    rule.advance(Point(due, incoming.events_before(row)))

    def _fire(self, key: Key, point: Point, summary: str, evidence: Evidence) -> None:
        if began := evidence["began"]:
            self.state.logs.setdefault(key, IncidentLog()).open(words.time_of(began), point.time)
        super()._fire(key, point, summary, evidence)

    def _resolve(self, key: Key, point: Point, summary: str, evidence: Evidence) -> None:
        if (log := self.state.logs.pop(key, None)) and "accepted" not in evidence:
            self.state.logs[key] = log.closed(point.time)
        super()._resolve(key, point, summary, evidence)
