"""Finds where the labels of a predicted class cannot be estimated, and says why."""

from functools import partial

import numpy as np

from monitor.config.models import SOME_TAG, ModelSettings
from monitor.figures.estimates.cohort import OTHER_TAGS
from monitor.figures.estimates.development import Development
from monitor.figures.reason import Reason
from monitor.stats.arrays import Bools, Floats, sums_at
from monitor.stats.imputation import Counts, Knowledge, in_cells
from monitor.text import quoted
from monitor.times import rough_duration

_FEWEST_LABELS, _SMALLEST_SHARE = 10, 0.05  # below both, a window is too young to scale up
_LARGEST_UNCHECKED_END = 0.2  # of a class's predictions, beyond its lowest or highest label
_TELLING = [10, 100]  # labels of passed and of flagged cases, that tell if all are positive
_MOSTLY_IN = 0.8  # of labels whose rest can only be assumed
_FEW_LEFT = 0.05  # of the flagged cases; how they are taken then hardly matters
_ONLY_POSITIVES = "only positives get a label among {predicted}"
_IF_NEGATIVE = "; if the others are negative, set `unlabeled: negative`"
_IF_PASSED_ARE_NEGATIVE = (
    ", and flagged cases seem to be blocked; "
    "if the other passed cases are negative, set `unlabeled: negative_unless_flagged`"
)
_ARE_FLAGS_BLOCKED = (
    ". Are flagged cases blocked, so that a positive among them can go unreported? If so, set "
    "`unlabeled: negative_unless_flagged`; if every positive is reported, `unlabeled: negative`"
)
_UNREPORTED_FLAGS = Reason(
    "flagged cases are not reported as the misses are, so they seem to be blocked; "
    "set `unlabeled: negative_unless_flagged`",
    "coverage",
)
_ALL_BLOCKED = Reason(
    "no label has come yet for {predicted}, which seem to be blocked; "
    "review a sample of them, or let one through",
    "no_label",
)
_ONLY_POSITIVE_FLAGS = Reason(
    "only positives get a label among {predicted}, so nothing tells how many of the others are "
    "positive; label a sample of them either way",
    "coverage",
)
_BLOCKED = Reason(
    "the highest scores get too few labels among {predicted}; "
    "if they are blocked, set `unlabeled: negative_unless_flagged`",
    "coverage",
)
_ONLY_ERRORS = Reason(
    "only errors get a label, so nothing tells how many of the other {predicted} are right; "
    "label a sample of them either way",
    "coverage",
)
_NO_LABEL = Reason("no label has come yet for {predicted}", "no_label")
_NONE_FOR_SOME = Reason("no label has come for the {part}", "coverage")
_NO_FLAG_NO_LABEL = _NONE_FOR_SOME.replacing(
    "{part}", "rows with no predicted tag; label a sample of them"
)
_NONE_FOR_LOWEST = _NONE_FOR_SOME.replacing("{part}", "lowest scores among {predicted}")
_NONE_FOR_HIGHEST = _NONE_FOR_SOME.replacing("{part}", "highest scores among {predicted}")
_SELF_REPORTED = (
    "errors seem to report themselves among {predicted}, so their labels are no sample of them; "
    "label a sample either way and give each label a `weight`"
)
_TOO_SHORT = Reason(
    "the window is too short: hardly any late label for {predicted} can have come yet"
)
_STOPPED = Reason("the labels have stopped coming for {predicted}; look at their feed")
_NEGATIVES_TO_COME = Reason(
    "only positives have a label so far among {predicted}; negatives take longer"
)
_BEFORE_THE_LABELS = Reason(
    "the labels begin only after these predictions, so those for {predicted} are lacking"
)
_NO_TIMES = Reason(
    "the labels have no times of their own, and the newest {predicted} have so few that more "
    "seem to be on their way; give each label a timestamp"
)
_ONLY_TAGGED = Reason(
    "only rows with a tag get a label among {predicted}; "
    "if the others are clean, label them `[]` or set `unlabeled: negative`",
    "coverage",
)
SHADOW_VERSION = Reason(
    "two versions score the same cases, or did so, and labels follow the flags of one, so they are "
    "no sample of the other's {predicted}; give a shadow a model name of its own"
)


