"""Applies field flags that name one of a report's files, as in `--label solution.csv:target`."""

from dataclasses import dataclass, field
from typing import Any

from monitor.config.models import NO_FIELD, Costs, Fields
from monitor.config.schema import Config, SourceSettings
from monitor.errors import MonitorError
from monitor.inputs.storage.finding import absolute
from monitor.text import listed, quoted

_VALUES = "label", "prediction", "score", "weight"  # which only the named file then has


@dataclass
class FileFields:
    """For each role, the fields that were named together with their file."""

    named: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # by role and file

    def applied_to(self, source: SourceSettings, config: Config, *names: str) -> SourceSettings:
        """Gives the source's settings for one file. `names` are its pattern and its path."""
        here = {
            role: fields
            for role, by_file in self.named.items()
            for file, fields in by_file.items()
            if any(_is_name_of(file, name) for name in names)
        }
        given: dict[str, Any] = {
            role: NO_FIELD
            for role in _VALUES
            if role in self.named or [getattr(config.fields, role)] in here.values()
        }
        given |= {role: fields if fields[1:] else fields[0] for role, fields in here.items()}
        return source.model_copy(update={"fields": source.fields.model_copy(update=given)})


def with_file_fields(config: Config, paths: list[str]) -> tuple[Config, FileFields]:
    """Takes the names of files out of the config's fields, and gives them separately."""
    by_file, update = FileFields(), dict[str, Any]()
    for role, given in vars(config.fields).items():
        names = [given] if isinstance(given, str) else given if isinstance(given, list) else []
        pairs = [_split(name, paths) for name in names]
        if any(file for file, _ in pairs):
            by_file.named[role] = {
                file: [name for other, name in pairs if other in (file, "")]
                for file, _ in pairs
                if file
            }
            plain = [name for file, name in pairs if role in _VALUES or not file]
            update[role] = plain if plain[1:] else next(iter(plain), None)
    changes: dict[str, Any] = {"fields": Fields(**vars(config.fields) | update)} if update else {}
    # These come with the prediction or its label, from whichever file has them.
    for key in "segments", "features":
        names = [_split(name, paths)[1] for name in getattr(config, key)]
        if names != getattr(config, key):
            changes[key] = names
    if config.costs and any(_split(name, paths)[0] for name in config.costs.fields):
        changes["costs"] = Costs(
            **{k: _split(v, paths)[1] if isinstance(v, str) else v for k, v in config.costs}
        )
    return config.changed(**changes) if changes else config, by_file


def _split(name: str, paths: list[str]) -> tuple[str, str]:
    """Splits `FILE:FIELD`. The file may be absent, and a field's name may have a colon too."""
    for at in (at for at, character in enumerate(name) if character == ":"):
        if any(_is_name_of(name[:at], path) for path in paths):
            return name[:at], name[at + 1 :]
    file = name.rpartition(":")[0]
    if file.lower().endswith((".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", ".gz")):
        raise MonitorError(f"{quoted(name)} names none of the files: {listed(paths)}")
    return "", name


def _is_name_of(file: str, path: str) -> bool:
    return bool(file) and (
        absolute(file) == absolute(path) or absolute(path).endswith("/" + file.strip("/"))
    )
