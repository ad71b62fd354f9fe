import gc
import itertools

import pytest
from hypothesis import settings

from tests.support import forked
from tests.support.processes import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # so that the suite spends less time in the collector
forked.is_on = True


def pytest_collection_modifyitems(items):
    """Kafka's tests are the longest. At the end they would keep the other workers waiting."""
    items.sort(key=lambda item: item.path.parent.name != "kafka")


@pytest.fixture(autouse=True)
def _new_processes_where_marked(request, monkeypatch):
    if request.node.get_closest_marker("new_process"):
        monkeypatch.setattr(forked, "is_on", False)


@pytest.fixture
def serve(tmp_path):
    """Starts the real process, and kills what is left of it after the test."""
    started, numbers = [], itertools.count()

    def start(*arguments, config=None, wait=True, **options):
        if config is not None:
            (tmp_path / "monitor.yaml").write_text(config)
            arguments += ("--config", tmp_path / "monitor.yaml")
        started.append(Server(tmp_path / f"serve-{next(numbers)}.log", *arguments, **options))
        return started[-1].wait_until_listening() if wait else started[-1]

    yield start
    for server in started:
        server.close()
