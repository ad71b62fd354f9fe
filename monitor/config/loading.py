"""From a file and flags to a valid config, or to a list of everything that is wrong with them."""

import glob
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from monitor.config.checks import find_mistakes
from monitor.config.document import Document
from monitor.config.mistake import Location, Mistake
from monitor.config.models import ModelSettings
from monitor.config.rules import Rule, keys_of
from monitor.config.schema import Config, FormatSettings, SourceSettings
from monitor.config.sql import relative_to
from monitor.errors import MonitorError
from monitor.text import listed, printable, quoted, suggestion

COST_FLAGS = {"false_negative": "cost_fn", "false_positive": "cost_fp"}

_FLAG_OF = {"segments": "segment", "windows": "window", "features": "feature"}
_FLAG_OF |= {"missing_labels": "missing_label", "prediction_aliases": "prediction_alias"}
_MISSING = "is missing; add it"
_EXPECTED = {
    "float_parsing": "a number, such as 0.8",
    "finite_number": "a finite number",
    "int_parsing": "a whole number",
    "bool_parsing": "true or false",
    "string_type": "a single value",
    "list_type": "a list, such as [a, b]",
    "dict_type": "keys with values (`name: value`)",
    "model_type": "keys with values (`name: value`)",
}


def load_config(
    path: Path | None, flags: Mapping[str, Any] | None = None, replay: bool = False
) -> Config:
    """`flags` are top-level settings that win over the file's, also inside models and sources."""
    document = Document(path) if path else None
    data = _overridden(document.data if document else {}, flags or {})
    config, mistakes = _validated(data, document.mistakes if document else [])
    if replay:  # a production config can be backtested without its secrets and extras
        mistakes = [mistake for mistake in mistakes if not _is_for_serving(mistake.location)]
    if mistakes:
        lines = sorted({_describe(mistake, document, flags or {}) for mistake in mistakes})
        raise MonitorError("\n".join(text for _, text in lines))
    return _relative_to(path.parent, config, flags or {}) if path else config


def config_of(settings: Mapping[str, Any]) -> Config:
    """A config from keys and values given in Python."""
    config, mistakes = _validated(_overridden(dict(settings), {}), [])
    if mistakes:
        raise MonitorError("\n".join(f"{_dotted(at)}: {message}" for at, message in mistakes))
    return config


def _is_for_serving(location: Location) -> bool:
    is_kafka = location[:1] == ("sources",) and location[2:3] == ("kafka",)
    return is_kafka or location[:1] in (("notify",), ("auth",), ("workers",))


