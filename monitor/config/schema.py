"""The settings of the process around the monitoring: sources, receivers and access."""

import re
import socket
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from monitor.config.models import Fields, Section
from monitor.config.monitoring import Monitoring
from monitor.config.values import Address, Duration, Listen, Name, OneOrMore, Period
from monitor.times import MINUTE, SECOND

MAX_SERIES = 1_200_000
DEFAULT_STATE_DIR = Path("monitor-state")
# By default a partition whose queue was full idles a second, and then until the fetch that the idle
# partitions of its broker have under way times out.
NO_PAUSE_ON_A_FULL_QUEUE = {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100}

Format = Literal["auto", "json", "jsonl", "csv", "tsv", "parquet", "sagemaker"]


def _kafka_name(name: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,200}", name, re.ASCII):
        raise ValueError("must be 1 to 200 letters, digits, dots, hyphens and underscores")
    return name


KafkaName = Annotated[str, AfterValidator(_kafka_name)]


def _host_name(name: str) -> str:
    if not re.fullmatch(r"(\*\.)?[\w.-]+(:\d+)?|\*|\[[\da-f:]+\](:\d+)?", name.lower(), re.ASCII):
        raise ValueError("must be a host's name, such as monitor.example.com or *.example.com")
    return re.sub(r"\.?(:\d+)?$", "", name.lower())


HostName = Annotated[str, AfterValidator(_host_name)]


def _page_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@#?]+(/[^\s#?]*)?", url):
        raise ValueError("must be the page's address, such as https://monitor.example.com")
    return url.rstrip("/")


class FormatSettings(Section):
    """How bytes are read, where they do not say it themselves."""

    format: Format = "auto"
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    records: Name | None = None


def _as_url(value: Any) -> Any:
    return {"url": value} if isinstance(value, str) else value


class Kafka(Section):
    """The topics of a `kafka` source, and how to reach them."""

    brokers: Annotated[str, Field(min_length=1)]
    topics: Annotated[list[KafkaName], Field(min_length=1, max_length=100), OneOrMore]
    group: KafkaName = "classifier-monitor"
    client: dict[str, SecretStr] = {}  # librdkafka's own settings
    # Those of confluent-kafka's client for it, or only its URL.
    schema_registry: Annotated[dict[str, SecretStr], BeforeValidator(_as_url)] = {}

    @property
    def registry_settings(self) -> dict[str, Any]:
        given = {key: value.get_secret_value() for key, value in self.schema_registry.items()}
        is_number = re.compile(r"timeout|.*\.(ms|sec|retries|capacity)").fullmatch
        numbers = {k: int(v) for k, v in given.items() if is_number(k) and v.isdecimal()}
        return {"timeout": 10, "max.retries": 0} | given | numbers

    @property
    def source_settings(self) -> dict[str, Any]:
        """The settings of a consumer that joins no group, without its brokers and callbacks."""
        given = self.client_settings
        # Also how long closing waits for a broker that is down. The newer protocol refuses it.
        session = {} if given.get("group.protocol") == "consumer" else {"session.timeout.ms": 3000}
        return {
            "client.id": "classifier-monitor",
            **NO_PAUSE_ON_A_FULL_QUEUE,
            "log_level": 2,  # errors come through `error_cb`
            **given,
            "group.id": self.group,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",  # so that a loss is seen
            **session,
        }

    @property
    def client_settings(self) -> dict[str, str]:
        return {key: value.get_secret_value() for key, value in self.client.items()}

    @property
    def starts_at_end(self) -> bool:
        return self.client_settings.get("auto.offset.reset") in ("latest", "largest", "end")


class Sql(Section):
    """The query of an `sql` source, and how it is polled."""

    url: SecretStr
    query: str
    cursor: Annotated[str, Field(min_length=1)]
    every: Period = 5 * SECOND
    look_back: Duration = 5 * MINUTE
    timeout: Period = MINUTE


class SourceSettings(FormatSettings):
    """One entry of `sources`. Each key of its own but `fields` and `model` is a kind of source."""

    file: str | None = None
    kafka: Kafka | None = None
    sql: Sql | None = None
    fields: Fields = Fields()
    model: Name | None = None

    @classmethod
    def all_kinds(cls) -> list[str]:
        common = {*FormatSettings.model_fields, "fields", "model"}
        return [key for key in cls.model_fields if key not in common]

    @property
    def kinds(self) -> list[str]:
        """The kinds that are set. A valid source has exactly one."""
        return [key for key in self.all_kinds() if getattr(self, key)]


class Workers(Section):
    """With these, `monitor worker` reads the Kafka sources, and `monitor serve` its results."""

    results: KafkaName
    partitions: Annotated[int, Field(ge=1, le=1024)] = 16


class Receiver(Section):
    webhook: SecretStr | None = None
    apprise: SecretStr | None = None


class Auth(Section):
    token: SecretStr | None = None
    protect_reads: bool = False
    allow_anonymous_writes: bool = False
    kserve_token: SecretStr | None = None
    allowed_hosts: Annotated[list[HostName], Field(max_length=100), OneOrMore] | None = None


def _state_dir(value: Any) -> Any:
    """A config's values are text, so `false` would otherwise name a folder."""
    if (word := str(value).lower()) in ("true", ""):
        raise ValueError("must be a folder, or false to keep no state")
    return None if word == "false" else value


class Config(Monitoring, FormatSettings):
    listen: Listen = Address("127.0.0.1", 10910)
    external_url: Annotated[str, AfterValidator(_page_address)] | None = None
    state_dir: Annotated[Path | None, BeforeValidator(_state_dir)] = None
    clock: Literal["arrival", "event"] = "event"
    max_future: Duration | None = None
    max_series: Annotated[int, Field(ge=1)] = MAX_SERIES
    sources: list[SourceSettings] = []
    workers: Workers | None = None
    notify: list[Receiver] = []
    auth: Auth = Auth()

    @cached_property
    def monitoring(self) -> Monitoring:
        given = self.given(Monitoring)
        # Weights change what counts mean, so a source's name for them is also the default.
        weight = next(filter(None, (source.fields.weight for source in self.sources)), None)
        if weight and not self.fields.weight:
            given["fields"] = self.fields.overlaid(Fields(weight=weight))
        return Monitoring.model_construct(None, **given)

    def for_serving(self) -> "Config":
        """Of all that run a config, only `serve` keeps state without being told where."""
        if "state_dir" in self.model_fields_set:
            return self
        return self.model_copy(update={"state_dir": DEFAULT_STATE_DIR})

    @property
    def page_url(self) -> str:
        is_any = self.listen.host in ("0.0.0.0", "::")
        address = Address(socket.gethostname(), self.listen.port) if is_any else self.listen
        return self.external_url or f"http://{address}"

    @property
    def kafkas(self) -> list[Kafka]:
        return [source.kafka for source in self.sources if source.kafka]

    def with_defaults(self, source: SourceSettings) -> SourceSettings:
        """The source, with the top level's reading settings where it has none of its own."""
        return source.model_copy(update=self.given(FormatSettings) | source.given(FormatSettings))
