"""The real command, as a user runs it."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.forked import start

COMMAND = [sys.executable, "-m", "monitor"]


def run(*arguments, **options):
    if options.keys() - {"cwd", "env"}:
        command = [*COMMAND, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "output"), Path(folder, "errors")
        process = start("monitor", arguments, *paths, **options)
        try:
            code = process.wait(120)
        finally:
            process.kill()
        return subprocess.CompletedProcess(process.args, code, *map(Path.read_text, paths))


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "no_proxy": "*"}
    command = ["sh", "-ec", script]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def eventually(look, seconds=60):
    """Wait for another process: the first result of `look` that is true."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"still {found!r} after {seconds} s"
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def json_lines(events):
    return "".join(json.dumps(event) + "\n" for event in events)


class Scrape:
    """One answer of /metrics. Labels are keywords; `class` is spelled `class_`."""

    def __init__(self, text):
        self.text = text
        self.samples = [s for f in text_string_to_metric_families(text) for s in f.samples]

    def values(self, name, **labels):
        wanted = {key.rstrip("_"): value for key, value in labels.items()}.items()
        return [s.value for s in self.samples if s.name == name and wanted <= s.labels.items()]

    def value(self, name, **labels):
        """The one matching sample's value, or None if there is none."""
        found = self.values(name, **labels)
        assert len(found) <= 1, f"{len(found)} samples of {name} match {labels}"
        return found[0] if found else None


class Server:
    """`monitor serve`, or another command that listens, on a free loopback port.

    It works in a new folder beside its log, so no two share the default state directory.
    """

    def __init__(self, log, *arguments, command="serve", env=None, **options):
        self._log = log
        listen = [] if "--listen" in arguments else ["--listen", "127.0.0.1:0"]
        options = {"cwd": tempfile.mkdtemp(dir=log.parent, prefix=".cwd-")} | options
        options["env"] = os.environ | (env or {})
        self.process = start("monitor", [command, *arguments, *listen], log, **options)
        self.http = httpx.Client(timeout=60, trust_env=False)

    def wait_until_listening(self):
        def address():
            assert self.process.poll() is None, self.log
            return re.search(r"listening on (http://[^ ]+)", self.log)

        self.url = self.http.base_url = eventually(address)[1]
        return self

    @property
    def log(self):
        return self._log.read_text()

    def post(self, events, **options):
        return self.http.post("/api/v1/events", content=json_lines(events), **options)

    def status(self):
        return self.http.get("/api/v1/status").raise_for_status().json()

    def scrape(self):
        return Scrape(self.http.get("/metrics").raise_for_status().text)

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self.http.close()
