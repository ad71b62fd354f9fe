"""The rules on columns against the same rules written for one row at a time."""

import os
import random
from collections import Counter, defaultdict
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from monitor.config.loading import config_of
from monitor.events.batch import ABSENT, DATED, JOINED, RETRACTS, Events
from monitor.events.columns.factor import Factor
from monitor.join.batch import join
from monitor.store.store import Store
from monitor.times import HOUR, MINUTE

TIMEOUTS = {"a": 100_000, "b": 60_000, "": 100_000}  # "" is a label that names no model
CLASSES, TIE = {"0": 0, "no": 0, "1": 1, "yes": 1}, "tie"
COUNTERS = (
    *("pending", "duplicates", "expired", "corrections", "unreadable_labels", "retractions"),
    *("votes", "compared", "agreed"),
)


class Row(NamedTuple):
    model: str
    id: str
    now: int
    time: int
    score: float | None = None
    label: str | None = None
    labeler: str = ""
    is_dated: bool = True
    retracts: bool = False

    @property
    def meaning(self):
        return CLASSES.get(self.label, self.label)


class Entry:
    """A case, or without a prediction the labels that have none."""

    def __init__(self, prediction, until):
        self.prediction, self.until, self.labels = prediction, until, []
        self.outcome = None  # its class, its time, the untrusted class, and the label that counted
        self.is_found = self.is_assumed = False
        self.expired_at = None

    def takes(self, row):
        if self.expired_at is None:
            return True
        return row.is_dated and bool(row.label or row.retracts) and row.time <= self.expired_at


def majority(votes):
    first, *others = Counter(vote.meaning for vote in votes).most_common() or [(None, 0)]
    return TIE if others and others[0][1] == first[1] else first[0]


def closeness(case, time):
    made = case.prediction.time
    return (True, made) if made <= time else (False, -made)


