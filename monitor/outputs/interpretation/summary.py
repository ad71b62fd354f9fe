"""Sums up the fields, values and threshold by which a model's rows were read."""

from collections import Counter, defaultdict
from functools import cached_property

from monitor.config.models import ModelSettings
from monitor.events.batch import ABSENT
from monitor.events.classes import UNKNOWN, ClassParser
from monitor.events.observations import OTHER_VALUES, Kind, Observed
from monitor.figures.values import Json
from monitor.text import counted, quoted

_ROLES = ("label", "prediction", "score", "confidence", "weight", "timestamp")
_VALUES_SHOWN = 8

ByClass = dict[int, Counter[str]]  # the values that were read as each class id


class Interpretation:
    """Reads what was observed of a model's rows, and describes it."""

    def __init__(self, settings: ModelSettings, observed: Observed) -> None:
        self.settings, self.parser, self._observed = settings, ClassParser(settings), observed
        self.misdated = {rows.direction: rows.offset for rows in observed.misdated}

    def groups(self, kind: Kind) -> dict[str, Counter[str]]:
        observed = self._observed.named.items()
        return {group: values for (of_kind, group), values in observed if of_kind == kind}

    @cached_property
    def fields(self) -> dict[str, list[str]]:
        found = self.groups("field")
        unnamed = self._observed.unnamed.get(("field", "label"), Counter())
        found["label"] = found.get("label", Counter()) + unnamed
        return {role: sorted(found[role]) for role in _ROLES if found.get(role)}

    @cached_property
    def labels(self) -> ByClass:
        """Gives the label values by class, including those of labels that name no model."""
        found = self._by_class("label")
        for (kind, _), values in self._observed.unnamed.items():
            for text, count in values.items() if kind == "label" and not self.settings.tags else ():
                if (class_id := self.parser.of_label(text)) != UNKNOWN:
                    found[class_id][text] += count
        del found[ABSENT][""]  # also the value of a row that has no such field
        return {class_id: values for class_id, values in found.items() if values}

    @cached_property
    def predictions(self) -> ByClass:
        return {at: values for at, values in self._by_class("prediction").items() if at != ABSENT}

    @cached_property
    def cut(self) -> Counter[str]:
        """Where the scores lay that the threshold decided on."""
        return self.groups("cut").get("", Counter())

    @property
    def threshold(self) -> float | None:
        return self.settings.threshold_of("") if self.cut else None

    def summary(self) -> str:
        if not self._observed.named:
            return ""
        fields = ", ".join(f"{role} {_names(names)}" for role, names in self.fields.items())
        if self.settings.score_of == "prediction" and "score" in self.fields:
            fields += "; the score is the confidence in the prediction"
        sentences = [f"Read as: {fields}{'' if 'score' in self.fields else '; no scores'}"]
        is_shared = self._observed.unnamed and not self._observed.is_only_model
        whose = "Labels, with all that name no model" if is_shared else "Labels"
        for title, by_class in (whose, self.labels), ("Predictions", self.predictions):
            sentences += [f"{title}: {self._in_words(by_class)}"] if by_class else []
        if (tags := self.settings.tags) and "score" in self.fields:
            cuts = (f"{tag} {self.settings.threshold_of(tag):g}" for tag in tags)
            sentences += [f"A tag is predicted from its threshold: {', '.join(cuts)}"]
        if self.threshold is not None:
            which = "Without a prediction, a" if self.predictions else "A"
            default = "" if "threshold" in self.settings.model_fields_set else "default "
            sentences += [
                f"{which} score is positive from the {default}threshold {self.threshold:g}"
            ]
        is_set = "threshold" in self.settings.model_fields_set and not self.settings.classes
        if is_set and {"prediction", "score"} <= self.fields.keys():
            sentences += ["Logged predictions count as they are, whatever the given threshold"]
        return ". ".join(sentences) + "."

    def as_json(self, by_class: ByClass) -> list[Json]:
        """The value null stands for all further ones, and the class null for no label yet."""
        return [
            {
                "value": None if text == OTHER_VALUES else text,
                "class": None if class_id == ABSENT else self.settings.class_names[class_id],
                "count": count,
            }
            for class_id in sorted(by_class, reverse=not self.settings.classes)
            for text, count in _commonest(by_class[class_id])
        ]

    def _by_class(self, kind: Kind) -> defaultdict[int, Counter[str]]:
        groups = self.groups(kind).items()
        return defaultdict(Counter, {int(class_id): values.copy() for class_id, values in groups})

    def _in_words(self, by_class: ByClass) -> str:
        if self.settings.classes:
            known = sum((values for at, values in by_class.items() if at != ABSENT), Counter[str]())
            parts = {"": known}
        else:
            parts = {
                "positive ": by_class.get(1, Counter()),
                "negative ": by_class.get(0, Counter()),
            }
        parts["no label yet "] = by_class.get(ABSENT, Counter())
        return "; ".join(title + with_counts(values) for title, values in parts.items() if values)


def with_counts(values: Counter[str]) -> str:
    shown = [pair for pair in _commonest(values) if pair[0] != OTHER_VALUES][:_VALUES_SHOWN]
    rest = values.total() - sum(count for _, count in shown)
    parts = [f"{quoted(text, 30)} ({count:,})" for text, count in shown]
    others = f"other values ({rest:,})" if parts else counted(rest, "value")
    return ", ".join([*parts, *[others] * bool(rest)])


def _commonest(values: Counter[str]) -> list[tuple[str, int]]:
    return sorted(values.items(), key=lambda pair: (-pair[1], pair[0]))


def _names(names: list[str]) -> str:
    shown = ", ".join(map(quoted, names[:4])) + (f" and {len(names) - 4} more" * (len(names) > 4))
    return shown if len(names) == 1 else f"({shown})"
