"""Finds each class's score in a row: in a list, an object, records, or a field for each class."""

import json
from contextlib import suppress

import numpy as np
import polars as pl

from monitor.config.models import ModelSettings
from monitor.config.spelling import plain_label
from monitor.events.classes import UNKNOWN, ClassParser
from monitor.events.columns.factor import Factor
from monitor.events.rejections import Rejections
from monitor.inputs.formats.jsonl import decode_objects
from monitor.inputs.rows import Rows

_LIST = r"^(?:array\(|tensor\(|c\(|\([^,]+,|\[|\{[^:]*$)"
_NOT_ONE_LIST = r"\][\s,]*\[|^\[.*[^\]]$|\{.*:"
_AROUND_ITEMS = r"""^\w+|,\s*\w+=.*|np\.\w+|[\[\](){}"']"""
_RECORD_NAME = r'(?i)"(?:label|class|class_name|name|category)"\s*:\s*("(?:[^"\\]|\\.)*"|[^\s,}]+)'
_RECORD_SCORE = r'(?i)"(?:score|confidence|probability|prob)"\s*:\s*"?([^\s",}]+)'

Scores = dict[int, pl.Series]  # by class id; null where a row has none


def class_scores(score: pl.Series, settings: ModelSettings) -> Scores:
    """What a field holds for each class of a multi-class model."""
    if score.dtype != pl.String:
        return {}
    score = _as_json(score)
    by_class = [_from_objects(score, settings), _from_records(score, settings)]
    return first_given([*by_class, _from_lists(score, len(settings.scored_classes))])


def positive_score(score: pl.Series, settings: ModelSettings) -> pl.Series:
    """A binary model's score, taken out of any object or list of probabilities that holds it."""
    text = _as_json(score)
    records = _from_records(text, settings)
    found = [_from_objects(text, settings).get(1), records.get(1), _from_lists(text, 1).get(0)]
    if 0 in records:  # the winner alone
        confidence = records[0].cast(pl.Float64, strict=False)
        is_winner = confidence.is_between(0.5, 1) & (text.str.count_matches(r"\{") == 1)
        found.append(pl.select(pl.when(is_winner).then(1 - confidence)).to_series().cast(pl.String))
    pair = _from_lists(text, 2)
    if pair and plain_label(settings.positive or "1") == "1":  # else the order needs telling
        total = pair[0].cast(pl.Float64, strict=False) + pair[1].cast(pl.Float64, strict=False)
        # Two logits, or a class and its probability, are not a pair of probabilities.
        found.append(pl.select(pl.when((total - 1).abs() <= 0.011).then(pair[1])).to_series())
    return pl.select(pl.coalesce([part for part in (*found, score) if part is not None]))[:, 0]


def from_fields(rows: Rows, names: list[str], all_or_none: bool) -> Scores:
    """`names` has a field for each class. A guess at them holds only in rows that have all."""
    found = {at: rows.columns[name] for at, name in enumerate(names) if name in rows.columns}
    if not all_or_none:
        return found
    if len(found) < len(names):
        return {}
    has_all = pl.all_horizontal(column.is_not_null() for column in found.values())
    return {at: pl.select(pl.when(has_all).then(column))[:, 0] for at, column in found.items()}


def as_one_list(columns: list[pl.Series]) -> pl.Series:
    """Joins a field for each tag into a text such as `[0,1]`. It is null where all are empty."""
    cells = [
        pl.lit(column.cast(pl.String).str.strip_chars().replace("", None)) for column in columns
    ]
    listed = pl.format(
        "[{}]", pl.concat_str((cell.fill_null("?") for cell in cells), separator=",")
    )
    return pl.select(pl.when(pl.coalesce(cells).is_not_null()).then(listed)).to_series()


def first_given(sources: list[Scores]) -> Scores:
    def first(columns: list[pl.Series]) -> pl.Series:
        texts = (column.cast(pl.String) for column in columns)
        return columns[0] if len(columns) == 1 else pl.select(pl.coalesce(texts))[:, 0]

    classes = {class_id for source in sources for class_id in source}
    return {at: first([source[at] for source in sources if at in source]) for at in classes}


def record_names(text: str) -> list[str]:
    """The classes that a score such as `[{"label": "spam", "score": 0.9}]` names."""
    names = _records(_as_json(pl.Series([text])))["name"]
    return [_unquoted(name) for name in names]


def _as_json(score: pl.Series) -> pl.Series:
    """Rewrites as JSON a dictionary that Python printed, as pandas does in a CSV file."""
    is_printed = score.str.contains(r"^\[*\{(?:'|np\.|\d+:|True:|False:)")
    if not is_printed.any():
        return score
    rewritten = (
        score.str.replace_all(r"np\.\w+\(([^()]*)\)", "$1")
        .str.replace_all("'", '"', literal=True)
        .str.replace_all(r"([{,] ?)(\w+):", '$1"$2":')
    )
    return rewritten.zip_with(is_printed.fill_null(False), score)


def _from_objects(score: pl.Series, settings: ModelSettings) -> Scores:
    at = np.flatnonzero(score.str.starts_with("{").fill_null(False).to_numpy())
    if not len(at):
        return {}
    classes = ClassParser(settings).spellings()
    block = score[at].str.replace_all("\n", " ", literal=True).str.join("\n").item() + "\n"
    decoded = decode_objects(block.encode(), 0, list(classes), Rejections())
    return first_given(
        [
            {classes[key]: score.clear(len(score)).scatter(at[decoded.lines], column)}
            for key, column in decoded.columns.items()
        ]
    )


def _from_records(score: pl.Series, settings: ModelSettings) -> Scores:
    if not score.str.contains(_RECORD_NAME).any():
        return {}
    records, parser = _records(score), ClassParser(settings)
    classes = Factor.of(records["name"]).map(lambda name: parser.of_name(_unquoted(name)))
    found = {}
    for class_id in np.unique(classes[classes > UNKNOWN]).tolist():
        of_class = records.filter(classes == class_id)
        found[class_id] = score.clear(len(score)).scatter(of_class["row"], of_class["score"])
    return found


def _records(score: pl.Series) -> pl.DataFrame:
    record = pl.col("record")
    records = score.str.extract_all(r"\{[^{}]*\}").to_frame("record").with_row_index("row")
    return (
        records.explode("record")
        .select(
            "row", name=record.str.extract(_RECORD_NAME), score=record.str.extract(_RECORD_SCORE)
        )
        .drop_nulls()
    )


def _unquoted(name: str) -> str:
    with suppress(ValueError):
        return str(json.loads(name)) if name.startswith('"') else name
    return name


def _from_lists(score: pl.Series, length: int) -> Scores:
    """Reads lists of this length, as JSON, Python, NumPy, PyTorch, R and PostgreSQL write them."""
    is_list = score.str.contains(_LIST)
    if not is_list.any():
        return {}
    text = pl.col("score")
    items = text.str.replace_all(_AROUND_ITEMS, "").str.extract_all(r"[^\s,]+")
    lists = score.to_frame("score").select(
        pl.when(is_list & ~text.str.contains(_NOT_ONE_LIST)).then(items)
    )
    lists = lists.select(pl.when(text.list.len() == length).then(text))
    return dict(enumerate(lists.select(text.list.get(at).alias(str(at)) for at in range(length))))