class Dictionary:
    """The join as plainly as it can be written."""

    def __init__(self, assumes_negative, trusted):
        self.assumes_negative, self.trusted = assumes_negative, trusted
        self.cases, self.held = defaultdict(list), {}  # by model and id
        self.outcomes, self.feed = [], Counter()

    def take(self, row):
        self.expire(row.now)
        models = [row.model] if row.model else "ab"
        if row.retracts:
            self.retract(row)
        elif row.score is not None:
            self.predict(row)
        else:
            met = [case for model in models if (case := self.route(model, row))]
            for case in met:
                self.label(case, row)
            if not (met and row.model):
                self.hold(row, bool(met))

    def route(self, model, row, time=None):
        time = time or (row.time if row.is_dated else np.inf)
        return max(
            (case for case in reversed(self.cases[model, row.id]) if case.takes(row)),
            key=lambda c: (row.retracts and c.prediction.score == row.score, closeness(c, time)),
            default=None,
        )

    def predict(self, row):
        cases = self.cases[row.model, row.id]
        for case in cases:
            known = case.prediction
            is_close = not row.is_dated or abs(known.time - row.time) < 30 * MINUTE
            if known.score != row.score or not is_close:
                continue
            if row.label and case.takes(row):
                return self.label(case, row)
            if not (case.is_assumed or case.expired_at):
                self.feed[row.model, "duplicates", "prediction"] += 1
                return None
            cases.remove(case)
        earlier, labels = self.route(row.model, row, row.time), []
        is_alike = earlier and earlier.prediction.score == row.score and not row.label
        if is_alike and (
            not earlier.outcome or (earlier.labels and earlier.outcome[1] >= row.time)
        ):
            self.feed[row.model, "duplicates", "prediction"] += 1
            return None
        cases.append(case := Entry(row, row.now + TIMEOUTS[row.model]))
        unnamed = None if earlier else self.held.get(("", row.id))
        for held in filter(None, [unnamed, self.held.pop((row.model, row.id), None)]):
            held.is_found = True
            labels += held.labels
        unreadable = [label for label in labels if label.label not in CLASSES]
        self.feed[row.model, "unreadable_labels", ""] += len(unreadable)
        labels = [label for label in labels if label not in unreadable]
        if moved := [
            label
            for label in (earlier.labels if earlier else [])
            if label.is_dated
            and label.score is None
            and closeness(case, label.time) > closeness(earlier, label.time)
        ]:
            self.settle(earlier, [label for label in earlier.labels if label not in moved], row)
        return self.settle(case, labels + moved + [row] * bool(row.label), row)

    def with_label(self, labels, row, model):
        """It counts a repeat or a correction for `model`, unless that is None."""
        earlier = [label for label in labels if label.labeler == row.labeler]
        vote = max(reversed(earlier), key=lambda label: label.time, default=None)
        copies = [label for label in earlier if label.meaning == row.meaning]
        copies = [label for label in copies if label.time == row.time or not label.is_dated]
        is_repeat = vote and (vote.meaning == row.meaning or row.time < vote.time)
        if vote and model is not None:
            self.feed[model, *(("duplicates", "label") if is_repeat else ("corrections", ""))] += 1
        if is_repeat and (copies or not row.is_dated):
            return labels
        return [label for label in labels if label not in copies] + [row]

    def hold(self, row, has_met):
        held = self.held.setdefault((row.model, row.id), Entry(None, row.now + TIMEOUTS[row.model]))
        held.labels = self.with_label(held.labels, row, None if has_met else row.model)
        held.is_found |= has_met

    def label(self, case, row):
        if row.label not in CLASSES:
            self.feed[case.prediction.model, "unreadable_labels", ""] += 1
            return
        case.expired_at = None
        if case.is_assumed:
            self.count(case, row.now, -1)
            case.outcome, case.is_assumed = None, False
        self.settle(case, self.with_label(case.labels, row, case.prediction.model), row)

    def retract(self, row):
        def stays(label):
            is_named = row.labeler in ("", label.labeler) and row.meaning in (None, label.meaning)
            return not is_named

        for model in [row.model] if row.model else TIMEOUTS:
            if (case := self.route(model, row)) and not all(map(stays, case.labels)):
                self.feed[model, "retractions", ""] += 1
                self.settle(case, list(filter(stays, case.labels)), row)
            if (held := self.held.get((model, row.id))) and not all(map(stays, held.labels)):
                self.feed[model, "retractions", ""] += not held.is_found
                held.labels = list(filter(stays, held.labels))
                if not held.labels:
                    del self.held[model, row.id]

    def settle(self, case, labels, row):
        model, old = case.prediction.model, case.outcome
        if not (labels or case.labels):
            return
        self.decide(model, case.labels, -1)
        case.labels, (votes, decided, approximate) = labels, self.decide(model, labels, 1)
        time = (
            case.prediction.time if case.prediction.label else min([v.time for v in votes] or [0])
        )
        if old and (old[0], old[2]) == (decided, approximate):
            is_kept = any((x.time, x.labeler) == (old[3].time, old[3].labeler) for x in labels)
            if is_kept and (len(votes) == 1 or time >= old[1]):
                return
        if old:
            self.count(case, row.now, -1)
        if not (old and votes):
            case.until = row.now + TIMEOUTS[model]
        case.outcome = None
        if votes:
            counted = max(
                votes, key=lambda v: (v.labeler in self.trusted, v.meaning == decided, -v.time)
            )
            case.outcome = decided, time, approximate, counted
            self.count(case, row.now, 1)

    def decide(self, model, labels, sign):
        votes = [*{x.labeler: x for x in sorted(labels, key=lambda x: x.time)}.values()]
        trusted = [vote for vote in votes if vote.labeler in self.trusted]
        decided = majority(trusted or votes)
        for vote in votes:
            is_compared = any(peer is not vote for peer in (trusted if self.trusted else votes))
            self.feed[model, "votes", vote.labeler] += sign
            self.feed[model, "compared", vote.labeler] += sign * is_compared
            self.feed[model, "agreed", vote.labeler] += sign * (
                is_compared and vote.meaning == decided
            )
        others = majority([vote for vote in votes if vote not in trusted])
        approximate = (None if others == TIE else others) if trusted else -1
        return votes, decided, approximate if self.trusted else None

    def count(self, case, now, sign):
        (model, id_, _, _, score, *_), (decided, time, approximate, _) = (
            case.prediction,
            case.outcome,
        )
        details = [None, None] if decided == TIE else [id_, approximate]
        self.outcomes.append((model, now, sign, score, decided, time, *details))

    def expire(self, now):
        for (model, _), cases in self.cases.items():
            for case in [case for case in cases if case.until < now]:
                if not case.outcome and self.assumes_negative:
                    case.outcome, case.is_assumed = (0, case.until, None, None), True
                    self.count(case, case.until, 1)
                    case.until += TIMEOUTS[model]
                elif not (case.outcome or case.expired_at):
                    case.expired_at, case.until = case.until, case.until + TIMEOUTS[model]
                    self.feed[model, "expired", "prediction"] += 1
                if case.until < now:
                    cases.remove(case)
        for key, held in [(key, held) for key, held in self.held.items() if held.until < now]:
            del self.held[key]
            self.feed[key[0], "expired", "label"] += not held.is_found

    def counters(self):
        cases = [(model, case) for (model, _), cases in self.cases.items() for case in cases]
        cases = [(model, case) for model, case in cases if not case.expired_at]
        waiting = [(model, "pending", "prediction") for model, case in cases if not case.outcome]
        waiting += [(m, "pending", "label") for (m, _), e in self.held.items() if not e.is_found]
        return self.feed + Counter(waiting)


