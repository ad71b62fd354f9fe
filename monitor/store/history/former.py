"""Lets a reader ask for the history of a model that was forgotten, evicted or set aside."""

from dataclasses import replace

import msgspec

from monitor.config.models import BY_VERSION, NO_TAG, SOME_TAG
from monitor.config.monitoring import Monitoring
from monitor.engine.commands import Tick
from monitor.engine.engine import Engine
from monitor.engine.snapshot import Snapshot
from monitor.store.history.table import HistoryTable


def with_former_model(
    snapshot: Snapshot, name: str, monitoring: Monitoring, table: HistoryTable
) -> Snapshot:
    """Gives the snapshot an empty model, with the classes and fields that its history last had."""
    if not (series := [msgspec.json.decode(text) for text in table.series_of(name)]):
        return snapshot
    settings, classes = monitoring.settings_of(name), [classes for _, classes, _, _ in series]
    none = dict.fromkeys(("classes", "tags", "positive", "negative"))
    if [SOME_TAG] in classes and not settings.tags:
        tags = [tag for (tag, *_) in classes if tag not in (SOME_TAG, NO_TAG)]
        settings = settings.changed(**none | {"tags": list(dict.fromkeys(tags))})
    elif list(settings.reported_classes) not in classes and not settings.tags:
        last = classes[-1]
        settings = settings.changed(
            **none | ({"classes": last} if last[1:] else {"positive": last[0]})
        )
    fields = (field for *_, field in series if field and not field.startswith(BY_VERSION))
    settings = settings.changed(segments=list(dict.fromkeys(fields)))
    engine = Engine(Monitoring.model_construct(models={name: settings}, alerts=[]))
    engine.apply(Tick(snapshot.now))
    return replace(snapshot, models=engine.snapshot().models)
