"""Reads the files and queries of a replay, and keeps what must be said about them."""

import hashlib
import io
import logging
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import cast

import numpy as np

from monitor.app.replay.file_fields import FileFields
from monitor.config.models import VERSION, parts_of
from monitor.config.schema import Config, SourceSettings, Sql
from monitor.config.sql import name_of
from monitor.config.urls import is_url, url_problem, without_secrets
from monitor.engine.snapshot import RejectedRow
from monitor.errors import MonitorError
from monitor.events.batch import Batch
from monitor.events.observations import Observations
from monitor.events.rejections import MOST_EXAMPLES
from monitor.inputs.failures import UNFORESEEN
from monitor.inputs.files import MakePreview, read_whole
from monitor.inputs.hints import describe_fields, suggest
from monitor.inputs.hints.unused import unused_fields
from monitor.inputs.mapping import FieldMapping, mapping_of
from monitor.inputs.partitions import latest_time
from monitor.inputs.patterns import expand, includes
from monitor.inputs.preview import Preview, with_partition
from monitor.inputs.sources.base import Delivery
from monitor.inputs.sources.files.sharing import readers_among
from monitor.inputs.storage.finding import absolute, files_of
from monitor.inputs.storage.opening import Open, in_turn
from monitor.inputs.storage.stored_file import StoredFile
from monitor.outputs.report import InputFile
from monitor.text import counted, listed, printable, quoted, suggestion
from monitor.times import NO_TIME

log = logging.getLogger(__name__)

_MOST_PREVIEWS, _BLOCK = 4, 1 << 20
_FORMAT_SETTINGS = "encoding", "delimiter", "records", "date_order"

OnProgress = Callable[[str, float], None]  # what is being done, and the fraction that is done


