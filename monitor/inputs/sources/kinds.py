"""Registers the kinds of source.

A kind's name is its key in `SourceSettings`, and the start of its positions' keys, up to a colon.
"""

from monitor.inputs.sources.base import SourceKind
from monitor.inputs.sources.files.kind import FileKind
from monitor.inputs.sources.kafka.kind import KafkaKind
from monitor.inputs.sources.sql.kind import SqlKind

SOURCE_KINDS: dict[str, type[SourceKind]] = {
    "kafka": KafkaKind,
    "sql": SqlKind,
    "file": FileKind,
}
