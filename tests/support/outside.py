"""Programs and data that are not part of the project."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
_SHARED_DATA = ROOT.parent / "shared" / "data"


def program(*names):
    """The path of the first of these programs that is installed. Only a user's machine may skip."""
    for name in names:
        if path := shutil.which(name):
            return path
    if os.environ.get("CI"):
        pytest.fail(f"{names[0]} is not installed, and CI may not skip")
    pytest.skip(f"{names[0]} is not installed")


def public_data(name):
    """A file of real predictions, which is not kept in the repository."""
    return next(_SHARED_DATA.rglob(name), None) or pytest.skip(f"{name} is not in ../shared/data")
