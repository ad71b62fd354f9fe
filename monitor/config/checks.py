"""Mistakes that only show when settings are seen together."""

import codecs
import logging
import re
from collections.abc import Callable, Collection, Iterator
from importlib.util import find_spec
from urllib.parse import urlsplit

from monitor.config.kafka_checks import kafka_mistakes, workers_mistakes
from monitor.config.mistake import Mistake, under
from monitor.config.models import VERSION, ModelSettings
from monitor.config.monitoring import Compared
from monitor.config.rules import DriftRule, Rule, SpikeRule, ThresholdRule, WorseRule
from monitor.config.schema import Config, FormatSettings, Receiver, SourceSettings
from monitor.config.spelling import plain_class, plain_label
from monitor.config.sql import sql_mistakes
from monitor.config.urls import url_problem
from monitor.stats.metrics.declarations import (
    FEATURE_METRICS,
    METRICS,
    TOP_K,
    is_of_predictions,
)
from monitor.text import fold, listed, quoted, suggestion
from monitor.times import parse_time

_RESERVED_LABELS = {"alert", "alertname", "severity", "model", "class", "field", "segment"}
_RESERVED_LABELS |= {"state", "name", "text", "job", "instance"}
_ONLY_FOR_SOME_MODELS: dict[str, tuple[Callable[[ModelSettings], bool], str]] = {
    "threshold": (
        lambda model: not model.classes,
        "does nothing with `classes`, where the highest score wins; remove it, or use `positive`",
    ),
    "score_of": (
        lambda model: model.score_of == "positive" or not (model.tags or model.class_names[2:]),
        "is for models of two classes; remove it, and give a score for each class",
    ),
}


def find_mistakes(config: Config) -> Iterator[Mistake]:
    of_models = [f for name in config.models for f in config.settings_of(name).segment_fields]
    yield from _in_model(config, config, of_models)
    for name in config.models or [""]:
        given = config.models.get(name, ModelSettings())
        for location, message in _in_class_names(config.settings_of(name)):
            key = str(location[0])
            is_set_here = given.fields.score if key == "fields" else getattr(given, key)
            yield Mistake((*(("models", name) if is_set_here else ()), *location), message)
    for name, given in config.models.items():
        yield from under(("models", name), _in_model(given, config.settings_of(name)))
    for index, pair in enumerate(config.compare):
        yield from under(("compare", index), _in_pair(pair, config, config.compare[:index]))
    for index, rule in enumerate([] if config.has_default_rules else config.alerts):
        yield from under(("alerts", index), _in_rule(rule, config, config.alerts[:index]))
    if config.names:
        yield Mistake(("names",), "belongs to one model; move it under `models.MODEL`")
    yield from _without_effect(config)
    yield from _in_reading(config)
    for index, source in enumerate(config.sources):
        yield from under(("sources", index), _in_source(source, config, config.sources[:index]))
    if config.workers:
        yield from workers_mistakes(config, config.workers)
    for index, receiver in enumerate(config.notify):
        yield from under(("notify", index), _in_receiver(receiver))
    for key, token in ("token", config.auth.token), ("kserve_token", config.auth.kserve_token):
        if token is not None and not token.get_secret_value().strip():
            yield Mistake(("auth", key), "the token is empty; give one or remove the key")
    if config.auth.protect_reads and config.auth.token is None:
        yield Mistake(("auth", "protect_reads"), "needs a `token` beside it")


def _without_effect(config: Config) -> Iterator[Mistake]:
    """Finds settings that do nothing. One at the top level needs only one model that uses it."""
    if config.max_future is not None and config.clock == "arrival":
        yield Mistake(("max_future",), "does nothing with `clock: arrival`; remove one of them")
    models = {name: config.settings_of(name) for name in config.models or [""]}
    for key, (applies, problem) in _ONLY_FOR_SOME_MODELS.items():
        is_general = key in config.model_fields_set
        if is_general and not any(map(applies, models.values())):
            yield Mistake((key,), problem)
        for name, given in config.models.items() if not is_general else ():
            if key in given.model_fields_set and not applies(models[name]):
                yield Mistake(("models", name, key), problem)


def _no_such_model(name: str, config: Config) -> str:
    return f"there is no model {quoted(name)}; {suggestion(name, config.models)}"


