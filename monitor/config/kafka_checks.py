"""Mistakes in the settings for Kafka. Nothing here opens a connection."""

import re
import warnings
from collections.abc import Iterator
from importlib.util import find_spec

from monitor.config.mistake import Mistake, under
from monitor.config.schema import Config, Kafka, SourceSettings, Workers
from monitor.text import quoted

_RESERVED_SETTINGS = {
    "bootstrap.servers": "is set by `brokers`; remove it",
    "metadata.broker.list": "is set by `brokers`; remove it",
    "group.id": "is set by `group`; remove it",
    **dict.fromkeys(
        ("enable.auto.commit", "enable.partition.eof", "enable.idempotence", "transactional.id"),
        "is set by the monitor, so that each message counts once; remove it",
    ),
}
_NO_SETTING = "~"


def workers_mistakes(config: Config, workers: Workers) -> Iterator[Mistake]:
    if not config.kafkas:
        yield Mistake(("workers",), "needs a source with `kafka` for the workers to read")
    if any(workers.results in kafka.topics for kafka in config.kafkas):
        yield Mistake(("workers", "results"), "is among the `topics`; name a topic of its own")
    for index, source in enumerate(config.sources):
        if source.kafka:
            yield from under(("sources", index, "kafka"), _for_workers(source.kafka, config))


def _for_workers(kafka: Kafka, config: Config) -> Iterator[Mistake]:
    if kafka.starts_at_end:
        problem = "would make workers skip each other's messages; set the group's offsets"
        yield Mistake(("client", "auto.offset.reset"), problem)
    if kafka.client_settings.get("group.protocol") == "consumer":
        problem = "cannot be `consumer` for workers: Quix Streams assigns partitions itself"
        yield Mistake(("client", "group.protocol"), problem)
    for key in "brokers", "group", "client":
        if getattr(kafka, key) != getattr(config.kafkas[0], key):
            yield Mistake((key,), "must be the same in all, with `workers`")


def kafka_mistakes(
    source: SourceSettings, kafka: Kafka, earlier: list[SourceSettings]
) -> Iterator[Mistake]:
    for_files = source.model_fields_set & {"encoding", "delimiter"}
    for_files |= set() if source.format in ("auto", "json", "jsonl", "sagemaker") else {"format"}
    for key in sorted(for_files):
        yield Mistake((key,), "is for files; a Kafka message is one JSON object in UTF-8")
    alike = (s.kafka for s in earlier if s.kafka and s.kafka.brokers == kafka.brokers)
    read = [topic for other in alike for topic in other.topics]
    for index, topic in enumerate(kafka.topics):
        if topic in read + kafka.topics[:index]:
            twice = f"{quoted(topic)} would be counted twice; remove it"
            yield Mistake(("kafka", "topics", index), twice)
    if not find_spec("confluent_kafka"):
        fix = "install the monitor with its `kafka` or `worker` extra"
        yield Mistake(("kafka",), f"needs confluent-kafka; {fix}")
        return
    problems = {
        k: _RESERVED_SETTINGS.get(k) or _refusal(k, v) for k, v in kafka.client_settings.items()
    }
    yield from (Mistake(("kafka", "client", key), why) for key, why in problems.items() if why)
    if not any(problems.values()) and (problem := _refusal_of_all(kafka)):
        yield Mistake(("kafka", "client"), f"can never connect: {problem}")
    if kafka.schema_registry and (problem := _registry_problem(kafka)):
        yield Mistake(("kafka", "schema_registry"), problem)


def _refusal_of_all(kafka: Kafka) -> str | None:
    """Some mistakes show only in a client, so one is made without a broker, token or file."""
    from confluent_kafka import Consumer, KafkaException

    given = {key: value.lower() for key, value in kafka.client_settings.items()}
    mechanism = given.get("sasl.mechanism") or given.get("sasl.mechanisms")
    if mechanism == "oauthbearer" and not any(key.startswith("sasl.oauthbearer.") for key in given):
        return "OAUTHBEARER needs `sasl.oauthbearer.method: oidc` and the settings that go with it"
    outside = re.compile(r"sasl\.(oauthbearer|kerberos)\..*|.*\.(location|password|paths)")
    tried = {k: v for k, v in kafka.source_settings.items() if not outside.fullmatch(k)}
    tried |= {"sasl.password": "-"} if "sasl.password" in given else {}
    try:
        Consumer(tried | {"log_level": 0, "sasl.kerberos.min.time.before.relogin": 0}).close()
    except KafkaException as error:
        return str(error.args[0].str()).removeprefix("Failed to create consumer: ")
    return None


def _registry_problem(kafka: Kafka) -> str | None:
    """Says what is wrong, but not in the client's words, which may quote the URL."""
    if not all(map(find_spec, ("fastavro", "jsonschema", "orjson", "authlib", "google"))):
        return "needs its libraries; install the monitor with its `schema-registry` extra"
    if not re.match("https?://", kafka.registry_settings.get("url", "")):
        return "needs a `url` that starts with http:// or https://"
    with warnings.catch_warnings(record=True):  # of libraries that it imports and does not use
        from confluent_kafka.schema_registry import SchemaRegistryClient
    try:
        SchemaRegistryClient(kafka.registry_settings)
    except (ValueError, TypeError, OSError) as error:
        is_about_names = str(error).startswith(("Unrecognized properties", "Missing"))
        return str(error) if is_about_names else "has a value that its client does not take"
    return None


def _refusal(key: str, value: str) -> str | None:
    """librdkafka's verdict on a setting, without its own words, which quote the value."""
    from confluent_kafka import Consumer, KafkaException

    try:  # settings are tried in order, and the last ends the attempt before a client exists
        Consumer({"group.id": "check", key: value, _NO_SETTING: ""})
    except (KafkaException, TypeError, ValueError) as error:
        if f'"{_NO_SETTING}"' in str(error):
            return None
        if "No such configuration property" in str(error):
            return "is no setting of librdkafka, whose names differ from the Java client's"
    return "has a value that this build of librdkafka does not take"
