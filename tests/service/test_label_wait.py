import pytest

from monitor.outputs.page.overview import overview_of
from tests.end_to_end.test_catching_up import backfilled
from tests.support.stepped import START, Stepped

HOUR = 3600


def misses(monitor, name, early=0, late=0):
    """Labeled after one hour and after eleven."""
    ids = [f"{name} {number}" for number in range(early + late)]
    monitor.send(*({"id": id_, "score": 0.1} for id_ in ids))
    for hours, own in ((1, ids[:early]), (10, ids[early:])):
        monitor.wait(hours * HOUR)
        monitor.send(*({"id": id_, "label": 1} for id_ in own))


def warnings_in(caplog):
    return [line for line in caplog.messages if "label_wait" in line]


@pytest.mark.parametrize(("early", "late"), [(1, 2), (2000, 10)])
def test_a_few_labels_after_the_wait_are_no_warning(caplog, early, late):
    misses(monitor := Stepped("label_wait: 10h"), "a", early, late)
    assert (monitor.feed()["warning"], warnings_in(caplog)) == (None, [])


def test_many_are_a_warning_with_the_setting_and_are_logged_once_a_day(caplog):
    misses(monitor := Stepped("label_wait: 10h"), "a", early=90, late=10)
    warning = monitor.feed()["warning"]
    assert "10 of the 100 labels" in warning
    assert "`label_wait: 20h`" in warning
    assert overview_of(monitor.durable.snapshot())["models"][0]["feed"]["warning"] == warning
    for name in "bc":
        misses(monitor, name, 9, 1)
    assert warnings_in(caplog) == [f"model default: {warning}"]
    misses(monitor, "d", 9, 1)
    assert len(warnings_in(caplog)) == 2


def test_the_warning_ends_with_a_new_wait_and_with_no_other_reload():
    misses(monitor := Stepped("label_wait: 10h"), "a", early=90, late=10)
    monitor.configure("label_wait: 10h\nthreshold: 0.4")
    assert monitor.feed()["warning"]
    monitor.configure("label_wait: 20h")
    misses(monitor, "b", early=90, late=10)
    assert monitor.feed()["warning"] is None


def test_labels_just_in_time_and_stray_ones_are_no_warning():
    misses(monitor := Stepped("label_wait: 11h30m"), "a", early=50, late=50)
    monitor.send(*({"id": f"unlabeled {number}", "score": 0.1} for number in range(50)))
    monitor.wait(12 * HOUR)
    monitor.send(*({"id": f"stray {number}", "label": 1} for number in range(50)))
    assert monitor.feed()["warning"] is None


def test_by_default_a_chargeback_after_five_months_counts():
    monitor = Stepped()
    monitor.send({"id": 1, "score": 0.1})
    monitor.wait(150 * 24 * HOUR)
    monitor.send({"id": 1, "label": 1})
    assert monitor.counts("7d") == monitor.counts("30d") == (0, 0, 1, 0)


ASSUMING = "{windows: [12h, 100, all], label_wait: 10h, unlabeled: negative}"


def test_a_label_corrects_an_assumed_negative_in_every_window_after_a_restart(tmp_path):
    monitor = Stepped(ASSUMING, tmp_path)
    monitor.send(*({"id": id_, "score": 0.1} for id_ in range(10)), {"id": 10, "score": 0.9})
    monitor.wait(11 * HOUR)
    assert monitor.counts() == (0, 1, 0, 10)
    monitor.store.close()
    monitor = Stepped(ASSUMING, tmp_path, monitor.seconds)
    monitor.send(*({"id": id_, "label": 1} for id_ in range(5, 11)), {"id": 0, "label": 0})
    assert {monitor.counts(window) for window in ("12h", "100", "all")} == {(1, 0, 5, 5)}
    feed = monitor.feed()
    assert (feed["labeled_after_wait"], feed["never_labeled"], feed["pending_labels"]) == (7, 4, 0)
    assert "5 of the 5 labels" in feed["warning"]
    monitor.wait(10 * HOUR)
    monitor.send({"id": 1, "label": 1, "model": "default"})
    assert (monitor.counts(), monitor.feed()["pending_labels"]) == ((1, 0, 5, 5), 1)


