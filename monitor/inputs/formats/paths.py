"""Follows dotted paths, such as `output.scores.1` or `output.scores[1]`."""

import re

import polars as pl


def steps_of(path: str) -> list[str]:
    if path.startswith("."):  # a name, such as R's `.pred_Yes`
        return [path]
    if "[" not in path:
        return path.split(".")
    return re.sub(r"\[(\d+)\]", r".\1", path).split(".")


def reach(text: pl.Expr, steps: list[str]) -> pl.Expr:
    """Follows a path into a column of JSON. A number is an index or, failing that, a key."""
    if any("\\" in step for step in steps):  # which polars' JSONPath cannot spell
        return pl.when(False).then(text)
    as_keys = "".join('["{}"]'.format(step.replace('"', '\\"')) for step in steps)
    as_indexes = re.sub(r'\["([0-9]{1,9})"\]', r"[\1]", as_keys)
    paths = dict.fromkeys([as_indexes, as_keys])
    return pl.coalesce(text.str.json_path_match(f"${path}") for path in paths)


def reach_through_text(text: pl.Expr, steps: list[str]) -> pl.Expr:
    """Is slower than `reach`, but also follows a path into JSON that is held in a string."""
    for step in steps:
        text = reach(text, [step])
    return text
