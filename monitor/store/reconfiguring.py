"""Switches the engine to other settings, and keeps on disk what those have no use for."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from monitor.config.monitoring import Monitoring
from monitor.config.values import parse_window
from monitor.engine.checkpoint import Checkpoint
from monitor.engine.commands import Configure, Forget, saved_config
from monitor.engine.driver import Driver
from monitor.engine.unused import Part, content_of, model_part, parts_used_by, put_back
from monitor.events.feed import FeedCounts
from monitor.join.entries import Entries
from monitor.join.results import feed_of_forgotten
from monitor.join.runs.encoding import Rows
from monitor.store.store import Store
from monitor.text import listed
from monitor.times import DAY, NEVER, rough_duration

_WEEK = 7 * DAY


def reconfigure(
    driver: Driver, store: Store, given: Monitoring, now: int
) -> tuple[list[str], list[str]]:
    """Returns the models that were set aside, and lines for the log. It must be committed next."""
    engine, table = driver.engine, store.unused
    old, was_shortened = engine.monitoring, table.history() > 0
    notes = [f"deleted {part}: no config has used them in time" for part in table.expire(now)]
    notes += losses(old, given, engine.models_with_events, not was_shortened and store.has_history)
    if given.history >= table.history() > 0:
        table.release_history()
    elif not was_shortened and store.has_history and given.history not in (0, old.history):
        length = old.history or now - (store.history.first_day or now) + _WEEK
        if given.history < length:
            table.keep_history(length, now + _WEEK)
    new = given
    if given.history and table.history():
        settings: dict[str, Any] = given.given(Monitoring) | {"history": table.history()}
        new = Monitoring.model_construct(None, **settings)
    stored = table.parts()
    used = set(parts_used_by(new, [*engine.known_models, *(part.model for part in stored)]))
    gone = [m for m in engine.known_models if model_part(m, old.settings_of(m)) not in used]
    returning = sorted(used.intersection(stored), key=lambda part: (part.kind != "model", part))
    windows = [model.counts.state.unused_windows for model in engine.models.values()]
    has_expired = any(until < now for of_model in windows for until in of_model.values())
    if gone or returning or has_expired or saved_config(new) != saved_config(old):
        checkpoint = engine.checkpoint()
        _keep_windows(checkpoint, old)
        for part in parts_used_by(old, engine.known_models):
            if part not in used and (content := content_of(part, checkpoint)):
                table.keep_counts(part, content, now + _kept_for(part.model, old))
        _set_ids_aside(store, gone, old, now)
        for model in gone:
            driver.apply(Forget(model))
        for part in returning:
            put_back(part, table.counts(part), checkpoint)
            _put_ids_back(store, part, checkpoint)
            table.delete(part)
            notes.append(f"back in use: {part}")
        _date_unused_windows(checkpoint, new, now)
        store.journal.request_checkpoint()  # the journal has no command for what was put back
        driver.apply(Configure(new))
        for part in (part for part in returning if part.kind == "model"):
            engine.models[part.model].resume(engine.now)
    for part in table.fit("ids", new.max_join_mb * 1_000_000 - store.runs.size):
        notes.append(f"deleted unused waiting ids of model {part.model}, at `max_join_mb`")
    for part in table.fit("counts", new.max_history_mb * 1_000_000):
        notes.append(f"deleted {part}, which were unused, at `max_history_mb`")
    return gone, notes


def losses(
    old: Monitoring, new: Monitoring, models: Collection[str], has_history: bool
) -> Iterator[str]:
    """What a change of config sets aside or deletes, in words."""
    used = set(parts_used_by(new, models))
    for name in models:
        before, after = old.settings_of(name), new.settings_of(name)
        leaving = [part for part in parts_used_by(old, [name]) if part not in used]
        is_whole = any(part.kind == "model" for part in leaving)
        length = rough_duration(_kept_for(name, old))
        for part in leaving[:1] if is_whole else leaving:
            yield f"this config sets aside {part}. They return with their setting, within {length}"
        if is_whole:
            continue
        if windows := [span.name for span in before.windows if not after.has_window(span)]:
            yield (
                f"this config sets aside the window {listed(windows)} of model {name}. "
                "It returns with its setting, within a week"
            )
        if fields := {f for key, f in before.numbers.items() if f and key not in after.numbers}:
            yield (
                f"this config drops the figures of {listed(sorted(fields))} from the windows of "
                f"model {name}. The history keeps them"
            )
        if after.max_cases < before.max_cases:
            yield f"this config deletes the cases of model {name} past its lower `max_cases`"
    if has_history and 0 < new.history < (old.history or NEVER):
        length = rough_duration(new.history)
        yield f"this config deletes all history older than {length}, a week after it is loaded"
    for key in "max_history_mb", "max_join_mb":
        if models and getattr(new, key) < getattr(old, key):
            yield f"this config deletes the oldest data past its lower `{key}`"


def _kept_for(model: str, under: Monitoring) -> int:
    return max(under.settings_of(model).label_wait, _WEEK)


def _keep_windows(checkpoint: Checkpoint, old: Monitoring) -> None:
    for name, whole in checkpoint.models.items():
        for state in whole, *whole.tags.values():
            state.counts.unused_windows |= {w.name: NEVER for w in old.settings_of(name).windows}


def _date_unused_windows(checkpoint: Checkpoint, new: Monitoring, now: int) -> None:
    """A window that the config lacks goes on counting unseen, so it comes back without a gap."""
    for name, whole in checkpoint.models.items():
        for state in whole, *whole.tags.values():
            state.counts.unused_windows = {
                window: min(until, now + _WEEK)
                for window, until in state.counts.unused_windows.items()
                if until >= now and not new.settings_of(name).has_window(parse_window(window))
            }


def _set_ids_aside(store: Store, models: list[str], old: Monitoring, now: int) -> None:
    def rest_of(rows: Rows) -> Rows:
        entries = Entries.restored(rows)
        for name in models:
            if len(of_model := entries.where(entries.model.map(name.__eq__) > 0)):
                part = model_part(name, old.settings_of(name))
                store.unused.keep_ids(part, of_model.save(), now + _kept_for(name, old))
        return entries.without_models(models).save()

    if models:
        store.runs.rewrite(rest_of)


def _put_ids_back(store: Store, part: Part, checkpoint: Checkpoint) -> None:
    for rows in store.unused.ids(part):
        store.runs.put(rows)
        checkpoint.feed.update(pending_in(rows))


def pending_in(rows: Rows) -> FeedCounts:
    """The predictions and labels among them that wait."""
    forgotten = feed_of_forgotten(Entries.restored(rows))
    return Counter({key: -count for key, count in forgotten.items() if key[1] == "pending"})
