"""The rules of the join, for one id at a time: either order, duplicates, corrections, expiry.

The caller keeps each id's slots, on disk or in a stream processor, and hands them in.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache, lru_cache, partial
from hashlib import blake2b
from typing import NamedTuple

from monitor.config.monitoring import Monitoring
from monitor.core.feed import FeedCounts
from monitor.core.join.halves import Half, Label, Prediction, Slot, classes_checksum
from monitor.core.join.results import Kind, Result
from monitor.ingest.events import ANY_MODEL
from monitor.ingest.labels import Labels


class _Terms(NamedTuple):
    """What the rules need to know of a model."""

    wait: int
    classes: int
    class_names: list[str]
    truth_of: Callable[[str], int]
    assumes_negative: bool


class Pairing:
    """Applies the rules, and gathers what they yield in `results` and `feed`."""

    def __init__(self, monitoring: Monitoring) -> None:
        self.results: dict[str, list[Result]] = defaultdict(list)  # by model
        self.feed: FeedCounts = Counter()
        self._monitoring = monitoring
        # Not a cached method: that is a cycle, which keeps `results` until the next collection.
        self._terms = cache(partial(_terms_of, monitoring))

    def take(
        self, slots: list[Slot], id_: str, model: str, half: Half, now: int, line: int
    ) -> None:
        """Change an id's slots for a half that arrives now."""
        if slots:
            self.expire(slots, id_, now)
        own = unnamed = None
        for slot in slots:
            if slot.model == model:
                own = slot
            elif slot.model == ANY_MODEL:
                unnamed = slot
        if own is None:
            slots.append(own := Slot(model, now + self._terms(model).wait))
        if isinstance(half, Prediction):
            self._take_prediction(own, unnamed, id_, half, now, line)
        elif model == ANY_MODEL:
            self._take_unnamed_label(own, slots, id_, half, now, line)
        elif own.prediction:
            self._settle(own, id_, half, now, line)
        else:
            self._hold_label(own, half)

    def expire(self, slots: list[Slot], id_: str, now: int) -> None:
        """Drop the slots whose wait is over, and those made under other classes."""
        for slot in tuple(slots):
            terms, prediction = self._terms(slot.model), slot.prediction
            is_foreign = prediction is not None and (
                prediction.classes != terms.classes or not self._monitoring.takes(slot.model)
            )
            if slot.until >= now and not is_foreign:
                continue
            slots.remove(slot)
            if slot.counted is not None:
                continue
            half = "prediction" if prediction else "label"
            self.feed[slot.model, "pending", half] -= 1
            if prediction and terms.assumes_negative and not is_foreign:
                self.feed[slot.model, "assumed_negative", ""] += 1
                end = slot.until
                self.results[slot.model].append(Result(end, -1, id_, prediction, end, 0, "assumed"))
            else:
                self.feed[slot.model, "expired", half] += 1

    def _take_prediction(
        self,
        slot: Slot,
        unnamed: Slot | None,
        id_: str,
        prediction: Prediction,
        now: int,
        line: int,
    ) -> None:
        model, terms = slot.model, self._terms(slot.model)
        if slot.prediction:
            self.feed[model, "duplicates", "prediction"] += 1
            return
        self.feed[model, "predictions", terms.class_names[prediction.predicted]] += 1
        self.feed[model, "pending", "prediction"] += 1
        waiting, slot.prediction, slot.label = slot.label, prediction, None
        slot.until = now + terms.wait
        if waiting:
            self.feed[model, "pending", "label"] -= 1
        if unnamed and unnamed.label:
            self._mark_found(unnamed, now)
            if waiting is None or unnamed.label.time > waiting.time:
                waiting = unnamed.label
        if waiting:
            self._settle(slot, id_, waiting, now, line)

    def _take_unnamed_label(
        self, own: Slot, slots: list[Slot], id_: str, label: Label, now: int, line: int
    ) -> None:
        """It scores every model that has the id, and stays for any that is yet to come."""
        predicted = [slot for slot in slots if slot.prediction]
        if not predicted:
            self._hold_label(own, label)
            return
        for slot in predicted:
            self._settle(slot, id_, label, now, line)
        own.counted = now
        if own.label is None or label.time >= own.label.time:
            own.label = label

    def _mark_found(self, unnamed: Slot, now: int) -> None:
        if unnamed.counted is None:
            self.feed[ANY_MODEL, "pending", "label"] -= 1
            unnamed.counted = now

    def _hold_label(self, slot: Slot, label: Label) -> None:
        held, truth_of = slot.label, self._terms(slot.model).truth_of
        if held is None:
            self.feed[slot.model, "pending", "label"] += 1
            slot.label = label
            return
        truth = truth_of(label.text)
        is_same = held.text == label.text or truth_of(held.text) == truth >= 0
        if is_same or label.time < held.time:
            self.feed[slot.model, "duplicates", "label"] += 1
        else:
            self.feed[slot.model, "corrections", ""] += 1
            slot.label = label

    def _settle(self, slot: Slot, id_: str, label: Label, now: int, line: int) -> None:
        """A label for a slot that has its prediction."""
        model, terms, prediction, held = (
            slot.model,
            self._terms(slot.model),
            slot.prediction,
            slot.label,
        )
        assert prediction is not None
        truth, results = terms.truth_of(label.text), self.results[model]
        if truth < 0:
            self.feed[model, "unreadable_labels", ""] += 1
            return
        if held is None or slot.counted is None:
            self.feed[model, "pending", "prediction"] -= 1
            kind: Kind = "first"
            slot.until, slot.token = now + terms.wait, _token(id_, now)
        elif truth == slot.truth or label.time < held.time:  # an older label is a replay
            self.feed[model, "duplicates", "label"] += 1
            return
        else:
            self.feed[model, "corrections", ""] += 1
            old = (slot.token, slot.counted)
            results.append(
                Result(now, line, id_, prediction, held.time, slot.truth, "retraction", *old)
            )
            slot.token, kind = slot.token + 1, "correction"
        slot.label, slot.truth, slot.counted = label, truth, now
        results.append(Result(now, line, id_, prediction, label.time, truth, kind, slot.token, now))


def _terms_of(monitoring: Monitoring, model: str) -> _Terms:
    settings, wait = monitoring.settings_of(model), None
    if model == ANY_MODEL and monitoring.models:
        wait = max(monitoring.settings_of(name).label_wait for name in monitoring.models)
    return _Terms(
        wait or settings.label_wait,
        classes_checksum(settings),
        settings.class_names,
        lru_cache(1024)(Labels(settings).of_label),
        settings.unlabeled == "negative",
    )


def _token(id_: str, now: int) -> int:
    """Tells this outcome from all others, and comes out the same on any machine."""
    return (int.from_bytes(blake2b(id_.encode(), digest_size=8).digest()) >> 2 ^ now) | 1 << 61
