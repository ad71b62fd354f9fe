import gzip
import os
import shutil
import sys
import threading

import polars as pl
import psutil
import pytest

from monitor.config.schema import SourceSettings
from monitor.inputs import reader
from monitor.inputs.mapping import mapping_of
from monitor.inputs.sources.files import listing, rotation, sender, source, tail
from monitor.inputs.sources.files.follower import Files
from monitor.inputs.sources.files.source import GRACE_SECONDS
from tests.support.following import EVERY_ROW, counted_rows
from tests.support.processes import json_lines
from tests.support.reading import mapping
from tests.support.stepped import Stepped

# The join would hide a row that is read twice.


class Follower:
    def __init__(self, folder, pattern):
        self.folder, self._source, self.monitor = (
            folder,
            SourceSettings(file=str(folder / pattern)),
            None,
        )
        self.start()

    def start(self):
        self.monitor = Stepped(EVERY_ROW, self.folder / ".state")
        durable = self.monitor.durable
        self.files = Files([mapping_of(durable.config, self._source)], lambda: self.monitor.seconds)
        self.files.start(self.monitor.deliver, durable.positions)

    def stop(self):
        self.files.close()
        self.monitor.store.close()

    def poll(self):
        while self.files.poll():
            pass
        assert not self.monitor.status("none")["rejected"]
        return counted_rows(self.monitor)


@pytest.fixture
def follow(tmp_path):
    followers = []

    def follow(pattern):
        followers.append(Follower(tmp_path, pattern))
        return followers[-1]

    yield follow
    for follower in followers:
        follower.stop()


@pytest.fixture
def log(tmp_path):
    return tmp_path / "events.log"


def events(*numbers):
    return json_lines({"label": 1, "score": 0.9, "n": number} for number in numbers)


def table(*numbers):
    return "label,score,n\n" + "".join(f"1,0.9,{number}\n" for number in numbers)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.mark.parametrize("later", [(4, 5), (4, 5, 6), (4, 5, 6, 7)])
def test_truncated_and_written_again_between_polls(follow, log, later):
    log.write_text(events(1, 2, 3))
    follower = follow("events.log")
    follower.poll()
    log.write_text(events(*later))
    assert follower.poll() == [1, 2, 3, *later]


def test_a_table_replaced_under_the_same_header_while_stopped(follow, log):
    log.write_text(table(1, 2, 3))
    follower = follow("events.log")
    follower.poll()
    follower.stop()
    log.unlink()
    log.write_text(table(4, 5, 6, 7, 8))
    follower.start()
    assert follower.poll() == [1, 2, 3, 4, 5, 6, 7, 8]


@pytest.mark.parametrize("pattern", ["events.log", "events.log*"])
@pytest.mark.parametrize("is_stopped", [False, True])
@pytest.mark.parametrize("method", ["rename", "copytruncate", "compress"])
def test_rotation_with_a_last_write_to_the_old_file(follow, log, pattern, is_stopped, method):
    log.write_text(events(1, 2))
    follower, old = follow(pattern), log.with_suffix(".log.1")
    follower.poll()
    if is_stopped:
        follower.stop()
    append(log, events(3))
    if method == "rename":
        log.rename(old)
    elif method == "copytruncate":
        shutil.copy(log, old)
    else:
        old.with_suffix(".1.gz").write_bytes(gzip.compress(log.read_bytes()))
        log.unlink()
    log.write_text(events(4))
    if is_stopped:
        follower.start()
    assert follower.poll() == [1, 2, 3, 4]
    follower.monitor.wait(2 * GRACE_SECONDS)
    append(log, events(5))
    assert follower.poll() == follower.poll() == [1, 2, 3, 4, 5]


def test_a_writer_that_keeps_the_rotated_file_open_loses_nothing(follow, log):
    log.write_text(events(1))
    follower = follow("events.log")
    follower.poll()
    log.rename(old := log.with_suffix(".old"))
    log.write_text(events(2))
    follower.poll()
    append(old, events(3))
    follower.poll()
    follower.monitor.wait(GRACE_SECONDS + 1)
    assert follower.poll() == [1, 2, 3]


def test_a_file_replaced_by_a_longer_version_of_itself(follow, log):
    log.write_text(table(1, 2))
    follower = follow("events.log")
    follower.poll()
    log.with_suffix(".tmp").write_text(table(1, 2, 3))
    log.with_suffix(".tmp").replace(log)
    assert follower.poll() == [1, 2, 3]


@pytest.mark.parametrize("text", [events(1, 23), table(1, 23)])
def test_a_file_written_byte_by_byte_with_restarts_between(follow, log, text):
    follower = follow("events.log")
    for index, character in enumerate(text):
        append(log, character)
        seen = follower.poll()
        if index % 7 == 0:
            follower.stop()
            follower.start()
    assert seen == [1, 23]