def unknown_groups(
    labeled: Counts,
    unlabeled: Counts,
    known: Knowledge,
    development: Development,
    settings: ModelSettings,
    segments: int,
    seems_blocked: bool,
    until: int,
) -> dict[Reason, Bools]:
    """For each reason, where it holds, by segment and predicted class. The plainest comes first.

    `until` is when the last prediction was made. In a reason, `{predicted}` stands for the
    predictions that it is about.
    """
    classes = len(settings.class_names)
    total = partial(Counts.totals, segments=segments, classes=classes)
    seen, left = total(labeled), total(unlabeled)
    may_be_corrected = known.are_corrections.any(axis=0) & (seen > 0)
    is_open = left > 0
    is_sampled = is_open & ~known.rest_is_negative
    has_no_label = is_sampled & (seen == 0)
    share_of_slowest = np.where(
        known.rest_is_negative, known.share[..., -1, :], known.share.min(axis=-2)
    )
    may_come_later = development.has_unknown_tail(labeled.label * classes + labeled.group % classes)
    is_early = until <= development.labels_began
    reasons = {_BEFORE_THE_LABELS: is_open & is_early & (share_of_slowest < _MOSTLY_IN)}
    if not settings.classes:
        few_flags_left = known.labels_all[1] or left[:, 1].sum() <= _FEW_LEFT * seen[:, 1].sum()
        if not known.labels_all[1] and seen[:, 1].sum() < _TELLING[1]:  # too few to tell
            few_flags_left &= not development.coverage.labeled_ratios[1] < 1 - _FEW_LEFT
        are_blocked = not few_flags_left and development.flags_seem_blocked
        negatives, positives = development.labels  # a segment or a period may have too few to tell
        is_telling = (seen >= _TELLING) | ((negatives == 0) & (positives >= _TELLING))
        only_positives = (total(labeled, labeled.label == 0) == 0) & is_telling
        reason = _only_positives(settings, few_flags_left, are_blocked)
        only_positives &= is_sampled & ~known.labels_all
        are_due = known.share[..., 0, :] >= _MOSTLY_IN
        are_due &= ~(may_come_later & (negatives > 0))
        reasons[reason] = only_positives & are_due
        reasons[_NEGATIVES_TO_COME] = only_positives & ~are_due
        if development.labels_only_tagged_rows:  # a tag's negatives then all have another tag
            reasons[_ONLY_TAGGED] = is_sampled
        reasons[_BLOCKED] = is_open & np.array([False, seems_blocked])
        is_blocked = is_open & np.array([False, are_blocked])
        reasons[_UNREPORTED_FLAGS] = is_blocked & known.rest_is_negative
        reasons[_ALL_BLOCKED] = is_blocked & is_sampled & (not development.labels[:, 1].any())
    reasons[_ONLY_ERRORS] = is_sampled & development.labels_only_errors
    reasons[_NO_LABEL] = has_no_label
    history, wait = rough_duration(development.history), rough_duration(settings.label_wait)
    too_little_history = Reason(
        f"too little history: after {history}, labels for {{predicted}} may still come later than "
        f"any has yet; that is known once they stop, or after `label_wait` ({wait})"
    )
    reasons[too_little_history] = (is_open | may_be_corrected) & may_come_later
    share = in_cells(known.share, labeled.group, labeled.label)
    is_slowest = share <= share_of_slowest.ravel()[labeled.group % share_of_slowest.size]
    is_young = total(labeled, is_slowest) < _FEWEST_LABELS
    is_young &= (left > 0.1 * seen) | may_be_corrected
    reasons[_NO_TIMES] = is_open & development.without_times & (share_of_slowest < _MOSTLY_IN)
    is_too_short = is_young & (share_of_slowest < _SMALLEST_SHARE)
    reasons = {_STOPPED: (is_too_short | has_no_label) & development.has_stopped} | reasons
    reasons[_TOO_SHORT] = is_too_short
    return reasons


