"""A YAML file as plain data in which every scalar is text and every value knows its line."""

import json
import os
import re
import unicodedata
from pathlib import Path
from typing import Any

import yaml

from monitor.config.mistake import Location, Mistake
from monitor.errors import MonitorError

_LARGEST_FILE = 1 << 20
_MOST_VALUES = 100_000  # after aliases are expanded
_DEEPEST = 16
_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
# Where YAML needs a plain space: in the indentation, and after a dash, a key or a list's comma.
_ODD_SPACE = re.compile(
    r"""^(?:[ -]*|[^#"'\n]*[:,] *)([\xa0\u2000-\u200b\u202f\u3000])""", re.MULTILINE
)


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.mistakes: list[Mistake] = []
        self.secrets: dict[str, str] = {}  # values from the environment, and their variables
        self._lines: dict[Location, int] = {(): 1}
        self._values = 0
        root = self._compose()
        self.data = (self._plain(root, ()) if root else None) or {}
        if not isinstance(self.data, dict):
            raise MonitorError(f"{path}:1: a config is a mapping, such as `windows: [5m, 1h]`")

    def line_of(self, location: Location) -> int:
        while location not in self._lines:
            location = location[:-1]
        return self._lines[location]

    def _compose(self) -> yaml.Node | None:
        try:
            with self.path.open("rb") as file:
                content = file.read(_LARGEST_FILE + 1)
            if len(content) > _LARGEST_FILE:
                raise MonitorError(f"{self.path}: a config is at most 1 MiB")
            self._refuse_odd_spaces(content.decode(json.detect_encoding(content), "replace"))
            root: yaml.Node | None = yaml.compose(content, yaml.BaseLoader)
        except OSError as error:
            raise MonitorError(f"{self.path}: {error.strerror}") from None
        except yaml.MarkedYAMLError as error:  # its own text quotes the line, which may be secret
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            fix = "check brackets, quotes and indentation (spaces, not tabs)"
            raise MonitorError(f"{self.path}:{line}: {error.problem}; {fix}") from None
        except yaml.YAMLError:
            raise MonitorError(f"{self.path}: is not UTF-8 text; save it as UTF-8") from None
        except RecursionError:
            raise MonitorError(f"{self.path}: is nested more than {_DEEPEST} deep") from None
        return root

    def _refuse_odd_spaces(self, text: str) -> None:
        """Spaces such as U+00A0 come with text from a web page, and YAML does not take them."""
        if found := _ODD_SPACE.search(text):
            line, name = text.count("\n", 0, found.start()) + 1, unicodedata.name(found[1]).lower()
            problem = f"has a {name} (U+{ord(found[1]):04X}); replace each with a plain space"
            raise MonitorError(f"{self.path}:{line}: {problem}, or quote a value that has one")

    def _plain(self, node: yaml.Node, location: Location) -> Any:
        self._values += 1
        if len(location) > _DEEPEST or self._values > _MOST_VALUES:
            limits = f"{_DEEPEST} levels or {_MOST_VALUES:,} values"
            raise MonitorError(f"{self.path}:{node.start_mark.line + 1}: more than {limits}")
        self._lines.setdefault(location, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*location, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, location)
        if isinstance(node, yaml.ScalarNode) and not node.style and node.value in ("", "~", "null"):
            return None
        return _VARIABLE.sub(lambda match: self._variable(match, location), node.value)

    def _mapping(self, node: yaml.MappingNode, location: Location) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        written: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = key_node.value if isinstance(key_node, yaml.ScalarNode) else "?"
            here, first = (*location, key), self._lines.get((*location, key))
            self._lines[here] = key_node.start_mark.line + 1
            if key in written:
                self.mistakes.append(Mistake(here, f"repeats the key on line {first}; keep one"))
            value = self._plain(value_node, here)
            if key == "<<" and isinstance(value, dict):
                inherited |= value
            else:
                written[key] = value
        # A model with nothing under it is still a model; any other empty key is as if left out.
        empty: dict[str, Any] | None = {} if location == ("models",) else None
        merged = {
            key: empty if value is None else value for key, value in (inherited | written).items()
        }
        return {key: value for key, value in merged.items() if value is not None}

    def _variable(self, match: re.Match[str], location: Location) -> str:
        escaped, name = match.groups()
        if escaped:
            return match.group()[1:]
        if name not in os.environ:
            self.mistakes.append(Mistake(location, f"set the environment variable {name}"))
            return match.group()
        self.secrets[os.environ[name]] = match.group()
        return os.environ[name]
