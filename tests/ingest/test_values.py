"""Times, numbers, labels and ids: read rightly, or refused with the setting that settles it."""

from datetime import UTC, datetime

import polars as pl
import pytest

from monitor.events.batch import ABSENT
from monitor.inputs.fields.timestamps import read_times
from monitor.inputs.inferred import InferredFormat
from tests.support.processes import json_lines
from tests.support.reading import read, read_in_pieces


def times(*written, **settings):
    return read("score|label|timestamp\n" + "".join(f"1|1|{t}\n" for t in written), **settings)


def scores(*written, mark="|", **settings):
    return read(f"label{mark}score\n" + "".join(f"1{mark}{s}\n" for s in written), **settings)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("2030-01-05T09:00:00Z", "2030-01-05T09:00:00Z"),
        ("2030-01-05T09:00:00", "2030-01-05T09:00:00Z"),
        ("2030-01-05 09:00:00.25", "2030-01-05T09:00:00.250000Z"),
        ("2030-01-05T09:00:00.123456789Z", "2030-01-05T09:00:00.123456Z"),
        ("2030-01-05T11:00:00+02:00", "2030-01-05T09:00:00Z"),
        ("2030-01-05 03:30:00-0530", "2030-01-05T09:00:00Z"),
        ("2030-01-05 09:00:00 UTC", "2030-01-05T09:00:00Z"),
        ("2030-01-05 10:00:00+01", "2030-01-05T09:00:00Z"),
        ("2030-01-05T09:00", "2030-01-05T09:00:00Z"),
        ("2030-01-05", "2030-01-05T00:00:00Z"),
        ("20300105", "2030-01-05T00:00:00Z"),
        ("1920-09-26", "1920-09-26T00:00:00Z"),
        ("-86400", "1969-12-31T00:00:00Z"),
        ("1893834000", "2030-01-05T09:00:00Z"),
        ("1893834000.5", "2030-01-05T09:00:00.500000Z"),
        ("1893834000000", "2030-01-05T09:00:00Z"),
        ("1893834000000000", "2030-01-05T09:00:00Z"),
        ("1893834000000000000", "2030-01-05T09:00:00Z"),
        ("05.01.2030", "2030-01-05T00:00:00Z"),
        ("1/25/2030 9:00 PM", "2030-01-25T21:00:00Z"),
        ("Sept 5, 2030 12:10:01,5 AM", "2030-09-05T00:10:01.500000Z"),
        ("5-January-69 13:10 PM", "1969-01-05T13:10:00Z"),
        ("25/1/68 00:10 am GMT+0100", "2068-01-24T23:10:00Z"),
        ("2030/1/5+02:00", "2030-01-04T22:00:00Z"),
        ("20300105T090000Z", "2030-01-05T09:00:00Z"),
        ("Sat, 05 Jan 2030 09:00:00 GMT", "2030-01-05T09:00:00Z"),
    ],
)
def test_time(written, expected):
    assert times(written).column("time") == [expected]


@pytest.mark.parametrize("first", [0, 1, 2, 3, 4])
def test_iso_times_of_mixed_manners(first):
    ends = ["Z", ".5Z", ".000123+00:00", "+02:00", "", ".1234567", ".25-01:30", "+00:00"]
    written = [f"2030-01-05T09:00:07{end}" for end in [ends[first], *ends]]
    expected = [datetime.fromisoformat(text) for text in written]
    found = map(
        datetime.fromisoformat, times(*written, "", "2030-01-05T09:00:07.xZ").column("time")[:-1]
    )
    assert list(found) == [time.replace(tzinfo=time.tzinfo or UTC) for time in expected]


@pytest.mark.parametrize(
    "written",
    [
        "soon",
        "2030-02-30",
        "2030-01-05T25:00:00Z",
        "2030-01-05T09:00:0xZ",
        "1e30",
        "inf",
        "1.2.3",
        "5 Jan 2030 9:00:1",
    ],
)
def test_bad_time(written):
    result = times("2030-01-05T09:00:00Z", written)
    assert (len(result.rows), result.rejected) == (1, {"bad_timestamp": 1})


@pytest.mark.parametrize("first", ["", "2030-01-05T09:00:00Z"])
def test_times_that_come_many_in_a_row_are_read_as_each_is_alone(first):
    written = [first, "2030-01-05T09:00:01Z", "", "soon", "1893834000", "2030-01-05T09:00:01Z"]
    alone, result = times(*written), times(*(each for each in written for _ in range(1000)))
    assert result.column("time") == [each for each in alone.column("time") for _ in range(1000)]
    assert result.rejected == {"bad_timestamp": 1000}


def test_day_or_month_first_is_never_guessed():
    assert "date_order" in times("03/04/2030").errors[0].message
    assert times("03/04/2030", date_order="mdy").column("time") == ["2030-03-04T00:00:00Z"]
    assert times("03/04/2030", "13/04/2030").rows[0].time == "2030-04-03T00:00:00Z"


def test_spreadsheet_day_numbers_are_not_taken_for_seconds():
    assert times(47488, 47489.5).column("time") == ["2030-01-05T00:00:00Z", "2030-01-06T12:00:00Z"]
    assert times(0, 47488).column("time") == ["1970-01-01T00:00:00Z", "1970-01-01T13:11:28Z"]


