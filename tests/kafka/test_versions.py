"""version_1.json holds, in hex, the state that a worker of version 1 wrote for one partition.

Its batches and results are rewritten in version 2, but for one of each under "unread".

  0 s: predictions a (0.9), b (0.9) and c (0.1)
 50 s: label 1 for a and e, and prediction d (0.1); the state is from here
       all six messages again, then label 1 for b
110 s: a tick, which ends the wait of c
"""

import json
from pathlib import Path

import msgspec
import pytest

from monitor.app.cluster.records import InputMessage, MessageBatch, PartitionState
from monitor.errors import MonitorError
from tests.kafka.logs import Logs, Result, State
from tests.support.processes import run
from tests.support.stepped import Stepped

WRITTEN = json.loads(Path(__file__).with_name("version_1.json").read_text())

BATCH = MessageBatch(7, 5, "labels", [InputMessage(1, 2, 3, b"{}")])
STATE = PartitionState(1, 7, 5, 9, {"labels": {1: (2, 3)}}, {"fraud": {"label": 4}})


@pytest.mark.parametrize("results_were_sent", [True, False])
def test_a_worker_goes_on_from_the_state_of_version_1(results_were_sent):
    logs, served = Logs(WRITTEN["config"], partitions=1), Stepped(WRITTEN["config"])
    stored = WRITTEN["state"].items()
    logs.states = [
        State({k.encode(): b"%d" % v if type(v) is int else bytes.fromhex(v) for k, v in stored})
    ]
    logs.by_id, logs.joined = [[*map(bytes.fromhex, WRITTEN["batches"])]], [WRITTEN["joined"]]
    results = WRITTEN["results"] if results_were_sent else WRITTEN["results"][:2]
    logs.results = [Result(bytes.fromhex(result)) for result in results]
    logs.seconds += 110
    logs.join()
    logs.report_to(served)
    assert served.counts() == (2, 0, 0, 1)
    logs.send({"id": "e", "score": 0.1})
    logs.wait(50)
    logs.report_to(served)
    assert served.counts() == (2, 0, 1, 2)
    assert not any(served.scrape().values("classifier_duplicates_total"))
    assert served.scrape().value("classifier_pending_predictions") == 0


def test_a_batch_of_version_1_is_refused_with_the_upgrade_step():
    with pytest.raises(MonitorError, match=r"it is of version 1.*run the previous release"):
        MessageBatch.decode(bytes.fromhex(WRITTEN["unread"]["batch"]), "it")


@pytest.mark.parametrize(
    ("result", "problem"),
    [
        (msgspec.msgpack.encode([4, {}]), "results of version 4; upgrade `monitor serve` first"),
        (bytes.fromhex(WRITTEN["unread"]["result"]), "no longer read; run the previous release"),
    ],
    ids=["newer", "version 1"],
)
def test_serve_stops_at_a_result_of_another_version_and_leaves_it_in_the_topic(
    broker, tmp_path, result, problem
):
    results, group = broker.topic("results"), broker.name("monitor")
    broker.send(results, [result], partition=0)
    kafka = {"brokers": broker.address, "topics": ["events"], "group": group}
    config = {"sources": [{"kafka": kafka}], "workers": {"results": results}, "state_dir": "state"}
    (tmp_path / "monitor.yaml").write_text(json.dumps(config))
    stopped = run("serve", "--config", tmp_path / "monitor.yaml", "--listen", "127.0.0.1:0")
    assert stopped.returncode == 2
    assert problem in stopped.stderr
    assert "Traceback" not in stopped.stderr
    assert broker.committed(f"{group}-serve", results, [0]) == 0


def test_version_2_keeps_its_fields():
    assert msgspec.msgpack.decode(BATCH.encode()) == {
        "version": 2,
        "now": 7,
        "watermark": 5,
        "topic": "labels",
        "messages": [[1, 2, 3, b"{}"]],
    }
    assert msgspec.msgpack.decode(STATE.encode()) == {
        "version": 2,
        "now": 7,
        "watermark": 5,
        "offset": 9,
        "next_second": 1,
        "last_seen": {"labels": {1: [2, 3]}},
        "pending": {"fraud": {"label": 4}},
    }


@pytest.mark.parametrize("value", [BATCH, STATE], ids=["batch", "state"])
def test_a_newer_version_and_an_unknown_or_missing_field_are_errors(value):
    def decode(fields):
        return type(value).decode(msgspec.msgpack.encode(fields), "it")

    fields = msgspec.msgpack.decode(value.encode())
    assert decode(fields) == value
    with pytest.raises(MonitorError, match=r"it is of version 3.*upgrade"):
        decode(fields | {"version": 3})
    partial = [{key: fields[key] for key in fields.keys() - {missing}} for missing in fields]
    for wrong in (*partial, fields | {"more": 1}, [7, "labels"], [7, "labels", [], 5], None):
        with pytest.raises(MonitorError, match="it is not as a worker writes it"):
            decode(wrong)
