"""The join's entries are the columns of a run. An entry is a case, or labels that have none.

| Column | Kind | Holds |
|---|---|---|
| `id` | bytes | |
| `model` | texts | "" for a label that names no model |
| `until` | integers | When its label timeout ends, or it is forgotten |
| `counted_at`, `counted_class`, `token` | integers | Its outcome or expiry; else `NO_TIME`, -1, 0 |
| `approximate` | integers | The untrusted labelers' class; -1 if that is the outcome's, or -2 |
| `lead` | integers | By how much the outcome's time is before `labeled_at` |
| `number` | integers | It orders the cases of one id and model |
| `prediction_flags`, `label_flags` | integers | The bits that `stored` and `events.batch` name |
| `predicted` | integers | A class; -1 without a prediction |
| `predicted_at`, `prediction_counted_at` | integers | |
| `layout` | texts | A `Layout` as JSON, which names what the next two hold |
| `values` | bytes | Scores, then numbers, as little-endian doubles |
| `segments` | bytes | JSON strings with commas between them |
| `labeled_at` | integers | `NO_TIME` without a label |
| `label` | bytes | As it was written |
| `label_layout`, `label_values` | texts, bytes | Names as in `segments`, and their doubles |
| `labeler` | texts | |
| `all_labels` | bytes | If it has several: a MessagePack list of each label's six columns |
"""

from collections.abc import Iterable

import msgspec

from monitor.events.records import Record


class Layout(Record, array_like=True):
    """Names a stored prediction's values, so that it outlives a change to the config's lists."""

    classes: int  # `classes_checksum` of the settings under which `predicted` has its meaning
    scores: int
    numbers: tuple[str, ...]  # features, weights and costs
    segments: tuple[str, ...]

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def decode(cls, text: str) -> "Layout":
        return msgspec.json.decode(text, type=cls) if text else cls(0, 0, (), ())


def encode_names(names: Iterable[str]) -> str:
    return msgspec.json.encode(list(names)).decode()[1:-1]


def decode_names(text: str) -> list[str]:
    return msgspec.json.decode(f"[{text}]", type=list[str])
