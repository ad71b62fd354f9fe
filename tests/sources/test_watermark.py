"""A watermark promises that all there was to read at its time has been delivered."""

import pytest

from monitor.inputs.sources.files import tail
from monitor.inputs.sources.files.follower import Files
from tests.support.reading import mapping

ROW = '{"label": 1, "score": 0.9}'.ljust(999) + "\n"


class Watched:
    """Each delivery of rows takes a second, in which `meanwhile` is called."""

    def __init__(self, *patterns):
        self.now, self.rows, self.watermarks, self.meanwhile = 0, 0, [], lambda: None
        mappings = [mapping({"file": str(pattern)}) for pattern in patterns]
        self.files = Files(mappings, lambda: self.now)
        self.files.start(self._deliver, {})

    def _deliver(self, delivery):
        self.rows += delivery.batch.accepted
        if delivery.read_through is not None:
            self.watermarks.append((delivery.read_through, self.rows))
        else:
            self.now += 1
            self.meanwhile()


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(tail, "BLOCK_BYTES", 10 * len(ROW))


def test_the_first_watermark_follows_the_backlog_of_every_source(tmp_path):
    (tmp_path / "long").write_text(ROW * 200)
    (tmp_path / "short").write_text(ROW)
    watched = Watched(tmp_path / "long", tmp_path / "short")
    while watched.files.poll():
        pass
    assert watched.watermarks[0] == (0, 201)


def test_an_idle_source_sends_one_a_second(tmp_path):
    watched = Watched(tmp_path / "absent")
    for quarter in range(10):
        watched.now = quarter / 4
        watched.files.poll()
    assert watched.watermarks == [(0, 0), (1, 0), (2, 0)]


def test_it_advances_while_files_grow_faster_than_they_are_read(tmp_path):
    written = {}

    def write():
        for name in "ab":
            with (tmp_path / name).open("a") as file:
                file.write(ROW * 8)
        written[watched.now] = 16 * (len(written) + 1)

    watched = Watched(tmp_path / "*")
    watched.meanwhile = write
    write()
    for _ in range(100):
        watched.files.poll()
    assert len(watched.watermarks) >= 4
    assert all(rows >= written[time] for time, rows in watched.watermarks)


def test_an_unreadable_file_does_not_hold_it_back(tmp_path):
    (tmp_path / "a.xlsx").write_bytes(b"PK\x03\x04....")
    (tmp_path / "b").write_text(ROW)
    watched = Watched(tmp_path)
    while watched.files.poll():
        pass
    assert watched.watermarks[0] == (0, 1)
