"""The health of the label feed, as counts that can be added up."""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import numpy as np

from monitor.events.batch import Events
from monitor.stats.arrays import Ints, occurrences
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
    "conflicts",  # predictions that share an id with another, so that a label could be for either
    "late_retries",  # predictions that were taken for a retry, though their time is much later
    "late_relabelings",  # likewise, labeled events of one labeler that were taken for a correction
    "same_day_labels",  # labels with only a date, on which their id was scored again
    "repeated_events",  # labeled events that were taken for an earlier case
    "alike_events",  # others, though they have the id and the scores of an earlier one
    "labelers",  # that have counts of their own
    "votes",  # this and the next two: by labeler
    "compared",  # with the trusted labelers, or the majority
    "agreed",
    "assumed_negative",
    "without_id",  # predictions with an empty label, which none can be joined to
    "unreadable_labels",  # they named no model, and are none of this model's classes
    "delays",  # by bucket
    "delay_seconds",
    "labeled_after_wait",  # assumed negatives that got a label after all, and "expired" cases
    "old_labels",  # over a `label_wait` old when they came, and have met no prediction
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
MOST_LABELERS, OTHER_LABELERS = 1000, "__other__"  # of a model; all further ones share that name
_BY_LABELER = "votes", "compared", "agreed"


def add_counts(feed: FeedCounts, added: FeedCounts) -> None:
    for (model, counter, detail), count in added.items():
        if counter in _BY_LABELER and (model, "votes", detail) not in feed:
            if not count:
                continue
            if feed[model, "labelers", ""] < MOST_LABELERS:
                feed.update({(model, "labelers", ""): 1, (model, "votes", detail): 0})
            else:
                detail = OTHER_LABELERS
        feed[model, counter, detail] += count


def count_classes(
    feed: FeedCounts, model: str, counter: FeedCounter, predicted: Ints, class_names: list[str]
) -> None:
    for name, count in zip(class_names, occurrences(predicted).tolist(), strict=False):
        feed[model, counter, name] += count


def count_labeled_events(feed: FeedCounts, events: Events, class_names: list[str]) -> None:
    count_classes(feed, events.model, "predictions", events.predicted, class_names)
    count_classes(feed, events.model, "labeled", events.predicted, class_names)
    count_classes(feed, events.model, "votes", events.labeler.codes, events.labeler.names)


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
        expired -= self.count("labeled_after_wait", "expired")
        return waiting + expired + assumed + self.count("without_id")

    @property
    def delays(self) -> list[int]:
        """Labels no later than each of DELAY_BUCKETS, then all of them."""
        buckets = range(len(DELAY_BUCKETS) + 1)
        return list(accumulate(self.count("delays", str(bucket)) for bucket in buckets))
