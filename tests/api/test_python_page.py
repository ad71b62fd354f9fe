"""The examples of docs/reference/python.md run as written. They hold their own assertions."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/reference/python.md").read_text()


@pytest.mark.parametrize("number", range(PAGE.count("```python")))
def test_example(number):
    example = re.findall(r"```python\n(.*?)```", PAGE, re.S)[number]
    assert "assert " in example
    exec(example, {})
