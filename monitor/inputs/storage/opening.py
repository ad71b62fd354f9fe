"""Opens files for reading. Objects are downloaded to temporary files, a few at a time."""

import io
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import cast

from monitor.config.urls import is_url
from monitor.inputs.storage.buckets import download
from monitor.inputs.storage.stored_file import StoredFile

DOWNLOADS_AT_A_TIME = 8

Open = Callable[[], io.BufferedReader]  # its caller closes the file


def open_file(file: StoredFile) -> io.BufferedReader:
    if not is_url(file.path):
        return open(file.path, "rb")  # noqa: PTH123
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        download(file, copy)
        copy.seek(0)
    except BaseException:
        copy.close()
        raise
    return cast(io.BufferedReader, copy)


def in_turn(files: Iterable[StoredFile]) -> Generator[tuple[StoredFile, Open], None, None]:
    """Each file, with a function that opens it. The next objects are already on their way."""
    pool, files = ThreadPoolExecutor(DOWNLOADS_AT_A_TIME), iter(files)
    ahead: deque[tuple[StoredFile, Future[io.BufferedReader] | None]] = deque()
    try:
        while True:
            for file in islice(files, DOWNLOADS_AT_A_TIME - len(ahead)):
                ahead.append((file, pool.submit(open_file, file) if is_url(file.path) else None))
            if not ahead:
                return
            file, coming = ahead.popleft()
            yield file, coming.result if coming else partial(open_file, file)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
