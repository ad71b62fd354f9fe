"""Matches the outcomes of two models by id and label. Whichever comes first waits for the other.

A retraction takes back its own outcome if that still waits. Otherwise it waits for the other
model's, and the two then retract their pair.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from monitor.config.models import VERSION, ModelSettings, number_key
from monitor.config.spelling import segment_name
from monitor.counts.queue import Queue, Rows
from monitor.events.columns.blobs import Blobs
from monitor.events.outcomes import Outcomes
from monitor.events.records import Record
from monitor.stats.arrays import Floats, Ints, ranges, run_starts
from monitor.times import NEVER

MOST_WAITING = 2_000_000  # outcomes, of 55 bytes each

_NUMBERS = [("time", "<i8"), ("first_counted_at", "<i8"), ("score", "<f8"), ("weight", "<f8")]
_NUMBERS += [("predicted_at", "<i8")]
_ROW = np.dtype([("token", "<i8"), ("key", "<i2"), ("side", "i1"), ("sign", "i1"), *_NUMBERS])


class PairingState(Record):
    """The outcomes that wait for the other model's."""

    waiting: Queue = Queue()


class Pairing:
    """In a row that waits, `token` is a hash of the id and the label, and `key` the prediction."""

    def __init__(
        self, state: PairingState, sides: list[ModelSettings], fields: list[str], most: int
    ) -> None:
        """No more than `most` outcomes wait."""
        self._state, self._sides, self._fields, self._most = state, sides, fields, most

    def add(self, sides: list[Outcomes | None]) -> Outcomes | None:
        """The pairs that these outcomes of the champion and the challenger complete."""
        given = [
            (side, of_side[np.flatnonzero(of_side.ids.is_not_null())])
            for side, of_side in enumerate(sides)
            if of_side and of_side.ids.count()
        ]
        if not given:
            return None
        outcomes = Outcomes.joined([_bare(o, self._sides[s], self._fields) for s, o in given])
        order = np.argsort(outcomes.processed_at, kind="stable")
        outcomes, new = outcomes[order], np.concatenate([self._rows(*e) for e in given])[order]
        self._state.waiting, found = self._state.waiting.without(new["token"])
        rows = np.concatenate([*found, new])
        left, first, second = _matched(rows)
        self._state.waiting, _ = self._state.waiting.pushed(rows[left][-self._most :], self._most)
        if not len(second):
            return None
        is_champion = rows["side"][second] == 0
        one, other = (rows[np.where(is_champion, *e)] for e in ((second, first), (first, second)))
        has_scores = ~np.isnan(one["score"] + other["score"])
        scores = (np.where(has_scores, side["score"], np.nan) for side in (one, other))
        return replace(
            pairs := outcomes[second - (len(rows) - len(new))],
            time=one["time"],
            predicted_at=one["predicted_at"],
            predicted=one["key"],
            values=[other["key"].astype(float), one["weight"], *scores],
            token=np.where(pairs.token != 0, _tokens(one), 0),
            first_counted_at=np.maximum(one["first_counted_at"], other["first_counted_at"]),
        )

    def _rows(self, side: int, outcomes: Outcomes) -> Rows:
        rows = np.empty(len(outcomes), _ROW)
        ids = outcomes.ids.cast(pl.String).str.strip_chars().str.strip_suffix(".0")
        label = outcomes.values[-1].astype(np.int64) if self._sides[side].tags else outcomes.label
        rows["token"] = (Blobs.of_text(ids).hashes() >> 2).astype(np.int64) + label + 1
        rows["key"], rows["side"], rows["sign"] = outcomes.predicted, side, outcomes.sign
        rows["time"], rows["first_counted_at"] = outcomes.time, outcomes.first_counted_at
        rows["weight"], rows["score"] = _weights(outcomes, self._sides[side]), outcomes.values[0]
        rows["predicted_at"] = outcomes.predicted_at
        return rows


def of_version(outcomes: Outcomes, settings: ModelSettings, name: str) -> Outcomes:
    versions = outcomes.segments[settings.segment_columns.index(VERSION)]
    written = [settings.renamed(VERSION, segment_name(version)) for version in versions.names]
    return outcomes.where(
        np.array([version == name for version in written], bool).take(versions.codes)
    )


def _bare(outcomes: Outcomes, settings: ModelSettings, fields: list[str]) -> Outcomes:
    segments = [outcomes.segments[settings.segments.index(field)] for field in fields]
    return replace(outcomes, values=[], segments=segments)


def _weights(outcomes: Outcomes, settings: ModelSettings) -> Floats:
    after_scores = outcomes.values[len(settings.reported_classes) :]
    numbers = dict(zip(settings.numbers, after_scores, strict=True))
    key = number_key("weight", settings.fields.weight or "")
    return numbers[key] if key in numbers else np.ones(len(outcomes))


def _tokens(champion: Rows) -> Ints:
    """The same for a pair and its retraction, and another when the same label comes again."""
    return np.asarray(champion["token"] ^ champion["time"] % NEVER | 1)


def _matched(rows: Rows) -> tuple[Ints, Ints, Ints]:
    """The rows that go on waiting, and the earlier and the later row of each pair."""
    order = np.argsort(rows["token"], kind="stable")
    starts = run_starts(rows["token"][order])
    ends = np.append(starts[1:], len(order))
    side, sign = rows["side"][order], rows["sign"][order]
    # Nearly every token has no retraction. The nth of one side then meets the nth of the other.
    has_retraction = np.minimum.reduceat(sign, starts) < 0
    of_challenger = np.add.reduceat(side, starts, dtype=np.int64)
    by_side = np.argsort(np.repeat(starts, ends - starts) * 2 + side, kind="stable")
    pairs = np.minimum(of_challenger, ends - starts - of_challenger) * ~has_retraction
    ones, others = ([by_side[ranges(at, pairs)]] for at in (starts, ends - of_challenger))
    is_left, met = np.ones(len(order), bool), []
    for start, end in zip(
        starts[has_retraction].tolist(), ends[has_retraction].tolist(), strict=True
    ):
        waiting: list[int] = []
        for at in range(start, end):
            same_side = [w for w in waiting if side[w] == side[at] and sign[w] > 0 > sign[at]]
            other_side = [w for w in waiting if side[w] != side[at] and sign[w] == sign[at]]
            if found := same_side or other_side:
                waiting.remove(found[0])
                is_left[[found[0], at]] = False
                met += [] if same_side else [(found[0], at)]
            else:
                waiting.append(at)
    both = np.hstack([ones + others, np.array(met, np.int64).reshape(-1, 2).T])
    is_left[both] = False
    first, second = np.sort(order[both], axis=0)
    return np.sort(order[is_left]), first[np.argsort(second)], np.sort(second)
