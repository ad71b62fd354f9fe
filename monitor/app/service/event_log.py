"""Writes the few lines that the running monitor logs about its data, with no id or bad value."""

import logging
from collections import Counter

from monitor.alerts.alert import AlertTransition
from monitor.app.service.interpretation_log import InterpretationLog
from monitor.engine.commands import Command, Ingest
from monitor.engine.engine import Effects, Engine
from monitor.engine.snapshot import Mark
from monitor.outputs.label_wait import feed_warnings
from monitor.text import counted, without_values
from monitor.times import DAY, MINUTE, NO_TIME

log = logging.getLogger(__name__)

_TRANSITIONS_AT_A_TIME = 50


class EventLog:
    """Logs rejections, changes and alerts once they are committed, at a limited rate."""

    def __init__(self) -> None:
        self._models: set[str] = set()
        self._unreported: Counter[str] = Counter()
        self._reported: dict[str, int] = {}
        self._warned: dict[str, int] = {}  # when, by model
        self.notes: list[str] = []  # these four are logged once they are committed
        self._marks: list[Mark] = []
        self._started_empty: list[str] = []
        self._short_waits: dict[str, tuple[int, str]] = {}  # by model: a time and a warning
        self._interpretations = InterpretationLog()

    def applied(self, command: Command, effects: Effects) -> None:
        self._started_empty += effects.started_empty
        self._marks += effects.marks
        if isinstance(command, Ingest):
            self._ingested(command)
            self._interpretations.note(command, effects.observed_anew)
            for feed, settings in effects.late_labels:
                if warning := " ".join(feed_warnings(feed, settings)):
                    self._short_waits[feed.model] = command.now, warning

    def committed(self, transitions: list[AlertTransition], engine: Engine) -> None:
        self._interpretations.write(engine)
        for note in self.notes:
            log.warning("%s", note)
        for mark in self._marks:
            log.warning("%s", mark.text)
        if self._started_empty:
            log.info("starting empty: %s", "; ".join(self._started_empty))
        for model, (now, warning) in self._short_waits.items():  # each at most once a day
            if abs(now - self._warned.get(model, NO_TIME)) >= DAY:
                self._warned[model] = now
                log.warning("model %s: %s", model, warning)
        self.roll_back()
        if len(transitions) > _TRANSITIONS_AT_A_TIME:
            log.warning("%s at once; the last follow", counted(len(transitions), "alert change"))
        for transition in map(AlertTransition.without_ids, transitions[-_TRANSITIONS_AT_A_TIME:]):
            level = logging.WARNING if transition.state == "firing" else logging.INFO
            log.log(
                level, "%s %s: %s", transition.state.upper(), transition.subject, transition.summary
            )

    def roll_back(self) -> None:
        self.notes, self._started_empty, self._short_waits, self._marks = [], [], {}, []

    def _ingested(self, command: Ingest) -> None:
        for outcomes in command.outcomes:
            if outcomes.model not in self._models:
                self._models.add(outcomes.model)
                log.info("counting outcomes of model %s", outcomes.model)
        self._unreported.update(command.rejected)
        for row in command.rejections:  # each reason at most once a minute
            if abs(command.now - self._reported.get(row.reason, NO_TIME)) >= MINUTE:
                self._reported[row.reason] = command.now
                rows = counted(self._unreported.pop(row.reason, 1), "row")
                where = f"{row.source} line {row.line}"
                problem = without_values(row.reason, row.message)
                log.warning("rejected %s (%s), such as %s: %s", rows, row.reason, where, problem)
