"""Makes the sources that have `kafka`."""

from functools import cached_property
from typing import TYPE_CHECKING

from monitor.config.schema import Kafka
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.sources.base import Source, SourceKind
from monitor.inputs.sources.kafka.health import KafkaMetrics
from monitor.inputs.sources.kafka.messages import EventMessages, json_decoder

if TYPE_CHECKING:
    from monitor.inputs.sources.kafka.session import Unpack


class KafkaKind(SourceKind):
    """Each list of topics is a source."""

    position_type = int  # the offset of a partition's next message

    @cached_property
    def _metrics(self) -> KafkaMetrics:
        return KafkaMetrics(self.registry)

    def sources(self, mappings: list[FieldMapping]) -> list[tuple[str, Source]]:
        return [
            self.source_of(kafka, EventMessages(mapping, json_decoder(kafka)).unpack)
            for mapping in mappings
            if (kafka := mapping.source.kafka)
        ]

    def source_of(self, kafka: Kafka, unpack: "Unpack") -> tuple[str, Source]:
        from monitor.inputs.sources.kafka.topics import Topics  # an optional extra

        return f"{kafka.brokers}/{','.join(kafka.topics)}", Topics(kafka, unpack, self._metrics)
