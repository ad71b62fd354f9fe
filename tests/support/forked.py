"""Starts Python modules in processes that are forked from one which has done the slow imports.

Those take two seconds of each start. A test of start-up or exit needs `@pytest.mark.new_process`.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

is_on = False  # conftest.py turns it on, so benchmarks start new processes

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["monitor.app.cli.commands", "monitor.app.serve", "river.metrics"])


def start(module, arguments, output, errors=None, cwd=None, env=None, **options):
    """As `python -m`, writing to these paths. With more `options` for Popen it is never forked."""
    command, paths = [module, *map(str, arguments)], (output, errors or output)
    for path in paths:
        path.write_text("")
    if is_on and not options:
        return _Forked(command, paths, cwd or Path.cwd(), dict(env or os.environ))
    with paths[0].open("a") as stdout, paths[1].open("a") as stderr:
        options = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr} | options
        return subprocess.Popen([sys.executable, "-m", *command], cwd=cwd, env=env, **options)


def _run(command, paths, cwd, env):
    for descriptor, path in enumerate(paths, 1):
        with path.open("a") as file:
            os.dup2(file.fileno(), descriptor)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.argv = command
    runpy.run_module(command[0], run_name="__main__")


class _Forked:
    """It has what tests use of `subprocess.Popen`."""

    def __init__(self, command, *more):
        self._process = _CONTEXT.Process(target=_run, args=(command, *more), daemon=True)
        self._process.start()
        self.args, self.pid = command, self._process.pid

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):  # it has just ended, as Popen allows too
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
