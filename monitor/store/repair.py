"""Builds a new database from all that is sound in a damaged state directory."""

import os
import shutil
import sqlite3
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import numpy as np

from monitor.config.monitoring import Monitoring
from monitor.engine.checkpoint import Checkpoint
from monitor.engine.engine import Engine
from monitor.engine.model import ModelState
from monitor.engine.models import EngineOptions
from monitor.errors import MonitorError
from monitor.events.crc import verify_crc
from monitor.events.feed import FeedCounts
from monitor.join.entries import Entries
from monitor.join.runs import store as runs
from monitor.join.runs.encoding import Rows
from monitor.store import checksums, codec, journal
from monitor.store.arrays import StoredArrays
from monitor.store.database import (
    FILE_NAME,
    FORMAT,
    DamagedStore,
    connect,
    create_tables,
    existing,
    format_of,
    has_files_of_lost_commits,
    keep_private,
    read_only,
    sync,
)
from monitor.store.history.archive import history_grid
from monitor.store.migrations.upgrade import upgrade
from monitor.store.number_file import LAST_COMMIT, UNSAVED_TIME, NumberFile
from monitor.store.reconfiguring import pending_in
from monitor.store.salvage import DAMAGE, copy_sound_rows
from monitor.store.store import locked
from monitor.text import counted
from monitor.times import NEVER, NO_TIME, iso

_FILES = FILE_NAME, f"{FILE_NAME}-wal", f"{FILE_NAME}-shm", runs.FOLDER_NAME


def repair(directory: Path) -> tuple[list[str], Path | None]:
    """Returns what was lost, and the folder with the damaged files. If nothing was, it is None."""
    path = existing(directory, may_be_missing=True)
    draft, lock = directory / "unfinished-repair", locked(directory, " first")
    try:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(0o700)
        (draft / runs.FOLDER_NAME).mkdir()
        with closing(connect(draft / FILE_NAME)) as db:
            if not (lost := _rebuild(path, db, draft)):
                return [], None
            number = journal.last_number(db)
        sync(*draft.rglob("*"))
        today = time.strftime("%Y-%m-%d", time.gmtime())
        aside = Path(tempfile.mkdtemp(prefix=f"damaged-{today}-", dir=directory))
        for source, target in (directory, aside), (draft, directory):
            for name in filter(lambda name: (source / name).exists(), _FILES):
                (source / name).rename(target / name)
        NumberFile(directory, LAST_COMMIT).set(number)
        NumberFile(directory, UNSAVED_TIME).set(0)
        keep_private(directory)
        sync(aside, directory)
        _give_to_owner(directory)
        return lost, aside
    except (OSError, sqlite3.OperationalError) as error:
        problem = f"cannot repair {directory}: {error}"
        raise MonitorError(f"{problem}. It needs room for a second {FILE_NAME}") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        lock.release()


def _give_to_owner(directory: Path) -> None:
    """After a repair by root, the monitor's own user could not read the new files."""
    owner, names = directory.stat(), (*_FILES, LAST_COMMIT, UNSAVED_TIME)
    for path in *(directory / name for name in names), *directory.glob(f"{runs.FOLDER_NAME}/*"):
        with suppress(OSError):
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _rebuild(path: Path, db: sqlite3.Connection, draft: Path) -> list[str]:
    create_tables(db)
    lost, is_present_format = list[str](), False  # earlier ones do not number their commits
    try:
        with closing(read_only(path)) as source:
            source.execute("PRAGMA writable_schema = ON")  # or a file cut short is refused whole
            if 0 < (version := format_of(source, path)) < FORMAT:
                source.backup(db)
                _upgrade(db, version, path, draft)
            else:
                lost, is_present_format = copy_sound_rows(source, db), True
    except (*DAMAGE, FileNotFoundError, DamagedStore) as error:
        lost = [f"all of {FILE_NAME}, which cannot be read ({getattr(error, 'problem', error)})"]
    has_lost_tail = journal.last_number(db) < NumberFile(path.parent, LAST_COMMIT).value
    has_lost_tail |= is_present_format and has_files_of_lost_commits(db, path)
    if has_lost_tail:
        lost.append(
            "the latest commits. Files, queries and Kafka are read again from their stored "
            "positions; events that came by HTTP since are gone"
        )
    lost += _link_sound_runs(db, path.parent, draft)
    lost += _restore_engine(db, draft, has_lost_tail)
    db.execute("DELETE FROM checksums")
    checksums.keep_up(db)
    return lost


def _upgrade(db: sqlite3.Connection, version: int, path: Path, draft: Path) -> None:
    try:
        upgrade(db, version, draft)
    except DAMAGE as error:
        problem = f"{path} is damaged ({error}), and of the earlier format {version}"
        raise MonitorError(f"{problem}, where only the join's files can be repaired") from None