def test_a_glob_picks_up_new_files_of_any_format(follow, tmp_path):
    follower = follow("**/*.*")
    assert follower.poll() == []
    (tmp_path / "day").mkdir()
    (tmp_path / "day" / "a.jsonl").write_text(events(1))
    (tmp_path / "b.csv").write_text(table(2))
    (tmp_path / "c.csv.gz").write_bytes(gzip.compress(table(3).encode()))
    (tmp_path / "d.json").write_text('[{"label": 1, "score": 0.9, "n": 4}]')
    pl.DataFrame({"label": [1], "score": [0.9], "n": [5]}).write_parquet(tmp_path / "e.parquet")
    assert follower.poll() == [1, 2, 3, 4, 5]
    follower.stop()
    follower.start()
    assert follower.poll() == [1, 2, 3, 4, 5]


def test_two_files_with_the_same_content_both_count(follow, tmp_path):
    follower = follow("*.csv")
    for name in ("monday.csv", "tuesday.csv"):
        (tmp_path / name).write_text(table(1))
        follower.poll()
    assert follower.poll() == [1, 1]


def test_a_last_row_without_its_line_feed_waits_and_the_log_says_so(follow, log, caplog):
    log.write_text(table(1, 2).strip())
    os.utime(log, (0, 0))
    follower = follow("events.log")
    assert follower.poll() == follower.poll() == [1]
    assert caplog.text.count("once a line feed follows") == 1
    append(log, "3\n")
    assert follower.poll() == [1, 23]


def test_a_last_object_needs_no_line_feed(follow, log):
    log.write_text(events(1).strip())
    follower = follow("events.log")
    assert follower.poll() == [1]
    append(log, "\n" + events(2, 3).strip())
    assert follower.poll() == [1, 2, 3]


def test_an_unreadable_file_is_named_once_and_the_others_go_on(follow, tmp_path, caplog):
    (tmp_path / "a.xlsx").write_bytes(b"\xd0\xcf\x11\xe0...." + os.urandom(100))
    (tmp_path / "b.csv").write_text(table(1))
    follower = follow("*.*")
    assert follower.poll() == follower.poll() == [1]
    assert caplog.text.count("save it as .xlsx or CSV") == 1


def test_a_name_that_is_not_utf_8_is_read_resumed_and_shown(follow, tmp_path):
    (path := tmp_path / os.fsdecode(b"caf\xe9\n.log")).write_text(events(1))
    follower = follow("*.log")
    assert follower.poll() == [1]
    follower.stop()
    append(path, events(2))
    follower.start()
    assert follower.poll() == [1, 2]
    append(path, "oops\n")
    follower.files.poll()
    (rejected,) = follower.monitor.status()["recent_rejections"]
    assert rejected["source"].isprintable() and "caf" in rejected["source"]


def test_odd_entries_of_a_folder_are_passed_over(follow, tmp_path):
    os.mkfifo(tmp_path / "pipe.log")
    (tmp_path / "loop.log").symlink_to("loop.log")
    (tmp_path / "folder.log").mkdir()
    (tmp_path / "events.log").write_text(events(1))
    assert follow("*.log").poll() == [1]


def test_a_name_that_cannot_be_looked_up_matches_nothing(follow):
    assert follow("x" * 300).poll() == []