@pytest.mark.parametrize(
    ("written", "settings", "expected"),
    [
        (["-3.5", "1e-3", " 720 ", "\u22120.5"], {}, [-3.5, 0.001, 720, -0.5]),
        (["1,234.5", "1.234,5", "1 234,5"], {}, [1234.5] * 3),
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1,234", "1.234"], {"decimal": ","}, [1.234, 1234]),
        (["1,234"], {"mark": ";"}, [1.234]),
        (["1.234", "0.5"], {"mark": ";"}, [1.234, 0.5]),
        (["1.234"], {"mark": ";", "decimal": "."}, [1.234]),
    ],
)
def test_number(written, settings, expected):
    assert scores(*written, **settings).column("values") == [[each] for each in expected]


@pytest.mark.parametrize(("written", "mark"), [("1,234", "|"), ("1.234", ";")])
def test_decimals_or_thousands_is_never_guessed(written, mark):
    assert "--decimal" in scores(written, mark=mark).errors[0].message


def test_json_numbers_have_a_point_whatever_the_setting():
    assert read('{"label": 1, "score": 1.234}', decimal=",").rows[0].values == [1.234]


@pytest.mark.parametrize("bad", ["NaN", "Infinity", "1e999", '"high"', "true", "[1, 2]", "{}"])
def test_bad_score_spoils_only_its_row(bad):
    good = '{"label": 1, "score": 0.9}\n'
    result = read(f'{good}{{"label": 1, "score": {bad}}}\n{good}')
    assert (len(result.rows), [error[:2] for error in result.errors]) == (2, [(2, "bad_score")])


def test_probabilities_as_predictions_name_the_fix():
    for settings in ({}, {"positive": "1"}):
        assert "--score" in read("label,prediction\n1,0.91\n", **settings).errors[0].message


def test_positive_class_is_never_guessed():
    data = "label,score\nfraud,0.9\n OK ,0.2\nFRAUD ,0.8\n"
    message = read(data).errors[0].message
    assert all(word in message for word in ("'fraud'", "positive", "classes"))
    assert read(data, positive="fraud").column("label") == [1, 0, 1]
    assert read(data, positive="fraud", negative="fine").rejected == {"unknown_label": 1}


def test_classes_that_look_like_numbers_stay_apart():
    result = read("label,prediction\n007,7\ncat,007\n", classes=["007", "7", "cat"])
    assert [(row.label, row.predicted) for row in result.rows] == [(0, 1), (2, 0)]


def test_labels_in_a_spreadsheets_scientific_format():
    result = read("label,score\n0E+00,0.5\n1E+00,0.5\n1.00E+00,0.5\n2E+00,0.5\n")
    assert (result.column("label"), result.rejected) == ([0, 1, 1], {"unknown_label": 1})


def test_empty_label_makes_a_prediction():
    events = [{"id": 1, "score": 0.9, "label": label} for label in (None, "", float("nan"))]
    assert read(json_lines(events)).column("label") == [ABSENT] * 3


@pytest.mark.parametrize("digits", [17, 20, 25, 45])
@pytest.mark.parametrize("path", ["id", "order.id"])
def test_long_ids_keep_every_digit(digits, path):
    id_ = 10**digits + 1
    data = json_lines([{"id": id_, "order": {"id": id_}, "label": 1}])
    assert read(data, fields={"id": path}).column("id") == [str(id_)]


def test_ids_compare_as_text():
    events = [{"id": id_, "label": 1} for id_ in (17, "17", 17.0, " 17", "017")]
    assert read(json_lines(events)).column("id") == ["17"] * 4 + ["017"]


@pytest.mark.parametrize("odd", ["17 ", "\t17", "17\u00a0", "\u300017", "17.0"])
def test_one_odd_id_among_plain_ones_compares_as_they_do(odd):
    events = [{"id": id_, "label": 1} for id_ in ("a-1", odd, "b_2")]
    assert read(json_lines(events)).column("id") == ["a-1", "17", "b_2"]


def test_id_that_a_spreadsheet_rounded_is_refused():
    assert read("id,label\n1.23457E+17,1\nNaN,1\n").rejected == {"bad_id": 1, "missing_field": 1}


@pytest.mark.parametrize("key", ["region", "Region"])
def test_field_that_first_appears_far_in(key):
    plain = '{"label": 1, "score": 0.9, "model": "m"}\n' * 1000
    odd = f'{{"Label": "0", "score": 1, "{key}": "eu"}}\n'
    result = read(plain + odd + plain, segments=["region"])
    assert (result.rows[1000].label, result.rows[1000].segments, result.errors) == (0, ["eu"], [])


def test_score_that_turns_to_text_far_in():
    plain = '{"label": 1, "score": 0.9}\n' * 1000
    result = read(plain + '{"label": 1, "score": "20%"}\n' + plain)
    assert result.column("values") == [[0.9]] * 1000 + [[0.2]] + [[0.9]] * 1000


def test_type_may_change_between_pieces():
    data = json_lines({"label": label, "score": 1} for label in (1, "1", True, 1.0, "TRUE"))
    assert read_in_pieces(data, 20).column("label") == [1] * 5


@pytest.mark.parametrize(
    "second",
    [
        *("2030-01-05T09:00:00Z", "2030-01-05 09:00:00", "2030-01-05T09:00:00.25+00:00"),
        *("2030-01-05T09:00:00.123456789Z", "2030-01-05T09:00:00+01:00", "2030-02-30T09:00:00Z"),
        *("2030-01-05T24:00:00Z", "2030-01-05T09:00:60Z", "0000-01-05T09:00:00Z", "", None),
    ],
)
def test_a_few_times_are_read_as_many_are(second):
    written = ["2030-01-05T08:00:00Z", second]
    few, many = (
        read_times(pl.Series(written * count), None, InferredFormat(), "Europe/Paris")
        for count in (1, 1000)
    )
    assert [column.tolist() for column in few] == [column[:2].tolist() for column in many]