def _in_model(
    given: ModelSettings, settings: ModelSettings, used_elsewhere: Collection[str] = ()
) -> Iterator[Mistake]:
    if (label := given.fields.label) and label in (given.fields.prediction, given.fields.score):
        fix = "if two files have it, name the file too, as FILE:FIELD, or give each source `fields`"
        yield Mistake(("fields", "label"), f"{quoted(label)} is also the model's output; {fix}")
    if given.classes and given.positive:
        yield Mistake(("positive",), "give `positive` for a binary model or `classes`, not both")
    if given.tags and (given.classes or given.positive):
        yield Mistake(("tags",), "are for a multilabel model, which has no `classes` or `positive`")
    if given.negative and not settings.positive:
        yield Mistake(("negative",), "needs `positive` beside it")
    if given.negative and given.negative == settings.positive:
        yield Mistake(("negative",), "is the same as `positive`; name the other class")
    if settings.classes and settings.unlabeled and (given.classes or given.unlabeled):
        yield Mistake(("unlabeled",), "is for binary models: with `classes`, none is the negative")
    if given.reference:
        since, until = (parse_time(t).replace(tzinfo=None) for _, t in given.reference)
        if since >= until:
            yield Mistake(("reference", "until"), "must come after `since`; a period excludes it")
    fields = {*settings.segment_fields, *used_elsewhere, VERSION}
    for key in ("bands", "rename"):
        for field in getattr(given, key).keys() - fields:
            yield Mistake((key, field), "is not among the `segments`; add it there")
    for field, edges in given.bands.items():
        if edges != sorted(set(edges)):
            yield Mistake(("bands", field), "must rise, as in [18, 40, 65]")
    for field, names in given.rename.items():
        for old in (old for old, new in names.items() if names.get(new, new) != new):
            yield Mistake(("rename", field, old), "is renamed twice; give its last name here")
    lists = {key: getattr(given, key) or [] for key in ("classes", "tags", "segments", "features")}
    lists["windows"] = [window.definition for window in given.windows]
    for key, entries in lists.items():
        for index, name in enumerate(entries):
            if name in entries[:index]:
                yield Mistake((key, index), "repeats an earlier entry; remove it")


def _in_class_names(settings: ModelSettings) -> Iterator[Mistake]:
    if settings.top_k and max(settings.top_k) >= len(settings.classes or ()):
        yield Mistake(("top_k",), "needs `classes`, and more of them than k")
    for tag in settings.threshold if isinstance(settings.threshold, dict) else ():
        if tag not in (settings.tags or ()):
            fix = suggestion(tag, settings.tags) if settings.tags else "give one number, or `tags`"
            yield Mistake(("threshold", tag), f"is not among the `tags`; {fix}")
    plain = plain_class if settings.scored_classes else plain_label
    known, fix = set(map(plain, settings.class_names)), listed(settings.class_names)
    takes_any = settings.positive and not settings.negative
    for index, value in enumerate(settings.missing_labels):
        if plain(value) in known:
            yield Mistake(("missing_labels", index), f"{quoted(value)} is a class; remove it")
    for value, name in settings.prediction_aliases.items():
        if plain(name) not in known and not takes_any:
            yield Mistake(("prediction_aliases", value), f"must name a class: {fix}")
    if isinstance(by_class := settings.fields.score, dict):
        given = set(map(plain, by_class))
        if lacking := [name for name in settings.reported_classes if plain(name) not in given]:
            yield Mistake(("fields", "score"), f"has no field for the class {quoted(lacking[0])}")


def _in_pair(pair: Compared, config: Config, earlier: list[Compared]) -> Iterator[Mistake]:
    if pair.model and not config.takes(pair.model):
        yield Mistake(("model",), _no_such_model(pair.model, config))
    for role, name in zip(("champion", "challenger"), pair.names, strict=True):
        if not (pair.model or config.takes(name)) and any(map(config.takes, pair.names)):
            yield Mistake((role,), _no_such_model(name, config))
    one, other = (config.settings_of(pair.model or name) for name in pair.names)
    if pair.champion == pair.challenger:
        yield Mistake(("challenger",), "is the champion itself; name another model")
    elif any(before.challenger == pair.challenger for before in earlier):
        yield Mistake(("challenger",), "is compared twice; a challenger has one champion")
    elif one.reported_classes != other.reported_classes or one.tags != other.tags:
        yield Mistake((), "the two models have different classes")


def _models_of(pair: Compared, config: Config, rule: Rule) -> list[tuple[str, str]]:
    """The champion's and the challenger's models, as far as the config tells."""
    if not config.may_be_models(pair):
        return [(name, name) for name in ([pair.model] if pair.model else config.models)]
    may_have_them = rule.model and not config.models and rule.model not in pair.names
    return [(rule.model, rule.model) if rule.model and may_have_them else pair.names]


