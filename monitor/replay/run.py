"""Reads all files, then replays their events."""

import glob
import io
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from monitor.config.schema import Config, Source
from monitor.engine import intake
from monitor.engine.engine import Engine
from monitor.engine.snapshot import RejectedRow
from monitor.engine.update import Update
from monitor.errors import MonitorError
from monitor.ingest.files import read_whole
from monitor.ingest.layout import Layout
from monitor.ingest.rejections import MOST_EXAMPLES
from monitor.outputs.report import Report
from monitor.replay.settings import for_replay
from monitor.replay.spool import Spool
from monitor.store.database import open_scratch
from monitor.store.waiting import WaitingIds
from monitor.text import counted, printable

_MOST_CHANGES = 1_000_000

OnProgress = Callable[[str, float], None]  # what is being done, and the share of it that is


@dataclass
class _Rejected:
    counts: Counter[str] = field(default_factory=Counter)
    examples: list[RejectedRow] = field(default_factory=list)


def replay(paths: list[str], config: Config, progress: OnProgress = lambda *_: None) -> Report:
    with tempfile.TemporaryDirectory() as folder, closing(open_scratch()) as scratch:
        spool, rejected = Spool(Path(folder), config.monitoring), _Rejected()
        for path in paths:
            _read(path, _layout_for(path, config), spool, rejected, progress)
        if not spool.rows:
            raise MonitorError("\n".join(["no usable row", *describe_rejections(**vars(rejected))]))
        monitoring, notes = for_replay(config.monitoring, spool.timed)
        engine, waiting = Engine(monitoring, spool.timed, _MOST_CHANGES), WaitingIds(scratch)
        done = 0
        for batch in spool.batches():
            if not done:
                engine.tick(min(int(events.time[0]) for events in batch.events))
            done += batch.accepted
            engine.apply(intake.replaying(batch, engine, waiting))
            progress("replaying", done / spool.rows)
    examples = [row._replace(time=engine.now) for row in rejected.examples]
    engine.apply(Update(engine.now, rejected=rejected.counts, examples=examples))
    engine.tick(engine.now)
    return Report(engine.snapshot(), engine.sensitivities(), notes)


def describe_rejections(counts: Counter[str], examples: list[RejectedRow]) -> list[str]:
    """A line for each reason: how many, and the first of them."""
    first = {row.reason: row for row in reversed(examples)}
    lines = []
    for reason, count in counts.most_common():
        row = first.get(reason)
        example = f", such as {printable(row.source)} line {row.line}: {row.message}" if row else ""
        lines.append(f"rejected {counted(count, 'row')} ({reason}){example}")
    return lines


def _read(
    path: str, layout: Layout, spool: Spool, rejected: _Rejected, progress: OnProgress
) -> None:
    name = "standard input" if path == "-" else path
    try:
        with _opened(path) as file:
            size = Path(path).stat().st_size if path != "-" and file.seekable() else 0
            for batch in read_whole(file, layout):
                spool.add(batch)
                for example in batch.rejections.examples:
                    is_new = example.reason not in {row.reason for row in rejected.examples}
                    if is_new or len(rejected.examples) < MOST_EXAMPLES // 2:
                        rejected.examples.append(RejectedRow(0, name, *example))
                rejected.counts.update(batch.rejections.counts)
                progress(f"reading {name}", file.tell() / size if size else 0)
    except OSError as error:
        raise MonitorError(f"{printable(name)}: {error.strerror}") from None
    except MonitorError as error:
        raise MonitorError(f"{printable(name)}: {error}") from None


@contextmanager
def _opened(path: str) -> Iterator[io.BufferedReader]:
    if path == "-":
        yield cast(io.BufferedReader, sys.stdin.buffer)
    else:
        with Path(path).open("rb") as file:
            yield file


def _layout_for(path: str, config: Config) -> Layout:
    """A file that one of the config's sources would follow is read as that source is."""

    def follows(source: Source) -> bool:
        found = glob.glob(source.file or "", recursive=True)  # noqa: PTH207
        return source.file == path or Path(path).resolve() in {
            Path(each).resolve() for each in found
        }

    source = next(filter(follows, config.sources), Source())
    return Layout(config.monitoring, config.with_defaults(source), reads_time=True)
