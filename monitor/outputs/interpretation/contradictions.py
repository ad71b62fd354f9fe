"""Finds signs that the input was misread. Each note names the setting that mends it."""

import re
import shlex
from collections import Counter, defaultdict

from monitor.alerts.spike.backfills import OLD
from monitor.config.spelling import PLACEHOLDER, plain_label
from monitor.events.batch import ABSENT
from monitor.events.classes import UNKNOWN
from monitor.events.observations import OTHER_VALUES
from monitor.outputs.interpretation.summary import Interpretation, with_counts
from monitor.text import counted, printable, quoted
from monitor.times import rough_duration

_ENOUGH_ROWS = 20  # for a pattern that a few rows show by chance
_NEEDED_BY = {  # by role: the settings that do nothing without its field
    "score": ("threshold", "score_of", "top_k", "costs", "target_recall", "target_precision"),
    "prediction": ("prediction_aliases",),
}


def contradictions(read: Interpretation) -> dict[str, str]:
    """Gives a note for each sign that is found, by the name of the sign."""
    signs = [_truth_passed_over, _dated_behind, _dated_ahead, _idle_settings, _unreadable]
    if read.settings.classes:
        signs += [_one_score_for_all_classes]
    else:
        signs += [_confidence, _reversed_scores, _unshared_values, _three_values]
        signs += [_doubtful_negatives, _unfit_threshold, _confidence_among_many]
    return {sign.__name__: note for sign in signs if (note := sign(read))}


def _dated_behind(read: Interpretation) -> str | None:
    offset = read.misdated.get("behind", 0)
    missed = [span.name for span in read.settings.windows if 0 < (span.duration or 0) < offset]
    if not missed:
        return None
    untested = "Spike rules do not test such labeled events until they have come on three days. "
    return (
        f"In the last hour, rows came that were dated {rough_duration(offset)} before their "
        f"arrival. They count at their timestamps, so they are not in the last "
        f"{', '.join(missed)}. {untested * (offset > OLD)}If they are not really that old, correct "
        "the sender's clock, write the time zone in its timestamps, or use --clock arrival "
        "(`clock: arrival`)."
    )


def _dated_ahead(read: Interpretation) -> str | None:
    if not (offset := read.misdated.get("ahead")):
        return None
    return (
        f"In the last hour, rows came that were dated {rough_duration(offset)} after their "
        "arrival. They count as of their arrival. Correct the sender's clock, or write the time "
        "zone in its timestamps."
    )


def _idle_settings(read: Interpretation) -> str | None:
    given, sentences = read.settings.model_fields_set, []
    for role, keys in _NEEDED_BY.items() if read.fields.keys() & _NEEDED_BY.keys() else ():
        if role not in read.fields and (idle := [f"`{key}`" for key in keys if key in given]):
            sentences.append(
                f"No row has a {role}, so there is no use for {', '.join(idle)}. If the rows have "
                f"one, name its field with --{role} (`fields.{role}`)."
            )
    return " ".join(sentences) or None


def _one_score_for_all_classes(read: Interpretation) -> str | None:
    named = read.settings.fields.score
    if not (isinstance(named, str) and "prediction" in read.fields and "score" not in read.fields):
        return None
    return (
        f"No row has a score for each class in {quoted(named)}, so there is no AUC. A single "
        "number is taken as the confidence in the predicted class, which only estimates use."
    )


def _unreadable(read: Interpretation) -> str | None:
    sentences = [
        f"The field {quoted(name)} has values that cannot be read as numbers, and count as "
        f"missing: {with_counts(values)}."
        for name, values in read.groups("unreadable").items()
    ]
    return " ".join(sentences) or None


def _truth_passed_over(read: Interpretation) -> str | None:
    pairs: dict[str, Counter[tuple[str, int]]] = defaultdict(Counter)
    for group, values in read.groups("passed_over").items():
        label, _, name = group.partition(" ")
        for text, count in values.items():
            if int(label) != ABSENT and read.parser.of_label(text) != ABSENT:
                pairs[name][text, int(label)] = count
    used = read.fields.get("label", [])
    taken = used[0] if used else ""
    for name in sorted(pairs.keys() - (set(used) - {"y_true"}) - {taken}):
        if taken and (differing := _differing_rows(pairs[name], read)):
            flags = f"--label {_argument(name)}"
            flags += "" if "prediction" in read.fields else f" --prediction {_argument(taken)}"
            return (
                f"The field {quoted(name)} may be the label: it differs from {quoted(taken)}, "
                f"which was taken as the truth, in {differing:,} of "
                f"{counted(pairs[name].total(), 'row')}. If so, use {flags} (`fields`); if not, "
                f"--label {_argument(taken)} ends this note."
            )
    return None


def _differing_rows(pairs: Counter[tuple[str, int]], read: Interpretation) -> int:
    """0 if the field does not hold classes."""
    classes = {text: read.parser.of_label(text) for text, _ in pairs}
    if UNKNOWN not in classes.values() and any(map(read.parser.is_class_name, classes)):
        return sum(count for (text, label), count in pairs.items() if classes[text] != label)
    if len(classes) != len(read.settings.class_names):
        return 0
    # It spells the classes in another way, so the label should follow from it.
    usual = {text: max(n for (value, _), n in pairs.items() if value == text) for text in classes}
    return pairs.total() - sum(usual.values())


def _scores_by_prediction(read: Interpretation) -> tuple[list[float], list[float], int] | None:
    """Gives the scores of predicted negatives and positives, and the rarer side's rows."""
    groups = read.groups("score")
    if len(groups) < 2 or read.settings.score_of == "prediction":
        return None
    negative, positive = (sorted(map(float, groups[predicted])) for predicted in "01")
    return negative, positive, min(scores.total() for scores in groups.values())