def cases_made(hours_ago):
    """Ten of each confusion cell, and their labels of an hour later."""
    made, ids = START - hours_ago * HOUR, range(40)
    return (
        [{"id": f"{made} {n}", "score": 0.1 + n % 2 * 0.8, "timestamp": made} for n in ids],
        [{"id": f"{made} {n}", "label": n // 20, "timestamp": made + HOUR} for n in ids],
    )


@pytest.mark.parametrize("unlabeled", ["null", "negative", "negative_unless_flagged"])
@pytest.mark.parametrize("add", [backfilled, Stepped.send])
def test_a_label_dated_within_the_wait_counts_after_the_timeout(tmp_path, caplog, unlabeled, add):
    config = f"{{windows: [24h, all], label_wait: 10h, unlabeled: {unlabeled}}}"
    predictions, labels = cases_made(hours_ago=15)
    backfilled(monitor := Stepped(config, tmp_path), *predictions)
    assert monitor.feed()["pending_predictions"] == 0
    monitor.store.close()
    add(monitor := Stepped(config, tmp_path, START + 60), *labels)
    assert monitor.counts() == monitor.counts("24h") == (10, 10, 10, 10)
    feed = monitor.feed()
    assert (feed["never_labeled"], feed["pending_predictions"], feed["warning"]) == (0, 0, None)
    assert warnings_in(caplog) == []


def test_a_label_dated_after_the_wait_is_late_once_and_leaves_its_case_for_one_in_time():
    predictions, labels = cases_made(hours_ago=15)
    backfilled(monitor := Stepped("{windows: [all], label_wait: 10h}"), *predictions)
    for _ in range(2):
        monitor.send(*(label | {"timestamp": START - HOUR} for label in labels))
    assert monitor.counts() == (0, 0, 0, 0)
    assert "20 of the 20 labels" in monitor.feed()["warning"]
    monitor.send(*labels)
    assert monitor.counts() == (10, 10, 10, 10)


@pytest.mark.parametrize("named", [{}, {"model": "default"}])
def test_labels_of_forgotten_ids_are_told_with_advice_that_counts_them(caplog, named):
    config, (predictions, labels) = "{windows: [all], label_wait: 10h}", cases_made(hours_ago=25)
    backfilled(monitor := Stepped(config), *predictions)
    backfilled(monitor, *(label | named for label in labels))
    warning = monitor.feed()["warning"]
    assert warning.startswith("40 labels came more than a `label_wait` after their own")
    assert "new --state-dir" in warning
    assert warnings_in(caplog) == [f"model default: {warning}"]
    backfilled(monitor := Stepped(config), *predictions, *labels)
    assert (monitor.counts(), monitor.feed()["warning"]) == ((10, 10, 10, 10), None)


def test_old_labels_that_meet_their_predictions_later_are_no_warning():
    predictions, labels = cases_made(hours_ago=25)
    backfilled(monitor := Stepped("label_wait: 10h"), *cases_made(hours_ago=15)[0])
    monitor.send(*labels)
    monitor.send(*predictions)
    assert monitor.feed()["warning"] is None


def test_an_id_can_be_used_again_once_its_wait_is_over():
    monitor = Stepped(ASSUMING)
    monitor.send({"id": 1, "score": 0.1})
    monitor.wait(11 * HOUR)
    monitor.send({"id": 1, "score": 0.9}, {"id": 1, "label": 1})
    assert monitor.counts() == (1, 0, 0, 1)


def test_a_full_join_forgets_labeled_ids_first_and_then_the_oldest(tmp_path, caplog):
    monitor = Stepped("{windows: [all], max_join_mb: 1}", tmp_path)

    def send(name, **fields):
        fields["model"] = "default"
        monitor.send(*({"id": f"{name} {number:>48}", **fields} for number in range(5000)))
        monitor.wait(HOUR)
        on_disk = sum(path.stat().st_size for path in tmp_path.glob("join/*"))
        assert on_disk <= monitor.store.runs.size <= 1_000_000

    send("old", score=0.1)
    send("labeled", score=0.1)
    send("labeled", label=0)
    assert monitor.feed()["warning"] is None
    send("new", score=0.1)
    forgotten = monitor.feed()["forgotten_ids"]
    assert forgotten["waiting"] == 0 < forgotten["finished"]
    send("newest", score=0.9)
    feed = monitor.feed()
    lost = feed["forgotten_ids"]["waiting"]
    assert feed["forgotten_ids"]["finished"] == 5000 >= lost > 0
    assert (feed["pending_predictions"], feed["never_labeled"]) == (15_000 - lost, 15_000)
    assert f"{lost:,} ids that still waited" in feed["warning"]
    assert "`max_join_mb`" in caplog.text
    send("newest", label=1)
    assert monitor.counts() == (5000, 0, 0, 5000)
    monitor.configure("{windows: [all], max_join_mb: 2}")
    assert monitor.feed()["warning"] is None
