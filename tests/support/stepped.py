"""The real reader, engine and store in this process, on a clock that the test moves."""

import yaml
from prometheus_client import generate_latest

from monitor.app.service.clock import Clock
from monitor.app.service.durable import DurableEngine
from monitor.config.loading import config_of
from monitor.config.schema import SourceSettings
from monitor.inputs.mapping import mapping_of
from monitor.inputs.reader import Reader
from monitor.inputs.sources.base import Delivery
from monitor.outputs.prometheus.collector import SnapshotCollector
from monitor.outputs.status import status_of
from monitor.store.store import Store
from monitor.times import SECOND
from tests.support.processes import Scrape, json_lines

START = 1_893_834_000  # 2030-01-05T09:00:00Z

TP, FP = {"label": 1, "score": 0.9}, {"label": 0, "score": 0.8}
FN, TN = {"label": 1, "score": 0.2}, {"label": 0, "score": 0.1}


class Stepped:
    def __init__(self, config="", state_dir=None, seconds=START):
        self.seconds = seconds
        self.store = Store(state_dir)
        config = config_of(yaml.safe_load(config) or {})
        self.skew = 0  # of the system clock, in seconds
        clock = Clock(
            lambda: round((self.seconds + self.skew) * SECOND), lambda: round(self.seconds * SECOND)
        )
        self.durable = DurableEngine(config, self.store, clock, lambda _: ["receiver"])
        self.notified = []
        self.durable.configure(config)
        self.wait(0)

    def commit(self):
        self.notified += [transition for _, _, transition in self.durable.commit()]

    def configure(self, config):
        self.durable.configure(config_of(yaml.safe_load(config)))
        self.commit()

    def deliver(self, delivery):
        receipt = self.durable.take(delivery)
        self.commit()
        return receipt

    def send(self, *events):
        return self.deliver(self.delivery_of(*events))

    def delivery_of(self, *events):
        reader = Reader(mapping_of(self.durable.config, SourceSettings(format="jsonl")))
        return Delivery("test", reader.feed(json_lines(events).encode(), final=True))

    def wait(self, seconds):
        self.seconds += seconds
        while self.durable.tick():
            pass
        self.commit()

    def status(self, window=None, **query):
        self.durable.tick()
        if query:
            self.commit()
        return status_of(self.durable.history(query)(), window)

    def change(self, request):
        """`request` gets the driver, to accept or forget something."""
        marks = self.durable.change(request)
        self.commit()
        return marks

    def scrape(self):
        return Scrape(generate_latest(SnapshotCollector(self.durable.snapshot)).decode())

    def window(self, name="all", model="default"):
        return self.status(name)["models"][model]["windows"][name]

    def figures(self, window="all", model="default"):
        """Of a binary model's positive class."""
        (figures,) = self.window(window, model)["classes"].values()
        return figures

    def counts(self, window="all", model="default"):
        return counts_of(self.figures(window, model))

    def feed(self, model="default"):
        return self.status("none")["models"][model]["label_feed"]


def counts_of(figures):
    return figures["tp"], figures["fp"], figures["fn"], figures["tn"]