def arrivals_of(rows, numbers=0):
    for model in TIMEOUTS:
        if lines := [line for line, row in enumerate(rows) if row.model == model]:
            some = Row(*map(np.array, zip(*(rows[line] for line in lines), strict=True)))
            scores = some.score.astype(float)
            labels = [
                CLASSES.get(rows[n].label, 0) if rows[n].label or rows[n].retracts else ABSENT
                for n in lines
            ]
            unchecked = np.where((some.labeler == "audit") | (np.array(labels) < 0), np.nan, -1)
            events = Events(
                *(model, some.time, np.array(labels)),
                np.where(np.isnan(scores), ABSENT, scores >= 0.5),
                *([scores, *[unchecked] * numbers], [], pl.Series(some.id), np.array(lines)),
                Factor.of(pl.Series(some.label.tolist(), dtype=pl.String)),
                Factor.of(pl.Series(some.labeler)),
                (JOINED + DATED * some.is_dated + RETRACTS * some.retracts).astype(np.int8),
            )
            yield events, some.now


def random_row(chance, now, number, has_labelers):
    """An id's predictions all have a time, or none has. No two dated labels have the same."""
    model, letter = chance.choice(list(TIMEOUTS)), chance.choice("xyz")
    id_ = "id" * chance.randrange(3) + letter if chance.random() < 0.9 else f"once {number}"
    is_dated, score = letter != "z" or " " in id_, chance.choice([0.2, 0.7, 0.7, 0.9])
    time = chance.randrange(1, 4) * HOUR + number if is_dated else now + number
    kind = chance.choice(
        ["label", "label", "label", "retraction", *["prediction", "event"] * bool(model)]
    )
    labeler = chance.choice(["", "ann", "bob", "audit"]) if has_labelers else ""
    row = Row(model, id_, now, time, None, chance.choice([*CLASSES, "?"]), labeler, is_dated)
    if kind == "retraction":
        score = chance.choice([score, None]) if model else None
        return row._replace(score=score, label=chance.choice([None, row.label]), retracts=True)
    if kind == "event":
        return row._replace(
            score=score, label=chance.choice([*CLASSES]), labeler=labeler * (not is_dated)
        )
    return row._replace(score=score, label=None, labeler="") if kind == "prediction" else row


def outcomes_of(joined):
    ties = [rows.where(rows.are_left_out) for rows in joined.unlabeled]
    for rows in [found for found, _ in joined.outcomes] + ties:
        for at in range(len(rows)):
            is_tie = any(rows is of_ties for of_ties in ties)
            approximate = rows.values[1][at] if len(rows.values) > 1 else np.nan
            yield (
                *(rows.model, rows.processed_at[at], rows.sign[at], rows.values[0][at]),
                *(TIE if is_tie else rows.label[at], rows.time[at], rows.ids[at]),
                None if is_tie or np.isnan(approximate) else approximate,
            )


# From the later start, some labels are dated within the wait of a case that has timed out.
@pytest.mark.parametrize(("assumes_negative", "now"), [(False, 0), (True, 0), (False, 2 * HOUR)])
@pytest.mark.parametrize("labelers", ["one", "several", "trusted"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 1))))
def test_the_join_agrees_with_a_plain_dictionary(seed, labelers, assumes_negative, now):
    trusted = ["audit"] * (labelers == "trusted")
    chance, plain = random.Random(seed), Dictionary(assumes_negative, trusted)
    settings = {"models": {"a": {"label_wait": "100ms"}, "b": {"label_wait": "60ms"}}}
    settings |= {"trusted_labelers": trusted, "unlabeled": "negative" if assumes_negative else None}
    monitoring, numbers = config_of(settings).monitoring, iter(range(2000))
    outcomes, feed = [], Counter()
    with closing(Store(None)) as store:
        for _ in range(30):
            rows = []
            for number in islice(numbers, chance.choice([1, 4, 60])):
                now += 1000 * chance.choice([0] * 12 + [1, 1, 5, 20, 60 * (chance.random() < 0.2)])
                rows.append(random_row(chance, now, number, labelers != "one"))
                plain.take(rows[-1])
            due, arrivals = store.runs.take_due(now, None), list(arrivals_of(rows, len(trusted)))
            joined = join(monitoring, store.runs, arrivals, due, now)
            feed.update({key: count for key, count in joined.feed.items() if key[1] in COUNTERS})
            outcomes += outcomes_of(joined)
            assert Counter(outcomes) == Counter(plain.outcomes)
            assert feed == plain.counters()
    assert {key[1] for key in +feed} == set(COUNTERS[: -2 if labelers == "one" else None])
