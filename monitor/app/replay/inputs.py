"""Reads the files and queries of a replay, and keeps what must be said about them."""

import io
import logging
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from monitor.config.models import parts_of
from monitor.config.schema import Config, SourceSettings, Sql
from monitor.config.sql import name_of
from monitor.engine.snapshot import RejectedRow
from monitor.errors import MonitorError
from monitor.events.batch import Batch
from monitor.events.observations import Observations
from monitor.events.rejections import MOST_EXAMPLES
from monitor.inputs.failures import UNFORESEEN
from monitor.inputs.files import MakePreview, read_whole
from monitor.inputs.hints import describe_fields, suggest
from monitor.inputs.mapping import FieldMapping, mapping_of
from monitor.inputs.patterns import expand
from monitor.inputs.preview import Preview
from monitor.inputs.sources.base import Delivery
from monitor.inputs.sources.files.sharing import readers_among
from monitor.text import printable, quoted, suggestion

log = logging.getLogger(__name__)

_MOST_PREVIEWS = 4

OnProgress = Callable[[str, float], None]  # what is being done, and the fraction that is done


class InputFiles:
    """Reads files and queries to their ends, and notes their fields and rejected rows."""

    def __init__(self, config: Config) -> None:
        self._config = config
        # A file that the config's sources would follow is read as they would read it.
        self._sources: dict[str, list[SourceSettings]] = {}
        for source in config.sources:
            for path in _files(source.file) if source.file else ():
                self._sources.setdefault(os.path.realpath(path), []).append(source)
        self._previews: dict[str, Preview] = {}
        self._fields: set[str] = set()
        self._stated: dict[tuple[str, ...], None] = {}  # a row needs one name of each
        self.observations = Observations()
        self.counts: Counter[str] = Counter()
        self.examples: list[RejectedRow] = []

    def deliveries(self, patterns: list[str], progress: OnProgress) -> Iterator[Delivery]:
        for path in (path for pattern in patterns for path in _files(pattern)):
            name = "standard input" if path == "-" else printable(path)
            sources = readers_among(self._sources.get(os.path.realpath(path), [SourceSettings()]))
            with _blamed_on(name):
                if len(sources) > 1 and (path == "-" or Path(path).is_fifo()):
                    raise MonitorError("a pipe cannot serve several models; save it to a file")
                for source in sources:
                    yield from self._read(path, name, source, progress)
        for source in self._config.sources:
            if source.sql:
                with _blamed_on(name := name_of(source.sql, source.model)):
                    yield from self._query(source.sql, name, source, progress)

    def hints(self) -> list[str]:
        """Suggest flags, for when there was nothing to measure."""
        suggested = suggest(list(self._previews.values()), self._mapping(SourceSettings()))
        return describe_fields(self._previews) + suggested

    def unused_names(self) -> list[str]:
        """A mistyped name must not pass for a field that is merely empty."""
        seen = [name for preview in self._previews.values() for name in preview]
        return [
            f"No row has the field {quoted(name)}" + (f"; {suggestion(name, seen)}" if seen else "")
            for name, *others in self._stated
            if self._fields.isdisjoint([name, *others])
        ]

    def _mapping(self, source: SourceSettings) -> FieldMapping:
        return replace(mapping_of(self._config, source), reads_time=True)

    def _keep_preview(self, name: str, make_preview: MakePreview) -> None:
        try:
            if len(self._previews) < _MOST_PREVIEWS:
                self._previews[name] = make_preview()
        except UNFORESEEN:  # it only serves hints, and reads fields that are not in use
            log.debug("%s has no preview", name, exc_info=True)

    def _note_stated(self, mapping: FieldMapping) -> None:
        for settings in mapping.all_settings:
            stated = mapping.stated(settings)
            if "score" in stated:
                stated["score"] = stated["score"] + mapping.class_fields(settings)[0]
            names = [*stated.values(), *zip(settings.features)]
            names += [[name, part] for name in settings.segments for part in parts_of(name)]
            self._stated |= dict.fromkeys(map(tuple, filter(None, names)))

    def _query(
        self, sql: Sql, name: str, source: SourceSettings, progress: OnProgress
    ) -> Iterator[Delivery]:
        from monitor.inputs.sources.sql.whole import read_query  # an optional extra

        self._note_stated(mapping := self._mapping(source))
        for batch in read_query(sql, mapping, partial(self._keep_preview, name)):
            self._note(batch, name)
            yield Delivery(name, batch)
            progress(f"reading {name}", 0)

    def _read(
        self, path: str, name: str, source: SourceSettings, progress: OnProgress
    ) -> Iterator[Delivery]:
        self._note_stated(mapping := self._mapping(source))
        with _opened(path) as file:
            size = Path(path).stat().st_size if path != "-" and file.seekable() else 0
            for batch in read_whole(file, mapping, partial(self._keep_preview, name)):
                self._note(batch, name)
                yield Delivery(name, batch)
                progress(f"reading {name}", file.tell() / size if size else 0)

    def _note(self, batch: Batch, name: str) -> None:
        self._fields |= batch.fields
        for events in batch.events:
            if len(in_use := self._config.monitoring.models_in_use) < self._config.max_models:
                in_use.add(events.model)
        self.observations.extend(batch.observations)
        self.counts.update(batch.rejections.counts)
        for example in batch.rejections.examples:
            is_new = example.reason not in {row.reason for row in self.examples}
            if is_new or len(self.examples) < MOST_EXAMPLES // 2:
                self.examples.append(RejectedRow(0, name, *example))


def _files(pattern: str) -> list[str]:
    """A file, every file below a folder, or what a glob matches. Else the name, to be opened."""
    return [pattern] if pattern == "-" else list(expand(pattern, subfolders=True)) or [pattern]


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MonitorError(f"{name}: {error.strerror or error}") from None
    except MonitorError as error:
        raise MonitorError(f"{name}: {error}") from None


@contextmanager
def _opened(path: str) -> Iterator[io.BufferedReader]:
    if path == "-":
        yield cast(io.BufferedReader, sys.stdin.buffer)
    else:
        with Path(path).open("rb") as file:
            yield file
