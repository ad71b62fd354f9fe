"""An id of several fields is one text, with `|` between its parts and `\\` before any in them."""

import re

import polars as pl


def joined_id(parts: list[pl.Series]) -> pl.Series:
    """Joins the parts of each id. The id is null where one of its parts is.

    >>> joined_id([pl.Series(["a", None]), pl.Series(["1", "2"])]).to_list()
    ['a|1', None]
    """
    if len(parts) == 1:
        return parts[0]
    escaped = (part.str.replace_all(r"[\\|]", r"\$0") for part in parts)
    return pl.select(pl.concat_str(escaped, separator="|")).to_series()


def id_parts(id_: str) -> list[str]:
    """Splits an id of several fields.

    >>> id_parts(joined_id([pl.Series(["a|b"]), pl.Series(["c"])])[0])
    ['a|b', 'c']
    """
    parts = re.findall(r"((?:\\.|[^\\|])*)\|", id_ + "|", re.DOTALL)
    return [re.sub(r"\\(.)", r"\1", part) for part in parts]
