import subprocess
import sys
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from monitor import Client, MonitorError
from monitor.app.api import client as client_module
from tests.support.processes import Server, free_port

FORKING = """
import multiprocessing, os, sys
from monitor import Client

client = Client(sys.argv[1], "pässword")

def record(score):
    client.record(model="forked", label=1, score=score)

record(0.9)  # it is still queued when the process forks
if not (child := os.fork()):
    record(0.1)
    sys.exit()
os.waitpid(child, 0)
(process := multiprocessing.get_context("fork").Process(target=record, args=[0.1])).start()
process.join()
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(record, [0.1] * 10)
record(0.9)
print(sorted({"numpy", "polars", "river"} & set(sys.modules)))
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    (config := tmp_path_factory.mktemp("client") / "monitor.yaml").write_text(
        "{windows: [all], auth: {token: pässword}}"
    )
    yield (server := Server(config.with_name("log"), "--config", config)).wait_until_listening()
    server.close()


def counts_of(server, model):
    figures = server.status()["models"][model]["windows"]["all"]["classes"]["1"]
    return figures["tp"], figures["fn"]


def test_each_process_sends_its_own_events_once_as_it_exits(server):
    printed = subprocess.check_output([sys.executable, "-c", FORKING, server.url], text=True)
    assert printed == "[]\n"
    assert counts_of(server, "forked") == (2, 12)


def test_a_batch_whose_answer_was_lost_counts_once(server, monkeypatch):
    monkeypatch.setattr(client_module, "_FIRST_PAUSE", 0.01)
    keys = []

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            keys.append(self.headers["Idempotency-Key"])
            body = self.rfile.read(int(self.headers["Content-Length"]))
            headers = {key: value.encode("latin-1") for key, value in self.headers.items()}
            answer = server.http.post(self.path, content=body, headers=headers)
            if len(keys) > 1:  # the first time it hangs up, and the second it fails
                self.send_response(502 if len(keys) == 2 else answer.status_code)
                self.end_headers()
                self.wfile.write(b"Bad gateway" if len(keys) == 2 else answer.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        with Client(f"127.0.0.1:{proxy.server_port}", "pässword") as client:
            when = np.datetime64(datetime.now(UTC).replace(tzinfo=None), "ns")
            client.record(model="retried", label=np.int64(1), score=np.float32(0.9), timestamp=when)
            client.record(model=np.str_("retried"), label=np.True_, score=np.array([0.8, 0.2]))
            client.record(model="retried", label="unknown", score=0.5)
            client.record(model="retried", label=object())
        proxy.shutdown()
    assert keys[:3] == [keys[0]] * 3
    assert (client.sent, client.rejected, client.dropped) == (2, 1, 1)
    assert counts_of(server, "retried") == (1, 1)


def test_without_a_monitor_the_queue_is_bounded_and_what_is_dropped_is_counted(caplog):
    client = Client(f"http://127.0.0.1:{free_port()}", max_queue_mb=0.01)
    for number in range(1000):
        client.record(id=number, score=0.5)
    assert 800 < client.dropped < 900
    assert not client.flush(0.01)
    client.close(0.01)
    client.record(id="late", score=0.5)
    assert (client.sent, client.dropped) == (0, 1001)
    assert "dropped 1000 events" in caplog.text


@pytest.mark.parametrize("url", ["file:///tmp", "localhost:99999", "http://a b:80", "localhost:x"])
def test_a_malformed_address_is_refused_at_once(url):
    with pytest.raises(MonitorError, match="http://HOST:PORT"):
        Client(url)
