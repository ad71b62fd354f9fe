"""Works out the flags for a sample. Names propose a reading, and the rows must bear it out."""

import re

import numpy as np

from monitor.config.spelling import PLACEHOLDER, plain_label
from monitor.events.batch import ABSENT
from monitor.events.classes import UNKNOWN, ClassParser
from monitor.inputs.hints import names, roles
from monitor.inputs.hints.class_scores import ClassScores, find_class_scores
from monitor.inputs.hints.fit import Fit, allows_given_order, clear_order, fit_of, given_order_z
from monitor.inputs.hints.flags import Flags, UnsettledError, as_arguments, choose, only
from monitor.inputs.hints.sample import Sample
from monitor.inputs.mapping import FieldMapping
from monitor.stats.arrays import Floats, Ints
from monitor.text import fold, listed, quoted

_ENOUGH_ROWS = 20


class Search:
    """Finds the flags with which a sample's labels, predictions and scores can be read."""

    def __init__(self, sample: Sample, mapping: FieldMapping, id_: str | None) -> None:
        self._sample, self._mapping, self._id = sample, mapping, id_
        self._settings = mapping.settings_of(None)
        self._parser = ClassParser(self._settings)
        self._flags: Flags = []
        self._label, self._prediction = "", ""
        self._labels: list[str] = []  # of each row, like the predictions
        self._predictions: list[str] = []
        self._classes: list[str] = []
        self._copies: list[str] = []  # of the label, which would make any model perfect

    def flags(self) -> Flags:
        """Gives the flags to add, which are none if none are needed or known."""
        try:
            if not (self._find_classes() and self._find_scores()):
                if self._copies:
                    copy = f"{quoted(self._copies[0])} seems to be a copy of the label"
                    raise UnsettledError(f"no field is clearly a model's output: {copy}")
                return []
        except UnsettledError as unsettled:
            known = f"; the rest: {as_arguments(self._flags)}" if self._flags else ""
            raise UnsettledError(f"{unsettled}{known}") from None
        if self._id:
            self._name("id", self._id)
        if self._flags and not self._usual("timestamp"):
            self._find_timestamp()
        return self._flags

    def _usual(self, role: str) -> list[str]:
        """The fields that are read without a further flag."""
        return self._sample.find(self._mapping.names(role, self._settings))

    def _stated(self, role: str) -> str | None:
        stated = self._sample.find(self._mapping.stated(self._settings).get(role, []))
        return stated[0] if stated else None

    def _name(self, role: str, field: str) -> None:
        if self._usual(role) != [field]:
            self._flags.append((role, field))

    def _find_classes(self) -> bool:
        sample = self._sample
        label = self._stated("label") or roles.find_label(sample, self._usual("label"))
        if label is None or label not in sample.classes:
            return False
        self._name("label", label)
        self._label, self._labels = label, sample.classes[label]
        given = self._usual("prediction") + self._usual("score")
        self._copies = [name for name in roles.copies_of(sample, label) if name not in given]
        self._sample = sample = sample.without(self._copies) if self._copies else sample
        found = self._stated("prediction")
        found = found or roles.find_prediction(sample, label, self._usual("prediction"))
        if found in sample.classes:
            self._read_predictions(found)
        for text in sorted(set(self._labels) - {*self._predictions, ""}):
            is_known = self._parser.of_label(text) == ABSENT
            if is_known or (text.isalpha() and PLACEHOLDER.fullmatch(fold(text))):
                self._flags += [] if is_known else [("missing-label", text)]
                self._labels = ["" if cell == text else cell for cell in self._labels]
        texts = dict.fromkeys([*self._predictions, *self._labels])
        self._classes = sorted({plain_label(t): t for t in texts if t}.values(), key=_by_number)
        if len(self._classes) == 1 and self._parser.of_label(self._classes[0]) == UNKNOWN:
            only_one = f"the first rows have only the label {quoted(self._classes[0])}"
            raise UnsettledError(f"choose --positive or --classes ({only_one})")
        if len(self._classes) == 1 and not (self._settings.positive or self._settings.classes):
            self._classes = ["-1" if self._classes == ["-1"] else "0", "1"]
        return len(self._classes) > 1

    def _read_predictions(self, field: str) -> None:
        self._name("prediction", field)
        said = self._sample.classes[field]
        aliases = {t: self._parser.unaliased(t) for t in set(said)}
        if not self._settings.prediction_aliases:
            if (found := roles.aliases(self._sample, field, self._label)) is None:
                spelled = f"the predictions {listed(sorted(set(said) - {''}))} are no labels"
                raise choose(
                    "prediction-alias VALUE=CLASS", sorted({*self._labels} - {""}), spelled
                )
            self._flags += [("prediction-alias", f"{k}={v}") for k, v in sorted(found.items())]
            aliases = found
        self._prediction, self._predictions = field, [aliases.get(text, text) for text in said]

    def _ids(self, texts: list[str], classes: list[str]) -> Ints:
        numbers = {plain_label(name): number for number, name in enumerate(classes)}
        known = {text: numbers.get(plain_label(text), ABSENT) for text in set(texts)}
        return np.array([known[text] for text in texts], np.int64)

    def _fit(self, scores: Floats, classes: list[str]) -> Fit:
        """Fits the scores to any predictions, which follow them closely, or else to the labels."""
        has_several = len(set(self._predictions) - {""}) > 1
        ids = self._ids(self._predictions if has_several else self._labels, classes)
        return fit_of(scores, ids, len(classes))

    def _meets_labels(self, has_value: list[bool]) -> bool:
        return any(has and label for has, label in zip(has_value, self._labels, strict=False))

    def _find_scores(self) -> bool:
        sample, taken = self._sample, [self._label, self._prediction]
        groups = {
            group.name: group
            for group in find_class_scores(sample, self._classes, taken)
            if self._meets_labels(np.isfinite(group.values[0]).tolist())
        }
        singles = [
            name
            for name, values in sample.numbers.items()
            if name not in taken and self._meets_labels(np.isfinite(values).tolist())
        ]
        fractions = [
            name
            for name in singles
            if name not in sample.classes and _are_within(sample.numbers[name], 0, 1)
        ]
        score = only(
            "score",
            [name for name in self._usual("score") if name in groups or name in singles],
            [name for name in groups if groups[name].are_probabilities and names.is_score(name)],
            [name for name in groups if groups[name].are_probabilities and groups[name].classes],
            [name for name in fractions if names.is_score(name)],
            [*groups],
            [name for name in singles if names.is_score(name) and not self._prediction],
            [] if self._prediction else fractions,
        )
        if score in groups:
            self._read_class_scores(groups[score])
        elif score and self._is_binary(self._classes):
            self._read_score(score)
        elif not self._meets_labels([*map(bool, self._predictions)]):
            if score:
                raise choose("positive", self._classes, "one score cannot serve all these classes")
            return False
        elif self._is_binary(self._classes):
            self._set_positive(self._named_positive())
        else:
            self._set_classes(self._classes)
        return True

    def _is_binary(self, classes: list[str]) -> bool:
        return len(classes) == 2 and not self._settings.classes

    def _named_positive(self) -> str | None:
        known = [name for name in self._classes if self._parser.of_label(name) == 1]
        if self._settings.positive and not known:
            raise choose("positive", self._classes, "the one given is not among the first labels")
        return known[0] if known else names.positive_of(self._classes)

    def _set_positive(self, positive: str | None) -> None:
        if positive is None:
            raise choose("positive", self._classes)
        ids = [self._parser.of_label(name) for name in self._classes]
        if self._parser.of_label(positive) != 1 or UNKNOWN in ids:
            self._flags.append(("positive", positive))

    def _set_classes(self, classes: list[str], is_ordered: bool = False) -> None:
        given = self._settings.classes or []
        if classes == given or (not is_ordered and set(classes) <= set(given)):
            return
        if any("," in name for name in classes):
            raise UnsettledError(
                f"list the `classes` in a --config file: {listed(map(quoted, classes))}"
            )
        self._flags.append(("classes", ",".join(classes)))

    def _read_score(self, field: str) -> None:
        scores, positive, classes = (
            self._sample.numbers[field],
            self._named_positive(),
            self._classes,
        )
        fit = self._fit(scores, classes)
        self._name("score", field)
        if self._is_confidence(field, fit):
            self._flags += [("score-of", "prediction")] * (self._settings.score_of != "prediction")
            self._set_positive(positive)
            return
        named = [name for name in classes if names.mentions(field, name)]
        scored = max(named, key=len) if named else positive
        if scored is None or not names.is_score(field):
            scored = next((name for at, name in enumerate(classes) if fit.is_clear(at)), None)
        if scored is None:
            raise choose("positive", classes, f"{quoted(field)} clearly favours neither")
        if fit.auc[classes.index(scored)] < 0.5 or positive not in (None, scored):
            raise choose("positive", classes, f"{quoted(field)} may be the other class's score")
        self._set_positive(scored)
        if names.is_logit(field) and not self._is_decided:
            self._flags.append(("threshold", "0"))
        else:
            self._check_threshold(scores)

    def _is_confidence(self, field: str, fit: Fit) -> bool:
        scores = self._sample.numbers[field]
        if self._settings.score_of == "prediction":
            return True
        if not (_are_within(scores, 0.5, 1) or _are_within(scores, 50, 100)):
            return False
        if not self._prediction:
            if "threshold" in self._settings.model_fields_set:
                return False
            others = [name for name in self._sample.classes if name != self._label]
            fix = f"--prediction and --score-of prediction{f' ({listed(others)})' * bool(others)}"
            raise UnsettledError(f"every score is in the upper half: choose --threshold, or {fix}")
        if np.nan_to_num(fit.auc, nan=1).max() < 0.999:  # no threshold gives these predictions
            return True
        if np.isfinite(scores).sum() >= _ENOUGH_ROWS and not names.is_confidence(field):
            if np.isfinite(fit.auc).all():
                return False
        elif names.is_confidence(field):
            return True
        raise choose("score-of", ["prediction", "positive"])

    @property
    def _is_decided(self) -> bool:
        return bool(self._prediction) or "threshold" in self._settings.model_fields_set

    def _check_threshold(self, scores: Floats) -> None:
        if not (self._is_decided or _are_within(scores, 0, 1)):
            span = f"the scores go from {np.nanmin(scores):g} to {np.nanmax(scores):g}"
            raise UnsettledError(f"choose --threshold ({span}): 0 for logits, 50 for percentages")

    def _read_class_scores(self, scores: ClassScores) -> None:
        classes = self._order_of(scores)
        positive = self._named_positive() if self._is_binary(classes) else None
        if positive and scores.fields:
            self._name("score", scores.fields[classes.index(positive)])
        elif self._is_binary(classes) and scores.fields:
            either = (
                as_arguments([("score", field), ("positive", name)])
                for field, name in zip(scores.fields, classes, strict=True)
            )
            raise UnsettledError(f"choose the positive class: {', or '.join(either)}")
        elif (
            positive == classes[-1] and plain_label(classes[-1]) == "1" and scores.are_probabilities
        ):
            self._name("score", scores.name)
        else:
            self._read_as_classes(scores, classes)
            return
        self._set_positive(positive)
        self._check_threshold(scores.values)

    def _read_as_classes(self, scores: ClassScores, classes: list[str]) -> None:
        is_pattern = scores.name not in self._sample.columns
        spelled = [fold(scores.name.replace("*", name)) for name in classes]
        if is_pattern and spelled != [*map(fold, scores.fields)]:
            pairs = (
                f"{quoted(c)}: {quoted(f)}" for c, f in zip(classes, scores.fields, strict=True)
            )
            raise UnsettledError(
                f"in a --config file, set `classes`, and `fields.score` to {{{', '.join(pairs)}}}"
            )
        if scores.name != "*":
            self._name("score", scores.name)
        self._set_classes(classes, is_ordered=not is_pattern and not scores.classes)

    def _order_of(self, scores: ClassScores) -> list[str]:
        """The class of each of the scores."""
        classes, count = scores.classes or self._classes, len(scores.values)
        numbered = [str(number) for number in range(count)]
        if len(classes) < count and set(map(plain_label, classes)) <= set(numbered):
            classes = numbered
        if len(classes) != count:
            why = f"{quoted(scores.name)} has {count} scores, and the first rows have these classes"
            raise choose("classes", classes, why)
        fits = [self._fit(values, classes) for values in scores.values]
        order = clear_order(fits)
        is_numbered = all(plain_label(name).isdecimal() for name in classes)
        if scores.classes:
            # A number in a field's name may be a position, so it proves less than a word does.
            least = -2 if allows_given_order(fits) or not is_numbered else 3
            if order in (None, [*range(count)]) and given_order_z(fits) >= least:
                return classes
            raise choose("score", scores.fields, "they do not fit the classes in their names")
        if is_numbered and allows_given_order(fits):
            return classes
        if order is None:
            raise choose(
                "classes", classes, f"the rows do not settle their order in {quoted(scores.name)}"
            )
        return [classes[at] for at in order]

    def _find_timestamp(self) -> None:
        times = [
            name
            for name, values in self._sample.columns.items()
            if names.is_time(name)
            and any(values)
            and all(re.match(r"\d{4}-\d\d-\d\d|$", text) for text in values)
        ]
        if len(times) == 1:
            self._name("timestamp", times[0])


def _are_within(values: Floats, low: float, high: float) -> bool:
    return not ((values < low) | (values > high)).any()


def _by_number(name: str) -> list[tuple[int, str]]:
    """Sorts 2 before 10."""
    parts = re.findall(r"\d+|\D+", plain_label(name))
    return [(len(part) if part.isdecimal() else 0, part) for part in parts]
