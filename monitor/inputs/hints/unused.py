"""Names the fields that a report passed over, and that would have given it more to say."""

import numpy as np
import polars as pl

from monitor.inputs.fields.timestamps import read_times
from monitor.inputs.hints import names
from monitor.inputs.hints.flags import UnsettledError, as_arguments
from monitor.inputs.hints.sample import Sample
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.preview import Preview
from monitor.text import fold, listed, quoted
from monitor.times import DAY

_YEAR_1990 = 7305 * DAY


def unused_fields(previews: list[Preview], used: set[str], timed: bool, scored: bool) -> list[str]:
    """`used` are the fields that were read."""
    folded = set(map(fold, used))
    sample = Sample.of([preview for preview in previews if preview])
    sample = Sample(
        {
            name: values
            for name, values in sample.columns.items()
            if fold(name) not in folded
            and ((not timed and names.is_time(name)) or (not scored and names.is_score(name)))
        }
    )
    notes = []
    if times := [] if timed else [name for name in sample.names if _holds_times(name, sample)]:
        notes.append(
            _note(times, "the time", "timestamp", "time windows, --by and the default rules")
        )
    if scores := [] if scored else _scores_in(sample):
        notes.append(_note(scores, "the score", "score", "AUC, the curves and threshold advice"))
    return notes


def time_fields(preview: Preview) -> list[str]:
    sample = Sample({name: values for name, values in preview.items() if names.is_time(name)})
    return [name for name in sample.names if _holds_times(name, sample)]


def _holds_times(name: str, sample: Sample) -> bool:
    written = pl.Series([text for text in sample.columns[name] if text], dtype=pl.String)
    if not (names.is_time(name) and len(written)):
        return False
    return bool((read_times(written, None, InferredFormat()).values > _YEAR_1990).mean() > 0.9)


def _scores_in(sample: Sample) -> list[str]:
    """Names the fields that may be scores, probabilities first. A vector is named as a whole."""
    lists = [
        name
        for name, cells in sample.collections.items()
        if name in sample.names
        and any(isinstance(cell, list) and cell and isinstance(cell[0], float) for cell in cells)
    ]
    numbers = [name for name, values in sample.numbers.items() if np.nanmax(values % 1) > 0]
    found = [name for name in [*lists, *numbers] if names.is_score(name)]
    return sorted(found, key=lambda name: "prob" not in names.words(name))


def _note(fields: list[str], role: str, flag: str, gain: str) -> str:
    try:
        argument = as_arguments([(flag, fields[0])])
    except UnsettledError:
        argument = f"--{flag}"
    which = f"The field {quoted(fields[0])} was not used. If it is"
    if fields[1:]:
        which = f"The fields {listed(map(quoted, fields), 4)} were not used. If one is"
    return f"{which} {role}, name it as in {argument}, for {gain}."
