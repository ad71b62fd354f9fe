"""From a label or a prediction as it was written to a class number."""

import re

from monitor.config.models import ModelSettings
from monitor.config.spelling import plain_class, plain_label
from monitor.events.batch import ABSENT
from monitor.events.tags import bits_of
from monitor.text import listed, quoted

UNKNOWN = -2

EMPTY = {"", "nan", "null", "none", "na", "n/a", "<na>", "#n/a", "\\n", "?"}
_FRACTION = re.compile(r"[-+]?(\d*[.,]\d+(e[-+]?\d+)?|\d+e-\d+|[\d.,]+ ?%)")


class ClassParser:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._loosely = plain_class if settings.scored_classes else plain_label
        if settings.scored_classes:
            self._exact = settings.reported_classes
        elif settings.positive is None:
            self._exact = {"1": 1, "0": 0, "-1": 0}
        else:
            self._exact = {settings.positive: 1}
            self._exact |= {settings.negative: 0} if settings.negative else {}
        self._loose: dict[str, int] = {}
        for name, number in self._exact.items():
            loose = self._loosely(name)
            self._loose[loose] = UNKNOWN if loose in self._loose else number
        self._rest = 0 if settings.positive and not settings.negative else UNKNOWN
        self._missing = set(map(self._loosely, settings.missing_labels))
        self._aliases = {self._loosely(k): v for k, v in settings.prediction_aliases.items()}

    def of_label(self, text: str) -> int:
        """Gives the class id, ABSENT or UNKNOWN. For a model with tags, it gives their bits."""
        if (loose := self._loosely(text)) in self._missing:
            return ABSENT
        if not self._settings.tags:
            return self._class_of(text)
        if loose in EMPTY and loose not in self._loose:
            return ABSENT
        return UNKNOWN if (bits := bits_of(text, self._settings.tags)) is None else bits

    def of_prediction(self, text: str) -> int:
        """Reads it as a label, except that a probability is never taken for a negative."""
        text = self.unaliased(text)
        return UNKNOWN if self._is_probability(text) else self._class_of(text)

    def of_name(self, text: str) -> int:
        """The class that a model's output names. No other is taken for the negative."""
        is_named = self.is_class_name(text) or self._loosely(text) in self._aliases
        return self.of_prediction(text) if is_named else UNKNOWN

    def is_class_name(self, text: str) -> bool:
        return self._loosely(text) in self._loose

    def unaliased(self, prediction: str) -> str:
        return self._aliases.get(self._loosely(prediction), prediction)

    def spellings(self) -> dict[str, int]:
        """The keys under which a model's output may have a reported class."""
        settings = self._settings
        keys = [*settings.reported_classes, *settings.prediction_aliases]
        keys += [] if settings.scored_classes or settings.positive else ["true", "yes", "1.0"]
        reported = settings.reported_classes.values()
        return {key: self.of_name(key) for key in keys if self.of_name(key) in reported}

    def explain(self, role: str, text: str) -> str:
        shown, settings = f"{role} {quoted(text)}", self._settings
        if settings.tags:
            return f"{shown} is no list of the `tags`: {listed(settings.tags)}"
        if role == "prediction" and self._is_probability(text):
            return f"{shown} looks like a probability; name its field with --score (`fields.score`)"
        if role == "label" and text.lstrip().startswith("["):
            return (
                f"{shown} is not a single value, nor one-hot in the order of `classes`; see --tags"
            )
        if text.lstrip().startswith(("[", "{")):
            return f"{shown} is not a single value; a dotted path in `fields` reaches inside it"
        alias = "; --prediction-alias (`prediction_aliases`) gives a class another name"
        fix = alias if role == "prediction" else ""
        if settings.classes:
            return f"{shown} is not one of the `classes`: {listed(settings.classes)}{fix}"
        if settings.positive:
            return f"{shown} is neither `positive` nor `negative`: {listed(self._exact)}{fix}"
        return (
            f"{shown} is not 1/0, true/false or yes/no; "
            f"set `positive` (--positive) or `classes` (--classes){fix}"
        )

    def _class_of(self, text: str) -> int:
        if text in self._exact:
            return self._exact[text]
        loose = self._loosely(text)
        if loose in self._loose:
            return self._loose[loose]
        if loose in EMPTY:
            return ABSENT
        return self._of_one_hot(loose) if loose.startswith(("[", "{")) else self._rest

    def _of_one_hot(self, text: str) -> int:
        settings = self._settings
        has_order = settings.classes or plain_label(settings.positive or "1") == "1"
        items = [plain_label(item.rstrip(".")) for item in re.findall(r'[^][\s,"]+', text)]
        is_one_hot = sorted(items) == ["0"] * (len(settings.class_names) - 1) + ["1"]
        return items.index("1") if has_order and is_one_hot else UNKNOWN

    def _is_probability(self, text: str) -> bool:
        loose = self._loosely(text)
        return loose not in self._loose and bool(_FRACTION.fullmatch(loose))
