"""Counts each of the workers' results once, by remembering how far each origin has come."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from monitor.app.cluster.results import ModelColumns, WorkerResult
from monitor.config.models import ModelSettings
from monitor.engine.commands import Ingest
from monitor.engine.engine import Engine
from monitor.engine.snapshot import RejectedRow
from monitor.events.batch import ANY_MODEL
from monitor.events.columns.factor import Factor
from monitor.events.outcomes import Outcomes
from monitor.events.rejections import MOST_EXAMPLES
from monitor.join.stored import classes_checksum
from monitor.stats.arrays import Ints
from monitor.store.workers import OriginProgress, WorkerProgress
from monitor.text import quoted
from monitor.times import NEVER, NO_TIME

_MOST_RELOADS = 1000


class ResultMerger:
    """Drops the results that it has seen, and merges the others into one command."""

    def __init__(self, position: Any) -> None:
        self._origins: WorkerProgress = msgspec.convert(position, WorkerProgress)

    @property
    def position(self) -> Any:
        return msgspec.to_builtins(self._origins)

    def note_reload(self, now: int, forgotten: list[str]) -> None:
        """Windows that begin after `now` must skip retractions of what was counted until then."""
        for origin in self._origins.values():
            origin.pending = {
                m: waiting for m, waiting in origin.pending.items() if m not in forgotten
            }
            if not origin.reloads or origin.reloads[-1][0] < origin.last[0]:
                origin.reloads = [*origin.reloads, (origin.last[0], now)][-_MOST_RELOADS:]

    def merge(self, results: list[WorkerResult], now: int, engine: Engine) -> Ingest:
        """Gives one command for those of the results that have not been merged before."""
        merged = _Merged(max(now, engine.now), engine)
        for result in results:
            new = OriginProgress(result.ingest.now, (NO_TIME, 0), {}, [])
            origin = self._origins.setdefault(result.origin, new)
            if (result.ingest.now, result.part) > origin.last:
                origin.last = result.ingest.now, result.part
                merged.add(result, origin)
        return merged.command()


class _Merged:
    """Collects results as one command, on this monitor's clock and with its columns."""

    def __init__(self, now: int, engine: Engine) -> None:
        self._ingest, self._monitoring = Ingest(now), engine.monitoring
        self._models = set(engine.models)
        self._outcomes: dict[str, list[Outcomes]] = defaultdict(list)
        self._unlabeled: dict[str, list[Outcomes]] = defaultdict(list)

    def add(self, result: WorkerResult, origin: OriginProgress) -> None:
        merged, incoming = self._ingest, result.ingest
        merged.rejected.update(incoming.rejected)
        merged.rejections.extend(incoming.rejections)
        merged.observations.extend(incoming.observations)
        taken = {model for model in result.columns if self._admits(model, result)}
        merged.feed.update(Counter({key: n for key, n in incoming.feed.items() if key[0] in taken}))
        for (model, _, side), waiting in result.pending.items():
            if model in taken:
                known = origin.pending.setdefault(model, {})
                merged.feed[model, "pending", side] += waiting - known.get(side, 0)
                known[side] = waiting
        for sent, kept in (
            (incoming.outcomes, self._outcomes),
            (incoming.unlabeled, self._unlabeled),
        ):
            for rows in (rows for rows in sent if rows.model in taken):
                settings = self._monitoring.settings_of(rows.model)
                rows = replace(
                    _aligned(rows, result.columns[rows.model], settings),
                    processed_at=np.full(len(rows), merged.now),
                    first_counted_at=_local_times(rows.first_counted_at, origin, merged.now),
                    prediction_counted_at=_local_times(
                        rows.prediction_counted_at, origin, merged.now
                    ),
                )
                kept[rows.model].append(rows)

    def command(self) -> Ingest:
        return replace(
            self._ingest,
            outcomes=[Outcomes.joined(parts) for parts in self._outcomes.values()],
            unlabeled=[Outcomes.joined(parts) for parts in self._unlabeled.values()],
            rejections=self._ingest.rejections[-MOST_EXAMPLES:],
        )

    def _admits(self, model: str, result: WorkerResult) -> bool:
        monitoring = self._monitoring
        if model == ANY_MODEL:
            return True
        if not monitoring.takes(model):
            return False  # another monitor's
        if result.columns[model].classes != classes_checksum(monitoring.settings_of(model)):
            reason, problem = "unknown_model", "has other classes in the workers' config"
        elif model not in self._models and len(self._models) >= monitoring.max_models:
            reason, problem = "too_many_models", "would be one more than `max_models`"
        else:
            self._models.add(model)
            return True
        if rows := result.rows.get(model):
            self._ingest.rejected[reason] += rows
            message = f"model {quoted(model)} {problem}"
            self._ingest.rejections.append(
                RejectedRow(self._ingest.now, result.origin, 0, reason, message)
            )
        return False


def _local_times(times: Ints, origin: OriginProgress, now: int) -> Ints:
    """Turn times on the origin's clock into local ones that fall in the same windows."""
    ends = [origin.first - 1, *(origin_time for origin_time, _ in origin.reloads)]
    local = [NO_TIME - 1, *(local_time for _, local_time in origin.reloads), now]
    return np.where(times == NEVER, NEVER, np.array(local)[np.searchsorted(ends, times)])


def _aligned(outcomes: Outcomes, columns: ModelColumns, settings: ModelSettings) -> Outcomes:
    """Give the numbers and segments of `settings`; those that the worker lacked are missing."""
    rows, scored = len(outcomes), len(settings.reported_classes)
    numbers = dict(zip(columns.numbers, outcomes.values[scored:], strict=True))
    segments = dict(zip(columns.segments, outcomes.segments, strict=True))
    values = [numbers.get(key, np.full(rows, np.nan)) for key in settings.numbers]
    return replace(
        outcomes,
        values=[*outcomes.values[:scored], *values],
        segments=[
            segments.get(name, Factor.constant("", rows)) for name in settings.segment_columns
        ],
    )
