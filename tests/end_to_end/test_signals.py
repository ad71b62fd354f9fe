"""Signals to the real process, at chosen points of its start-up and shutdown.

A `sitecustomize` module makes the process signal itself at an audit event, so no test has to guess
at timing.
"""

import os
import signal

import pytest

from tests.support.outside import ROOT
from tests.support.processes import eventually, run

pytestmark = pytest.mark.new_process

HIT = {"label": 1, "score": 0.9}

SITECUSTOMIZE = """
import os, signal, sys

signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup it would be inherited as ignored
points = {points!r}

def signal_once(event, arguments):
    for point in [p for p in points if p[0] == event and p[1] in str(arguments[:1])]:
        points.remove(point)
        os.write(2, b"signalled\\n")
        os.kill(os.getpid(), {number})

sys.addaudithook(signal_once)
"""

# An audit event, and some text of its first argument.
START_UP = {
    "first import": ("import", "typer"),
    "slow imports": ("import", "polars"),
    "opening the state": ("sqlite3.connect", ""),
}


@pytest.fixture
def signalling(tmp_path):
    """The environment of a process that gets a signal at each of these points."""

    def environment(number, *points):
        code = SITECUSTOMIZE.format(points=list(points), number=int(number))
        (tmp_path / "sitecustomize.py").write_text(code)
        return {"PYTHONPATH": os.pathsep.join(map(str, [tmp_path, ROOT]))}

    return environment


@pytest.mark.parametrize("command", ["serve", "demo"])
def test_sighups_during_start_up_cause_one_reload_once_running(serve, signalling, command):
    server = serve(command=command, env=signalling(signal.SIGHUP, *START_UP.values()))
    eventually(lambda: "config reloaded" in server.log)
    assert server.http.get("/-/ready").status_code == 200
    assert server.stop() == 0
    assert server.log.count("signalled") == len(START_UP)
    assert server.log.count("config reloaded") == 1
    assert "Traceback" not in server.log


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda n: n.name)
@pytest.mark.parametrize("point", START_UP)
def test_a_stop_during_start_up_is_clean(serve, signalling, tmp_path, number, point):
    environment = signalling(number, START_UP[point])
    server = serve("--state-dir", tmp_path / "state", env=environment, wait=False)
    assert server.process.wait(60) == 0
    assert server.log == "signalled\n"


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM], ids=lambda n: n.name)
def test_signals_all_through_shutdown_do_not_interrupt_it(serve, tmp_path, number):
    server = serve("--state-dir", tmp_path / "state")
    server.post([HIT])
    server.process.terminate()

    def has_exited():
        server.process.send_signal(number)
        return server.process.poll() is not None

    eventually(has_exited)
    assert server.process.returncode == 0
    assert server.log.endswith("stopped\n")
    assert serve("--state-dir", tmp_path / "state").scrape().value("classifier_recall", window="5m")


def test_sighup_still_ends_a_command_that_does_not_reload(signalling):
    environment = os.environ | signalling(signal.SIGHUP, START_UP["first import"])
    done = run("check", ROOT / "configs" / "minimal.yaml", env=environment)
    assert done.returncode == -signal.SIGHUP


def test_systemd_restarts_it_after_a_sighup_that_comes_before_any_handler():
    unit = (ROOT / "deploy" / "systemd" / "classifier-monitor.service").read_text()
    assert "RestartForceExitStatus=SIGHUP" in unit.splitlines()
