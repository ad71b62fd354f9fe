"""Describes a file that a listing found."""

from typing import NamedTuple

from monitor.inputs.files import View
from monitor.inputs.partitions import Partition


class StoredFile(NamedTuple):
    """A local file or an object, with what its folders or its table's log say about its rows."""

    path: str  # or URL
    partition: Partition = ()
    modified: float = 0
    e_tag: str = ""  # of an object; it changes with the content
    view: View | None = None
