"""Makes the sources that have a `file`."""

import os
import stat
from pathlib import Path

from prometheus_client import CollectorRegistry

from monitor.config.urls import is_url
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.patterns import expand, status_of
from monitor.inputs.sources.base import Source, SourceKind
from monitor.inputs.sources.files.follower import Files
from monitor.inputs.sources.files.position import FilePosition
from monitor.inputs.sources.files.sharing import readers_among
from monitor.inputs.sources.objects.source import Objects
from monitor.inputs.sources.stream import Stream
from monitor.inputs.storage.finding import absolute, fixed_part
from monitor.inputs.storage.tables import table_of
from monitor.text import printable


class FileKind(SourceKind):
    """Each pipe, bucket and table is a source, and one more follows all other files."""

    position_type = FilePosition

    def __init__(self, registry: CollectorRegistry) -> None:
        super().__init__(registry)
        self._streams: dict[str, Stream] = {}  # these outlive a reload, with their half-read line

    def sources(self, mappings: list[FieldMapping]) -> list[tuple[str, Source]]:
        files, pipes = [], dict[str, list[FieldMapping]]()
        sources: list[tuple[str, Source]] = []
        for mapping in mappings:
            if _is_pipe(path := mapping.source.file or ""):
                pipes.setdefault(path, []).append(mapping)
            elif is_url(path) or _is_in_table(path):
                name = f"{path} as {mapping.source.model}" if mapping.source.model else path
                sources.append((printable(name), Objects(mapping, mappings)))
            else:
                files.append(mapping)
                if _may_become_table(path):
                    sources.append((path, Objects(mapping, mappings, has_backlog=False)))
        sources += [(path, self._stream(path, naming)) for path, naming in pipes.items()]
        return [*sources, ("files", Files(files))] if files else sources

    def _stream(self, path: str, naming: list[FieldMapping]) -> Source:
        readers = readers_among([mapping.source for mapping in naming])
        mappings = [mapping for mapping in naming if any(mapping.source is r for r in readers)]
        if path in self._streams:
            self._streams[path].read_as(mappings)
        else:
            self._streams[path] = Stream(path, mappings)
        return self._streams[path]


def _is_pipe(path: str) -> bool:
    return path == "-" or bool((status := status_of(path)) and stat.S_ISFIFO(status.st_mode))


def _is_in_table(pattern: str) -> bool:
    return not os.path.isfile(pattern) and bool(table_of(fixed_part(absolute(pattern))))  # noqa: PTH113


def _may_become_table(pattern: str) -> bool:
    """Whether it names a folder that has no file yet, or may come to name one."""
    path = absolute(pattern)
    is_folder = fixed_part(path) == path and (os.path.isdir(path) or not Path(path).suffix)  # noqa: PTH112
    return is_folder and not expand(path, subfolders=False)
