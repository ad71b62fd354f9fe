"""Several labelers give one case one label, in whatever order they come."""

from itertools import permutations

import pytest

from tests.join.test_ids import counts, files, rows_of, words
from tests.support.reports import report_json
from tests.support.stepped import Stepped, counts_of

RATED = (
    "id,annotator,label,score / 1,a,1,0.9 / 1,b,1,0.9 / 1,c,0,0.9"
    " / 2,a,0,0.2 / 2,b,1,0.2 / 2,c,0,0.2"
)
PREDICTION = {"id": 1, "score": 0.9, "region": "eu"}


def vote(labeler, label, **more):
    return {"id": 1, "labeler": labeler, "label": label} | more


def test_the_majority_wins_in_one_file_or_two(tmp_path):
    labels = RATED.replace(",score", "").replace(",0.9", "").replace(",0.2", "")
    for tables in [RATED], ["id,score / 1,0.9 / 2,0.2", labels]:
        paths = files(tmp_path, *tables)
        assert counts(*paths) == (1, 0, 0, 1)
        labelers = report_json(*paths)["models"]["default"]["labelers"]
        shown = {name: (found["labels"], found["agreement"]) for name, found in labelers.items()}
        assert shown == {"a": (2, 1), "b": (2, 0.5), "c": (2, 0.5)}
    assert "b 2 2 0.500" in words(*paths)


def test_a_labeler_has_one_vote_in_any_letter_case(tmp_path):
    rows = "id,rater,label,score,Model Version / 1,Ann,0,0.9,v1 / 1,ann,1,0.9,v1"
    rows += " / 2,Ann,1,0.9,v1 / 3,Ann,1,0.9,v1"
    paths = files(tmp_path, rows)
    assert counts(*paths) == (3, 0, 0, 0)
    model = report_json(*paths)["models"]["default"]
    assert {name: found["labels"] for name, found in model["labelers"].items()} == {"Ann": 3}
    assert [version["name"] for version in model["versions"]] == ["v1"]


def test_a_labeler_that_is_a_segment_is_measured_apart(tmp_path):
    arguments = "--segment", "annotator", "--repeated-ids", "separate"
    assert counts(*files(tmp_path, RATED), *arguments) == (2, 1, 1, 2)


@pytest.mark.parametrize(
    ("votes", "trusted", "expected", "disputed"),
    [
        ([vote("a", 1), vote("b", 0)], [], (0, 0, 0, 0), 1),
        ([vote("a", 1), vote("b", 1), vote("Audit", 0)], ["audit"], (0, 1, 0, 0), 0),
        (
            [vote("a", 0, timestamp="2030-01-05T08:30"), vote("a", 1), vote("b", 1)],
            *([], (1, 0, 0, 0), 0),
        ),
    ],
    ids=["a tie", "a trusted labeler", "a later label"],
)
def test_the_order_of_arrival_changes_nothing(votes, trusted, expected, disputed):
    config = f"{{windows: [all, 1h], segments: [region], alerts: [], trusted_labelers: {trusted}}}"
    monitor, orders = Stepped(config), list(permutations([PREDICTION, *votes]))
    for step in zip(*orders, strict=True):
        monitor.send(*(row | {"id": id_} for id_, row in enumerate(step)))
        monitor.wait(1)
    for window in map(monitor.window, ("all", "1h")):
        assert counts_of(window["classes"]["1"]) == tuple(n * len(orders) for n in expected)
        assert window["disputed"] == disputed * len(orders)
        assert window["segments"]["region"]["eu"]["disputed"] == disputed * len(orders)
    assert monitor.feed()["pending_predictions"] == 0
    labelers = monitor.status()["models"]["default"]["labelers"].values()
    assert all(
        found["labels"] == len(orders) and found["agreement"] in (0, 1, None) for found in labelers
    )


def test_a_tie_leaves_with_its_window_and_outlasts_a_restart(tmp_path):
    config = "{windows: [all, 1h, 10]}"
    monitor = Stepped(config, tmp_path)
    monitor.send(PREDICTION, vote("a", 1), vote("b", 0))
    monitor.wait(7200)
    monitor.store.close()
    monitor = Stepped(config, tmp_path, monitor.seconds)
    assert [monitor.window(name)["disputed"] for name in ("all", "1h", "10")] == [1, 0, None]
    assert (
        monitor.status(since="2030-01-05")["models"]["default"]["windows"]["range"]["disputed"] == 1
    )
    scrape = monitor.scrape()
    assert scrape.value("classifier_window_disputed", window="all") == 1
    assert scrape.value("classifier_labeler_agreement", labeler="a") == 0
    monitor.send({"id": 1, "labeler": "b", "retract": True})
    assert (monitor.counts(), monitor.window()["disputed"]) == ((1, 0, 0, 0), 0)
    assert (
        monitor.status(since="2030-01-05")["models"]["default"]["windows"]["range"]["disputed"] == 0
    )


def test_a_report_tells_of_ties_and_they_leave_the_basis_alone(tmp_path):
    rows = (f"{n},{who},{int(who == 'a' or n % 3 > 0)},0.9" for n in range(300) for who in "ab")
    passed = (f"p{n},a,0,0.1" for n in range(300))
    paths = files(tmp_path, " / ".join(["id,rater,label,score", *rows, *passed]))
    assert "100 cases are left out because the labelers are tied" in words(*paths)
    window = report_json(*paths)["models"]["default"]["windows"]["all"]
    assert (window["basis"], window["events"], window["disputed"]) == ("labeled", 500, 100)


def test_with_classes_the_commonest_wins_and_with_tags_each_has_its_majority():
    monitor = Stepped("{windows: [all], classes: [x, y, z]}")
    monitor.send({"id": 1, "prediction": "x"}, *map(vote, "abcd", "yxzy"))
    assert monitor.window()["confusion"]["matrix"] == [[0, 0, 0], [1, 0, 0], [0, 0, 0]]
    monitor = Stepped("{windows: [all], tags: [x, y, z]}")
    monitor.send({"id": 1, "prediction": ["x"]}, *map(vote, "abc", (["x"], ["x", "y"], ["y", "z"])))
    by_tag = monitor.window()["classes"]
    assert [counts_of(by_tag[tag]) for tag in "xyz"] == [(1, 0, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1)]


def test_labelers_past_the_limit_share_a_row_but_keep_their_votes(monkeypatch):
    monkeypatch.setattr("monitor.events.feed.MOST_LABELERS", 2)
    monitor = Stepped("windows: [all]")
    for row in rows_of(RATED):
        monitor.send(row)
    assert monitor.counts() == (1, 0, 0, 1)
    assert {*monitor.status()["models"]["default"]["labelers"]} == {"a", "b", "__other__"}
