"""Tells when the messages that the topics held at some time have all been delivered."""

from monitor.inputs.sources.base import Deliver, Delivery
from monitor.inputs.sources.kafka.offsets import EndOffsets, Offsets


class TopicsWatermark:
    """Follows one set of end offsets at a time, so that steady traffic cannot outrun it."""

    def __init__(self, deliver: Deliver) -> None:
        self._deliver = deliver
        self._ends: Offsets | None = None
        self._asked_at: float | None = None  # None if some partition is missing from `_ends`
        self._is_outage = False

    def note(self, ends: EndOffsets, asked_at: float) -> None:
        # Lower offsets than before are of a topic that was recreated.
        if self._ends is None or any(ends.offsets.get(p, e) < e for p, e in self._ends.items()):
            self._ends, self._asked_at = dict(ends.offsets), None if ends.problems else asked_at
        for unreadable in self._ends.keys() - ends.offsets.keys():
            del self._ends[unreadable]
            self._asked_at = None

    def advance(self, delivered: Offsets) -> None:
        ends = self._ends
        if ends is None or any(
            delivered.get(partition, -1) < end for partition, end in ends.items()
        ):
            return
        if self._asked_at is None:
            self.abandon()
        else:
            self._ends, self._is_outage = None, False
            self._deliver(Delivery(read_through=self._asked_at))

    def abandon(self) -> None:
        """Gives up on the noted offsets, and says once that the topics cannot be read."""
        self._ends = None
        if not self._is_outage:
            self._is_outage = True
            self._deliver(Delivery(unreachable=True))
