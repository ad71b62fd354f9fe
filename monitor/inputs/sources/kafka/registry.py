"""Turns Avro, Protobuf and JSON Schema messages into JSON with confluent-kafka's decoders."""

import io
import logging
import math
import time
import warnings
from collections.abc import Callable
from typing import Any

import httpx
import msgspec
from google.protobuf import empty_pb2, json_format, message_factory

from monitor.inputs.formats.avro import plain_value
from monitor.inputs.sources.kafka.messages import RegistryDown, is_framed, unreadable

with warnings.catch_warnings(record=True):  # of libraries that it imports and does not use
    from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError
    from confluent_kafka.schema_registry.avro import AvroDeserializer
    from confluent_kafka.schema_registry.json_schema import JSONDeserializer
    from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
    from confluent_kafka.schema_registry.serde import SchemaId

_NO_SUCH_SCHEMA = 40403
_ASK_AGAIN_AFTER = 60  # seconds, for an id that the registry does not know
_MOST_SCHEMAS = 10_000
_NO_SUBJECT = {"subject.name.strategy": lambda *_: None}  # the id alone finds the schema

_Decode = Callable[[bytes], Any]


class Registry:
    """Decodes messages to JSON with the schemas of a schema registry."""

    def __init__(self, settings: dict[str, Any]) -> None:
        logging.getLogger("httpx").setLevel(logging.CRITICAL + 1)  # it logs URLs
        self._client = SchemaRegistryClient(settings)
        self._decoders: dict[int, _Decode] = {}
        self._unknown: dict[int, float] = {}  # with when it was asked for

    def as_json(self, values: list[bytes | None]) -> list[bytes | None]:
        """Raises RegistryDown rather than reject a message that may be sound."""
        return [self._as_json(value) if value and is_framed(value) else value for value in values]

    def _as_json(self, value: bytes) -> bytes:
        id_ = int.from_bytes(value[1:5])
        try:
            if decode := self._decoders.get(id_) or self._learn(id_):
                return msgspec.json.encode(decode(value), enc_hook=str)
            return unreadable(f"the registry has no schema {id_}")
        except SchemaRegistryError as error:
            raise RegistryDown(f"the schema registry answered {error.http_status_code}") from None
        except httpx.HTTPError as error:
            name = type(error).__name__
            raise RegistryDown(f"the schema registry cannot be reached ({name})") from None
        except Exception as error:  # each of the libraries has errors of its own
            return unreadable(f"it does not fit its schema {id_} ({type(error).__name__})")

    def _learn(self, id_: int) -> _Decode | None:
        if time.monotonic() < self._unknown.get(id_, -math.inf) + _ASK_AGAIN_AFTER:
            return None
        if len(self._unknown) + len(self._decoders) >= _MOST_SCHEMAS:
            self._unknown, self._decoders = {}, {}
        try:
            # Protobuf is then given as a descriptor, and other kinds as they are.
            kind = self._client.get_schema(id_, fmt="serialized").schema_type
        except SchemaRegistryError as error:
            if error.error_code != _NO_SUCH_SCHEMA:
                raise
            self._unknown[id_] = time.monotonic()
            return None
        except httpx.HTTPError:
            raise
        except Exception as error:  # such as a proxy's page, or a failed login
            name = type(error).__name__
            raise httpx.HTTPError(name) from None
        makers = {"PROTOBUF": self._protobuf, "JSON": self._json}
        self._decoders[id_] = makers.get(kind or "AVRO", self._avro)(id_)
        return self._decoders[id_]

    def _avro(self, _: int) -> _Decode:
        deserialize = AvroDeserializer(self._client, conf=_NO_SUBJECT)
        # Bytes become base64, the form in which the join has stored such ids.
        return lambda value: plain_value(deserialize(value), of_bytes=bytes)

    def _json(self, _: int) -> _Decode:
        conf = _NO_SUBJECT | {"validate": False}  # the monitor checks the fields that it uses
        return JSONDeserializer(None, schema_registry_client=self._client, conf=conf)  # type: ignore[no-any-return]

    def _protobuf(self, id_: int) -> _Decode:
        """Its deserializer needs the message's class, which it has no public way to build."""
        builder = ProtobufDeserializer(empty_pb2.Empty, _NO_SUBJECT, self._client)
        file, pool = builder._get_parsed_schema(self._client.get_schema(id_, fmt="serialized"))
        by_place: dict[tuple[int, ...], Any] = {}

        def decode(value: bytes) -> Any:
            (frame := SchemaId("PROTOBUF")).from_bytes(io.BytesIO(value))
            if (place := tuple(frame.message_indexes)) not in by_place:
                found = builder._get_message_desc(pool, pool.FindFileByName(file.name), [*place])
                kind = message_factory.GetMessageClass(found)
                by_place[place] = ProtobufDeserializer(kind, _NO_SUBJECT)
            # A label of 0 is left out of the message, and must not pass for none.
            return json_format.MessageToDict(
                by_place[place](value),
                always_print_fields_with_no_presence=True,
                preserving_proto_field_name=True,
            )

        return decode
