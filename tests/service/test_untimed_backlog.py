"""The order of a backlog without timestamps may mean nothing."""

import random

import pytest

from tests.end_to_end.test_catching_up import backfilled
from tests.support.in_process import in_process
from tests.support.processes import eventually
from tests.support.stepped import FN, START, TP, Stepped

SORTED = [TP] * 1800 + [FN] * 200
SHUFFLED = random.Random(0).sample(SORTED, len(SORTED))


def firing(monitor):
    return [alert["name"] for alert in monitor.status()["alerts"] if alert["state"] == "firing"]


@pytest.mark.parametrize("dated", [[], [TP | {"timestamp": START - 60}]])
def test_default_rules_do_not_test_it_and_judge_live_rows_by_it(caplog, dated):
    backfilled(monitor := Stepped(), *dated, *SORTED)
    monitor.wait(5)
    assert firing(monitor) == []
    assert "2,000 backfilled events had no timestamp" in caplog.text
    monitor.send(*[FN] * 100)
    monitor.wait(5)
    assert firing(monitor) == ["FalseNegativeSpike"]


def test_at_a_later_start_it_is_not_tested_and_leaves_the_baseline():
    (monitor := Stepped()).send(*SHUFFLED)
    monitor.wait(60)
    backfilled(monitor, *[FN] * 2000)
    monitor.wait(5)
    assert firing(monitor) == []
    monitor.send(*[FN] * 100)
    assert monitor.status()["alerts"][0]["evidence"]["baseline"] == pytest.approx(0.1, abs=0.02)


def test_its_scores_are_no_drift():
    monitor, chance = Stepped(), random.Random(0)
    history = range(START - 20 * 86_400, START, 300)
    dated = ({"score": chance.random() / 2, "timestamp": time} for time in history)
    backfilled(monitor, *dated, *({"score": chance.random()} for _ in range(3000)))
    monitor.wait(3600)
    assert firing(monitor) == []


def test_listed_rules_take_it_in_order(caplog):
    backfilled(monitor := Stepped("alerts: [{name: Misses, spike: false_negatives}]"), *SORTED)
    assert firing(monitor) == ["Misses"]
    assert "had no timestamp, and counted as of now. If a field" in caplog.text


def test_labels_that_take_the_time_of_their_predictions_are_no_warning(caplog):
    backfilled(Stepped(), {"id": 1, "score": 0.9, "timestamp": START - 60}, {"id": 1, "label": 1})
    assert "no timestamp" not in caplog.text


def test_a_start_is_quiet_and_names_a_field_that_looks_like_the_time(tmp_path, caplog):
    lines = (f"2026-09-04T06:00:16Z,{row['score']},1\n" for row in SORTED)
    (path := tmp_path / "log.csv").write_text("created,score,label\n" + "".join(lines))
    with in_process("{}", sources=[{"file": str(path)}], state_dir=None) as monitor:
        eventually(lambda: "If the field 'created' holds their time" in caplog.text)
        assert firing(monitor) == []
