"""The entry point. It imports little, so that signals are handled before the slow imports."""

import atexit
import gc
import os
import signal
import sys

from monitor.errors import MonitorError

_M_ARENA_MAX = -8


def main() -> None:
    command = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    if command in ("serve", "demo"):
        _handle_signals_during_start_up()
    if command in ("serve", "demo", "report", "worker"):
        # Our matrices are small, and idle BLAS threads spin. NumPy reads this when it is imported.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        _collect_garbage_less()
        _share_one_heap()
    from monitor.app.cli.commands import app

    try:
        app(prog_name="monitor")
    except MonitorError as error:
        print(f"error: {error}".replace("\n", "\n       "), file=sys.stderr)
        sys.exit(2)


def _collect_garbage_less() -> None:
    """Imports make many objects and few cycles. This saves a fifth of a small report's time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # or the interpreter searches them all again as it exits


def _share_one_heap() -> None:
    """glibc gives each thread a heap, so what one read has freed would be of no use to the next.

    With all reads at once at the default limits, the peak is 980 MB with this and 1,180 MB without.
    """
    import ctypes

    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)


def _handle_signals_during_start_up() -> None:
    """Until `monitor.app.serve` takes over, SIGHUP stays pending and SIGTERM or SIGINT exits."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    for number in (signal.SIGTERM, signal.SIGINT):
        # No event has been accepted yet, and stored state survives an exit at any point.
        # SystemExit would not do: a library that is being imported can swallow or wrap it.
        signal.signal(number, lambda *_: os._exit(0))
