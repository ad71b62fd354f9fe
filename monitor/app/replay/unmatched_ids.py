"""Shows an id from each side when most labels meet no prediction, since their forms may differ."""

import polars as pl

from monitor.app.replay.frames import IS_LABEL, IS_PREDICTION
from monitor.app.replay.spool import Spool
from monitor.engine.snapshot import Snapshot
from monitor.outputs.label_wait import unmatched_labels
from monitor.text import quoted

_PLAIN_ID = pl.col("id").str.to_lowercase().str.replace_all(r"\b0+|[\W_]", "")


def note_on_unmatched_ids(spool: Spool, snapshot: Snapshot) -> list[str]:
    feeds = [model.feed for model in snapshot.models.values()]
    matched = sum(feed.delays[-1] for feed in feeds)
    if sum(map(unmatched_labels, [snapshot.unnamed_labels, *feeds])) <= matched:
        return []
    examples: list[list[pl.DataFrame]] = [[], []]
    for rows in spool.joined_rows_by_id():
        for found, is_side in zip(examples, (~IS_LABEL, ~IS_PREDICTION), strict=True):
            lone = rows.filter(is_side.all().over("id")).select("id", plain=_PLAIN_ID)
            found.append(lone.bottom_k(100, by="plain"))
    predictions, labels = (pl.concat(found).sort("plain", "id") for found in examples)
    if not (len(predictions) and len(labels)):
        return []
    alike = predictions.join(labels, "plain", maintain_order="left").select("id", "id_right")
    one, other = alike.row(0) if len(alike) else (predictions["id"][0], labels["id"][0])
    return [
        f"Ids must be the same text to meet. A prediction without a label has the id "
        f"{quoted(one)}, and a label without a prediction has {quoted(other)}."
    ]
