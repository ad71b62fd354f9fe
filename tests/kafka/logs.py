"""The workers' own steps over lists in place of topics, so that a test decides each replay."""

import yaml

from monitor.app.cluster.batches import split_by_id
from monitor.app.cluster.partition import JoinPartition
from monitor.app.cluster.records import InputMessage, MessageBatch
from monitor.app.cluster.results import unpack_results
from monitor.config.loading import config_of
from monitor.times import SECOND
from tests.kafka.broker import value_of
from tests.support.stepped import START


class State(dict):
    def get_many(self, keys):
        return [*map(self.get, keys)]

    def update(self, values):
        for key, value in values.items():
            if value is None:
                del self[key]
            else:
                self[key] = value


class Result(bytes):
    def value(self):
        return bytes(self)

    topic, partition, offset = (lambda _: "results"), (lambda _: 0), (lambda _: 0)


class Logs:
    def __init__(self, config, partitions=3):
        self.seconds = START
        self.routed_through = None  # in seconds, while the routers are behind
        self.inputs, self.results = [], []
        self.by_id = [[] for _ in range(partitions)]
        self.states, self.joined = [State() for _ in self.by_id], [0] * partitions
        self.configure(config)

    def configure(self, config):
        self._partition = JoinPartition(config_of(yaml.safe_load(config) or {}))

    def produce(self, events):
        for event in events:
            self.inputs.append(InputMessage(0, len(self.inputs), self.seconds, value_of(event)))

    def route(self, start, end=None):
        mapping, now = self._partition.mapping_of("events"), self.seconds * SECOND
        if messages := self.inputs[start:end]:
            whole = MessageBatch(now, self._watermark(), "events", messages)
            for partition, batch in split_by_id(whole, mapping, len(self.by_id)):
                self.by_id[partition].append(batch.encode())

    def join(self):
        for partition, (log, state) in enumerate(zip(self.by_id, self.states, strict=True)):
            for offset in range(self.joined[partition], len(log)):
                batch = MessageBatch.decode(log[offset], "the batch")
                if result := self._partition.process(batch, f"by-id[{partition}]", offset, state):
                    self.results += map(Result, result.messages())
            self.joined[partition] = len(log)

    def send(self, *events):
        start = len(self.inputs)
        self.produce(events)
        self.route(start)
        self.join()

    def wait(self, seconds):
        self.seconds += seconds
        for log in self.by_id:
            log.append(MessageBatch(self.seconds * SECOND, self._watermark(), "", []).encode())
        self.join()

    def report_to(self, monitor, start=0):
        """All results from `start`, whether it has had them or not."""
        monitor.seconds = max(monitor.seconds, self.seconds)
        monitor.deliver(unpack_results(self.results[start:]))

    def _watermark(self):
        return (self.routed_through or self.seconds) * SECOND
