import os

import pytest

from monitor.config.schema import SourceSettings
from monitor.inputs.mapping import mapping_of
from monitor.inputs.sources.objects.source import Objects
from tests.support.following import EVERY_ROW, counted_rows
from tests.support.stepped import Stepped


@pytest.fixture(scope="session")
def server():
    from tests.storage.stores import Store

    yield (store := Store())
    store.close()


@pytest.fixture
def store(server, monkeypatch, tmp_path):
    """An empty bucket."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "AZURE_"))]:
        monkeypatch.delenv(name)
    files = dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], str(tmp_path / "aws"))
    for name, value in (server.environment | files).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("monitor.inputs.storage.buckets._RETRIES", {"max_retries": 0})
    server.new_bucket()
    return server


class Killed(BaseException):
    pass


class Follower:
    def __init__(self, folder, pattern):
        self._folder, self._pattern, self.monitor = folder, str(pattern), None
        self.deliveries_left, self.deliveries = None, []
        self.restart()

    def restart(self, model=None):
        if self.monitor:
            self.monitor.store.close()
        self.monitor = Stepped(EVERY_ROW, self._folder / ".state")
        source = SourceSettings(file=self._pattern, model=model)
        mapping = mapping_of(self.monitor.durable.config, source)
        self.source = Objects(mapping, [mapping], clock=lambda: self.monitor.seconds)
        self.source.start(self._deliver, self.monitor.durable.positions)

    def _deliver(self, delivery):
        if self.deliveries_left is not None and (delivery.batch.events):
            if not self.deliveries_left:
                self.deliveries_left = None
                raise Killed
            self.deliveries_left -= 1
        self.deliveries.append(delivery)
        return self.monitor.deliver(delivery)

    def poll(self, seconds=5):
        self.monitor.seconds += seconds
        try:
            self.source.poll()
        except Killed:
            self.restart()
        return counted_rows(self.monitor)


@pytest.fixture
def follow(tmp_path):
    followers = []

    def follow(pattern):
        followers.append(Follower(tmp_path, pattern))
        return followers[-1]

    yield follow
    for follower in followers:
        follower.monitor.store.close()
