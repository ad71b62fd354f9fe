import subprocess
import sys

import pytest

from monitor.config.loading import config_of
from monitor.errors import MonitorError

KAFKA = {"brokers": "127.0.0.1:9092", "topics": ["events"]}


def source(**kafka):
    return {"kafka": KAFKA | kafka}


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ([{}], "exactly one of `file`, `kafka` and `sql`"),
        ([source() | {"file": "a.csv"}], "exactly one of `file`, `kafka` and `sql`"),
        ([{"kafka": {"topics": "events"}}], "kafka.brokers: is missing"),
        ([source(topcs=["a"])], "did you mean 'topics'"),
        ([source(topics=["^events.*"])], "topics[0]: must be 1 to 200 letters"),
        ([source(), source(group="other")], "sources[1].kafka.topics[0]: 'events' would be"),
        ([source() | {"format": "csv"}], "format: is for files"),
        ([source(client={"group.id": "a"})], "is set by `group`"),
        ([source(client={"enable.auto.commit": "true"})], "is set by the monitor"),
        ([source(client={"sasl.pasword": "hunter2"})], "sasl.pasword: is no setting"),
        ([source(client={"security.protocol": "hunter2"})], "has a value that"),
        ([source(client={"error_cb": "hunter2"})], "error_cb: "),
    ],
)
def test_a_mistake_is_named_and_shows_no_secret(sources, message):
    with pytest.raises(MonitorError) as raised:
        config_of({"sources": sources})
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_tls_and_sasl_settings_are_taken_and_stay_secret():
    client = {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": "me",
    }
    config = config_of({"sources": [source(client=client | {"sasl.password": "hunter2"})]})
    assert config.sources[0].kafka.client_settings["sasl.password"] == "hunter2"
    assert "hunter2" not in repr(config)


def without(modules, code, *arguments):
    """Run Python as if these modules were not installed."""
    hide = f"import sys; sys.modules.update(dict.fromkeys({modules!r}))\n"
    command = [sys.executable, "-c", hide + code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


MAIN = "from monitor.app.cli import main; main()"


def test_the_default_install_serves_without_the_extras():
    code = """
import monitor.app.cli.commands, monitor.app.serve
from monitor.config.schema import Config
service = monitor.app.serve.Service(Config())
service.start()
service.stop()
"""
    assert without(["confluent_kafka", "quixstreams"], code).stderr == ""


def test_a_kafka_source_without_its_extra_says_what_to_install(tmp_path):
    (tmp_path / "monitor.yaml").write_text(f"sources: [{source()}]")
    done = without(["confluent_kafka"], MAIN, "check", tmp_path / "monitor.yaml")
    assert done.returncode == 2
    assert "install the monitor with its `kafka` or `worker` extra" in done.stderr


@pytest.mark.parametrize(
    ("sources", "results", "message"),
    [
        ([], "results", "workers: needs a source with `kafka`"),
        ([source()], "events", "workers.results: is among the `topics`"),
        ([source(), source(topics="b", group="b")], "results", "group: must be the same in all"),
        ([source(client={"auto.offset.reset": "latest"})], "results", "would make workers skip"),
    ],
)
def test_a_mistake_with_workers_is_named(sources, results, message):
    with pytest.raises(MonitorError, match=message):
        config_of({"sources": sources, "workers": {"results": results}})


@pytest.mark.parametrize(
    ("workers", "message"),
    [("", "a worker needs `workers"), ("workers: {results: a}", "with its `worker` extra")],
)
def test_a_worker_that_cannot_run_says_why(tmp_path, workers, message):
    (tmp_path / "monitor.yaml").write_text(f"sources: [{source()}]\n{workers}")
    done = without(["quixstreams"], MAIN, "worker", "--config", tmp_path / "monitor.yaml")
    assert done.returncode == 2
    assert message in done.stderr