def test_an_unforeseen_error_in_one_file_is_logged_once(follow, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(tail, "read_whole", lambda *_, **__: 1 / 0)
    pl.DataFrame({"label": [1], "score": [0.9], "n": [5]}).write_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text(table(1))
    follower = follow("*.*")
    assert follower.poll() == follower.poll() == [1]
    assert [record.exc_info[0] for record in caplog.records if record.levelname == "ERROR"] == [
        ZeroDivisionError
    ]


def test_a_block_that_is_set_aside_is_not_read_again(follow, log, monkeypatch):
    log.write_text(events(1, 2))
    follower = follow("events.log")
    with monkeypatch.context() as patch:
        patch.setattr(reader, "decode_objects", lambda *_: 1 / 0)
        follower.files.poll()
    follower.stop()
    append(log, events(3))
    follower.start()
    follower.files.poll()
    assert follower.monitor.status()["rejected"] == {"internal_error": 2}
    assert list(follower.monitor.window()["segments"]["n"]) == ["3"]


def test_a_gzip_file_is_read_while_it_is_written(follow, log):
    follower = follow("events.log")
    with gzip.open(log, "wt") as file:
        file.write(table(1, 2))
        file.flush()
        assert follower.poll() == [1, 2]
        file.write("1,0.9,3")
    assert follower.poll() == [1, 2, 3]


class TestManyFiles:
    """With limits so low that a few dozen files are many."""

    @pytest.fixture(autouse=True)
    def low_limits(self, monkeypatch):
        monkeypatch.setattr(source, "MOST_OPEN", 4)
        monkeypatch.setattr(listing, "FEW_FILES", 4)
        monkeypatch.setattr(rotation, "_CANDIDATES", 4)
        monkeypatch.setattr(rotation, "MOST_RETIRED", 4)
        monkeypatch.setattr(sender, "_MOST_BATCHES", 4)

    @staticmethod
    def fill(folder, numbers):
        folder.mkdir(exist_ok=True)
        for number in numbers:
            (path := folder / f"capture.{number:03}.jsonl").write_text(events(number))
            os.utime(path, (number, number))
        os.utime(folder, (0, 0))

    @staticmethod
    def calls(work):
        """Of any function, by the code that follows files."""
        count = 0

        def note(frame, event, _):
            nonlocal count
            count += event in ("call", "c_call") and "/sources/files/" in frame.f_code.co_filename

        sys.setprofile(note)
        try:
            work()
        finally:
            sys.setprofile(None)
        return count

    def test_the_work_is_linear(self, tmp_path):
        def work(files):
            self.fill(folder := tmp_path / str(files), range(files))
            follower = Follower(folder, "*.jsonl")
            reading = self.calls(follower.files.poll)
            follower.stop()
            restarting = self.calls(lambda: (follower.start(), follower.files.poll()))
            self.fill(folder, range(files, 2 * files))
            for number in range(files):
                (folder / f"capture.{number:03}.jsonl").unlink()
            follower.monitor.wait(1)
            replacing = self.calls(follower.files.poll)
            assert follower.poll() == list(range(2 * files))
            follower.monitor.wait(GRACE_SECONDS + 1)
            follower.poll()
            stored = [key for key in follower.monitor.durable.positions if key.startswith("file:")]
            assert len(stored) == files + rotation.MOST_RETIRED
            follower.stop()
            return reading, restarting, replacing

        assert all(many < 4.4 * few for few, many in zip(work(15), work(60), strict=True))

    def test_few_are_open_at_any_time(self, tmp_path):
        self.fill(tmp_path, range(20))
        files, held = Files([mapping({"file": str(tmp_path)})]), []
        files.start(lambda _: held.append(psutil.Process().num_fds()), {})
        while files.poll():
            pass
        files.close()
        assert len(held) > 5 and max(held) - held[0] < source.MOST_OPEN

    def test_a_stop_does_not_wait_for_the_rest(self, tmp_path):
        self.fill(tmp_path, range(20))
        stop, delivered = threading.Event(), []
        files = Files([mapping({"file": str(tmp_path)})])
        files.run(lambda delivery: (delivered.append(delivery), stop.set()), {}, stop)
        assert [(each.batch.accepted, each.read_through) for each in delivered] == [(4, None)]

    def test_small_files_keep_their_order_names_and_lines(self, follow, tmp_path):
        texts = {
            "a.jsonl": '\n\n{"id": 1, "score": 0.9}\n{"id": 1, "label": 0}\n{"score": "high"}\n',
            "b.csv": "id,label\n1,1\n2,perhaps\n",
        }
        (folder := tmp_path / "day").mkdir()
        for number, (name, text) in enumerate(texts.items()):
            (folder / name).write_text(text)
            os.utime(folder / name, (number, number))
        follower = follow("day")
        follower.files.poll()
        assert follower.files._sender.deliveries == 1
        assert follower.monitor.counts() == (1, 0, 0, 0)
        rejected = follower.monitor.durable.snapshot().recent_rejections
        places = {(os.path.relpath(row.source, folder), row.line) for row in rejected}
        assert places == {("a.jsonl", 5), ("b.csv", 3)}

    def test_a_quiet_folder_is_seldom_listed_and_nothing_is_missed(self, follow, tmp_path):
        self.fill(folder := tmp_path / "day", range(40))
        follower, expected = follow("day"), list(range(40))
        assert follower.poll() == expected
        follower.monitor.wait(0.01)
        assert self.calls(follower.files.poll) < 40
        append(folder / "capture.000.jsonl", events(40))
        assert follower.poll() == expected
        follower.monitor.wait(0.04)
        assert follower.poll() == [*expected, 40]
        (folder / "new.jsonl").write_text(events(41))
        follower.monitor.wait(0.01)
        assert follower.poll() == [*expected, 40, 41]

    @pytest.mark.parametrize("change", ["rename", "move", "compress", "replace"])
    def test_closed_files_are_known_again(self, follow, tmp_path, change):
        self.fill(tmp_path / "a", range(20))
        (tmp_path / "b").mkdir()
        follower = follow("*/*")
        follower.poll()
        for number, path in enumerate(sorted((tmp_path / "a").iterdir())[:16]):
            text = path.read_text() + events(20 + number)
            if change == "compress":
                path.with_suffix(".jsonl.gz").write_bytes(gzip.compress(text.encode()))
                path.unlink()
            elif change == "replace":
                path.with_suffix(".tmp").write_text(text)
                path.with_suffix(".tmp").replace(path)
            else:
                path.write_text(text)
                path.rename(tmp_path / ("a" if change == "rename" else "b") / f"done{number}")
        follower.monitor.wait(1)
        assert follower.poll() == list(range(36))
