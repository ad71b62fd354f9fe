"""Finds the row of a batch for which an idle model may have to give way at `max_models`."""

from collections.abc import Callable

from monitor.engine.engine import Engine
from monitor.events.batch import ANY_MODEL, Events
from monitor.stats.arrays import Ints
from monitor.times import NEVER


def next_eviction(
    engine: Engine, rest: list[Events], times_of: Callable[[Events], Ints], tried: int
) -> tuple[int, int, str] | None:
    """The line, time and model of the first row that has no place while a model may be idle.

    `tried` is the last time at which an idle model was looked for in vain.
    """
    monitoring = engine.monitoring
    new = [e for e in rest if e.model != ANY_MODEL and e.model not in engine.models]
    new.sort(key=lambda events: events.line[0])
    room = max(monitoring.max_models - len(engine.models), 0)
    placed = [*dict.fromkeys(events.model for events in new)][:room]
    if not (unplaced := [events for events in new if events.model not in placed]):
        return None
    last_seen = {e.model: int(times_of(e)[0]) for e in reversed(new) if e.model in placed}
    last_seen |= {name: model.state.last_seen for name, model in engine.models.items()}
    idle_from = NEVER
    for name in last_seen.keys() - set(engine.named_models):
        model = engine.models.get(name)
        settings = model.counts.kept if model else monitoring.settings_of(name)
        if (time := last_seen[name] + settings.idle_after) < tried:
            time = last_seen[name] + settings.label_wait  # waiting ids keep it, until then at most
        if time >= tried:
            idle_from = min(idle_from, time)
    found = []
    for events in unplaced:
        times = times_of(events)
        if (row := int(times.searchsorted(idle_from, "right"))) < len(events):
            found.append((int(events.line[row]), int(times[row]), events.model))
    return min(found, default=None)
