"""The readers without a process around them."""

import io
from typing import NamedTuple

from monitor.app.replay.run import replay
from monitor.config.loading import config_of
from monitor.config.schema import SourceSettings
from monitor.events.batch import Batch
from monitor.inputs.bodies import read_body
from monitor.inputs.files import read_whole
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.reader import Reader
from monitor.outputs.report import report_json
from monitor.times import NO_TIME, iso


class Row(NamedTuple):
    id: str | None
    model: str
    time: str | None
    label: int
    predicted: int
    values: list
    segments: list


class Result:
    def __init__(self, batches):
        found, whole = [], Batch()
        for batch in batches:
            whole.extend(batch)
        for events in whole.events:
            for at in range(len(events)):
                row = Row(
                    events.ids[at],
                    events.model,
                    None if events.time[at] == NO_TIME else iso(int(events.time[at])),
                    int(events.label[at]),
                    int(events.predicted[at]),
                    [float(each[at]) for each in events.values if each[at] == each[at]],
                    [factor.at(at).strip() for factor in events.segments[:-1]],
                )
                found.append((int(events.line[at]), row))
        self.rows = [row for _, row in sorted(found, key=lambda pair: pair[0])]
        self.rejected = dict(whole.rejections.counts)
        self.errors = whole.rejections.examples

    def column(self, name):
        return [getattr(row, name) for row in self.rows]


def mapping(source=None, **settings):
    config = config_of(settings)
    return FieldMapping(
        config.monitoring, config.with_defaults(SourceSettings(**source or {})), reads_time=True
    )


def _encoded(data):
    return data.encode() if isinstance(data, str) else data


def read(data, **settings):
    """As `report` reads a file."""
    return Result(read_whole(io.BufferedReader(io.BytesIO(_encoded(data))), mapping(**settings)))


def read_posted(data, **settings):
    return Result([read_body(_encoded(data), mapping(**settings))])


def read_in_pieces(data, size=67, **settings):
    """As `serve` reads a pipe, or a file that is still being written."""
    data, reader = _encoded(data), Reader(mapping(**settings))
    batches = [reader.feed(data[at : at + size]) for at in range(0, len(data), size)]
    return Result([*batches, reader.feed(b"", final=True)])


def report(*paths, **settings):
    return report_json(replay([str(path) for path in paths], config_of(settings)))


def counts(status, window="all", model="default", class_="1"):
    """TP, FP, FN and TN."""
    figures = status["models"][model]["windows"][window]["classes"][class_]
    return tuple(figures[key] for key in ("tp", "fp", "fn", "tn"))
