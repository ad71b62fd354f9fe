"""Plain ids skip the rules, and must come out as if they had not."""

import random
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from monitor.config.loading import config_of
from monitor.join import plain
from monitor.join.batch import join
from monitor.join.inputs import NO_ROW
from monitor.store.store import Store
from tests.join.test_dictionary import Row, arrivals_of

OF_OUTCOMES = "time label predicted processed_at sign token labeled predicted_at".split()  # noqa: SIM905


def batches_of(chance):
    """Most ids get one prediction and one label, at once, soon, too late or too early."""
    rows = []
    for number in range(600):
        model, now = chance.choice("ab"), 1000 * chance.randrange(300)
        row = Row(model, f"id {number}", now, now - 7, chance.random(), None, "", True)
        rows.append(row._replace(label="1") if chance.random() < 0.1 else row)
        for _ in range(chance.choice([0, 1, 1, 1, 1, 2])):
            at = max(now + 1000 * chance.choice([-3, 0, 0, 2, 30, 60, 61, 100, 130]), 0)
            named, label = chance.choice(["", "", model, "a"]), chance.choice(["0", "yes", "?"])
            labeler = chance.choice(["", "ann"])
            rows.append(Row(named, row.id, at, at - 3, None, label, labeler, True))
    rows.sort(key=lambda row: row.now)
    while rows:
        size = chance.choice([3, 40, 300])
        yield rows[:size]
        del rows[:size]


def rows_of(parts):
    return Counter(
        (part.model, *row)
        for part in parts
        for row in zip(
            *(getattr(part, name).tolist() for name in OF_OUTCOMES),
            *(part.values[0].tolist(), part.prediction_counted_at.tolist(), part.ids.to_list()),
            strict=True,
        )
    )


def results_of(seed, unlabeled):
    models = {"a": {"label_wait": "100ms"}, "b": {"label_wait": "60ms"}}
    monitoring = config_of({"models": models, "unlabeled": unlabeled}).monitoring
    with closing(Store(None)) as store:
        for rows in batches_of(random.Random(seed)):
            due, now = store.runs.take_due(rows[-1].now, None), rows[-1].now
            joined = join(monitoring, store.runs, [*arrivals_of(rows)], due, now)
            feed = {key: round(count, 6) for key, count in joined.feed.items() if count}
            kept = Counter(
                entry
                for run in store.runs.all_rows()
                for entry in zip(
                    *(run[name].to_list() for name in ("id", "model")),
                    *(run[name].tolist() for name in ("until", "counted_at", "counted_class")),
                    *(run[name].tolist() for name in ("token", "predicted", "labeled_at")),
                    strict=True,
                )
                if entry[2] >= now
            )
            yield rows_of(o for o, _ in joined.outcomes), rows_of(joined.unlabeled), feed, kept


@pytest.mark.parametrize(("seed", "unlabeled"), [(0, None), (1, "negative")])
def test_outcomes_counts_and_entries_are_those_of_the_rules(seed, unlabeled, monkeypatch):
    counting, pairs = plain.PlainIds._count_pairs, []
    monkeypatch.setattr(
        plain.PlainIds, "_count_pairs", lambda *a: (pairs.append(len(a[1])), counting(*a))
    )
    found = [*results_of(seed, unlabeled)]
    assert sum(pairs) > 50
    monkeypatch.setattr(plain, "_partners", lambda hashes: np.full(len(hashes), NO_ROW))
    for one, other in zip(found, results_of(seed, unlabeled), strict=True):
        for part, of_rules in zip(one, other, strict=True):
            assert part.items() ^ of_rules.items() == set()
