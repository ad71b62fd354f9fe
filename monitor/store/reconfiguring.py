"""Switches the engine to other settings, and keeps on disk what those have no use for."""

from collections import Counter
from collections.abc import Collection, Iterator

from monitor.config.monitoring import Monitoring
from monitor.engine.checkpoint import Checkpoint
from monitor.engine.commands import Configure, Forget, saved_config
from monitor.engine.driver import Driver
from monitor.engine.grace import GRACE, Replaced, deletions, replaced_by
from monitor.engine.unused import Part, content_of, model_part, parts_used_by, put_back, resume
from monitor.events.feed import FeedCounts
from monitor.join.entries import Entries
from monitor.join.results import feed_of_forgotten
from monitor.join.runs.encoding import Rows
from monitor.store.store import Store
from monitor.text import quoted
from monitor.times import iso, rough_duration


def reconfigure(
    driver: Driver, store: Store, new: Monitoring, now: int, ends_grace: bool = False
) -> tuple[list[str], list[str]]:
    """Returns the models that were set aside, and lines for the log. It must be committed next."""
    engine, table = driver.engine, store.unused
    old, models = engine.monitoring, engine.models_with_events
    notes = [f"deleted {part}: no config has used them in time" for part in table.expire(now)]
    stored, replaced = table.parts(), list[Replaced]()
    for earlier in engine.replaced:
        if earlier.until >= now and not ends_grace:
            replaced.append(earlier)
        else:
            notes += [f"now deleting {what}" for what in deletions(earlier.config, old, models)]
    is_changed = saved_config(new) != saved_config(old)
    if is_changed and (engine.has_events or stored or store.history.first_day is not None):
        replaced = replaced_by(new, old, replaced, store.history.first_day, now)
        notes += losses(old, new, replaced, models)
    used = set(parts_used_by(new, [*engine.known_models, *(part.model for part in stored)]))
    gone = [m for m in engine.known_models if model_part(m, old.settings_of(m)) not in used]
    returning = sorted(used.intersection(stored), key=lambda part: (part.kind != "model", part))
    if gone or returning or is_changed or len(replaced) != len(engine.replaced):
        checkpoint = engine.checkpoint()
        for part in parts_used_by(old, engine.known_models):
            if part not in used and (content := content_of(part, checkpoint)):
                table.keep_counts(part, content, now + _kept_for(part.model, old, replaced))
        until = {model_part(m, old.settings_of(m)): now + _kept_for(m, old, replaced) for m in gone}
        _set_ids_aside(store, until)
        for model in gone:
            driver.apply(Forget(model))
        contents = {part: table.counts(part) for part in returning}
        for part in returning:
            put_back(part, contents[part], checkpoint)
            _put_ids_back(store, part, checkpoint)
            table.delete(part)
            notes.append(f"back in use: {part}")
        checkpoint.replaced = replaced
        store.journal.request_checkpoint()  # the journal has no command for what was put back
        driver.apply(Configure(new))
        for part in (part for part in returning if part.model in engine.models):
            resume(part, contents[part], engine.models[part.model], engine.now)
    for part in table.fit("ids", engine.limits.max_join_mb * 1_000_000 - store.runs.size):
        notes.append(f"deleted unused waiting ids of model {part.model}, at `max_join_mb`")
    for part in table.fit("counts", engine.limits.max_history_mb * 1_000_000):
        notes.append(f"deleted {part}, which were unused, at `max_history_mb`")
    return gone, notes


def losses(
    old: Monitoring, new: Monitoring, replaced: list[Replaced], models: Collection[str]
) -> Iterator[str]:
    """What a change of config sets aside, leaves as it is, and will delete, in words."""
    used = set(parts_used_by(new, models))
    for name in models:
        leaving = [part for part in parts_used_by(old, [name]) if part not in used]
        length = rough_duration(_kept_for(name, old, replaced))
        for part in leaving[:1] if any(part.kind == "model" for part in leaving) else leaving:
            yield f"this config sets aside {part}. They return with their setting, within {length}"
        earlier, read_as = (config.settings_of(name).interpretation for config in (old, new))
        changed = [f"`{key}`" for key in sorted(read_as) if read_as[key] != earlier[key]]
        if changed and not any(part.kind == "model" for part in leaving):
            yield (
                f"this config changes {', '.join(changed)} of model {name} for new rows only. "
                "To count earlier files again, start with a new --state-dir"
            )
        before = old.settings_of(name).rename
        for field, names in new.settings_of(name).rename.items():
            for value, _ in sorted(names.items() - before.get(field, {}).items()):
                yield (
                    f"this config moves the windows of {field}={value} of model {name} to "
                    f"{quoted(names[value])} for good. The history keeps the old name"
                )
    dated = {what: r.until for r in replaced for what in deletions(r.config, new, models)}
    for what, until in dated.items():
        yield f"this config deletes {what}, on {iso(until)[:16]}Z. Undo the change to keep them"


def _kept_for(model: str, old: Monitoring, replaced: list[Replaced]) -> int:
    configs = old, *(earlier.config for earlier in replaced)
    return max(GRACE, *(config.settings_of(model).label_wait for config in configs))


def _set_ids_aside(store: Store, until: dict[Part, int]) -> None:
    def rest_of(rows: Rows) -> Rows:
        entries = Entries.restored(rows)
        for part, time in until.items():
            if len(of_model := entries.where(entries.model.map(part.model.__eq__) > 0)):
                store.unused.keep_ids(part, of_model.save(), time)
        return entries.without_models([part.model for part in until]).save()

    if until:
        store.runs.rewrite(rest_of)


def _put_ids_back(store: Store, part: Part, checkpoint: Checkpoint) -> None:
    for rows in store.unused.ids(part):
        store.runs.put(rows)
        checkpoint.feed.update(pending_in(rows))


def pending_in(rows: Rows) -> FeedCounts:
    """Counts the predictions and labels that still wait among these rows."""
    forgotten = feed_of_forgotten(Entries.restored(rows))
    return Counter({key: -count for key, count in forgotten.items() if key[1] == "pending"})