def _in_worse(rule: WorseRule, config: Config) -> Iterator[Mistake]:
    champions = [
        champion
        for pair in config.compare
        for champion, model in _models_of(pair, config, rule)
        if rule.model in (None, pair.challenger, model)
    ]
    if not champions:
        yield Mistake(("worse",), "needs `compare`; the rule's `model` is the challenger")
    if rule.per:
        yield Mistake(("per",), "does not go with `worse`, whose evidence names the segments")
    for settings in map(config.settings_of, champions):
        spans = {span.definition: span.name for span in settings.windows} | {"all": "all"}
        if rule.window and rule.window.definition not in spans:
            yield Mistake(
                ("window",), f"must be one of the champion's: {', '.join(spans.values())}"
            )
        if settings.classes and rule.worse in ("roc_auc", "recall_at_same_share"):
            yield Mistake(("worse",), f"{rule.worse} is compared only for binary models")


def _in_rule(rule: Rule, config: Config, earlier: list[Rule]) -> Iterator[Mistake]:
    namesakes = [other.model for other in earlier if other.name == rule.name]
    if any(model == rule.model or not model or not rule.model for model in namesakes):
        yield Mistake(("name",), f"an earlier rule is also called {quoted(rule.name)}; rename one")
    for name in rule.labels:
        if name in _RESERVED_LABELS or not re.fullmatch(r"(?!__)[a-zA-Z_]\w*", name, re.ASCII):
            fix = "use letters, digits and _, and none of " + ", ".join(sorted(_RESERVED_LABELS))
            yield Mistake(("labels", name), f"cannot be a label's name; {fix}")
    if "summary" in rule.annotations:
        yield Mistake(("annotations", "summary"), "holds the evidence; call yours `description`")
    if isinstance(rule, SpikeRule) and rule.baseline is not None and not 0 < rule.baseline < 1:
        yield Mistake(("baseline",), "is a rate above 0 and below 1" + _as_percent(rule.baseline))
    is_challenger = isinstance(rule, WorseRule) and rule.model in config.compared_names
    if rule.model and not (config.takes(rule.model) or is_challenger):
        yield Mistake(("model",), _no_such_model(rule.model, config))
        return
    names = list(config.models) or ["", *config.compared_models]
    names = [rule.model] if rule.model and config.takes(rule.model) else names
    models = [config.settings_of(name) for name in names]
    found = list(_in_scope(rule, models))
    found += _in_threshold(rule, models) if isinstance(rule, ThresholdRule) else ()
    found += _in_worse(rule, config) if isinstance(rule, WorseRule) else ()
    found += _in_drift(rule, models) if isinstance(rule, DriftRule) else ()
    yield from found
    if not found and not any(map(rule.fits, models)):
        yield Mistake((), "no one model has this rule's window, class and `per` field together")


def _in_scope(rule: Rule, models: list[ModelSettings]) -> Iterator[Mistake]:
    fields = [field for model in models for field in model.segments]
    if rule.per and rule.per not in (*fields, VERSION):
        fix = suggestion(rule.per, fields) if fields else f"add `segments: [{rule.per}]`"
        yield Mistake(("per",), f"{quoted(rule.per)} is not among the `segments`; {fix}")
    classes = [name for model in models for name in model.reported_classes]
    is_unknown = isinstance(rule, ThresholdRule) and rule.metric not in METRICS
    if rule.class_ and not (rule.is_by_class or is_unknown):
        yield Mistake(("class",), "this rule covers all classes together; remove it")
    elif rule.class_ and rule.class_ not in classes:
        fix = suggestion(rule.class_, classes)
        yield Mistake(("class",), f"there is no class {quoted(rule.class_)}; {fix}")


def _in_drift(rule: DriftRule, models: list[ModelSettings]) -> Iterator[Mistake]:
    spans = {span.definition: span.name for m in models for span in m.windows if span.duration}
    if not spans or (rule.window and rule.window.definition not in spans):
        fix = f"use one of: {', '.join(spans.values())}" if spans else "add one to `windows`"
        yield Mistake(("window" if rule.window else "drift",), f"needs a time window; {fix}")
    if rule.above is not None and rule.drift == "scores" and not 0 < rule.above < 1:
        yield Mistake(("above",), "is a distance above 0 and below 1" + _as_percent(rule.above))
    if rule.above is not None and rule.drift == "predicted_rate" and rule.above <= 1:
        yield Mistake(("above",), "is a factor above 1, by which the rate may rise or fall")


