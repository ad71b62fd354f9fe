"""The join of a batch at a time, over ids that are kept elsewhere."""

from collections.abc import Iterable
from itertools import repeat
from operator import itemgetter
from typing import Protocol

from monitor.config.schema import Monitoring
from monitor.core.join.halves import Slot, decode_slots, encode_slots, halves_of
from monitor.core.join.rules import Pairing
from monitor.ingest.events import Events
from monitor.stats.arrays import Ints


class Waiting(Protocol):
    """Where each id's slots are kept, and when each id must be looked at again."""

    def read(self, ids: list[str]) -> Iterable[tuple[str, bytes]]: ...

    def write(self, entries: list[tuple[str, bytes]]) -> None: ...

    def delete(self, ids: list[str]) -> None: ...

    def schedule(self, deadlines: list[tuple[int, str]]) -> None: ...

    def take_due(self, now: int, limit: int | None) -> list[str]:
        """Unschedule and return ids with a deadline before now: all, or about `limit`."""


def join(
    monitoring: Monitoring,
    waiting: Waiting,
    halves: list[tuple[Events, Ints]],
    due: list[str],
    now: int,
) -> Pairing:
    """Join halves, each with its moments, and end the waits of the ids that are due."""
    pairing = Pairing(monitoring)
    rows = [
        row
        for events, moments in halves
        for row in zip(
            events.ids.to_list(),
            repeat(events.model),
            halves_of(events, monitoring.settings_of(events.model)),
            moments.tolist(),
            events.line.tolist(),
        )
    ]
    if len(halves) > 1:
        rows.sort(key=itemgetter(4))
    ids = sorted({*map(itemgetter(0), rows), *due})  # in order, the store reads each page once
    stored = {id_: decode_slots(entry) for id_, entry in waiting.read(ids)}
    scheduled = stored.keys() - due
    entries: dict[str, list[Slot]] = {id_: stored.get(id_) or [] for id_ in ids}
    for id_, model, half, moment, line in rows:
        pairing.take(entries[id_], id_, model, half, moment, line)
    spans_time = any(moments[0] < now for _, moments in halves)
    for id_ in ids if spans_time else due:
        pairing.expire(entries[id_], id_, now)
    waiting.write([(id_, encode_slots(slots)) for id_, slots in entries.items() if slots])
    waiting.delete([id_ for id_, slots in stored.items() if not entries[id_]])
    waiting.schedule(
        [
            (slots[0].until if len(slots) == 1 else min(slot.until for slot in slots), id_)
            for id_, slots in entries.items()
            # A deadline that comes too early is set again then; another model's may be sooner.
            if slots and (id_ not in scheduled or slots[-1].until < slots[0].until)
        ]
    )
    return pairing