def _overridden(data: dict[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    def apply(section: Any, keys: Collection[str]) -> Any:
        if not isinstance(section, dict):
            return section
        given = {key: value for key, value in flags.items() if key in keys}
        if given.keys() & {"positive", "classes", "tags"}:
            rivals = ("positive", "negative", "classes", "tags")
            section = {key: value for key, value in section.items() if key not in rivals}
        for key in given.keys() & {"fields", "costs"}:
            if isinstance(section.get(key), dict):
                given[key] = section[key] | given[key]
        return section | given

    def keys_for(model: Any) -> set[str]:
        """A model without costs, or without a pair of classes, inherits the flags for them."""
        inner = {*model, *flags.keys() & {"positive"}} if isinstance(model, dict) else set()
        inherited = {"costs"} - inner
        inherited |= set() if inner & {"positive", "negative"} else {"negative"}
        return ModelSettings.model_fields.keys() - inherited

    keys = set(Config.model_fields)
    if isinstance(models := data.get("models"), dict):
        sections = [model if isinstance(model, dict) else {} for model in models.values()]
        # At the top level, these flags would lack the partner that only the models give.
        if "positive" not in {*data, *flags} and any("positive" in m for m in sections):
            keys.remove("negative")
        if "costs" not in data and sections and all("costs" in m for m in sections):
            keys.remove("costs")
        data = data | {
            "models": {name: apply(inner, keys_for(inner)) for name, inner in models.items()}
        }
    data = apply(data, keys)
    if isinstance(sources := data.get("sources"), list):
        data["sources"] = [
            apply(source, {*FormatSettings.model_fields, "fields"}) for source in sources
        ]
    return dict(data)


def _validated(data: dict[str, Any], known: list[Mistake]) -> tuple[Config, list[Mistake]]:
    """Sets wrong values aside and goes on, so that one run finds every mistake."""
    mistakes = list(known)
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        mistakes += [Mistake(detail["loc"], _explain(detail)) for detail in error.errors()]
        config = _without_mistakes(data)
    # What a value that was set aside makes wrong in turn is no mistake of its own.
    spoiled = {location[:2] for location, _ in mistakes}
    return config, mistakes + [m for m in find_mistakes(config) if m.location[:2] not in spoiled]


def _without_mistakes(data: dict[str, Any]) -> Config:
    stand_ins: dict[str, Callable[[object], dict[str, str]]] = {
        "alerts": lambda index: {"name": f"#{index}", "silent_for": "1s"},
        "sources": lambda _: {},
        "notify": lambda _: {},
    }
    while True:
        try:
            return Config.model_validate(data)
        except ValidationError as error:
            location = error.errors()[0]["loc"]
        top = str(location[0])
        if top in stand_ins and len(location) > 1:  # keep the later entries at their indexes
            data[top] = list(data[top])
            data[top][location[1]] = stand_ins[top](location[1])
        elif top == "models" and len(location) > 2 and location[2] != "[key]":
            model = data[top][location[1]]
            data[top][location[1]] = {k: v for k, v in model.items() if k != location[2]}
        else:
            del data[top]


def _explain(detail: ErrorDetails) -> str:
    kind, value, context = detail["type"], detail["input"], detail.get("ctx", {})
    if kind == "extra_forbidden":
        kinds = Rule.__subclasses__() if detail["loc"][0] == "alerts" else []
        if other := next((k for k in kinds if detail["loc"][-1] in keys_of(k)), None):
            return f"belongs in a rule with `{other.key}`; remove it here"
        return "unknown key; " + suggestion(str(detail["loc"][-1]), _keys_at(detail["loc"][:-1]))
    if kind == "missing":
        return _MISSING
    if kind == "value_error":
        return str(context["error"])
    if kind == "literal_error":
        options = str(context["expected"]).replace(" or ", ", ").split(", ")
        fix = suggestion(str(value), [option.strip("'") for option in options])
        return f"cannot be {quoted(str(value))}; {fix}"
    if kind in _EXPECTED:
        is_shown = isinstance(value, str) and kind.endswith(("parsing", "number"))
        return f"must be {_EXPECTED[kind]}" + (f", not {quoted(value)}" if is_shown else "")
    message = detail["msg"].replace(" after validation", "")
    return message.partition(" ")[2] if " should " in message else message


def _keys_at(location: Location) -> list[str]:
    if location[:1] == ("alerts",):
        return list(dict.fromkeys(key for kind in Rule.__subclasses__() for key in keys_of(kind)))
    section: type[BaseModel] = Config
    steps = iter(location)
    for step in steps:
        if isinstance(step, str):
            annotation = section.model_fields[step].annotation
            kinds = [annotation, *get_args(annotation)]
            section = next(k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel))
            if step == "models":
                next(steps, None)
    return [field.alias or name for name, field in section.model_fields.items()]


def _dotted(location: Location) -> str:
    steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in location]
    return printable("".join(steps).removeprefix("."))


def _describe(
    mistake: Mistake, document: Document | None, flags: Mapping[str, Any]
) -> tuple[int, str]:
    location, message = mistake
    inner = location[2:] if location[:1] in (("models",), ("sources",)) else location
    key = str(inner[0]) if inner else ""
    is_flag = key in flags
    name = _FLAG_OF.get(key, key)
    if key in ("fields", "costs"):
        is_flag = is_flag and (inner[-1] in flags[key] or message == _MISSING)
        name = COST_FLAGS.get(str(inner[-1]), str(inner[-1]))
    if is_flag or document is None:
        return 0, f"--{listed([name]).replace('_', '-')}: {message}"
    for secret, variable in document.secrets.items():
        message = message.replace(quoted(secret), variable)
    line = document.line_of(location)
    return line, f"{document.path}:{line}: {_dotted(location)}: {message}"


def _relative_to(folder: Path, config: Config, flags: Mapping[str, Any]) -> Config:
    """Paths in a file are relative to that file."""
    base = Path(glob.escape(str(folder)))

    def placed(source: SourceSettings) -> SourceSettings:
        if source.sql:
            return source.model_copy(update={"sql": relative_to(folder, source.sql)})
        if source.file and source.file != "-" and "://" not in source.file:
            return source.model_copy(update={"file": str(base / Path(source.file).expanduser())})
        return source

    update: dict[str, Any] = {"sources": list(map(placed, config.sources))}
    if config.state_dir and "state_dir" not in flags:
        update["state_dir"] = folder / config.state_dir.expanduser()
    return config.model_copy(update=update)
