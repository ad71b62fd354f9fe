"""Reading two blocks at a time gives what reading them in turn gives, wherever they are cut."""

import random
from copy import deepcopy
from itertools import pairwise

import pytest

from monitor.config.schema import Config, SourceSettings
from monitor.inputs.mapping import mapping_of
from monitor.inputs.prefetch import read_prefetching
from monitor.inputs.reader import Reader

MAPPING = mapping_of(Config(clock="event", segments=["note"]), SourceSettings(format="auto"))
USUAL = "1|1|0.9|2030-01-05T09:00:00|x\n"
# Each changes what the reader remembers, depends on it, or is rejected with its line.
ODD = [
    "2|1|0,4|2030-01-05|x\n",
    "3|0|1,234|2030-01-05|x\n",
    "4|1|0.9|25/01/2030|x\n",
    "5|1|0.9|02/01/2030|x\n",
    '6|1|0.9|2030-01-05|"two\nlines"\n',
    "7|?|0.9|2030-01-05|x\n",
    "8||0.9|2030-01-05|x\n",
    "9|0|0.1|2030-01-05|Zürich\r\n",
]


def seen(reader, batch):
    events = [
        [*(column.tolist() for column in (e.line, e.time, e.values[0])), e.segments[0].to_list()]
        for e in batch.events
    ]
    return events, batch.rejections.examples, deepcopy(reader.state)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(12))
def test_batches_and_state_are_those_of_reading_in_turn(seed):
    chance = random.Random(seed)
    rows = [chance.choice(ODD) if chance.random() < 0.15 else USUAL for _ in range(150)]
    text = ("id|label|score|timestamp|note\n" + "".join(rows)).encode()
    ends = [at + 1 for at, byte in enumerate(text) if byte == ord("\n")]
    cuts = {0, len(text), *chance.sample(ends, 40), *chance.sample(range(len(text)), 3)}
    blocks = [text[start:end] for start, end in pairwise(sorted(cuts))]
    plain, prefetching = Reader(MAPPING), Reader(MAPPING)
    expected = [(block, seen(plain, plain.feed(block))) for block in blocks]
    left = iter(blocks)
    found = [
        (block, seen(prefetching, batch))
        for block, batch in read_prefetching(prefetching, lambda _: next(left, b""))
    ]
    assert found == expected
    assert sum(len(events[0][0]) for _, (events, _, _) in found if events) > 100