class InputFiles:
    """Reads files and queries to their ends, and notes their fields and rejected rows."""

    def __init__(
        self, config: Config, by_file: FileFields | None = None, since: int = NO_TIME
    ) -> None:
        """Files in dated folders that end before `since` are skipped."""
        self._config, self._by_file, self._since = config, by_file or FileFields(), since
        # A file that the config's sources would follow is read as they would read it.
        self._sources: dict[str, list[SourceSettings]] = {}
        for source in config.sources:
            if source.file and not is_url(source.file):
                for path in expand(source.file, subfolders=True) or [source.file]:
                    self._sources.setdefault(os.path.realpath(path), []).append(source)
        self._mappings: dict[str, FieldMapping] = {}
        self._previews: dict[str, Preview] = {}
        self._fields: set[str] = set()
        self._stated: dict[tuple[str, ...], None] = {}  # a row needs one name of each
        self._settings_given: set[str] = set()
        self._settings_used: set[str] = set()
        self._skipped = 0
        self.files: list[InputFile] = []
        self.observations = Observations()
        self.counts: Counter[str] = Counter()
        self.examples: list[RejectedRow] = []

    def deliveries(
        self, patterns: list[str], progress: OnProgress, with_checksums: bool = False
    ) -> Iterator[Delivery]:
        for pattern in patterns:
            with _blamed_on(printable(without_secrets(pattern))):
                files = [*filter(self._is_needed, _files(pattern))]
            for file, open_ in in_turn(files):
                name = "standard input" if file.path == "-" else printable(file.path)
                self.files.append(described := InputFile(name))
                with _blamed_on(name), ExitStack() as cleanup:
                    opened = cleanup.enter_context(_opened(file, open_))
                    if with_checksums:
                        opened = cleanup.enter_context(_with_checksum(opened, described))
                    sources = readers_among(self._sources_of(file.path))
                    if len(sources) > 1 and not opened.seekable():
                        raise MonitorError("a pipe cannot serve several models; save it to a file")
                    for number, source in enumerate(sources):
                        if number:
                            opened.seek(0)
                            described.rows = described.rejected = 0
                        mapping = self._mapping(source, pattern, file.path)
                        yield from self._read(file, opened, name, mapping, progress)
        for source in self._config.sources:
            if source.sql:
                with _blamed_on(name := name_of(source.sql, source.model)):
                    self.files.append(InputFile(name))
                    yield from self._query(source.sql, name, source, progress)

    def _sources_of(self, path: str) -> list[SourceSettings]:
        if not is_url(path):
            return self._sources.get(os.path.realpath(path), [SourceSettings()])
        naming = [s for s in self._config.sources if s.file and includes(absolute(s.file), path)]
        return naming or [SourceSettings()]

    def _is_needed(self, file: StoredFile) -> bool:
        if self._since == NO_TIME:
            return True
        time_fields = self._mapping(self._sources_of(file.path)[0]).names_in_any_model("timestamp")
        is_needed = latest_time(file.path, file.partition, time_fields) > self._since
        self._skipped += not is_needed
        return is_needed

    def notes(self, timed: bool) -> list[str]:
        """Gives notes on the fields, flags and files that were not used."""
        scored = any(("field", "score") in groups for groups in self.observations.by_model.values())
        notes = unused_fields([*self._previews.values()], self._fields, timed, scored)
        if idle := sorted(self._settings_given - {*self._settings_used, *["date_order"] * timed}):
            flags = listed(f"--{name.replace('_', '-')}" for name in idle)
            notes.append(f"The input's format has no use for {flags}.")
        return notes + self._note_without_ids(timed) + self._skipped_note()

    def _note_without_ids(self, timed: bool) -> list[str]:
        ids = (name for m in self._mappings.values() for name in m.names_in_any_model("id"))
        monitoring, keys = self._config.monitoring, ["repeated_ids", *["label_wait"] * timed]
        given = monitoring.model_fields_set.union(
            *(model.model_fields_set for model in monitoring.models.values())
        )
        if not (self._fields.isdisjoint(ids) and (idle := [f"`{k}`" for k in keys if k in given])):
            return []
        return [f"No row has an id, so there is no use for {listed(idle)}. Name one with --id."]

    def _skipped_note(self) -> list[str]:
        note = (
            f"--since skipped {counted(self._skipped, 'file')} in folders of earlier dates, so the "
            "rules had no history from them, and later labels of their predictions met none."
        )
        return [note] * bool(self._skipped)

    def hints(self) -> list[str]:
        """Suggest flags, for when there was nothing to measure."""
        suggested = suggest(list(self._previews.values()), self._mapping(SourceSettings()))
        return describe_fields(self._previews) + suggested + self._skipped_note()

    def unused_names(self) -> list[str]:
        """Names the stated fields that no row has, since they may be mistyped."""
        seen = [name for preview in self._previews.values() for name in preview]
        return [
            f"No row has the field {quoted(name)}" + (f"; {suggestion(name, seen)}" if seen else "")
            for name, *others in self._stated
            if self._fields.isdisjoint([name, *others])
        ]

    def _mapping(self, source: SourceSettings, pattern: str = "", path: str = "") -> FieldMapping:
        source = self._by_file.applied_to(source, self._config, pattern, path) if path else source
        if (key := repr(source)) not in self._mappings:  # each works out much, once
            self._mappings[key] = replace(mapping_of(self._config, source), reads_time=True)
        return self._mappings[key]

    def _keep_preview(self, name: str, make_preview: MakePreview) -> None:
        try:
            if len(self._previews) < _MOST_PREVIEWS:
                self._previews[name] = make_preview()
        except UNFORESEEN:  # it only serves hints, and reads fields that are not in use
            log.debug("%s has no preview", name, exc_info=True)

    def _note_stated(self, mapping: FieldMapping) -> None:
        for settings in mapping.all_settings:
            stated = mapping.stated(settings)
            for role, names in stated.items():
                stated[role] = [*chain(names, *mapping.tag_fields(role, settings))]
            if "score" in stated:
                stated["score"] = stated["score"] + mapping.class_fields(settings)[0]
            needed = [*stated.values(), *zip(settings.features)]
            versions = mapping.names("version", settings)
            for name in settings.segments:
                needed += [[name, part, *versions * (part == VERSION)] for part in parts_of(name)]
            self._stated |= dict.fromkeys(map(tuple, filter(None, needed)))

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
        self,
        file: StoredFile,
        opened: io.BufferedReader,
        name: str,
        mapping: FieldMapping,
        progress: OnProgress,
    ) -> Iterator[Delivery]:
        self._note_stated(mapping)
        self._settings_given |= {key for key in _FORMAT_SETTINGS if getattr(mapping.source, key)}
        size = os.fstat(opened.fileno()).st_size if file.path != "-" and opened.seekable() else 0

        def at_end(make_preview: MakePreview, used: set[str]) -> None:
            self._settings_used |= used
            self._keep_preview(name, lambda: with_partition(make_preview(), file.partition))

        for batch in read_whole(opened, mapping.within(file.partition), at_end, view=file.view):
            self._note(batch, name)
            yield Delivery(name, batch)
            progress(f"reading {name}", opened.tell() / size if size else 0)

    def _note(self, batch: Batch, name: str) -> None:
        self._fields |= batch.fields
        lines = [events.line for events in batch.events]
        is_split = self._config.compare and len(lines) > 1  # a row may be an event of each model
        accepted = len(np.unique(np.concatenate(lines))) if is_split else batch.accepted
        self.files[-1].rows += accepted + batch.rejections.total
        self.files[-1].rejected += batch.rejections.total
        for events in batch.events:
            if len(in_use := self._config.monitoring.models_in_use) < self._config.max_models:
                in_use.add(events.model)
        self.observations.extend(batch.observations)
        self.counts.update(batch.rejections.counts)
        for example in batch.rejections.examples:
            is_new = example.reason not in {row.reason for row in self.examples}
            if is_new or len(self.examples) < MOST_EXAMPLES // 2:
                self.examples.append(RejectedRow(0, name, *example))


def _files(pattern: str) -> list[StoredFile]:
    """Lists a file, a folder or a glob. If nothing matches, opening the name gives the error."""
    if problem := url_problem(pattern):
        raise MonitorError(problem)
    if pattern != "-" and (files := files_of(pattern)):
        return files
    if is_url(pattern) or os.path.isdir(pattern):  # noqa: PTH112
        raise MonitorError("there is no file there; names that begin with _ or . are skipped")
    return [StoredFile(pattern)]


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MonitorError(f"{name}: {error.strerror or error}") from None
    except MonitorError as error:
        raise MonitorError(f"{name}: {error}") from None


@contextmanager
def _with_checksum(opened: io.BufferedReader, described: InputFile) -> Iterator[io.BufferedReader]:
    """The checksum is of the bytes that were read, even if the file grows."""
    with ExitStack() as cleanup:
        if not opened.seekable():
            shutil.copyfileobj(opened, copy := cleanup.enter_context(tempfile.TemporaryFile()))
            copy.seek(0)
            opened = cast(io.BufferedReader, copy)
        size, digest = os.fstat(opened.fileno()).st_size, hashlib.sha256()
        yield opened
        described.size = max(size, opened.tell())
        opened.seek(0)
        for start in range(0, described.size, _BLOCK):
            digest.update(opened.read(min(described.size - start, _BLOCK)))
        described.sha256 = digest.hexdigest()


def _opened(file: StoredFile, open_: Open) -> AbstractContextManager[io.BufferedReader]:
    return nullcontext(cast(io.BufferedReader, sys.stdin.buffer)) if file.path == "-" else open_()