def unchecked_scores(
    labeled: Counts, unlabeled: Counts, unchecked: Counts, segments: int, classes: int
) -> dict[Reason, Bools]:
    """Likewise, where many of a class's predictions are `unchecked`: unlike any with a label."""
    total = partial(Counts.totals, segments=segments, classes=classes)
    made, lowest = total(labeled) + total(unlabeled), np.full(segments * classes, np.inf)
    np.minimum.at(lowest, labeled.group, labeled.band)
    many, is_low = _LARGEST_UNCHECKED_END * made, unchecked.band < lowest[unchecked.group]
    # A rare one of many classes only widens the intervals, or it would hide the others' figures.
    matters = (total(unchecked).sum(axis=1) > many.sum(axis=1) / 2)[:, None] | (classes == 2)
    has_only_other_tags = (lowest.reshape(made.shape) >= OTHER_TAGS) & (total(labeled) > 0)
    has_only_other_tags &= total(unlabeled, unlabeled.band < OTHER_TAGS) > 0
    return {
        _NO_FLAG_NO_LABEL: has_only_other_tags,
        _NONE_FOR_LOWEST: matters & (total(unchecked, is_low) > many),
        _NONE_FOR_HIGHEST: matters & (total(unchecked, ~is_low) > many),
    }


def unchecked_groups(
    labeled: Counts, uncorrected: Floats, settings: ModelSettings, segments: int
) -> dict[Reason, Bools]:
    """Likewise, where most labels are approximate ones that no trusted label bears on."""
    classes = len(settings.class_names)
    seen, left = (
        sums_at(labeled.group, rows, segments * classes).reshape(segments, classes)
        for rows in (labeled.rows, uncorrected)
    )
    # A rare one of many classes only widens the intervals, or it would hide the others' figures.
    matters = np.maximum(left, left.sum(axis=1, keepdims=True) / 10) > _FEW_LEFT * seen.sum(
        axis=1, keepdims=True
    ) * (classes > 2)
    reason = Reason("no trusted labeler has checked the labels of {predicted}")
    return {reason: matters & (2 * left > seen)}


def unchecked_segment(name: str) -> Reason:
    part = f"{{predicted}} of {quoted(name)}; label a sample of them"
    return _NONE_FOR_SOME.replacing("{part}", part)


def self_reported(settings: ModelSettings) -> Reason:
    advice = ", or set `unlabeled: negative` if every positive is reported" * (not settings.classes)
    return Reason(_SELF_REPORTED + advice)


def chosen_by(model: str) -> Reason:
    return Reason(
        f"cases get a label by what {quoted(model)} predicts, so the labels are no sample of this "
        "model's {predicted}; give each label a `weight`, or set `unlabeled: negative` for this "
        "model if every positive is reported"
    )


def _only_positives(settings: ModelSettings, few_flags_left: bool, are_blocked: bool) -> Reason:
    """Names the value of `unlabeled` where the labels tell it, and otherwise asks."""
    if settings.unlabeled:
        return _ONLY_POSITIVE_FLAGS
    if settings.positive == SOME_TAG:
        return _ONLY_TAGGED
    advice = _IF_PASSED_ARE_NEGATIVE if are_blocked else _ARE_FLAGS_BLOCKED
    return Reason(_ONLY_POSITIVES + (_IF_NEGATIVE if few_flags_left else advice), "coverage")


def predictions_named(class_id: int, settings: ModelSettings) -> str:
    if settings.classes:
        return f"predictions of {quoted(settings.classes[class_id])}"
    return "flagged cases" if class_id else "passed cases"
