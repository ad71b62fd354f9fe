"""Says how a model's input was read, and where the data contradicts that."""

import shlex
from collections import defaultdict
from collections.abc import Iterator

from monitor.config.models import CROSSED
from monitor.engine.snapshot import ModelView
from monitor.figures.values import Json
from monitor.outputs.interpretation.contradictions import contradictions
from monitor.outputs.interpretation.summary import Interpretation
from monitor.text import printable, quoted

_PREDICTIONS_ALONE = (
    "Rows have neither a label nor an id to join one by, so only their predictions are watched. "
    "If they have one, name its field with --label or --id (`fields.label`, `fields.id`)."
)


def interpretation_json(model: ModelView) -> Json:
    read = Interpretation(model.configured, model.observed)
    is_unlabeled = model.feed.count("without_id") > 0 and "label" not in read.fields
    return {
        "summary": read.summary(),
        "notes": [
            *contradictions(read).values(),
            *[_PREDICTIONS_ALONE] * is_unlabeled,
            *_segments_in_two_cases(model),
        ],
        "fields": read.fields,
        "labels": read.as_json(read.labels),
        "predictions": read.as_json(read.predictions),
        "threshold": read.threshold,
    }


def _segments_in_two_cases(model: ModelView) -> Iterator[str]:
    for field in filter(model.by_field.get, model.configured.segments):
        by_lower_case = defaultdict(list)
        for name in model.breakdown(field).segments if CROSSED not in field else ():
            by_lower_case[name.casefold()].append(name)
        if alike := [names for names in by_lower_case.values() if names[1:]]:
            first, second, *_ = alike[0]
            more = f", as do {len(alike) - 1} more sets" * bool(alike[1:])
            flag = printable(shlex.quote(f"{field}:{second}={first}"))
            yield (
                f"The segments {quoted(first)} and {quoted(second)} of {quoted(field)} differ only "
                f"in letter case{more}. If they are one, use --rename {flag} (`rename`)."
            )
