"""Settings of the interpreter, for the commands that own their process."""

import atexit
import ctypes
import gc
import os
import platform
import sys
from importlib import import_module
from types import ModuleType

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # imports, scrapes and workers make many, and few cycles
# Seconds. A thread lets go of the interpreter in most calls of NumPy or SQLite, and while another
# runs it waits this long to get it back each time. The default is 0.005.
_SWITCH_INTERVAL = 0.0002
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # as in malloc.h


class _ImportedAtFirstUse(ModuleType):
    def __getattr__(self, name: str) -> object:
        return getattr(import_module(self.__name__), name)


def shorten_imports() -> None:
    """Before river is imported. It and SciPy load large modules that we never use."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for module in "numpy.f2py", "numpy.testing", "scipy.stats", "scipy.integrate":
        package, name = module.split(".")
        vars(import_module(package)).setdefault(name, _ImportedAtFirstUse(module))


def use_one_blas_thread() -> None:
    """Before NumPy is imported. Our matrices are small, and idle BLAS threads spin."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def tune_interpreter() -> None:
    gc.freeze()  # what the imports made stays for good, and need not be searched for cycles
    atexit.register(gc.freeze)  # freeing a large state object by object takes seconds
    sys.setswitchinterval(_SWITCH_INTERVAL)


def reuse_freed_memory() -> None:
    """Before any thread starts. Else each keeps its own, and a batch gets newly cleared pages."""
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_ARENA_MAX, 1)
        set_option(_M_MMAP_THRESHOLD, 32 << 20)
        set_option(_M_TRIM_THRESHOLD, 128 << 20)
