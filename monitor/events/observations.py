"""Counts of what the input held, from which a user is told how it was interpreted."""

from collections import Counter
from collections.abc import Container
from typing import Literal, NamedTuple, Self

MOST_VALUES = 30  # in a group
OTHER_VALUES = "\0"  # stands for all further ones

Kind = Literal[  # with what its groups and values are
    "field",  # a role; the name of a field that held it
    "label",  # a class id; the text that was read as it
    "prediction",  # likewise
    "passed_over",  # a field named like the truth and the label's class id; that field's text
    "unreadable",  # a field of costs, bands or confidence; a text in it that is no number
    "cut",  # ""; where the scores lay that the threshold decided on
    "score",  # the class id that the row predicted; the lower edge of its score's band
    "misdated",  # "ahead" or "behind"; by how much live rows' timestamps were, in microseconds
]
Groups = dict[tuple[Kind, str], Counter[str]]


class Misdated(NamedTuple):
    """Describes the latest live rows of a model that were dated far from their arrival."""

    model: str
    direction: str
    arrived_at: int
    offset: int


class Observed(NamedTuple):
    """Holds the observations that bear on one model."""

    named: Groups
    unnamed: Groups  # of labels that name no model
    is_only_model: bool
    misdated: list[Misdated]  # lately

    def has_field(self, role: str) -> bool:
        return ("field", role) in self.named

    def without_bad_values(self) -> Self:
        """Keeps only the number of the unreadable values, since they may be personal data."""
        unreadable = (key for key in self.named if key[0] == "unreadable")
        hidden = {key: Counter({OTHER_VALUES: self.named[key].total()}) for key in unreadable}
        return self._replace(named=self.named | hidden)


class Observations:
    """The counts of each model's input."""

    def __init__(self, by_model: dict[str, Groups] | None = None) -> None:
        self.by_model = by_model or {}

    def add(self, model: str, kind: Kind, group: str, value: str, count: int) -> bool:
        """Counts a value, and says whether it is new."""
        if not count:
            return False
        groups = self.by_model.setdefault(model, {})
        values = groups.get((kind, group)) or groups.setdefault((kind, group), Counter())
        if value not in values and len(values) >= MOST_VALUES and kind not in ("field", "score"):
            value = OTHER_VALUES
        values[value] += count
        return values[value] == count

    def extend(self, other: "Observations") -> set[str]:
        """Returns the models that have a new value."""
        return {row[0] for row in other.stored() if self.add(*row)}

    def reset(self, model: str, keeps_fields: bool) -> None:
        groups = self.by_model.pop(model, {})
        if keeps_fields:
            self.by_model[model] = {key: groups[key] for key in groups if key[0] == "field"}

    def lasting(self, models: Container[str]) -> "Observations":
        """These models' counts, but for those that describe only the present."""
        return Observations(
            {
                model: {key: values for key, values in groups.items() if key[0] != "misdated"}
                for model, groups in self.by_model.items()
                if model in models
            }
        )

    def misdated(self, now: int) -> list[Misdated]:
        return [
            Misdated(model, direction, now, int(offset))
            for model, kind, direction, offset, _ in self.stored()
            if kind == "misdated" and offset != OTHER_VALUES
        ]

    def of(self, model: str) -> Groups:
        """Gives a copy of one model's counts."""
        return {key: values.copy() for key, values in self.by_model.get(model, {}).items()}

    def stored(self) -> list[tuple[str, Kind, str, str, int]]:
        return [
            (model, *key, value, count)
            for model, groups in self.by_model.items()
            for key, values in groups.items()
            for value, count in values.items()
        ]

    @classmethod
    def from_stored(cls, stored: list[tuple[str, Kind, str, str, int]]) -> Self:
        observations = cls()
        for model, kind, group, value, count in stored:
            observations.add(model, kind, group, value, count)
        return observations
