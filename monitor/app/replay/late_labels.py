"""Tells labels that came after `label_wait` from those that have no prediction at all.

The join forgets an id after a second wait, so it cannot tell them all. Here the rows are read
again, a part of the ids at a time, and the few that span more than a wait are joined once more.
"""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from monitor.app.replay.spool import Spool
from monitor.config.monitoring import Monitoring
from monitor.engine.snapshot import Snapshot
from monitor.events.batch import ABSENT, ANY_MODEL, Events
from monitor.events.columns.factor import Factor
from monitor.figures.selection import MANY_LATE, Selection
from monitor.join.inputs import Arriving, JoinInputs
from monitor.join.rules import Joiner
from monitor.join.state import ASSUMED
from monitor.outputs.label_wait import ExpiredLabels, unmatched_labels
from monitor.times import NEVER


def find_late_labels(
    spool: Spool, monitoring: Monitoring, snapshot: Snapshot
) -> tuple[dict[str, ExpiredLabels], dict[str, int]]:
    """Give them by the model that they are for, and their number by the model that they name."""
    models = snapshot.models
    feeds = [snapshot.unnamed_labels, *(model.feed for model in models.values())]
    wait = min((model.settings.label_wait for model in models.values()), default=NEVER)
    span = spool.span[1] - 1 - spool.span[0] if spool.timed else spool.rows
    if span <= wait or not any(map(unmatched_labels, feeds)):
        return {}, {}
    for_model, naming_model = defaultdict[str, ExpiredLabels](ExpiredLabels), Counter[str]()
    for part in spool.joined_rows_by_id():
        rows = _candidates(
            part.drop("row").filter(pl.col("model").is_in([ANY_MODEL, *models])), wait
        )
        if not len(rows):
            continue
        pairs = _late_pairs(rows, monitoring)
        naming_model.update(pairs.unique("row")["named"])
        for (model,), of_model in pairs.group_by("model"):
            late = for_model[str(model)]
            late.labels += len(of_model)
            late.errors += int(of_model["is_error"].sum())
            late.before_prediction += int(of_model["is_before"].sum())
            late.longest_delay = max(late.longest_delay, int(of_model["wait"].to_numpy().max()))
    return dict(for_model), dict(naming_model)


def with_needed_waits(snapshot: Snapshot, late: dict[str, ExpiredLabels]) -> Snapshot:
    models = {
        name: replace(model, wait_needed=late[name].label_wait)
        for name, model in snapshot.models.items()
        if name in late and late[name].labels >= MANY_LATE * Selection(model, "all").events
    }
    return replace(snapshot, models=snapshot.models | models)


def _candidates(rows: pl.DataFrame, wait: int) -> pl.DataFrame:
    is_label, time = pl.col("predicted") == ABSENT, pl.col("time")
    may_be_late = is_label.any() & ~is_label.all() & (time.max() - time.min() > wait)
    found = rows.filter(may_be_late.over("id")).sort("time", maintain_order=True)
    found = found.with_row_index("line").with_columns(began=time.min().over("id"))
    return found.sort("model", maintain_order=True).with_row_index("row")


def _late_pairs(rows: pl.DataFrame, monitoring: Monitoring) -> pl.DataFrame:
    """Each label that the join lets expire, with each model's first prediction for it."""
    by_model = rows.partition_by("model", maintain_order=True)
    inputs = JoinInputs(monitoring, [], [_arriving(of_model, monitoring) for of_model in by_model])
    joiner = Joiner(inputs)
    joiner.run(NEVER)
    predictions = rows.filter(pl.col("predicted") != ABSENT).unique(["model", "id"], keep="first")
    labels = rows[np.concatenate(joiner.expired_labels)].select(
        "row", "id", named="model", labeled_at="time"
    )
    pairs = labels.join(predictions, "id", suffix=" predicted")
    pairs = pairs.filter((pl.col("named") == ANY_MODEL) | (pl.col("named") == pl.col("model")))
    entries = inputs.entry[pairs["row predicted"].to_numpy()]
    class_id = inputs.class_of(entries, pairs["row"].to_numpy())
    counted = [inputs.entry[result.prediction] << 16 | result.class_id for result in joiner.results]
    counted = [c[result.kind != ASSUMED] for c, result in zip(counted, joiner.results, strict=True)]
    is_new = ~np.isin(entries << 16 | class_id, np.concatenate([entries[:0], *counted]))
    return pairs.with_columns(
        is_error=is_new & (class_id >= 0) & (class_id != pairs["predicted"].to_numpy()),
        is_before=pl.col("labeled_at") < pl.col("time"),
        # A wait begins with the id's first row, which may be a copy of its prediction or label.
        wait=pl.max_horizontal("labeled_at", "time") - pl.col("began"),
    )


def _arriving(rows: pl.DataFrame, monitoring: Monitoring) -> Arriving:
    """The rows of one model, without their values and labelers, on which no wait depends."""
    model, time, predicted = rows["model"][0], rows["time"].to_numpy(), rows["predicted"].to_numpy()
    lines, texts = rows["line"].cast(pl.Int64).to_numpy(), Factor.of(rows["label_text"])
    scores = [np.zeros(len(rows))] * len(monitoring.settings_of(model).reported_classes)
    label, flags = rows["label"].to_numpy(), rows["flags"].to_numpy()
    labelers = Factor.constant("", len(rows))
    events = Events(
        model, time, label, predicted, scores, [], rows["id"], lines, texts, labelers, flags
    )
    return Arriving.of(events, time, monitoring)
