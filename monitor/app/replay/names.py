"""Notices when a replay's input has more models or segments than the limits allow."""

from collections.abc import Iterable

from monitor.config.monitoring import Monitoring
from monitor.events.batch import ANY_MODEL, Events


class NamesSeen:
    """Collects the names of models and segments until one of the limits is passed."""

    def __init__(self, monitoring: Monitoring) -> None:
        self._monitoring = monitoring
        self._by_model: dict[str, list[set[str]]] = {}  # the values of each segment field
        self.exceed_a_cap = False

    def have_room(self, models: Iterable[str]) -> bool:
        """Whether all names fit within the limits, together with these models."""
        return (
            not self.exceed_a_cap and len({*models, *self._by_model}) <= self._monitoring.max_models
        )

    def add(self, events: Events) -> None:
        if self.exceed_a_cap or events.model == ANY_MODEL:
            return
        fields = self._by_model.setdefault(events.model, [set() for _ in events.segments])
        for seen, values in zip(fields, events.segments, strict=False):
            seen.update(values.names)
        most = self._monitoring.settings_of(events.model).max_segments
        self.exceed_a_cap = len(self._by_model) > self._monitoring.max_models
        self.exceed_a_cap |= any(len(seen) > most for seen in fields)
