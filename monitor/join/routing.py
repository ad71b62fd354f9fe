"""Finds the cases that a label or a retraction is for: by model, time and version."""

import numpy as np

from monitor.events.batch import ABSENT, DATED
from monitor.join.cases import RETRY_WITHIN, closeness
from monitor.join.inputs import NO_ROW
from monitor.join.state import JoinState
from monitor.stats.arrays import Bools, Ints, ranges
from monitor.times import NEVER


def route(
    state: JoinState, groups: Ints, causes: Ints, time: Ints, with_closed: bool = False
) -> Ints:
    """The case of each group that a label of this time is for, or NO_ROW if it has none.

    A retraction that holds a version or a prediction prefers the cases that have the same.
    """
    inputs, counts = state.inputs, state.case_counts[groups]
    cases = ranges(inputs.first_case[groups], counts)
    places, found = np.arange(len(groups)).repeat(counts), np.full(len(groups), NO_ROW)
    if state.may_expire_meanwhile:
        state.expire(cases, inputs.processed_at[causes[places]])
        state.expire(groups, inputs.processed_at[causes])
    is_open = state.exists[cases]
    if state.has_timeouts and not with_closed:
        is_open &= ~state.are_closed(cases, causes[places])
    cases, places = cases[is_open], places[is_open]
    if (places[1:] == places[:-1]).any():
        rows, by = state.prediction[cases], causes[places]
        is_named = inputs.is_retraction[by] & (inputs.rows.prediction.predicted[by] != ABSENT)
        is_named[is_named] = inputs.are_same_output(rows[is_named], by[is_named])
        closer = closeness(inputs.rows.prediction.time[rows], time[places])
        version = inputs.versions[by] * inputs.is_retraction[by]
        is_its_version = (version != 0) & (version == inputs.versions[rows])
        order = np.lexsort((inputs.number[rows], closer, is_named, is_its_version))
        cases, places = cases[order], places[order]
    found[places] = cases  # the last write stays
    return found


def with_other_versions(state: JoinState, cases: Ints, tied: Ints) -> tuple[Ints, Ints]:
    """The cases, and then those that share their labels; each with its case's `tied` value."""
    others, places = other_versions_of(state, state.prediction[cases])
    return np.append(cases, others), np.append(tied, tied[places])


def other_versions_of(state: JoinState, rows: Ints) -> tuple[Ints, Ints]:
    """A case of each other version that scored a row's id at its time, and that row's place."""
    inputs, groups = state.inputs, state.inputs.group[rows]
    places = np.flatnonzero(state.case_counts[groups] > 1)
    if not (len(places) and inputs.versions.any()):
        return places[:0], places[:0]
    counts, made = state.case_counts[groups[places]], inputs.rows.prediction.time
    cases, places = ranges(inputs.first_case[groups[places]], counts), places.repeat(counts)
    is_beside = state.exists[cases] & are_other_versions(state, cases, rows[places])
    is_beside &= np.abs(made[state.prediction[cases]] - made[rows[places]]) < RETRY_WITHIN
    cases, places = cases[is_beside][::-1], places[is_beside][::-1]
    keys = places << 32 | inputs.versions[state.prediction[cases]]
    _, latest = np.unique(keys, return_index=True)
    return cases[latest], places[latest]


def are_other_versions(state: JoinState, cases: Ints, rows: Ints) -> Bools:
    versions = state.inputs.versions
    return np.asarray(versions[state.prediction[cases]] != versions[rows])


def routing_time(state: JoinState, rows: Ints) -> Ints:
    """A label without a time of its own is after every prediction that has come."""
    labels = state.inputs.labels
    return np.where(labels.flags[rows] & DATED, labels.time[rows], NEVER)


def groups_of_ids(state: JoinState, rows: Ints) -> tuple[Ints, Ints]:
    """The groups of all models that have these rows' ids, each with its row."""
    ids = state.inputs.id_number[rows]
    starts = state.inputs.first_group[ids]
    counts = state.inputs.first_group[ids + 1] - starts
    return ranges(starts, counts), np.repeat(rows, counts)


def groups_addressed(state: JoinState, rows: Ints) -> tuple[Ints, Ints]:
    """A row's own group; or if it names no model, all of its id."""
    groups, causes = groups_of_ids(state, rows)
    named = state.inputs.group[causes]
    is_addressed = (groups == named) | (state.inputs.unnamed[named] == named)
    return groups[is_addressed], causes[is_addressed]
