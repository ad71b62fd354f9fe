"""Guesses roles from the names of fields and classes. Only the rows can confirm a guess."""

import re

from monitor.config.spelling import plain_label
from monitor.inputs.mapping import is_named_as_truth

_TRUTH = re.compile(r"\b(truth|true|actuals?|gold|gt|observed)\b")
_LABEL = re.compile(r"\b(labels?|class|target|outcome|result|response)\b")
_PREDICTION = re.compile(
    r"\b(y?pred\w*|decision|guess|estimate|y?hat|output|answer|verdict|flagged|scored|model)\b"
)
_SCORE = re.compile(
    r"\b(y?(scores?|prob\w*|pred\w*)|conf|confidence|logits?|risk|output|p|raw formula val)\b"
)
_CONFIDENCE = re.compile(r"\b(conf|confidence|prediction score|(max|top) \w+)\b|^prediction$")
_TIME = re.compile(r"\b(timestamp|time|date ?time|date|ts)( utc)?$|^(day|dt|ds|month|when)$")
_MADE_AT = re.compile(r"^(created|predicted|scored|logged) (at|on)$|^created$")
_YES = re.compile(r"1|t|y|p|\+|(\w+ )?(true|yes|pos|positive)|(label|class) 1")
_NO = re.compile(r"-?[01]|f|n|-|(\w+ )?(false|no|neg|negative)|(label|class) 0")
_EVENT = re.compile(r"fraud\w*|spam|sick|malignant|churn\w*|default\w*|toxic|anomal\w+|attack")
_NO_EVENT = re.compile(r"ok|ham|well|healthy|benign|normal|legit\w*|genuine|clean")


def words(name: str) -> str:
    """`rawPrediction`, `raw_prediction` and `.raw.prediction` are all `raw prediction`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[a-zA-Z])(?=\d)", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def mentions(name: str, other: str) -> bool:
    return bool(words(other)) and f" {words(other)} " in f" {words(name)} "


def mentions_event(output: str, field: str) -> bool:
    """Whether an output is named after a field, as `Churn Probability` is after `has_churned`."""
    event = re.sub(r"^(is|has|was) ", "", words(field))
    return any(mentions(output, event.removesuffix(end)) for end in ("", "d", "ed"))


def is_truth(name: str) -> bool:
    is_named = is_named_as_truth(name.rpartition(".")[2]) or _TRUTH.search(words(name))
    return bool(is_named) and not is_prediction(name)


def is_label(name: str) -> bool:
    return bool(_LABEL.search(words(name)))


def is_prediction(name: str) -> bool:
    return bool(_PREDICTION.search(words(name)))


def is_score(name: str) -> bool:
    return bool(_SCORE.search(words(name)))


def is_logit(name: str) -> bool:
    """Whether it is CatBoost's raw output, whose threshold is 0."""
    return words(name) == "raw formula val"


def is_confidence(name: str) -> bool:
    return bool(_CONFIDENCE.search(words(name)))


def is_id(name: str) -> bool:
    return bool(re.search(r"\b(id|uuid|key)$|^index$", words(name)))


def is_time(name: str) -> bool:
    return bool(_TIME.search(words(name)) or _MADE_AT.search(words(name)))


def positive_of(pair: list[str]) -> str | None:
    """Of two classes, the one whose name says that it is the positive."""

    def plain(name: str) -> str:
        name = re.sub(r"^\d+:", "", plain_label(name))  # Weka numbers its classes
        return name if name == "-1" else words(name) or name

    for candidate, other in pair, pair[::-1]:
        one, rest = plain(candidate), plain(other)
        is_yes = _YES.fullmatch(one) and _NO.fullmatch(rest) and rest != "1"
        is_negated = re.fullmatch(rf"(not?|non) ?{re.escape(one)}", rest)
        is_event = _EVENT.fullmatch(one) and not _EVENT.fullmatch(rest)
        is_not_normal = _NO_EVENT.fullmatch(rest) and not _NO_EVENT.fullmatch(one)
        is_negation = re.fullmatch(rf"(not?|non) ?{re.escape(rest)}", one)
        if is_yes or is_negated or ((is_event or is_not_normal) and not is_negation):
            return candidate
    return None
