import pytest
from scipy.stats import binomtest

from monitor.times import SECOND
from tests.alerts.watched import MIDNIGHT, Watched, positives
from tests.support.stepped import FN, FP, TN, TP

DAY = 86_400


def spike(rule="", top="", kind="false_negatives"):
    return f"{top}\nalerts: [{{name: Spike, spike: {kind}, {rule}}}]"


GIVEN = "baseline: 0.1, false_alarm_every: 50000"


def test_with_no_config_every_model_learns_and_then_pages():
    monitor = Watched()
    monitor.send(*positives(300, 0.1, model="a"))
    assert monitor.state == "learning"
    monitor.send(*positives(1500, 0.1, model="a"))
    assert monitor.state == "ok"
    monitor.send(*positives(1000, 0.5, model="b"), *positives(200, 0.5, model="a"))
    (page,) = monitor.changes
    assert (page.subject.name, page.subject.model) == ("FalseNegativeSpike", "a")
    assert page.evidence["baseline"] == pytest.approx(0.1, abs=0.003)


def test_a_rare_miss_is_still_being_learned_after_many_cases():
    monitor = Watched()
    monitor.send(*positives(2000, 0.005))
    assert monitor.state == "learning"


def test_a_page_carries_its_evidence():
    own = ", labels: {team: risk}, annotations: {runbook: 'https://example.com/spike'}"
    monitor = Watched(spike(GIVEN + own, "segments: [region, app]"))
    monitor.send(*(TP | {"region": "us", "app": "web", "id": f"old{n}"} for n in range(500)))
    monitor.wait(3600)
    for number in range(30):
        healthy = [TP | {"region": "us", "app": "web"}]
        monitor.send(FN | {"region": "eu", "app": "web", "id": f"m{number}"}, *healthy, TN)
        monitor.wait(1)
    (page,) = monitor.changes
    evidence, misses = page.evidence, page.evidence["misses"]
    cases = 2 * misses - 1
    interval = binomtest(misses, cases).proportion_ci(method="wilson")
    assert page.event == 500 + 3 * misses - 2
    assert evidence == {
        "misses": misses,
        "cases": cases,
        "expected": pytest.approx(cases / 10),
        "baseline": 0.1,
        "rate": misses / cases,
        "rate_interval": pytest.approx(list(interval)),
        "began": "2030-01-05T10:00:00Z",
        "segments": [
            {"field": "region", "segment": "eu", "misses": misses, "cases": misses},
        ],  # `app` has one value, which is the whole model
        "metric": "false_negative_rate",
        "by_prediction": False,
        "ids": [f"m{number}" for number in range(misses - 5, misses)],
    }
    assert page.summary.startswith(f"{misses} false negatives in {cases} labeled positives, where")
    assert page.labels == {"team": "risk"}
    assert page.annotations == {"runbook": "https://example.com/spike"}


def test_no_data_is_not_recovery():
    monitor = Watched(spike(GIVEN))
    assert monitor.states == {}
    monitor.send(*positives(100, 0.5))
    monitor.wait(400 * DAY)
    monitor.send(*[TN] * 5000)
    assert monitor.story == ["firing"]
    monitor.send(*positives(1000, 0.1))
    assert (monitor.story, monitor.state) == (["firing", "resolved"], "ok")


def test_a_long_silence_does_not_page_under_a_short_budget():
    monitor = Watched(spike("baseline: 0.1, false_alarm_every: 1h"))
    monitor.send(TP)
    monitor.wait(365 * DAY)
    monitor.send(TP, FN, TP)
    assert monitor.story == []


def test_false_positives_are_counted_among_negatives():
    monitor = Watched(spike(GIVEN, kind="false_positives"))
    monitor.send(*[FN] * 200, *[TN] * 200)
    assert monitor.story == []
    monitor.send(*[FP] * 20)
    assert "false positives in" in monitor.changes[0].summary


def test_each_segment_is_judged_by_itself():
    monitor = Watched(spike(GIVEN + ", per: region", "segments: [region]"))
    monitor.send(*positives(2000, 0.05, region="us"), *positives(60, 0.5, region="eu"))
    monitor.send(TN | {"region": "asia"})
    assert monitor.states == {"us": "ok", "eu": "firing", "asia": "no_data"}


