"""`worse` rules: the verdict on a challenger is that it is worse than its champion."""

from dataclasses import replace
from typing import Any

from monitor.alerts.alert import AlertState, Subject
from monitor.alerts.evaluator import (
    IncomingOutcomes,
    Key,
    Point,
    RuleEvaluator,
    RuleState,
)
from monitor.config.models import VERSION
from monitor.config.rules import WorseRule
from monitor.config.values import Span
from monitor.figures.comparisons.window import ComparedWindow
from monitor.text import counted

_GONE_BELOW_Z = 1  # it resolves once the challenger is behind by less than so many errors


class WorseState(RuleState, tag="worse"):
    """The classes on which the last evaluation could give a verdict."""

    judged: set[Key] = set()


class WorseEvaluator(RuleEvaluator[WorseRule, WorseState]):
    """Its comparison says when it is evaluated."""

    rule_type, state_type = WorseRule, WorseState

    @property
    def span(self) -> Span:
        return self.rule.window or Span("all")

    def before(self, incoming: IncomingOutcomes) -> None:
        """Outcomes are seen only as pairs."""

    def advance(self, point: Point) -> None:
        """Time alone brings no evidence."""

    def evaluate(self, window: ComparedWindow, point: Point) -> None:
        self.state.judged = set()
        for class_id in self._class_ids:
            key = class_id, 0
            class_name = self._subject(key).class_name
            found = window.difference(self.rule.worse, class_name)
            z = found.z[0]
            if z != z or window.withheld:
                continue
            self.state.judged.add(key)
            if window.verdict(found) >= 0 and key not in self._firing:
                continue
            evidence: dict[str, Any] = {
                "metric": self.rule.worse,
                "window": self.span.name,
                "champion": self._context.champion,
                "paired": window.is_paired,
                "cases": window.cases,
                "difference": None if window.lacks_figures else found.difference.item(),
                "interval": None if window.lacks_figures else [b.item() for b in found.bounds],
                "segments": [
                    segment.as_json
                    for segment in window.worse_segments()
                    if segment.class_name in (None, class_name) or not class_name
                ][:3],
            }
            cases = counted(window.cases, "pair" if window.is_paired else "case")
            summary = (
                f"{self.rule.worse} is {found.challenger[0]:.4g} against "
                f"{found.champion[0]:.4g} of {self._context.champion}, on {cases}."
            )
            if window.lacks_figures:
                how = "not shown to be lower" if z > -_GONE_BELOW_Z else "lower"
                summary = (
                    f"{self.rule.worse} is {how} than that of {self._context.champion}, on "
                    f"{cases}. There are no figures while labels are still to come."
                )
            if where := [
                f"{segment['field']}={segment['segment']}" for segment in evidence["segments"]
            ]:
                summary += f" Worse in {', '.join(dict.fromkeys(where))}."
            if key not in self._firing:
                self._fire(key, point, summary, evidence)
            elif z > -_GONE_BELOW_Z:
                self._resolve(key, point, f"No longer clearly worse: {summary}", evidence)
            else:
                self._refresh(key, point, summary, evidence, is_worse=False)

    def is_about(self, subject: Subject) -> bool:
        return super().is_about(subject) and subject.segment == self._context.version

    def _subject(self, key: Key) -> Subject:
        subject, version = super()._subject(key), self._context.version
        return replace(subject, field=VERSION, segment=version) if version else subject

    def _quiet_state(self, key: Key) -> AlertState:
        return "ok" if key in self.state.judged else "no_data"

    @property
    def _meaning(self) -> list[Any]:
        return [self.rule.worse, self.span.definition, self._context.champion]
