"""One time limit for many tasks, on one timer. A timer for each slows short requests."""

import asyncio
import time
from typing import Any

Task = asyncio.Task[Any]


class Deadlines:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due: dict[Task, float] = {}  # soonest first
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> Task:
        """The current task, which is cancelled unless `end` is called in time."""
        task = asyncio.current_task()
        assert task
        self._due[task] = time.monotonic() + self._seconds
        if self._timer is None:
            self._cancel_overdue()
        return task

    def end(self, task: Task) -> bool:
        """Whether it was in time."""
        if is_late := self._due.pop(task, None) is None:
            task.uncancel()
        return not is_late

    def _cancel_overdue(self) -> None:
        self._timer = None
        for task, due in list(self._due.items()):
            if (left := due - time.monotonic()) > 0:
                self._timer = task.get_loop().call_later(left, self._cancel_overdue)
                return
            del self._due[task]
            task.cancel()
