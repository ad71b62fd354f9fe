"""Settings of the interpreter, for the commands that own their process."""

import atexit
import ctypes
import gc
import platform
import sys
from importlib import import_module
from types import ModuleType

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # imports, scrapes and workers make many, and few cycles
# Seconds. A thread lets go of the interpreter in most calls of NumPy or SQLite, and while another
# runs it waits this long to get it back each time. The default is 0.005.
_SWITCH_INTERVAL = 0.0002
_M_ARENA_MAX = -8  # as in malloc.h


class _ImportedAtFirstUse(ModuleType):
    def __getattr__(self, name: str) -> object:
        return getattr(import_module(self.__name__), name)


def shorten_imports() -> None:
    """Before river is imported. Two metrics of its own that we never use load much of SciPy."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    scipy = import_module("scipy")
    for name in "stats", "integrate":
        vars(scipy).setdefault(name, _ImportedAtFirstUse(f"scipy.{name}"))


def tune_interpreter() -> None:
    gc.freeze()  # what the imports made stays for good, and need not be searched for cycles
    atexit.register(gc.freeze)  # freeing a large state object by object takes seconds
    sys.setswitchinterval(_SWITCH_INTERVAL)


def share_freed_memory() -> None:
    """Among all threads, of which none may have been started yet. Else each keeps its own."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
