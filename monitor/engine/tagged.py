"""A multilabel model: a binary model for each tag, and this one for exact matches."""

from dataclasses import replace

import numpy as np

from monitor.config.models import APPROXIMATE, NO_TAG, SOME_TAG, ModelSettings, TagSettings
from monitor.config.rules import Rule
from monitor.config.values import Span
from monitor.engine.model import EngineContext, Model, ModelState
from monitor.engine.segment_eviction import ModelRows
from monitor.events.outcomes import Outcomes
from monitor.events.tags import exact_match
from monitor.figures.window import WindowView
from monitor.stats.arrays import Ints
from monitor.times import NEVER


class TaggedModel(Model):
    """Its tags are fed just behind it, so that an average over them is of the same rows."""

    def __init__(
        self,
        name: str,
        settings: ModelSettings,
        rules: list[Rule],
        state: ModelState,
        context: EngineContext,
        now: int,
    ) -> None:
        whole = settings.changed(
            tags=None, positive=SOME_TAG, negative=NO_TAG, features=[], costs=None, max_cases=0
        )
        super().__init__(name, whole, [r for r in rules if not r.is_by_class], state, context, now)
        self.configured = settings
        for tag, of_tag in state.tags.items():
            binary = TagSettings.of(tag, settings)
            its_rules = [rule for rule in rules if rule.is_by_class and rule.class_ in (None, tag)]
            self.tags[tag] = Model(name, binary, its_rules, of_tag, context, now, self)
        # The rows that the tags have not had yet, and how many of the outcomes this model has.
        self._ahead: tuple[Outcomes | None, Outcomes | None] = None, None
        self._taken = 0

    def add_rows(self, rows: ModelRows) -> None:
        (outcomes, unlabeled), self._ahead, self._taken = rows, rows, 0
        whole = outcomes and self._whole(outcomes), unlabeled and self._whole(unlabeled, False)
        super().add_rows(ModelRows(*whole))
        self._catch_up(NEVER, NEVER)

    def _add_part(self, outcomes: Outcomes, events: Ints) -> None:
        self._taken += len(outcomes)
        super()._add_part(outcomes, events)

    def _catch_up(self, taken: int, before: int) -> None:
        (outcomes, unlabeled), self._taken = self._ahead, 0
        cut = int(np.searchsorted(unlabeled.processed_at, before)) if unlabeled else 0
        self._ahead = outcomes and outcomes[taken:], unlabeled and unlabeled[cut:]
        outcomes, unlabeled = outcomes and outcomes[:taken], unlabeled and unlabeled[:cut]
        for at, model in enumerate(self.tags.values()):
            labeled = self._of_tag(outcomes, at, True) if outcomes else None
            model.add_rows(
                ModelRows(labeled, self._of_tag(unlabeled, at, False) if unlabeled else None)
            )

    def _whole(self, rows: Outcomes, has_labels: bool = True) -> Outcomes:
        numbers = dict(zip(self.configured.numbers, rows.values[len(self.tags) :], strict=True))
        if (tags := numbers.get(APPROXIMATE)) is not None:
            numbers[APPROXIMATE] = np.where(tags >= 0, exact_match(rows.values[-2], tags)[1], tags)
        values = [np.full(len(rows), np.nan), *(numbers[key] for key in self.settings.numbers)]
        label = exact_match(*rows.values[-2:])[1] if has_labels else rows.label
        return replace(rows, label=label, values=values)

    def _of_tag(self, rows: Outcomes, at: int, has_labels: bool) -> Outcomes:
        predicted, label = (
            (s.astype(np.int64) >> at & 1).astype(np.int16) for s in rows.values[-2:]
        )
        values = [rows.values[at], *rows.values[len(self.tags) : -2], np.sign(rows.values[-2])]
        if self.settings.trusted_labelers:  # their number stays the last
            tags = values.pop(-2)
            values.append(np.where(tags >= 0, tags // 2**at % 2, tags))
        return replace(rows, predicted=predicted, label=label * has_labels, values=values)

    def outcomes_by_part(self, outcomes: Outcomes) -> list[Outcomes]:
        """For exact matches the label is always 1, and the prediction is 1 where it is right."""
        is_right = (outcomes.values[-2] == outcomes.values[-1]).astype(np.int16)
        values = [np.full(len(outcomes), np.nan), *outcomes.values[1:]]
        whole = replace(outcomes, label=np.ones_like(is_right), predicted=is_right, values=values)
        return [whole, *(self._of_tag(outcomes, at, True) for at in range(len(self.tags)))]

    def window(self, field: str | None, span: Span, with_estimates: bool = True) -> WindowView:
        self._catch_up(self._taken, self.now)
        for model in self.tags.values():
            model.advance(self.now)
        of_tags = [model.window(field, span, with_estimates) for model in self.tags.values()]
        return super().window(field, span, with_estimates).with_tags(of_tags)

    def advance(self, now: int, is_end: bool = False) -> None:
        super().advance(now, is_end)
        for model in self.tags.values():
            model.advance(now, is_end)
