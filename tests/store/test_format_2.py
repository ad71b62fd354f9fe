"""A state directory of format 2 must open, whole, in every later release."""

import gzip
import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.released.test_state import differences
from tests.store.format_2.record import HERE, after


def test_it_shows_what_it_showed_and_goes_on(tmp_path):
    state = shutil.copytree(HERE / "state", tmp_path / "state")
    with closing(sqlite3.connect(state / "state.sqlite")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
        for table in ("checkpoint", "journal", "runs", "history", "outbox"):
            assert database.execute(f"SELECT count(*) FROM {table}").fetchone()[0], table
    recorded = json.loads(gzip.decompress((HERE / "shown.json.gz").read_bytes()))
    assert {each["name"] for each in recorded[0]["alerts"]} == {"Spike", "Worse"}
    del recorded[1]["comparisons"]  # a range had none
    # Estimates are not stored. Their method may get better, so they need only be close.
    changed = list(differences(recorded, shown := after(state)))
    from_estimates = r"\.(estimated|expected)\.|\.cases_needed: was 5\d00, is 5\d00"
    assert [each for each in changed if not re.search(from_estimates, each)] == []
    for then, now in zip(recorded, shown, strict=True):
        for name, window in then["models"]["v2"]["windows"].items():
            if estimate := window.get("estimated"):
                found = now["models"]["v2"]["windows"][name]["estimated"]
                assert found["predictions"] == estimate["predictions"]
                assert found["accuracy"] == pytest.approx(estimate["accuracy"], abs=0.05)
