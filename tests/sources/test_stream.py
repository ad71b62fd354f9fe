"""A pipe that cannot be opened or read is logged, and stops nothing."""

import os
import threading

from monitor.config.schema import SourceSettings
from monitor.inputs.mapping import mapping_of
from monitor.inputs.sources.stream import Stream
from tests.support.reading import mapping
from tests.support.stepped import Stepped


def test_a_pipe_that_cannot_be_opened_is_tried_again(tmp_path, caplog):
    path = tmp_path / os.fsdecode(b"pipe-\xff")
    stream, stop, deliveries = Stream(str(path), [mapping()]), threading.Event(), []
    assert caplog.text.count("cannot be read") == 1
    os.mkfifo(path)
    pipe = os.open(path, os.O_RDWR)
    os.write(pipe, b'{"label": 1, "score": 0.9}\n')
    stream.run(lambda delivery: (deliveries.append(delivery), stop.set()), {}, stop)
    os.close(pipe)
    assert [(each.source.isprintable(), each.batch.accepted) for each in deliveries] == [(True, 1)]


def test_a_stream_that_cannot_be_read_ends(tmp_path, caplog):
    folder = os.open(tmp_path, os.O_RDONLY)
    Stream(f"/dev/fd/{folder}", [mapping()]).run(lambda _: None, {}, threading.Event())
    os.close(folder)
    assert "cannot be read: Is a directory" in caplog.text


def test_a_pipe_counts_for_two_models_of_which_one_comes_with_a_reload(tmp_path):
    monitor = Stepped("{windows: [all]}")
    a, b = (mapping_of(monitor.durable.config, SourceSettings(model=name)) for name in "ab")
    os.mkfifo(path := tmp_path / "pipe")
    stream, pipe = Stream(str(path), [a]), os.open(path, os.O_RDWR)

    def read(data):
        os.write(pipe, data)
        stop = threading.Event()
        stream.run(lambda delivery: (monitor.deliver(delivery), stop.set()), {}, stop)

    read(b"label,score\n1,0.9\n0,0.")
    stream.read_as([a, b])
    read(b"1\n")
    os.close(pipe)
    assert [monitor.counts(model=name) for name in "ab"] == [(1, 0, 0, 1), (0, 0, 0, 1)]
