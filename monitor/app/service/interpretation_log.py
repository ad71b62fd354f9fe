"""Logs how each model's input is read whenever that changes, and each contradiction once."""

import logging
from collections import defaultdict

from monitor.engine.commands import Ingest
from monitor.engine.engine import Engine
from monitor.outputs.interpretation.contradictions import contradictions
from monitor.outputs.interpretation.summary import Interpretation
from monitor.times import MINUTE, NO_TIME

log = logging.getLogger(__name__)


class InterpretationLog:
    """Remembers what it has logged of each model, so as to log only what is new."""

    def __init__(self) -> None:
        self._due: set[str] = set()
        self._checked_at: dict[str, int] = {}
        self._logged: dict[str, object] = {}
        self._warned: dict[str, set[str]] = defaultdict(set)

    def note(self, command: Ingest, observed_anew: set[str]) -> None:
        """Some contradictions show only in counts, so those are looked at once a minute."""
        self._due |= observed_anew
        for model in command.observations.by_model:
            if abs(command.now - self._checked_at.get(model, NO_TIME)) >= MINUTE:
                self._due.add(model)

    def write(self, engine: Engine) -> None:
        due, self._due = self._due, set()
        for model in sorted(due & engine.models.keys()):
            self._checked_at[model] = engine.now
            observed = engine.observed(model).without_bad_values()
            read = Interpretation(engine.models[model].configured, observed)
            by_class = (*read.labels.items(), *read.predictions.items())
            shape = read.fields, read.threshold, [(at, set(values)) for at, values in by_class]
            if shape != self._logged.get(model) and (summary := read.summary()):
                self._logged[model] = shape
                log.info("model %s: %s", model, summary)
            notes = contradictions(read)
            for kind in sorted(notes.keys() - self._warned[model]):
                log.warning("model %s: %s", model, notes[kind])
            self._warned[model] = set(notes)
