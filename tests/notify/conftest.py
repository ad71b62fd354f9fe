import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Receiver(ThreadingHTTPServer):
    """A webhook on loopback. It answers with `status`, and not at all while `awake` is clear."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.status, self.attempts, self.taken = 200, 0, []
        self.awake = threading.Event()
        self.awake.set()

    def handle_error(self, *_):
        """A sender that was killed does not wait for its answer."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver, status = self.server, self.server.status
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        receiver.attempts += 1
        receiver.awake.wait()
        if status == 200:
            receiver.taken.append(body)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receivers():
    started = []

    def start():
        started.append(Receiver())
        threading.Thread(target=started[-1].serve_forever, args=[0.02], daemon=True).start()
        return started[-1]

    yield start
    for receiver in started:
        receiver.awake.set()
        receiver.shutdown()
        receiver.server_close()
