import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.config.loading import config_of
from monitor.config.schema import SourceSettings
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.mapping import mapping_of
from monitor.inputs.sources.kafka.messages import decode_messages

GOOD = [
    b'{"label": 1, "score": 0.9}',
    b'{"label": 1, "score": 0.9}\n',
    b'{\r\n  "label": 1,\r\n  "score": 0.9\r\n}\r\n',
    json.dumps({"label": 1, "score": 0.9, "note": "a\nb é \u2028"}, ensure_ascii=False).encode(),
    b'\xef\xbb\xbf{"label": 1, "score": 0.9}',
]
BAD = [
    None,
    b"",
    b" \n ",
    b"\xef\xbb\xbf",
    b"null",
    b"label,score\n1,0.9",
    b'{"label": 1, "score": 0.9',
    b'{"label": 1, "note": "never closed',
    b'{"label": 1, "score": 0.9}\n{"label": 1, "score": 0.9}',
    b'{"label": 1, "score": 0.9} trailing',
    b'[{"label": 1, "score": 0.9}]',
    b'{"label": 1, "score": "high"}',
    b"{}",
    b"\x00\x00\x00\x00\x07\x02{\xff\n\xe2\x82",
    '{"label": 1, "score": 0.9}'.encode("utf-16"),
    b'{"a":' * 1000,
]


def decoded(values, **settings):
    config = config_of(settings)
    return decode_messages(values, mapping_of(config, SourceSettings()), InferredFormat())


def lines_of(batch):
    return sorted(line for events in batch.events for line in events.line.tolist())


@pytest.mark.parametrize("bad", BAD, ids=lambda value: ascii(value)[:40])
def test_a_bad_message_is_rejected_once_wherever_it_stands(bad):
    for values in ([bad], [bad, GOOD[0]], [GOOD[0], bad], [GOOD[0], bad, GOOD[0]]):
        batch = decoded(values)
        assert [row.line for row in batch.rejections.examples] == [values.index(bad)]
        assert batch.accepted == len(values) - 1


@given(st.lists(st.sampled_from(GOOD + BAD) | st.binary(max_size=20), min_size=1, max_size=30))
def test_each_message_counts_or_is_rejected_whatever_its_neighbours(values):
    batch = decoded(values)
    assert lines_of(batch) == [line for line, value in enumerate(values) if value in GOOD]
    assert batch.rejections.total == len(values) - batch.accepted


def test_a_message_over_the_limit_is_rejected_alone():
    huge = json.dumps({"label": 1, "score": 0.9, "note": "x" * (1 << 20)}).encode()
    batch = decoded([GOOD[0], huge, GOOD[0], huge])
    assert (lines_of(batch), batch.rejections.counts) == ([0, 2], {"too_long": 2})


def test_settings_meant_for_files_do_not_reach_messages():
    assert decoded(GOOD, format="csv", encoding="utf-16").accepted == len(GOOD)
