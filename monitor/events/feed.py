"""The health of the label feed, as counts that can be added up."""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import numpy as np

from monitor.stats.arrays import Ints
from monitor.times import DAY, HOUR, MINUTE, SECOND

FeedCounter = Literal[
    "predictions",  # by predicted class
    "labeled",  # by predicted class
    "pending",  # this and the next two: by half, "prediction" or "label"
    "duplicates",
    "expired",
    "corrections",
    "retractions",
    "unmatched_retractions",  # their id had no label
    "unlabeled_again",  # by predicted class: those whose label is retracted at present
    "conflicts",  # repeated predictions that differ from the first
    "assumed_negative",
    "without_id",  # predictions with an empty label, which none can be joined to
    "unreadable_labels",  # they named no model, and are none of this model's classes
    "delays",  # by bucket
    "delay_seconds",
    "labeled_after_wait",  # assumed negatives that a label then replaced
    "errors",  # first labels that showed one since `label_wait` was set: "all", and "late" for it
    "forgotten",  # ids, at `max_join_mb`: "waiting", or "finished" if their wait was over
    "forgotten_at_this_size",  # the same, since `max_join_mb` was set
]
FeedCounts = Counter[tuple[str, FeedCounter, str]]  # by model, what is counted, and a detail or ""

ID_STATES = "waiting", "finished"  # the details of "forgotten"
DELAY_BUCKETS = [
    *(SECOND, 10 * SECOND, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR),
    *(DAY, 3 * DAY, 7 * DAY, 14 * DAY, 30 * DAY, 90 * DAY),
]


def count_classes(
    feed: FeedCounts, model: str, counter: FeedCounter, predicted: Ints, class_names: list[str]
) -> None:
    for name, count in zip(class_names, np.bincount(predicted).tolist(), strict=False):
        feed[model, counter, name] += count


def count_delays(feed: FeedCounts, model: str, delays: Ints) -> None:
    delays = np.maximum(delays, 0)
    for bucket, count in enumerate(np.bincount(np.searchsorted(DELAY_BUCKETS, delays)).tolist()):
        feed[model, "delays", str(bucket)] += count
    feed[model, "delay_seconds", ""] += (delays / SECOND).sum().item()


@dataclass(frozen=True)
class Feed:
    """One model's counts; under the model "", those of labels that named none."""

    counts: FeedCounts
    model: str

    def count(self, counter: FeedCounter, detail: str = "") -> int:
        return self.counts[self.model, counter, detail]

    def labeled_ratio(self, predicted: str) -> float | None:
        predictions = self.count("predictions", predicted)
        labeled = self.count("labeled", predicted) - self.count("unlabeled_again", predicted)
        return labeled / predictions if predictions else None

    @property
    def never_labeled(self) -> int:
        waiting, expired = self.count("pending", "prediction"), self.count("expired", "prediction")
        assumed = self.count("assumed_negative") - self.count("labeled_after_wait")
        return waiting + expired + assumed + self.count("without_id")

    @property
    def delays(self) -> list[int]:
        """Labels no later than each of DELAY_BUCKETS, then all of them."""
        buckets = range(len(DELAY_BUCKETS) + 1)
        return list(accumulate(self.count("delays", str(bucket)) for bucket in buckets))
