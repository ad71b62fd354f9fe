"""The rules on columns against the same rules written for one row at a time."""

import random
from collections import Counter
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from monitor.config.loading import config_of
from monitor.events.batch import ABSENT, RETRACTION, Events
from monitor.events.columns.factor import Factor
from monitor.join.batch import join
from monitor.store.store import Store

TIMEOUTS = {"a": 100_000, "b": 60_000, "": 100_000}  # "" is a label that names no model
CLASSES = {"0": 0, "no": 0, "1": 1, "yes": 1}
COUNTERS = ("pending", "duplicates", "expired", "corrections", "unreadable_labels", "retractions")


class Dictionary:
    """The join as plainly as it can be written. A label is its text and its time."""

    def __init__(self, assumes_negative):
        self.assumes_negative = assumes_negative
        self.entries, self.outcomes, self.feed = {}, [], Counter()

    def take(self, model, id_, value, now):
        self.expire(now)
        if not isinstance(value, float) and value[0] == RETRACTION:
            for name in [model] if model else TIMEOUTS:
                self.retract(name, id_, now)
            return
        for name in [model] if model else "ab":
            self.meet_timed_out(name, id_, value, now)
        entry = self.entries.setdefault((model, id_), {"until": now + TIMEOUTS[model]})
        met = [name for name in "ab" if "score" in self.entries.get((name, id_), {})]
        if isinstance(value, float):
            self.predict(model, id_, entry, value, now)
        elif model in met:
            self.count(model, id_, value, now)
        elif model or not met:
            self.hold(model, entry, value)
        else:
            for name in met:
                self.count(name, id_, value, now)
            entry["found"] = True
            entry["label"] = max(value, entry.get("label", value), key=lambda label: label[1])

    def meet_timed_out(self, model, id_, value, now):
        if "assumed_at" not in (entry := self.entries.get((model, id_), {})):
            return
        if isinstance(value, float):
            del self.entries[model, id_]
        elif value[0] in CLASSES:
            self.outcomes.append((model, now, id_, -1, entry["score"], 0, entry.pop("assumed_at")))

    def retract(self, model, id_, now):
        if "label" not in (entry := self.entries.get((model, id_), {})):
            return
        (text, time), was_found = entry.pop("label"), entry.pop("found", False)
        if "score" in entry:
            entry["until"] = now + TIMEOUTS[model]
            self.outcomes.append((model, now, id_, -1, entry["score"], CLASSES[text], time))
        else:
            del self.entries[model, id_]
        if "score" in entry or not was_found:
            self.feed[model, "retractions", ""] += 1

    def predict(self, model, id_, entry, score, now):
        if "score" in entry:
            self.feed[model, "duplicates", "prediction"] += 1
            return
        entry |= {"score": score, "until": now + TIMEOUTS[model]}
        held = [entry.pop("label")] if "label" in entry else []
        if unnamed := self.entries.get(("", id_)):
            unnamed["found"] = True
            held.append(unnamed["label"])
        if held:
            self.count(model, id_, max(held, key=lambda label: label[1]), now)

    def hold(self, model, entry, label):
        if old := entry.get("label"):
            if CLASSES.get(old[0], old[0]) == CLASSES.get(label[0], label[0]) or label[1] < old[1]:
                self.feed[model, "duplicates", "label"] += 1
                return
            self.feed[model, "corrections", ""] += 1
        entry["label"] = label

    def count(self, model, id_, label, now):
        entry, (text, time) = self.entries[model, id_], label
        if text not in CLASSES:
            self.feed[model, "unreadable_labels", ""] += 1
            return
        if not (old := entry.get("label")):
            entry |= {"found": True, "until": now + TIMEOUTS[model]}
        elif CLASSES[old[0]] == CLASSES[text] or time < old[1]:
            self.feed[model, "duplicates", "label"] += 1
            return
        else:
            self.feed[model, "corrections", ""] += 1
            self.outcomes.append((model, now, id_, -1, entry["score"], CLASSES[old[0]], old[1]))
        entry["label"] = label
        self.outcomes.append((model, now, id_, 1, entry["score"], CLASSES[text], time))

    def expire(self, now):
        for (model, id_), entry in list(self.entries.items()):
            if (until := entry["until"]) >= now:
                continue
            if not {"label", "found"} & entry.keys() and self.assumes_negative:
                self.outcomes.append((model, until, id_, 1, entry["score"], 0, until))
                entry |= {"found": True, "assumed_at": until, "until": until + TIMEOUTS[model]}
                if entry["until"] >= now:
                    continue
            del self.entries[model, id_]
            if "found" not in entry:
                self.feed[model, "expired", "label" if "label" in entry else "prediction"] += 1

    def counters(self):
        return self.feed + Counter(
            (model, "pending", "label" if "label" in entry else "prediction")
            for (model, _), entry in self.entries.items()
            if "found" not in entry
        )


def arrivals_of(rows):
    for model in TIMEOUTS:
        if of_model := [(line, *row[1:]) for line, row in enumerate(rows) if row[0] == model]:
            lines, ids, values, times = zip(*of_model, strict=True)
            scores = np.array([value if isinstance(value, float) else np.nan for value in values])
            labels = [("", 0) if isinstance(value, float) else value for value in values]
            events = Events(
                model,
                np.array([time for _, time in labels]),
                np.full(len(of_model), ABSENT),
                np.where(np.isnan(scores), ABSENT, scores >= 0.5),
                *([scores], [], pl.Series(ids), np.array(lines)),
                Factor.of(pl.Series([text for text, _ in labels])),
            )
            yield events, np.array(times)


@pytest.mark.parametrize("assumes_negative", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_the_join_agrees_with_a_plain_dictionary(seed, assumes_negative):
    chance, plain, now = random.Random(seed), Dictionary(assumes_negative), 0
    settings = {"models": {"a": {"label_wait": "100ms"}, "b": {"label_wait": "60ms"}}}
    monitoring = config_of(settings | {"unlabeled": "negative"} if assumes_negative else settings)
    outcomes, feed = [], Counter()
    with closing(Store(None)) as store:
        for _ in range(40):
            rows = []
            for _ in range(chance.choice([1, 4, 60])):
                now += 1000 * chance.choice([0, 0, 0, 1, 5, 20, 60 * (chance.random() < 0.2)])
                label = (
                    chance.choice([*CLASSES, "?", RETRACTION]),
                    now - 1000 * chance.randrange(40),
                )
                model = chance.choice(list(TIMEOUTS))
                value = chance.choice([chance.random(), label]) if model else label
                rows.append((model, "id" * chance.randrange(3) + chance.choice("xyz"), value, now))
                plain.take(*rows[-1])
            due = store.runs.take_due(now, None)
            joined = join(monitoring.monitoring, store.runs, list(arrivals_of(rows)), due, now)
            feed.update({key: count for key, count in joined.feed.items() if key[1] in COUNTERS})
            for found, _ in joined.outcomes:
                columns = found.ids, found.sign, found.values[0], found.label, found.time
                outcomes += zip(
                    [found.model] * len(found), found.processed_at, *columns, strict=True
                )
            assert Counter(outcomes) == Counter(plain.outcomes)
            assert feed == plain.counters()
    assert {key[1] for key in feed} == set(COUNTERS)
