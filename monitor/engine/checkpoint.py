"""The state of an engine, and what can be kept up and told from that state alone."""

from collections import Counter

from msgspec import field

from monitor.alerts.alert import AlertTransition
from monitor.config.monitoring import Compared, Monitoring
from monitor.engine.comparison import (
    ComparisonState,
    model_with_versions,
)
from monitor.engine.grace import Replaced
from monitor.engine.model import ModelState
from monitor.engine.snapshot import Mark, RejectedRow
from monitor.engine.takeover import Family, leave_family
from monitor.events.batch import ANY_MODEL
from monitor.events.feed import ID_STATES, FeedCounts
from monitor.events.observations import Misdated, Observations, Observed
from monitor.events.records import Record
from monitor.times import HOUR, NO_TIME


class Checkpoint(Record):
    """All that is stored of an engine."""

    config: Monitoring
    replaced: list[Replaced] = []
    now: int = NO_TIME  # until the first command
    models: dict[str, ModelState] = {}
    comparisons: dict[tuple[str, str], ComparisonState] = {}  # by champion and challenger
    families: dict[str, Family] = {}  # by their models' name without its numbers
    feed: FeedCounts = field(default_factory=Counter)
    observations: Observations = field(default_factory=Observations)
    misdated: dict[tuple[str, str], Misdated] = {}  # the latest, by model
    rejected: Counter[str] = field(default_factory=Counter)
    rejections: list[RejectedRow] = []  # this and the next two: only the latest
    transitions: list[AlertTransition] = []
    marks: list[Mark] = []

    @property
    def named_models(self) -> list[str]:
        """Those that the config names, without the names that have turned out to be versions."""
        config, compared, versions = self.config, list[str](), set[str]()
        for pair in config.compare:
            model = self.model_of(pair)
            compared += [model] if model else pair.names
            versions.update(pair.names if model else ())
        of_rules = (rule.model for rule in config.alerts if rule.model)
        return [*config.models, *compared, *(name for name in of_rules if name not in versions)]

    def model_of(self, pair: Compared) -> str | None:
        return model_with_versions(pair, self.config, self.models)

    def has_had(self, model: str) -> bool:
        """Whether it has had an event."""
        return any(name == model for name, _, _ in self.feed)

    def observe(self, observations: Observations) -> set[str]:
        """Returns the models whose input has shown something new."""
        anew = self.observations.extend(observations.lasting({*self.models, ANY_MODEL}))
        if found := observations.misdated(self.now):
            known = {(rows.model, rows.direction): rows for rows in self._lately_misdated()}
            latest = {(rows.model, rows.direction): rows for rows in found}
            self.misdated = known | latest
            anew |= {model for model, _ in latest.keys() - known.keys()}
        return set(self.models) if ANY_MODEL in anew else anew

    def observed(self, model: str) -> Observed:
        named, unnamed = self.observations.of(model), self.observations.of(ANY_MODEL)
        misdated = [rows for rows in self._lately_misdated() if rows.model in (model, ANY_MODEL)]
        return Observed(named, unnamed, len(self.models) == 1, misdated)

    def _lately_misdated(self) -> list[Misdated]:
        return [rows for rows in self.misdated.values() if abs(self.now - rows.arrived_at) < HOUR]

    def reset_counts_for(self, config: Monitoring) -> None:
        """Drops the counts that only tell of a setting which that config changes."""
        for name in self.models:
            old, new = self.config.settings_of(name), config.settings_of(name)
            if new.label_wait != old.label_wait:
                del self.feed[name, "errors", "all"], self.feed[name, "errors", "late"]
            for state in ID_STATES if config.max_join_mb != self.config.max_join_mb else ():
                del self.feed[name, "forgotten_at_this_size", state]
            if new.interpretation != old.interpretation:
                for model in name, ANY_MODEL:
                    self.observations.reset(model, keeps_fields=new.fields == old.fields)

    def forget(self, model: str) -> None:
        self.models.pop(model, None)
        leave_family(self.families, model)
        self.observations.by_model.pop(model, None)
        self.feed = Counter({key: count for key, count in self.feed.items() if key[0] != model})
