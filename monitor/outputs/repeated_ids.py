"""Words what was done with rows that share an id, where the rows alone could not settle it."""

from collections.abc import Iterator

from monitor.config.models import ModelSettings
from monitor.events.feed import Feed
from monitor.text import counted

_SAME_CASE, _SEPARATE = (f"set `repeated_ids: {value}`" for value in ("same_case", "separate"))
_VARIANTS = "If two variants score the same cases, give each its own `model` or version"


def warnings_on_ids(feed: Feed, settings: ModelSettings) -> Iterator[str]:
    if conflicts := feed.count("conflicts"):
        clash = f"{counted(conflicts, 'prediction')} had the id of an earlier, different one"
        if settings.repeated_ids == "same_case":
            yield f"{clash}, and only the first counted. {_VARIANTS}."
        else:
            yield (
                f"{clash}, and no times tell which of them a label is for, so each counts as a "
                f"case. {_VARIANTS}. If an id takes more fields, name them all (--id, "
                f"`fields.id`). To count only the first, {_SAME_CASE}."
            )
    if settings.repeated_ids:
        return
    if retries := feed.count("late_retries"):
        yield (
            f"{counted(retries, 'prediction')} repeated the id and score of a much earlier one "
            f"that had no label yet, and counted as its retry. If those are new cases, "
            f"{_SEPARATE}."
        )
    if relabelings := feed.count("late_relabelings"):
        yield (
            f"{counted(relabelings, 'labeled event')} repeated the id, score and labeler of one "
            f"that is a day or more older, and replaced its label. If those are new cases, "
            f"{_SEPARATE}; if not, `same_case`."
        )
    if same_day := feed.count("same_day_labels"):
        yield (
            f"{counted(same_day, 'label')} had only a date, which means midnight, and went to an "
            "earlier prediction than the last that its id had on that day. Give labels a time of "
            f"day, or make the date a part of the id (--id). If midnight is right, {_SEPARATE}."
        )
    if alike := feed.count("alike_events"):
        yield (
            f"{counted(alike, 'labeled event')} repeated the id and prediction of an earlier one, "
            "and counted again, having another time, or neither a time nor a score. If an id is "
            f"one case, {_SAME_CASE} (--repeated-ids); if not, `separate`."
        )


def notes_on_ids(feed: Feed, settings: ModelSettings) -> Iterator[str]:
    """A report also tells of plain repeats, since it then has fewer events than rows."""
    yield from warnings_on_ids(feed, settings)
    if (repeats := feed.count("repeated_events")) and not settings.repeated_ids:
        yield (
            f"{counted(repeats, 'row')} repeated an earlier case, with the same id, time and "
            "score. Each case counts once, with its latest label. To count every row, "
            f"{_SEPARATE} (--repeated-ids)."
        )
