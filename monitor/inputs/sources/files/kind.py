"""Makes the sources that have a `file`."""

import stat

from prometheus_client import CollectorRegistry

from monitor.inputs.mapping import FieldMapping
from monitor.inputs.sources.base import Source, SourceKind
from monitor.inputs.sources.files.follower import Files
from monitor.inputs.sources.files.listing import status_of
from monitor.inputs.sources.files.position import FilePosition
from monitor.inputs.sources.files.sharing import readers_among
from monitor.inputs.sources.stream import Stream


class FileKind(SourceKind):
    """Each pipe is a source, and one more follows all other files."""

    position_type = FilePosition

    def __init__(self, registry: CollectorRegistry) -> None:
        super().__init__(registry)
        self._streams: dict[str, Stream] = {}  # these outlive a reload, with their half-read line

    def sources(self, mappings: list[FieldMapping]) -> list[tuple[str, Source]]:
        files, pipes = [], dict[str, list[FieldMapping]]()
        for mapping in mappings:
            if _is_pipe(path := mapping.source.file or ""):
                pipes.setdefault(path, []).append(mapping)
            else:
                files.append(mapping)
        streams = [(path, self._stream(path, naming)) for path, naming in pipes.items()]
        return [*streams, ("files", Files(files))] if files else streams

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
