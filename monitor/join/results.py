"""Turns what the rules yield into outcomes, counts and the entries to keep."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.config.models import APPROXIMATE, ModelSettings
from monitor.config.monitoring import Monitoring
from monitor.events.batch import ABSENT, EXACT, no_ids
from monitor.events.columns.blobs import Blobs
from monitor.events.feed import FeedCounts, count_classes, count_delays
from monitor.events.outcomes import DISPUTED, Outcomes
from monitor.events.tags import exact_match
from monitor.join.entries import Entries
from monitor.join.inputs import Arriving, JoinInputs
from monitor.join.state import (
    ASSUMED,
    FIRST,
    REPLACED,
    RETRACTED,
    TAKING_BACK,
    WITHDRAWN,
    JoinState,
    Results,
)
from monitor.join.stored import WITH_LABEL
from monitor.stats.arrays import Bools, Ints
from monitor.times import NEVER, NO_TIME


class Joined(NamedTuple):
    """Holds what the join of one batch gives to the engine."""

    outcomes: list[tuple[Outcomes, Ints]]  # each with the lines that order those of one time
    unlabeled: list[Outcomes]  # as in `Ingest`
    feed: FeedCounts

    def add_predictions(
        self, part: Arriving, is_new: Bools, signs: Ints, monitoring: Monitoring
    ) -> None:
        new = replace(Outcomes.of_unlabeled(part.events, part.processed_at), sign=signs)
        names = monitoring.settings_of(new.model).class_names
        self.unlabeled.append(new := new.where(is_new))
        count_classes(self.feed, new.model, "predictions", new.predicted, names)


def kept_entries(state: JoinState, may_come_again: Callable[[Blobs, Ints], Bools]) -> Entries:
    """Gives the entries to store. A counted one is kept only if more rows of its id may come."""
    inputs, rows = state.inputs, state.inputs.rows
    is_kept, any_row = state.exists.copy(), np.empty(len(inputs.unnamed), int)
    any_row[inputs.group] = np.arange(len(inputs.group))
    counted = np.flatnonzero(is_kept & (state.counted_at != NO_TIME))
    counted = counted[~state.has_timed_out(counted)]  # those may have seen only one row
    is_kept[counted] = may_come_again(rows.ids, any_row[inputs.group_of[counted]])
    kept = np.flatnonzero(is_kept)
    first, predictions = any_row[inputs.group_of[kept]], state.prediction[kept]
    outcome = state.counted_at, state.counted_class, state.token, state.approximate
    counted_at, counted_class, token, approximate = (column[kept] for column in outcome)
    label, sizes = inputs.labels[state.label[kept]], state.labels.sizes[kept]
    several = np.flatnonzero(sizes > 1)
    packed = inputs.labels[state.labels.of(kept[several]).row].packed(sizes[several])
    return Entries(
        *(rows.ids[first], inputs.models[first], state.until[kept]),
        *(counted_at, counted_class, token, approximate),
        np.where(sizes > 0, label.time - state.time[kept], 0),
        replace(rows.prediction, number=inputs.number)[predictions],
        *(label, Blobs.at(several, packed, len(kept))),
    )


def feed_of_forgotten(entries: Entries) -> FeedCounts:
    """Counts entries that a full store dropped. It is too soon to take any as negative."""
    feed: FeedCounts = Counter()
    is_waiting, is_label = entries.counted_at == NO_TIME, entries.prediction.predicted == ABSENT
    models = entries.model.distinct()
    for code, model in enumerate(models.names):
        is_of_model = models.codes == code
        for side, is_side in ("prediction", ~is_label), ("label", is_label):
            waiting = int((is_of_model & is_waiting & is_side).sum())
            feed[model, "pending", side] -= waiting
            feed[model, "expired", side] += waiting
        for state, is_in_state in ("waiting", is_waiting), ("finished", ~is_waiting):
            count = int((is_of_model & is_in_state).sum())
            feed[model, "forgotten", state] = feed[model, "forgotten_at_this_size", state] = count
    return feed


def add_results(state: JoinState, arriving: list[Arriving], joined: Joined) -> None:
    """Adds the counts, the new predictions and the outcomes that the rules have yielded."""
    inputs = state.inputs
    joined.feed.update(state.votes)
    for (counter, detail, by), entries in state.counted.items():
        counts = np.bincount(inputs.model[np.concatenate(entries)])
        for model in np.flatnonzero(counts).tolist():
            joined.feed[inputs.models.names[model], counter, detail] += by * int(counts[model])
    _add_predictions(state, arriving, joined)
    if state.results:
        results = Results.joined(state.results)
        for model, of_model in results.by_value(inputs.models.codes[results.prediction]):
            _add_outcomes(inputs, of_model, model, joined)


def _add_predictions(state: JoinState, arriving: list[Arriving], joined: Joined) -> None:
    """One that got its label in the same instant has the sign 0, since it never waited."""
    inputs, start = state.inputs, state.inputs.stored
    is_new, signs = np.zeros(len(inputs.rows), bool), np.ones(len(inputs.rows), np.int8)
    for rows in state.new_predictions:
        is_new[rows] = True
    for results in state.results:
        signs[results.prediction[(results.kind == FIRST) & _is_at_once(inputs, results)]] = 0
    for part in arriving:
        span = slice(start, start := start + len(part))
        if is_new[span].any():
            joined.add_predictions(part, is_new[span], signs[span], inputs.monitoring)


def _add_outcomes(inputs: JoinInputs, results: Results, model: int, joined: Joined) -> None:
    settings, is_assumed = inputs.settings[model], results.kind == ASSUMED
    predictions, labels = inputs.rows.prediction[results.prediction], inputs.labels
    values, segments = predictions.columns(settings)
    for index, name in enumerate(settings.numbers, len(settings.reported_classes)):
        if name in settings.label_numbers:  # a label's weight or cost replaces the prediction's
            of_label = labels[results.label].numbers(name)
            values[index] = np.where(np.isnan(of_label), values[index], of_label)
        elif name == APPROXIMATE:
            values[index] = np.where(results.approximate == EXACT, np.nan, results.approximate)
    label, is_tie = results.class_id.clip(0), results.class_id == ABSENT
    if settings.tags:
        values[-1], label = label.astype(float), exact_match(values[-2], label)[1]
    lines = inputs.line[results.cause]
    if is_assumed.any():  # entries expire after the rows of their last instant, by id
        ids = inputs.rows.ids[results.prediction].to_text()
        lines[is_assumed] = NEVER + ids.filter(is_assumed).rank("ordinal").to_numpy().astype(int)
    else:
        ids = inputs.text_of_ids(results.cause)
    is_withdrawn = results.kind == WITHDRAWN
    is_event = predictions.flags & WITH_LABEL > 0
    outcomes = Outcomes(
        model=inputs.models.names[model],
        time=np.where(is_withdrawn, results.first_counted_at, results.time),
        label=label.astype(np.int16),
        predicted=predictions.predicted.astype(np.int16),
        values=values,
        segments=segments,
        ids=ids,
        processed_at=results.processed_at,
        sign=np.where(np.isin(results.kind, TAKING_BACK), -1, 1).astype(np.int8),
        replaced=(results.kind == REPLACED) | is_withdrawn,
        token=results.token,
        first_counted_at=results.first_counted_at,
        labeled=~is_assumed & ~is_withdrawn,
        predicted_at=predictions.time,
        prediction_counted_at=np.where(is_event, NEVER, predictions.counted_at),
    )
    is_first, is_change = results.kind == FIRST, results.kind >= RETRACTED
    count_first_labels(outcomes.where(is_first), settings, joined.feed)
    changes = outcomes.predicted[is_change].tolist(), outcomes.sign[is_change].tolist()
    for predicted, sign in zip(*changes, strict=True):
        joined.feed[outcomes.model, "unlabeled_again", settings.class_names[predicted]] -= sign
    if not is_tie.all():
        joined.outcomes.append((outcomes.where(~is_tie), lines[~is_tie]))
    if (has_waited := (is_first & ~_is_at_once(inputs, results)) | is_change).any():
        joined.unlabeled.append(no_longer_unlabeled(outcomes.where(has_waited)))
    if is_tie.any():
        joined.unlabeled.append(outcomes.where(is_tie).left_out(DISPUTED))


def _is_at_once(inputs: JoinInputs, results: Results) -> Bools:
    is_same: Bools = inputs.processed_at[results.prediction] == results.processed_at
    return is_same & (results.prediction >= inputs.stored)


def no_longer_unlabeled(first: Outcomes) -> Outcomes:
    """A retraction of each prediction that got a label, and the reverse for one that lost it."""
    return replace(
        first,
        time=first.predicted_at,
        label=np.zeros(len(first), np.int16),
        ids=no_ids(len(first)),
        sign=-first.sign,
        replaced=np.zeros(len(first), bool),
        first_counted_at=first.prediction_counted_at,
        labeled=~first.labeled,
    )


def count_first_labels(first: Outcomes, settings: ModelSettings, feed: FeedCounts) -> None:
    is_event, names = first.prediction_counted_at == NEVER, settings.class_names
    count_classes(feed, first.model, "labeled", first.predicted, names)
    count_classes(feed, first.model, "predictions", first.predicted[is_event], names)
    count_delays(feed, first.model, (first.time - first.predicted_at)[~is_event])
    if errors := np.count_nonzero((first.label != first.predicted) & ~is_event):
        feed[first.model, "errors", "all"] += int(errors)
