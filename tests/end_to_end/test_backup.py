import threading
import time

from monitor.store.backup import back_up
from tests.support.processes import eventually, run
from tests.support.stepped import Stepped

BATCH = 5000  # so that each is a file of the join


def test_backups_under_load_are_each_as_of_one_commit(serve, tmp_path):
    server = serve("--state-dir", state := tmp_path / "state", config="windows: [all]")
    sent, stop = [], threading.Event()

    def send():
        while not stop.is_set():
            ids = range(len(sent) * BATCH, (len(sent) + 1) * BATCH)
            rows = [f"{n},0.9,\n" for n in ids] + [f"{n - BATCH},,1\n" for n in ids if sent]
            body = "id,score,label\n" + "".join(rows)
            sent.append(server.http.post("/api/v1/events", content=body).raise_for_status())

    (sender := threading.Thread(target=send)).start()
    try:
        acknowledged = []
        for number in range(5):
            acknowledged.append(
                eventually(lambda: len(sent) > max(acknowledged, default=1) and len(sent))
            )
            back_up(state, tmp_path / str(number))
    finally:
        stop.set()
        sender.join()
    assert "another monitor is using" in run("repair", state).stderr
    for number, batches in enumerate(acknowledged):
        copy = Stepped("windows: [all]", tmp_path / str(number), seconds=time.time())
        (true_positives, *_), waiting = copy.counts(), copy.feed()["pending_predictions"]
        assert true_positives >= (batches - 1) * BATCH and waiting == BATCH
        copy.send(*({"id": true_positives + n, "label": 1} for n in range(BATCH)))
        assert copy.counts()[0] == true_positives + BATCH
