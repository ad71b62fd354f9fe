"""Decodes many messages to events in one call. Each message counts, or is rejected."""

from collections.abc import Callable
from dataclasses import replace
from itertools import repeat
from operator import contains, methodcaller
from typing import Any

from monitor.config.schema import Kafka
from monitor.events.batch import Batch
from monitor.events.rejections import Rejections
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.reader import Reader
from monitor.inputs.sources.base import Delivery
from monitor.text import printable, quoted

Message = Any  # confluent-kafka's; this module must import without it

# Like a line feed, a tab is space between JSON's tokens and forbidden inside its strings.
_on_one_line = methodcaller("translate", bytes.maketrans(b"\r\n", b"\t\t"))


_UNREADABLE = b"\xff\x00"  # no JSON starts so
_FRAME = 5  # bytes before a message that a Schema Registry serializer wrote: a zero and an id

AsJson = Callable[[list[bytes | None]], list[bytes | None]]


class RegistryDown(Exception):
    """Messages cannot be decoded at present. Its text holds no secret."""


def unreadable(reason: str) -> bytes:
    """Stands in for a message, which is then rejected for this reason."""
    return _UNREADABLE + reason.replace("{", "(").encode(errors="replace")


def is_framed(value: bytes | None) -> bool:
    return value is not None and len(value) >= _FRAME and value[0] == 0


def json_decoder(kafka: Kafka) -> AsJson:
    if not kafka.schema_registry:
        return _without_frames
    from monitor.inputs.sources.kafka.registry import Registry  # an optional extra

    return Registry(kafka.registry_settings).as_json


def _without_frames(values: list[bytes | None]) -> list[bytes | None]:
    """Unwraps messages in JSON Schema, which need no registry."""

    def plain(value: bytes) -> bytes:
        if value[_FRAME:].lstrip().startswith(b"{"):
            return value[_FRAME:]
        return unreadable("it seems to be Avro or Protobuf; set `kafka.schema_registry`")

    if all(values) and min(values, default=b"{")[0]:  # type: ignore[type-var,index]
        return values
    return [plain(value) if value and is_framed(value) else value for value in values]


def decode_messages(
    values: list[bytes | None], mapping: FieldMapping, inferred: InferredFormat
) -> Batch:
    """The line of each row is its message's index in `values`, from 0."""
    refused = Rejections()
    lines: list[Any] = values
    if not (all(values) and all(map(contains, lines, repeat(ord("{"))))):
        lines = [_if_object(value, line, refused) for line, value in enumerate(values)]
    text = b"\n".join(lines)
    if b"\r" in text or text.count(b"\n") != len(lines) - 1:
        text = b"\n".join(map(_on_one_line, lines))
    format_ = "sagemaker" if mapping.source.format == "sagemaker" else "jsonl"
    source = mapping.source.model_copy(update={"format": format_, "encoding": "utf-8"})
    reader = Reader(replace(mapping, source=source))
    reader.state.inferred, reader.state.line = inferred, 0
    batch = reader.feed(text, final=True)
    batch.rejections.extend(refused)
    return batch


def _if_object(value: bytes | None, line: int, refused: Rejections) -> bytes:
    """Rejects a message that is no object, since the reader would skip a blank one in silence."""
    if value and b"{" in value:
        return value
    if value and value.startswith(_UNREADABLE):
        refused.add(line, "malformed", printable(value[2:].decode(errors="replace")))
        return b""
    shown = "a tombstone" if value is None else quoted(value[:100].decode(errors="replace"))
    refused.add(line, "malformed", f"not a JSON object: {shown}")
    return b""


def partition_name(topic: str, partition: int) -> str:
    return f"{topic}[{partition}]"


def place_of(message: Message) -> tuple[str, int]:
    return partition_name(message.topic(), message.partition()), message.offset()


class EventMessages:
    """Turns the messages of a source's topics into deliveries of events."""

    def __init__(self, mapping: FieldMapping, as_json: AsJson) -> None:
        self._mapping, self._as_json, self._inferred = mapping, as_json, InferredFormat()

    def unpack(self, messages: list[Message]) -> Delivery:
        values = self._as_json(list(map(type(messages[0]).value, messages)))
        batch = decode_messages(values, self._mapping, self._inferred)
        return Delivery("Kafka", batch, locate=lambda line: place_of(messages[line]))