def _confidence(read: Interpretation) -> str | None:
    if not (scores := _scores_by_prediction(read)):
        return None
    negative, positive, rows = scores
    lowest, highest = min(negative + positive), max(negative + positive)
    if not (0.5 <= lowest <= highest < 1 or 50 <= lowest <= highest < 100):
        return None
    is_cut = negative[0] < positive[0] >= negative[-1] < positive[-1]
    if is_cut and (rows >= _ENOUGH_ROWS or "threshold" in read.settings.model_fields_set):
        return None  # a high threshold explains it
    return (
        f"Every score is at least {0.5 if lowest < 1 else 50} while both classes are predicted, so "
        "it may be the confidence in the predicted class. If so, AUC and the curves are wrong: "
        "use --score-of prediction (`score_of: prediction`)."
    )


def _reversed_scores(read: Interpretation) -> str | None:
    if not (scores := _scores_by_prediction(read)) or _confidence(read):
        return None
    negative, positive, _ = scores
    if not positive[-1] < negative[0]:
        return None
    return (
        "Every predicted positive has a lower score than every predicted negative, so the score "
        "may be the other class's. If so, AUC is reversed: name the positive's with --score "
        "(`fields.score`)."
    )


def _confidence_among_many(read: Interpretation) -> str | None:
    negatives = _plain(read.predictions.get(0))
    if read.settings.score_of != "prediction" or len(negatives) < 2:
        return None
    return (
        "Several predicted classes count as negative, so the confidence in one of them only bounds "
        "the positive's score. AUC and the curves are approximate."
    )


def _unshared_values(read: Interpretation) -> str | None:
    """Applies where any other value counts as negative; elsewhere it would be rejected."""
    if not read.settings.positive or read.settings.negative:
        return None
    labels = _plain(read.labels.get(0)) | _plain(read.labels.get(1))
    predicted = read.predictions.get(0, Counter()) + read.predictions.get(1, Counter())
    strange = Counter(
        {t: n for t, n in predicted.items() if plain_label(read.parser.unaliased(t)) not in labels}
    )
    if not (labels and strange) or len(labels | _plain(predicted)) < 3:
        return None
    positive, which = quoted(read.settings.positive), with_counts(strange)
    unshared = "Predictions and labels share no value" if strange == predicted else ""
    if 1 not in read.predictions:
        likeliest = max(strange, key=lambda text: (_resembles(text, read), strange[text]))
        alias = _argument(f"{likeliest}={read.settings.positive}")
        return (
            f"{unshared or f'No prediction is {positive}'}: {which} counted as negative. If one "
            f"means {positive}, name it as in --prediction-alias {alias} (`prediction_aliases`)."
        )
    if 1 not in read.labels and strange == predicted:
        return (
            f"{unshared}: no label is {positive}. Name the positive label with --positive, and the "
            "prediction that means it with --prediction-alias VALUE=CLASS (`prediction_aliases`)."
        )
    return None


def _resembles(text: str, read: Interpretation) -> bool:
    return plain_label(read.settings.positive or "") in plain_label(text)


def _three_values(read: Interpretation) -> str | None:
    labels, predictions = _plain(read.labels.get(0)), _plain(read.predictions.get(0))
    if {"0", "-1"} <= labels and "1" in _plain(read.labels.get(1)):
        return (
            "The labels 1, 0 and -1 all occur, and -1 counted as negative. If it means that there "
            "is no label, use --missing-label=-1 (`missing_labels: [-1]`); if it is a third "
            "class, --classes."
        )
    if "-1" in predictions and "0" in labels | predictions and not read.settings.prediction_aliases:
        return (
            "The values 1, 0 and -1 all occur, and the prediction -1 counted as negative. If it "
            "marks an outlier, use --prediction-alias=-1=1 --prediction-alias 1=0 "
            "(`prediction_aliases`)."
        )
    return None


def _doubtful_negatives(read: Interpretation) -> str | None:
    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", plain_label(text))

    if not read.settings.positive or read.settings.negative:
        return None
    negatives, positive = read.labels.get(0, Counter()), letters(read.settings.positive)
    doubtful = Counter(
        {
            text: count
            for text, count in negatives.items()
            if text != OTHER_VALUES
            and plain_label(text) != "-1"
            and (letters(text) == positive or PLACEHOLDER.fullmatch(letters(text)))
        }
    )
    if not doubtful or len(_plain(negatives)) < 2:
        return None
    return (
        f"These labels counted as negative: {with_counts(doubtful)}. Name any that means no label "
        "yet with --missing-label (`missing_labels`). With --negative (`negative`), a third "
        "label is rejected."
    )


def _unfit_threshold(read: Interpretation) -> str | None:
    cut = read.cut
    if "threshold" in read.settings.model_fields_set:
        return None
    rows = cut["below 0.5"] + cut["from 0.5"]
    if outside := cut["below 0"] + cut["above 1"]:
        usual = "0 for logits and margins" if cut["below 0"] else "50 for percentages"
        return (
            f"{outside:,} of {counted(rows, 'score')} {'is' if outside == 1 else 'are'} outside 0 "
            f"to 1, yet the default threshold of 0.5 decided. Set the model's own with --threshold "
            f"(`threshold`), such as {usual}."
        )
    if rows >= _ENOUGH_ROWS and not cut["below 0.5"] and 0 in read.labels:
        return (
            "Every score is at least 0.5, so every case is flagged. If it is the confidence in the "
            "predicted class, use --prediction FIELD --score-of prediction; else set --threshold."
        )
    return None


def _plain(values: Counter[str] | None) -> set[str]:
    return set(map(plain_label, values or ()))


def _argument(text: str) -> str:
    return printable(shlex.quote(text))
