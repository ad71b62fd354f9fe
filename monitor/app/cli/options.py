"""Declares the flags that `serve` and `report` share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Protocol

import typer

from monitor.config.loading import COST_FLAGS, load_config
from monitor.config.models import Fields
from monitor.config.schema import Config, SourceSettings
from monitor.config.urls import url_problem, without_secrets
from monitor.errors import MonitorError
from monitor.text import printable, quoted

Listen = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="Where to serve.", show_default="127.0.0.1:10910"),
]


class Loader(Protocol):
    """Reads the config and applies the flags, the command's own too. `files` become sources."""

    def __call__(
        self, files: list[str] | None = None, replay: bool = False, **flags: object
    ) -> Config: ...


class _Flag(NamedTuple):
    """Describes one flag: its place in the help, and the setting that it gives."""

    panel: str
    metavar: str
    help: str
    setting: str | None = None  # for a flag that may be repeated: the list that it makes


_FIELDS, _MODEL, _FILES = "Field names", "The model", "Reading files"
_LABELS, _ADVICE = "Late and partial labels", "Threshold advice"
_FLAGS = {
    "id": _Flag(_FIELDS, "FIELD", "Joins a label to its prediction. Repeatable.", "id"),
    "timestamp": _Flag(_FIELDS, "FIELD", "When it happened."),
    "model": _Flag(_FIELDS, "FIELD", "Holds the model's name."),
    "model_version": _Flag(
        _FIELDS, "FIELD", "Holds the model's version; model_version by default."
    ),
    "score": _Flag(_FIELDS, "FIELD", "Higher is more positive. proba_* is one for each class."),
    "prediction": _Flag(_FIELDS, "FIELD", "What the model decided. none: cut the score instead."),
    "label": _Flag(_FIELDS, "FIELD", "The true class. In report, any field may be FILE:FIELD."),
    "labeler": _Flag(_FIELDS, "FIELD", "Who gave the label."),
    "weight": _Flag(_FIELDS, "FIELD", "How many cases a row stands for."),
    "segment": _Flag(
        _FIELDS, "FIELD", "Also measure by this; site*sex crosses two. Repeatable.", "segments"
    ),
    "bands": _Flag(_FIELDS, "FIELD=18,65", "Segments of a number. Repeatable.", "bands"),
    "rename": _Flag(_FIELDS, "FIELD:OLD=NEW", "Renames a segment. Repeatable.", "rename"),
    "feature": _Flag(_FIELDS, "FIELD", "Give this input's own AUC. Repeatable.", "features"),
    "positive": _Flag(_MODEL, "VALUE", "The positive class, unless it is 1, true or yes."),
    "negative": _Flag(_MODEL, "VALUE", "The other class; a third label is then rejected."),
    "threshold": _Flag(_MODEL, "X", "Lowest positive score; 0.5 by default. Or TAG=X,TAG=Y."),
    "classes": _Flag(_MODEL, "A,B,C", "The classes of a multi-class model."),
    "tags": _Flag(_MODEL, "A,B,C", "The tags of a multilabel model."),
    "top_k": _Flag(_MODEL, "K", "Also give top-k accuracy. Repeatable.", "top_k"),
    "compare": _Flag(
        _MODEL, "CHAMPION,CHALLENGER", "Two models or columns. Repeatable.", "compare"
    ),
    "score_of": _Flag(_MODEL, "prediction", "The score is the confidence in the predicted class."),
    "prediction_alias": _Flag(
        _MODEL, "VALUE=CLASS", "What a prediction stands for. Repeatable.", "prediction_aliases"
    ),
    "window": _Flag(_MODEL, "W", "5m, 24h, 10000 or all. Repeatable.", "windows"),
    "label_wait": _Flag(_LABELS, "DURATION", "How long a label is waited for; 180d by default."),
    "missing_label": _Flag(_LABELS, "VALUE", "Means no label yet. Repeatable.", "missing_labels"),
    "unlabeled": _Flag(_LABELS, "RULE", "No label means: negative, or negative_unless_flagged."),
    "repeated_ids": _Flag(_LABELS, "RULE", "Rows with one id are: the same_case, or separate."),
    "trusted_labeler": _Flag(
        _LABELS, "NAME", "Wins, and corrects the other labelers. Repeatable.", "trusted_labelers"
    ),
    "cost_fn": _Flag(_ADVICE, "X|FIELD", "The cost of a false negative."),
    "cost_fp": _Flag(_ADVICE, "X|FIELD", "The cost of a false positive."),
    "target_recall": _Flag(_ADVICE, "X", "The recall to reach; 0.95 by default."),
    "target_precision": _Flag(_ADVICE, "X", "The precision to reach; 0.9 by default."),
    "encoding": _Flag(_FILES, "NAME", "Such as cp1250, if it is not UTF or Windows-1252."),
    "delimiter": _Flag(_FILES, "CHAR", "Between a table's fields, if not , ; | or tab."),
    "decimal": _Flag(_FILES, "CHAR", "The decimal mark: . or ,"),
    "date_order": _Flag(_FILES, "dmy|mdy", "How to read 03/04/2030."),
    "timezone": _Flag(_FILES, "ZONE", "Of days, and of times without a zone; UTC by default."),
    "records": _Flag(_FILES, "PATH", "The rows of a JSON document; a sheet; a file of a zip."),
}


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command --config and the shared flags; it gets a `Loader` as its first argument."""

    @functools.wraps(command)
    def run(config: Path | None, **given: Any) -> None:
        shared = _settings({name: given.pop(name) for name in _FLAGS})

        def load(files: list[str] | None = None, replay: bool = False, **flags: object) -> Config:
            given = {key: value for key, value in flags.items() if value is not None}
            loaded = load_config(config, shared | given, replay)
            if "timestamp" in shared.get("fields", ()) and loaded.clock == "arrival" and not replay:
                raise MonitorError("--timestamp does nothing with the arrival clock; remove one")
            for file in files or ():
                if problem := url_problem(file):
                    raise MonitorError(f"{printable(without_secrets(file))}: {problem}")
            sources = [*loaded.sources, *(SourceSettings(file=file) for file in files or ())]
            return loaded.model_copy(update={"sources": sources})

        command(load, **given)

    options = {
        "config": Annotated[Path | None, typer.Option(metavar="FILE", help="A YAML config.")]
    }
    for name, flag in _FLAGS.items():
        spelled = f"--{name.replace('_', '-')}"
        option = typer.Option(
            spelled, metavar=flag.metavar, help=flag.help, rich_help_panel=flag.panel
        )
        options[name] = Annotated[(list[str] if flag.setting else str) | None, option]
    parameters = list(inspect.signature(command).parameters.values())[1:]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in options.items()
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _pair(flag: str, text: str, mark: str = "=") -> tuple[str, str]:
    left, _, right = text.rpartition(mark) if mark == "=" else text.partition(mark)
    if not (left and right):
        problem = f"write {quoted(text)} as {_FLAGS[flag].metavar}"
        raise MonitorError(f"--{flag.replace('_', '-')}: {problem}")
    return left, right


def _settings(flags: dict[str, Any]) -> dict[str, Any]:
    given = {
        _FLAGS[name].setting or name: value for name, value in flags.items() if value is not None
    }
    given |= {"version": given.pop("model_version")} if "model_version" in given else {}
    if len(given.get("id", ())) == 1:
        (given["id"],) = given["id"]
    fields = {name: given.pop(name) for name in Fields.model_fields if name in given}
    costs = {key: given.pop(name) for key, name in COST_FLAGS.items() if name in given}
    for key in given.keys() & {"classes", "tags"}:
        given[key] = [name.strip() for name in given[key].split(",")]
    if "top_k" in given:
        given["top_k"] = ",".join(given["top_k"]).split(",")
    if "=" in given.get("threshold", ""):
        given["threshold"] = dict(
            _pair("threshold", text) for text in given["threshold"].split(",")
        )
    if "compare" in given:
        pairs = (_pair("compare", text, ",") for text in given["compare"])
        given["compare"] = [{"champion": a.strip(), "challenger": b.strip()} for a, b in pairs]
    if "prediction_aliases" in given:
        given["prediction_aliases"] = dict(
            _pair("prediction_alias", text) for text in given["prediction_aliases"]
        )
    if "bands" in given:
        pairs = (_pair("bands", text) for text in given["bands"])
        given["bands"] = {field: edges.split(",") for field, edges in pairs}
    for field, change in (_pair("rename", text, ":") for text in given.pop("rename", [])):
        given.setdefault("rename", {}).setdefault(field, {}).update([_pair("rename", change)])
    return given | {key: group for key, group in (("fields", fields), ("costs", costs)) if group}
