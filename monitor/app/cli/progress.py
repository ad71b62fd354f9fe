"""Shows the progress of a long command on a terminal."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from monitor.text import printable

_QUIET_SECONDS = 0.5  # a short job shows no bar


@contextmanager
def progress_bar(doing: str, total: float | None = None) -> Iterator[Callable[[str, float], None]]:
    """Gives a function to tell what is being done, and how much. Without a total, it only moves."""
    console, text = Console(stderr=True), TextColumn("{task.description}", markup=False)
    columns = text, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(doing, total=total, visible=False)
        timer = threading.Timer(_QUIET_SECONDS, bar.update, [task], {"visible": True})
        timer.start()
        try:
            yield lambda now, done: bar.update(task, description=printable(now), completed=done)
        finally:
            timer.cancel()