def _link_sound_runs(db: sqlite3.Connection, directory: Path, draft: Path) -> Iterator[str]:
    in_files = runs.in_files(db)
    for (number,) in db.execute("SELECT id FROM runs").fetchall():
        name = f"{runs.FOLDER_NAME}/{number}.run"
        if (draft / name).exists():  # the upgrade from format 1 made it
            continue
        try:
            runs.stored_run(db, directory, number)
        except DAMAGE as error:
            yield f"the ids of one run ({error})"
            db.execute("DELETE FROM runs WHERE id = ?", (number,))
        else:
            if number in in_files:
                (draft / name).hardlink_to(directory / name)
    db.execute("DELETE FROM taken WHERE id NOT IN (SELECT id FROM runs)")


def _restore_engine(db: sqlite3.Connection, directory: Path, has_lost_tail: bool) -> Iterator[str]:
    """Applies the journal to what is left of the checkpoint, and stores the result as a new one."""
    checkpoint, lost = _sound_checkpoint(db)
    yield from lost
    engine = Engine(checkpoint or Monitoring(), EngineOptions(history=history_grid))
    expected, gaps = journal.first_number(db) + 1, []
    for number, *entry in db.execute("SELECT id, crc, data FROM journal ORDER BY id").fetchall():
        since, is_after_a_gap = engine.now, number != expected
        if is_after_a_gap:
            after = "the start" if since == NO_TIME else iso(since)
            yield f"the events of {counted(number - expected, 'command')} after {after}"
        expected = number + 1
        with suppress(KeyError):  # it names a model that was lost
            engine.apply(journal.command_of(*entry))
        gaps += [(since, engine.now)] * is_after_a_gap
    stored, store = journal.Journal(db), runs.RunStore(db, directory)
    if gaps or has_lost_tail:
        store.rewrite(partial(_without_uncounted, gaps + [(engine.now, NEVER)] * has_lost_tail))
    if not db.execute("SELECT 1 FROM positions WHERE source = 'workers'").fetchone():
        yield from _count_pending(engine.checkpoint().feed, store)
    stored.last_number = expected
    stored.request_checkpoint()
    db.execute("CREATE TEMP TABLE old_arrays AS SELECT id FROM arrays")
    with stored.written(engine.checkpoint), store.written():
        db.execute("DELETE FROM arrays WHERE id IN old_arrays")
    store.abandon_merge()


def _sound_checkpoint(db: sqlite3.Connection) -> tuple[Checkpoint | None, list[str]]:
    arrays, lost = StoredArrays(db), []
    names = [name for (name,) in db.execute("SELECT name FROM models ORDER BY rowid")]
    try:
        (row,) = db.execute("SELECT crc, data FROM checkpoint").fetchall()
        plain = codec.decode(verify_crc(*row), arrays.load)
        inline, plain["models"] = plain["models"], {}
        checkpoint = codec.convert(plain, Checkpoint)
    except DAMAGE:
        if journal.ORIGIN not in names:
            had_one = bool(names) or journal.needs_checkpoint(db)
            return None, ["the checkpoint, with all windows"] * had_one
        _, config = codec.decode(journal.model_row(db, journal.ORIGIN))
        checkpoint = Checkpoint(Monitoring.model_validate(config))
        inline = dict.fromkeys(name for name in names if name != journal.ORIGIN)
        lost.append("the counters of the label feed, comparisons, and the list of past alerts")
    for name, plain in inline.items():
        try:
            plain = plain or codec.decode(journal.model_row(db, name), arrays.load)
            checkpoint.models[name] = state = codec.convert(plain, ModelState)
            checkpoint.now = max(checkpoint.now, state.now)
            if lost and state.last_label is not None:  # so that it counts as having had events
                checkpoint.feed[name, "pending", "prediction"] += 0
        except DAMAGE:
            lost.append(f"the windows and alerts of model {name}; its history and ids are kept")
            checkpoint.now += 1  # so that it takes no correction of what it never counted
    return checkpoint, lost


def _without_uncounted(gaps: list[tuple[int, int]], rows: Rows) -> Rows:
    """A correction must not take from the windows what a lost command never put there."""
    entries = Entries.restored(rows)
    for since, until in gaps:
        times = np.maximum(entries.counted_at, entries.prediction.counted_at)
        entries = entries.where((times <= since) | (times >= until))
    return entries.save()


def _count_pending(feed: FeedCounts, store: runs.RunStore) -> Iterator[str]:
    """Ids that were lost count as expired."""
    found: FeedCounts = Counter()
    for rows in store.all_rows():
        found.update(pending_in(rows))
    for key in sorted({*found, *(key for key in feed if key[1] == "pending")}):
        model, _, side = key
        if (missing := feed[key] - found[key]) > 0:
            feed[model, "expired", side] += missing
            yield counted(missing, f"waiting {side}") + f" of model {model}" * bool(model)
        feed[key] = found[key]
