"""Messages from Confluent's own serializers, with a stand-in for the registry's HTTP API."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from monitor.config.loading import config_of
from monitor.errors import MonitorError
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.sources.kafka.messages import decode_messages, json_decoder
from tests.support.processes import eventually
from tests.support.reading import Result, counts, mapping

EVENTS = [{"label": 1, "score": 0.7}, {"label": 0, "score": 0.25}]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.schemas.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self._answer(200, self.server.schemas[-1] | {"id": len(self.server.schemas)})

    def do_GET(self):
        id_ = int(self.path.partition("?")[0].rpartition("/")[2])
        if self.server.is_down:
            self._answer(503, {})
        elif id_ > len(self.server.schemas):
            self._answer(404, {"error_code": 40403, "message": "Schema not found"})
        else:
            self._answer(200, self.server.schemas[id_ - 1])

    def _answer(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.schemas, server.is_down = [], False
        server.url = f"http://me:hunter2@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def serialized(registry):
    """The events in JSON Schema, Avro and Protobuf."""
    client, context = (
        SchemaRegistryClient({"url": registry.url}),
        SerializationContext("t", "value"),
    )
    fields = [{"name": "label", "type": ["null", "int"]}, {"name": "score", "type": "float"}]
    avro = AvroSerializer(client, json.dumps({"type": "record", "name": "E", "fields": fields}))
    plain = JSONSerializer(json.dumps({"title": "E", "type": "object"}), client)
    file = descriptor_pb2.FileDescriptorProto(name="e.proto", package="shop", syntax="proto3")
    file.message_type.add(name="Other")
    message = file.message_type.add(name="Event")
    message.field.add(name="label", number=1, type="TYPE_INT32", label="LABEL_OPTIONAL")
    message.field.add(name="score", number=2, type="TYPE_FLOAT", label="LABEL_OPTIONAL")
    (pool := descriptor_pool.DescriptorPool()).Add(file)
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Event"))
    protobuf = ProtobufSerializer(kind, client)
    writers = plain, avro, lambda event, context: protobuf(kind(**event), context)
    return [write(event, context) for write in writers for event in EVENTS]


def kafka_of(**settings):
    return config_of({"sources": [{"kafka": {"brokers": "b", "topics": "t"} | settings}]}).kafkas[0]


def test_an_avro_float_above_1_keeps_its_digits_and_bytes_are_base64(registry):
    fields = [{"name": "id", "type": "bytes"}, {"name": "score", "type": "float"}]
    schema = json.dumps({"type": "record", "name": "Logit", "fields": fields})
    write = AvroSerializer(SchemaRegistryClient({"url": registry.url}), schema)
    message = write({"id": b"case-1", "score": 2.3}, SerializationContext("logits", "value"))
    (decoded,) = json_decoder(kafka_of(schema_registry=registry.url))([message])
    assert json.loads(decoded) == {"id": "Y2FzZS0x", "score": 2.3}


def test_without_a_registry_json_is_read_and_the_setting_is_named(registry):
    values = json_decoder(kafka_of())(serialized(registry))
    result = Result([decode_messages(values, mapping(), InferredFormat())])
    assert (result.column("label"), result.rejected) == ([1, 0], {"malformed": 4})
    assert "schema_registry" in result.errors[0].message


def test_a_registry_that_is_down_delays_messages_and_rejects_none(registry, broker, serve):
    values, topic = serialized(registry), broker.topic("events")
    broker.send(topic, [*values, EVENTS[0], values[2][:6], b"\0\0\0\0\x63x"])
    registry.is_down = True
    kafka = {"brokers": broker.address, "topics": topic, "schema_registry": registry.url}
    server = serve(config=json.dumps({"threshold": 0.7, "sources": [{"kafka": kafka}]}))
    eventually(lambda: "the schema registry answered 503" in server.log)
    assert server.scrape().value("classifier_kafka_up") == 0
    assert server.status()["rejected"] == {}
    registry.is_down = False
    eventually(lambda: sum(server.scrape().values("classifier_predictions_total")) == 7)
    eventually(lambda: server.status()["rejected"] == {"malformed": 2})
    assert counts(server.status(), "1h") == (4, 0, 0, 3)
    assert "hunter2" not in server.log


def test_sagemaker_records_in_messages():
    output = {"endpointOutput": {"data": "0.9\n0.2", "encoding": "CSV"}}
    record = json.dumps({"v": 0, "captureData": output, "eventMetadata": {"eventId": "e"}})
    batch = decode_messages([None, record.encode()], mapping(format="sagemaker"), InferredFormat())
    assert (Result([batch]).column("id"), batch.rejections.total) == (["e/0", "e/1"], 1)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"client": {"security.protocol": "SASL_SSL", "sasl.mechanism": "AWS_MSK_IAM"}}, "AWS_MSK"),
        ({"client": {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN"}}, "sasl.username"),
        ({"client": {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER"}}, "oidc"),
        ({"client": {"group.protocol": "consumer", "session.timeout.ms": "9000"}}, "session"),
        ({"schema_registry": "me:hunter2@registry"}, "starts with http"),
        ({"schema_registry": {"url": "http://registry", "user": "hunter2"}}, "user"),
    ],
)
def test_settings_that_can_never_connect(settings, said):
    with pytest.raises(MonitorError, match=said) as error:
        kafka_of(**settings)
    assert "hunter2" not in str(error.value)


def test_the_newer_group_protocol_is_given_no_session_timeout():
    assert (
        "session.timeout.ms" not in kafka_of(client={"group.protocol": "consumer"}).source_settings
    )
