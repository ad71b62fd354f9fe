"""The move from format 1 is all or nothing, and records are read strictly."""

import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from monitor.errors import MonitorError
from monitor.events.crc import add_crc
from monitor.store import codec
from tests.support.outside import ROOT
from tests.support.stepped import START, Stepped

FIXTURE = Path(__file__).parent / "format_1"
OPEN = "import pathlib, sys, monitor.store.store as s; s.Store(pathlib.Path(sys.argv[1]))"
DIE_AT_THE_LAST_TABLE = (
    "import os; from monitor.store.migrations import format_2_rules;"
    "format_2_rules.transition = lambda _: os.kill(os.getpid(), 9);"
)


@pytest.fixture
def state(tmp_path):
    return shutil.copytree(FIXTURE / "state", tmp_path / "state")


def opened(state):
    return Stepped((FIXTURE / "monitor.yaml").read_text(), state, seconds=START + 910)


def contents(state):
    with closing(sqlite3.connect(state / "state.sqlite")) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


def open_in_a_process(state, prelude="", **options):
    command = [sys.executable, "-c", prelude + OPEN, state]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **options)


def test_an_upgrade_that_is_killed_leaves_format_1_whole(state):
    before = contents(state)
    assert open_in_a_process(state, DIE_AT_THE_LAST_TABLE).returncode == -signal.SIGKILL
    assert contents(state) == before
    assert opened(state).counts(model="fraud") == (280, 51, 56, 467)
    assert contents(state)[0] == (3,)


def test_an_upgrade_that_finds_no_room_says_so_and_leaves_format_1_whole(state):
    before = contents(state)
    failed = open_in_a_process(
        state, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
    )
    assert "cannot upgrade" in failed.stderr
    assert contents(state) == before
    assert opened(state).counts(model="fraud") == (280, 51, 56, 467)


def entry_at(holder, place):
    return (holder if isinstance(holder, list) else list(holder.values()))[place]


def rename_a_field(state, path):
    """In the checkpoint. References to stored arrays are kept as they are."""
    with closing(sqlite3.connect(state / "state.sqlite")) as db, db:
        *parents, key = path.split("/")
        row = "checkpoint"
        if db.execute("PRAGMA user_version").fetchone() == (3,):
            row, parents = "models", parents[2:]
        where = " WHERE name = 'fraud'" * (row == "models")
        holder = record = msgspec.msgpack.decode(
            *db.execute(f"SELECT data FROM {row}{where}").fetchone()
        )
        for parent in parents:
            holder = holder[parent] if parent in holder else entry_at(holder, int(parent))
        holder["renamed"] = holder.pop(key)
        db.execute(f"UPDATE {row} SET crc = ?, data = ?{where}", add_crc(codec.encode(record)))


@pytest.mark.parametrize(
    ("format_", "path"),
    [
        (1, "models/fraud/rules/Learned/series/0/1/test/baseline/learned"),
        (1, "models/fraud/breakdowns//windows/all/parts/0/cells/counts"),
        (3, "models/fraud/rules/Learned/series/0/test/baseline/learned"),
        (3, "models/fraud/counts/breakdowns/outcomes/0/layers/0/buckets/0/0/confusion/counts"),
    ],
)
def test_a_renamed_field_is_an_error(state, format_, path):
    if format_ == 3:
        opened(state).store.close()
    rename_a_field(state, path)
    with pytest.raises(MonitorError, match=r"is damaged .*renamed"):
        opened(state)
