"""Crossed, banded and renamed segments, and which differ by more than chance."""

import numpy as np
import pytest
from scipy.stats import fisher_exact

from tests.alerts.watched import Watched, positives
from tests.support.reports import files_of, report, report_json
from tests.support.stepped import FN, TP, Stepped


def sizes(window, field):
    return {name: each["events"] for name, each in window["segments"][field].items()}


def test_flags_cross_band_and_rename(tmp_path):
    rows = [("EMEA", "f", 17.9), ("eu", "f", 18), ("eu", "m", 65), ("us", "m", None)]
    events = [TP | dict(zip(("site", "sex", "age"), row, strict=True)) for row in rows]
    flags = [
        "--segment",
        "site*sex",
        "--segment",
        "age",
        "--bands",
        "age=18,65",
        "--rename",
        "site:EMEA=eu",
    ]
    window = report_json(*files_of(tmp_path, events), *flags)["models"]["default"]["windows"]["all"]
    cross = " \N{MULTIPLICATION SIGN} "
    assert sizes(window, "site*sex") == {f"eu{cross}f": 2, f"eu{cross}m": 1, f"us{cross}m": 1}
    assert list(sizes(window, "age").values()) == [1, 1, 1, 1]


def test_a_rename_joins_what_was_counted_in_windows_and_history(tmp_path):
    monitor = Watched("{segments: [site], windows: [1h, 10, all]}", tmp_path)
    monitor.send(TP | {"site": "EMEA"}, FN | {"site": "eu"})
    monitor.configure("{segments: [site], windows: [1h, 10, all], rename: {site: {EMEA: eu}}}")
    monitor.send(TP | {"site": "EMEA"})
    windows = monitor.status()["models"]["default"]["windows"]
    windows |= monitor.status(since="1d")["models"]["default"]["windows"]
    assert [sizes(window, "site") for window in windows.values()] == [{"eu": 3}] * 4


def test_a_segment_that_differs_has_fishers_p_value_times_the_number_of_tests(tmp_path):
    events = [*positives(100, 0.4, site="a"), *positives(300, 0.1, site="b")]
    files = *files_of(tmp_path, [*events, *positives(300, 0.1, site="c")]), "--segment", "site"
    segments = report_json(*files)["models"]["default"]["windows"]["all"]["segments"]["site"]
    (found,) = segments["a"]["differs_from_rest"]
    assert (found["metric"], found["direction"]) == ("recall", "worse")
    one_sided = fisher_exact([[60, 40], [540, 60]], alternative="less").pvalue
    assert found["p_value"] == pytest.approx(6 * 2 * one_sided, rel=0.01)
    assert "Clearly worse" in report(*files)


@pytest.mark.long
def test_equal_segments_are_seldom_said_to_differ():
    chance, wrong = np.random.default_rng(0), 0
    for _ in range(40):
        monitor = Stepped("{segments: [site], windows: [all], alerts: []}")
        sites, missed = chance.zipf(1.3, 3000) % 60, chance.random(3000) < 0.2
        rows = zip(sites.tolist(), missed, strict=True)
        monitor.send(*((FN if miss else TP) | {"site": site} for site, miss in rows))
        wrong += any(s["differs_from_rest"] for s in monitor.window()["segments"]["site"].values())
    assert wrong <= 4