def test_each_class_is_judged_against_the_rest():
    monitor = Watched(spike(GIVEN, "classes: [a, b, c]"))
    monitor.send(*[{"label": "a", "prediction": "a"}, {"label": "b", "prediction": "c"}] * 30)
    assert [change.subject.class_name for change in monitor.changes] == ["b"]


def test_classes_share_a_budget_in_time():
    def misses_to_page(rule):
        monitor = Watched(spike(f"baseline: 0.1, {rule}", "classes: [a, b, c]"))
        for _ in range(30):
            monitor.send(*[{"label": "a", "prediction": "a"}] * 50)
            monitor.wait(DAY)
        monitor.send(*[{"label": "a", "prediction": each} for each in "aaab" * 100])
        return monitor.changes[0].evidence["misses"]

    shared = misses_to_page("false_alarm_every: 30d")
    assert shared == misses_to_page("class: a, false_alarm_every: 90d")
    assert shared > misses_to_page("class: a, false_alarm_every: 30d")


def live_a_day(monitor, missed):
    """From midnight: caught cases by day, and the missed ones in a file at 23:00."""
    monitor.send(*[TP | {"region": "us"}] * (500 - missed))
    monitor.wait(DAY - 3600)
    monitor.send(*[FN | {"region": "eu"}] * missed)
    monitor.wait(3600)


@pytest.mark.parametrize(("step", "story"), [("", ["firing"]), (", step: 1d", [])])
def test_a_step_keeps_a_nightly_file_of_misses_from_paging(step, story):
    monitor = Watched(spike(GIVEN + step), seconds=MIDNIGHT)
    live_a_day(monitor, 50)
    assert monitor.story == story


def test_a_bad_step_pages_when_it_ends_and_a_good_one_resolves():
    monitor = Watched(spike(GIVEN + ", step: 1d", "segments: [region]"), seconds=MIDNIGHT)
    for missed in (50, 50, 150, 150, 40):
        live_a_day(monitor, missed)
    page, end = monitor.changes
    assert [change.time / SECOND - MIDNIGHT for change in (page, end)] == [3 * DAY, 5 * DAY]
    assert (page.event, page.evidence["began"]) == (1500, "2030-01-08T00:00:00Z")
    assert page.evidence["segments"] == [
        {"field": "region", "segment": "eu", "misses": 150, "cases": 150}
    ]


@pytest.mark.parametrize(("rule", "batch"), [(GIVEN, [FN] * 50), ("severity: page", [TP] * 5000)])
def test_the_step_in_which_labels_began_is_neither_judged_nor_learned(rule, batch):
    monitor = Watched(spike(rule + ", step: 1d"), seconds=MIDNIGHT - 3600)
    monitor.send(*batch)
    monitor.wait(3600)
    for _ in range(3):
        live_a_day(monitor, 50)
    assert (monitor.story, monitor.state) == ([], "ok")


def test_a_file_held_up_by_a_restart_stays_in_its_step(tmp_path):
    config = spike(GIVEN + ", step: 1d")
    monitor = Watched(config, tmp_path, MIDNIGHT)
    monitor.send(*[TP] * 450)
    monitor = monitor.restarted(config, tmp_path, after=DAY)
    monitor.send(*[FN] * 60)
    live_a_day(monitor, 60)
    assert monitor.story == []
    live_a_day(monitor, 150)
    assert monitor.story == ["firing"]


def predictions(count, score):
    return [{"id": number, "score": score} for number in range(count)]


def labels(count, label):
    return [{"id": number, "label": label} for number in range(count)]


def test_labels_corrected_to_positive_are_cases_and_their_retractions_are_not():
    monitor = Watched(spike(GIVEN))
    monitor.send(*predictions(30, 0.2), *labels(30, 0))
    monitor.send(*labels(30, 1))
    assert monitor.story == ["firing"]
    monitor = Watched(spike(GIVEN))
    monitor.send(*predictions(4, 0.2), *labels(4, 1))
    monitor.send(*labels(4, 0))
    assert monitor.story == []


@pytest.mark.parametrize(
    ("kind", "story"), [("false_positives", ["firing"]), ("false_negatives", [])]
)
def test_assumed_negatives_are_cases_of_false_positives_only(kind, story):
    monitor = Watched(spike(GIVEN, "unlabeled: negative\nlabel_wait: 1h", kind))
    monitor.send(*predictions(30, 0.9))
    monitor.wait(3601)
    assert monitor.story == story
