"""The forms in which the names of classes and segments compare."""

import re
import unicodedata

from monitor.config.values import LONGEST_NAME
from monitor.text import fold

MISSING = "__missing__"  # the segment of a row that has no value
# Labels that may mean "not known yet".
PLACEHOLDER = re.compile(
    r"pending|unknown|unk|unlabell?ed|undetermined|undecided|unsure|unclear|unreviewed|missing|"
    r"tbd|todo|skip(ped)?|ignored?|(in|under|needs)?review|inconclusive|indeterminate|nolabel|"
    r"open|error|undefined|nil|"  # ends with the empty text: a value of punctuation alone
)

_SYNONYMS = {"true": "1", "yes": "1", "+1": "1", "false": "0", "no": "0"}
_ZERO_DECIMALS = re.compile(r"(-?\d+)[.,]0+")
_WITH_EXPONENT = re.compile(r"-?\d(\.\d+e\+0\d|e\+00)")


def without_zero_decimals(text: str) -> str:
    """`1.0`, `1.000e+00` and `1e+00` as `1`: whole numbers are often saved as floats."""
    if _WITH_EXPONENT.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    whole = _ZERO_DECIMALS.fullmatch(text)
    return whole.group(1) if whole else text


def plain_class(text: str) -> str:
    return without_zero_decimals(fold(text))


def plain_label(text: str) -> str:
    """The form in which a binary model's labels compare: `TRUE` and `yes` are also `1`."""
    return _SYNONYMS.get(loose := plain_class(text), loose)


def segment_name(written: str) -> str:
    name = without_zero_decimals(written.strip()).replace("\0", "?")
    name = name.lower() if name in ("True", "TRUE", "False", "FALSE") else name
    name = name if name.isascii() else unicodedata.normalize("NFC", name)
    return (name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…") or MISSING
