"""The real `monitor serve` with stored state, and how its results are printed."""

import os
import re
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from monitor.store import codec
from tests.support.processes import Server, eventually

RUNS = 3


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


class Monitor(Server):
    """With the default clock, windows and rules. It follows the files that `follow` shows it."""

    def __init__(self, folder, *flags):
        self.folder = folder
        flags += ("--state-dir", folder / "state", "--segment", "region")
        super().__init__(folder / "log", folder / "*.jsonl", *flags)
        self.wait_until_listening()
        eventually(lambda: self.http.get("/-/ready").is_success)

    def follow(self, path):
        """Seconds from the file's appearance until all of it is counted and stored."""
        began = time.perf_counter()
        (link := self.folder / path.name).symlink_to(path)
        while self.stored_offset(link) < path.stat().st_size:
            assert self.process.poll() is None, self.log
            time.sleep(0.02)
        return time.perf_counter() - began

    def stored_offset(self, path):
        """Read from the store, since scrapes this frequent would be a load of their own."""
        with closing(sqlite3.connect(self.folder / "state" / "state.sqlite")) as store:
            rows = store.execute("SELECT data FROM positions WHERE source LIKE 'file:%'").fetchall()
        positions = [codec.decode(data) for (data,) in rows]
        return sum(each["offset"] for each in positions if each["path"] == os.fsencode(path))

    def peak_megabytes(self):
        return peak_megabytes(self)


def peak_megabytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


@contextmanager
def fresh_monitor(*flags):
    with scratch() as folder, closing(Monitor(folder, *flags)) as monitor:
        yield monitor


def medians(measure, runs=RUNS):
    """Of each figure that `measure` returns. Measuring them in turn evens out a busy machine."""
    return [statistics.median(each) for each in zip(*(measure() for _ in range(runs)), strict=True)]


def show(work, figures, result, at_least=None, at_most=None, unit="x"):
    target = ""
    if at_least or at_most:
        holds = result >= at_least if at_least else result <= at_most
        bound = f"at least {at_least:g}" if at_least else f"at most {at_most:g}"
        target = f"{bound}{unit}: {'met' if holds else 'MISSED'}"
    print(f"{work:<40} {figures:<38} {f'{result:.2f}{unit}':>10}  {target}", flush=True)


def rates(ours, theirs):
    return f"{ours:,.0f}/s against {theirs:,.0f}/s"