def _in_threshold(rule: ThresholdRule, models: list[ModelSettings]) -> Iterator[Mistake]:
    windows = {window.definition: window.name for model in models for window in model.windows}
    choices = f"add it to `windows` or use one of: {', '.join(windows.values())}"
    if rule.window is None:
        yield Mistake((), f"needs a `window`, one of: {', '.join(windows.values())}")
    elif rule.window.definition not in windows:
        yield Mistake(("window",), f"there is no window {quoted(rule.window.name)}; {choices}")
    elif rule.window.count and rule.min_events > rule.window.count:
        yield Mistake(("min_events",), f"is more than the window of {rule.window.name} can hold")
    name = rule.metric
    if name not in METRICS:
        yield Mistake(
            ("metric",), f"there is no metric {quoted(name)}; {suggestion(name, METRICS)}"
        )
        return
    if is_of_predictions(name) and rule.window and rule.window.count:
        yield Mistake(("window",), f"{name} needs a time window or `all`, not a count")
    ks = [k for model in models for k in model.top_k]
    if rule.k and name != TOP_K:
        yield Mistake(("k",), f"goes with {TOP_K}; remove it")
    elif name == TOP_K and (not ks or rule.k not in (None, *ks)):
        yield Mistake(("k" if rule.k else "metric",), "needs that k in the model's `top_k`")
    features = [feature for model in models for feature in model.features]
    if rule.feature and name not in FEATURE_METRICS:
        yield Mistake(("feature",), f"goes with {' and '.join(FEATURE_METRICS)}; remove it")
    elif name in FEATURE_METRICS and not features:
        yield Mistake(("metric",), "needs the model's `features`")
    elif rule.feature and rule.feature not in features:
        fix = suggestion(rule.feature, features)
        yield Mistake(("feature",), f"{quoted(rule.feature)} is not among the `features`; {fix}")
    if name.endswith("fbeta") and not all(model.beta for model in models):
        yield Mistake(("metric",), "fbeta needs the model's `beta` setting")
    if rule.below is None and rule.above is None:
        yield Mistake((), "needs `below` or `above`")
    if rule.below is not None and rule.above is not None and rule.below > rule.above:
        yield Mistake(("below",), "is more than `above`, so the rule would always fire; swap them")
    lowest, highest = METRICS[name].lowest, METRICS[name].highest
    for key, limit, never in (("below", rule.below, lowest), ("above", rule.above, highest)):
        if limit is not None and (not lowest <= limit <= highest or limit == never):
            effect = "so this can never fire" if limit == never else f"not {limit:g}"
            yield Mistake(
                (key,), f"{name} runs from {lowest:g} to {highest:g}, {effect}{_as_percent(limit)}"
            )


def _as_percent(number: float) -> str:
    return f"; did you mean {number / 100:g}?" if 1 < number <= 100 else ""


def _in_source(
    source: SourceSettings, config: Config, earlier: list[SourceSettings]
) -> Iterator[Mistake]:
    yield from _in_reading(source)
    if len(source.kinds) != 1:
        *others, last = (f"`{kind}`" for kind in source.all_kinds())
        yield Mistake((), f"a source needs exactly one of {', '.join(others)} and {last}")
    if problem := url_problem(source.file or ""):
        yield Mistake(("file",), problem)
    if source.model and not config.takes(source.model):
        yield Mistake(("model",), _no_such_model(source.model, config))
    if source.kafka:
        yield from kafka_mistakes(source, source.kafka, earlier)
    if source.sql:
        yield from sql_mistakes(source, source.sql, earlier)


def _in_reading(reading: FormatSettings) -> Iterator[Mistake]:
    if reading.encoding:
        try:
            codecs.getincrementaldecoder(reading.encoding)
            "".encode(reading.encoding)
        except (LookupError, ValueError):
            yield Mistake(("encoding",), "is no encoding; examples are utf-8, utf-16 and cp1252")
    delimiter = reading.delimiter
    if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
        yield Mistake(("delimiter",), 'must be one character, such as ";" or "\\t"')


def _in_receiver(receiver: Receiver) -> Iterator[Mistake]:
    if (receiver.webhook is None) == (receiver.apprise is None):
        yield Mistake((), "needs exactly one of `webhook` and `apprise`")
    if receiver.webhook is not None and not _is_web_address(receiver.webhook.get_secret_value()):
        yield Mistake(("webhook",), "must be a URL that starts with http:// or https://")
    if receiver.apprise is not None and not find_spec("apprise"):
        yield Mistake(("apprise",), "needs Apprise; install the monitor with its `notify` extra")
    elif receiver.apprise is not None and not _is_apprise_url(receiver.apprise.get_secret_value()):
        yield Mistake(("apprise",), "is no URL that Apprise knows, such as slack://A/B/C")


def _is_apprise_url(url: str) -> bool:
    import apprise

    logging.getLogger("apprise").disabled = True  # it would log the URL, which is a secret
    return bool(apprise.Apprise().add(url))


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return fold(parts.scheme) in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
