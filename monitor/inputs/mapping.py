"""Decides which fields a source's rows are read from."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain

from monitor.config.models import NO_FIELD, ModelSettings
from monitor.config.monitoring import Monitoring
from monitor.config.schema import Config, SourceSettings
from monitor.config.spelling import plain_class, plain_label
from monitor.events.classes import ClassParser
from monitor.inputs.formats.paths import steps_of
from monitor.inputs.partitions import Partition

OUTPUT = "output"  # the field under which a model server's own output is found

USUAL_NAMES = {
    "id": ["id"],
    "timestamp": ["timestamp"],
    "model": ["model"],
    "version": ["model_version", "modelVersion", "model version", "model-version"],
    "score": ["score", "y_score", "y_pred_proba"],
    "confidence": ["confidence"],
    "prediction": ["prediction", "y_pred"],
    "label": ["label", "y_true"],
    "labeler": ["labeler", "rater", "annotator", "label_source"],
    "weight": [],
    "retract": ["retract"],
}
_USUAL_PATTERNS = ["proba_*", "prob_*", "probability_*", "p_*", "score_*", "y_score_*", ".pred_*"]
TAG_PATTERNS = {
    "label": ["label_*", "*_label", "y_true_*", "true_*"],
    "prediction": ["prediction_*", "y_pred_*"],
}
_TRUTH = re.compile(
    r"(y)?((ground)?truth|true|actuals?|gold|gt|target|observed|obs|expected|human|reference)"
    r"(label|class|value|outcome|y)?|(label|class)(true|truth|actual|gold)|y"
)


@lru_cache(1024)
def is_named_as_truth(name: str) -> bool:
    return bool(_TRUTH.fullmatch(re.sub(r"[\s_.-]", "", name.casefold())))


@dataclass(frozen=True)
class FieldMapping:
    """Says which fields of a source's rows hold the id, the score, the label and other roles."""

    monitoring: Monitoring
    source: SourceSettings
    reads_time: bool  # under the arrival clock a timestamp is not looked at
    from_server: bool = False
    retracts: bool = False  # every row takes back the label of its id
    partition: Partition = ()  # fields that a file's folders give to all its rows

    def within(self, partition: Partition) -> "FieldMapping":
        """Gives the mapping for a file in these partition folders."""
        return self._within(partition) if partition else self

    @cached_property
    def _within(self) -> Callable[[Partition], "FieldMapping"]:
        return lru_cache(16)(lambda partition: replace(self, partition=partition))

    @cached_property
    def of_server(self) -> "FieldMapping":
        """The mapping for a model server's log, where `fields` only chooses among the output."""
        return replace(self, from_server=True)

    def settings_of(self, model: str | None) -> ModelSettings:
        return self.monitoring.settings_of(model or self.monitoring.unnamed_model)

    def names(self, role: str, settings: ModelSettings) -> list[str]:
        if (role == "timestamp" and not self.reads_time) or (role == "model" and self.source.model):
            return []
        stated = self.stated(settings)
        if role == "confidence" and ("score" in stated or not settings.has_confidence):
            return []
        if role in stated:
            return stated[role]
        if self.from_server and role != "weight":
            return [] if stated and role in ("score", "prediction") else [role]
        # With `--score prediction`, that field is not also the prediction.
        taken = [name for names in stated.values() for name in names]
        taken += settings.segment_fields if role == "labeler" else []  # each is then measured apart
        return [usual for usual in USUAL_NAMES[role] if usual not in taken]

    def stated(self, settings: ModelSettings) -> dict[str, list[str]]:
        """By role, the names that the user gave. A row needs one of them, or all of an id's."""
        given = [*vars(settings.fields).items(), *vars(self.source.fields).items()]
        stated = {
            role: _score_names(name, settings) if role == "score" else _as_list(name)
            for role, name in given
            if name
        }
        stated |= {role: [] for role, names in stated.items() if names == [NO_FIELD]}
        if not self.from_server:
            return stated
        picks = {role: stated[role] for role in ("score", "prediction") if stated.get(role)}
        return {role: names for role, names in picks.items() if steps_of(names[-1])[0] == OUTPUT}

    def class_fields(self, settings: ModelSettings) -> tuple[list[str], list[list[str]]]:
        """The field of each class's score, and other sets of fields that it may be."""
        classes, score = settings.scored_classes, self.source.fields.score or settings.fields.score
        if score == NO_FIELD or (not score and self.stated(settings).get("label") == ["*"]):
            return [], []
        if isinstance(score, dict):
            fields = {plain_class(name): field for name, field in score.items()}
            return [score.get(c) or fields.get(plain_class(c), c) for c in classes], []
        if score and "*" in score:
            return [score.replace("*", name) for name in classes], []
        patterns = [] if score or self.from_server or not classes else _USUAL_PATTERNS
        return classes, [[pattern.replace("*", name) for name in classes] for pattern in patterns]

    def tag_fields(self, role: str, settings: ModelSettings) -> list[list[str]]:
        """The sets of fields, one for each tag, that may hold the label or the prediction."""
        if not (settings.tags and role in TAG_PATTERNS):
            return []
        patterns = self.stated(settings).get(role, TAG_PATTERNS[role])
        return [[p.replace("*", tag) for tag in settings.tags] for p in patterns if "*" in p]

    def with_truths_among(self, fields: Iterable[str]) -> list[str]:
        """The wanted fields, and those that may hold the truth unless the label's was named."""
        truths = Counter(name for name in fields if is_named_as_truth(name))
        if not truths or all("label" in self.stated(model) for model in self.all_settings):
            return self.wanted
        wanted = set(map(str.casefold, self.wanted))
        return self.wanted + [n for n in truths if truths[n] == 1 and n.casefold() not in wanted]

    @cached_property
    def all_settings(self) -> list[ModelSettings]:
        models = dict.fromkeys([*self.monitoring.models, self.monitoring.unnamed_model])
        return [self.monitoring.settings_of(model) for model in models]

    def names_in_any_model(self, role: str) -> list[str]:
        return self._names_by_role[role]

    @cached_property
    def _names_by_role(self) -> dict[str, list[str]]:
        return {
            role: list(
                dict.fromkeys(n for model in self.all_settings for n in self.names(role, model))
            )
            for role in USUAL_NAMES
        }

    @cached_property
    def numeric(self) -> list[str]:
        """The wanted fields that are never needed as text."""
        roles = [role for role in USUAL_NAMES if role not in ("score", "confidence", "weight")]
        texts = {name for role in roles for name in self.names_in_any_model(role)}
        texts.update(*(settings.segment_fields for settings in self.all_settings))
        texts.update(
            *(s for m in self.all_settings for r in TAG_PATTERNS for s in self.tag_fields(r, m))
        )
        texts.update(self.monitoring.compared_models)
        return [name for name in self.wanted if name not in texts]

    @cached_property
    def wanted(self) -> list[str]:
        names = [name for role in USUAL_NAMES for name in self.names_in_any_model(role)]
        for settings in self.all_settings:
            stated, guesses = self.class_fields(settings)
            names += [*settings.segment_fields, *settings.features, *stated, *chain(*guesses)]
            names += chain(*(s for role in TAG_PATTERNS for s in self.tag_fields(role, settings)))
            names += settings.costs.fields if settings.costs else []
        return list(dict.fromkeys([*names, *self.monitoring.compared_models]))


def _as_list(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


def _score_names(score: str | dict[str, str], settings: ModelSettings) -> list[str]:
    """A binary model's score is that of its positive class."""
    if isinstance(score, dict):
        positive = None if settings.scored_classes else plain_label(settings.class_names[1])
        return [field for name, field in score.items() if plain_label(name) == positive]
    if "*" not in score or settings.scored_classes:
        return [score]
    return [*(score.replace("*", name) for name in ClassParser(settings).spellings()), score]


def mapping_of(config: Config, source: SourceSettings) -> FieldMapping:
    return FieldMapping(config.monitoring, config.with_defaults(source), config.clock == "event")
