"""A labeled row with an empty prediction is counted apart: the model gave no answer."""

import json

import pytest

from tests.join.test_ids import files, words
from tests.support.reading import read
from tests.support.reports import report_json
from tests.support.stepped import TP, Stepped


@pytest.mark.parametrize("first", ["n", "id"])
def test_a_report_says_how_many_were_answered(tmp_path, first):
    table = f"{first},label,prediction,g / 1,cat,cat,x / 2,dog,dog,y / 3,cat,,y / 4,dog,,z"
    table += " / 1,cat,,x" * (first == "id")  # a second label of an answered case
    arguments = *files(tmp_path, table), "--classes", "cat,dog", "--segment", "g"
    assert "of the 2 answered, of 4" in words(*arguments)
    found = report_json(*arguments)
    window = found["models"]["default"]["windows"]["all"]
    assert (window["accuracy"], window["events"], window["unanswered"]) == (1, 2, 2)
    assert [segment["unanswered"] for segment in window["segments"]["g"].values()] == [0, 1, 1]
    assert not any(found["rejected"].values())


def test_they_leave_with_their_window_and_a_row_without_the_field_is_rejected(tmp_path):
    monitor = Stepped("windows: [all, 1h]", tmp_path)
    assert monitor.send({"label": 1, "score": None}, {"label": 1}).accepted == 1
    monitor.wait(7200)
    monitor.send(TP)
    monitor.store.close()
    scrape = Stepped("windows: [all, 1h]", tmp_path, monitor.seconds).scrape()
    assert [scrape.value("classifier_window_unanswered", window=w) for w in ("all", "1h")] == [1, 0]


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize(
    "wrapped",
    [
        lambda rows: json.dumps({"results": rows}),
        lambda rows: "".join(f"2030-01-05T09:00:00Z stdout F {json.dumps(r)}\n" for r in rows),
    ],
    ids=["document", "container log"],
)
def test_an_empty_field_is_told_from_a_missing_one_in_wrapped_json(wrapped, rows):
    found = read(wrapped([{"label": 1, "score": None}, {"label": 1}, TP][:rows]))
    expected = ([-1], {}) if rows == 1 else ([-1, 1], {"missing_field": 1})
    assert (found.column("predicted"), found.rejected) == expected
