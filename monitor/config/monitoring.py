"""The settings of what is measured and judged: models, comparisons and alert rules."""

from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated

from pydantic import Field

from monitor.config.models import ModelSettings, Section
from monitor.config.rules import AnyRule, DriftRule, Rule, SilenceRule, SpikeRule, WorseRule
from monitor.config.values import Duration, Name, Span, TimeZone
from monitor.times import DAY

DEFAULT_MODEL = "default"
DEFAULT_RULES: list[Rule] = [
    SpikeRule(name="FalseNegativeSpike", spike="false_negatives", severity="critical"),
    SpikeRule(name="FalsePositiveSpike", spike="false_positives"),
    DriftRule(name="ScoresDrifted", drift="scores"),
    SilenceRule(name="LabelsStalled", silent_for="auto"),
]


class Compared(Section):
    """Two models, or two versions of one, whose outcomes are set against each other."""

    champion: Name
    challenger: Name
    model: Name | None = None  # whose versions they are, if several models have such versions

    @property
    def names(self) -> tuple[str, str]:
        return self.champion, self.challenger


class Monitoring(ModelSettings):
    """What is measured and judged. It holds no secret, and is stored with the state."""

    models: dict[Name, ModelSettings] = {}
    max_models: Annotated[int, Field(ge=1, le=10_000)] = 100
    alerts: Annotated[list[AnyRule], Field(max_length=1000)] = DEFAULT_RULES
    compare: Annotated[list[Compared], Field(max_length=20)] = []
    history: Duration = 400 * DAY
    max_history_mb: Annotated[int, Field(ge=1)] = 4000
    max_join_mb: Annotated[int, Field(ge=1)] = 4000
    timezone: TimeZone = "UTC"

    @cached_property
    def models_in_use(self) -> set[str]:
        """Whoever counts events adds their models here, so that readers prefer them to new ones."""
        return set()

    @property
    def has_default_rules(self) -> bool:
        return "alerts" not in self.model_fields_set

    @property
    def unnamed_model(self) -> str:
        """The model of an event that names none."""
        return next(iter(self.models)) if len(self.models) == 1 else DEFAULT_MODEL

    @cached_property
    def compared_names(self) -> list[str]:
        return list(dict.fromkeys(name for pair in self.compare for name in pair.names))

    def may_be_models(self, pair: Compared) -> bool:
        """Whether the pair's names can be those of models. Otherwise they are versions."""
        return not pair.model and all(map(self.takes, pair.names))

    @cached_property
    def compared_models(self) -> list[str]:
        pairs = filter(self.may_be_models, self.compare)
        return list(dict.fromkeys(name for pair in pairs for name in pair.names))

    def compared_windows(self, model: str) -> list[Span]:
        """The windows in which a model is compared with another: the champion's, and `all`."""
        pairs = [p for p in self.compare if model in p.names and self.may_be_models(p)]
        return [span for p in pairs for span in self.settings_of(p.champion).windows_and_all]

    def worse_rules(self, pair: Compared, model: str) -> list[WorseRule]:
        """The `worse` rules of a pair. `model` is the challenger, or has it as a version."""
        return [
            rule
            for rule in self.alerts
            if isinstance(rule, WorseRule)
            and rule.model in (None, pair.challenger, model)
            and rule.fits(self.settings_of(model))
        ]

    def takes(self, model: str) -> bool:
        return not self.models or model in self.models or model == self.unnamed_model

    def model_with_version(self, name: str) -> str | None:
        """The model whose `names` match this one."""
        patterns = ((model, p) for model, given in self.models.items() for p in given.names)
        return next((m for m, p in patterns if fnmatchcase(name.casefold(), p.casefold())), None)

    def settings_of(self, model: str) -> ModelSettings:
        return self._settings.get(model) or self._settings[""]

    def rules_of(self, model: str) -> list[Rule]:
        """The rules that name the model, and the general ones that can apply to it."""
        settings = self.settings_of(model)
        is_challenger = any(pair.challenger == model for pair in self.compare)
        return [
            rule
            for rule in self.alerts
            if rule.model in (None, model)
            and rule.fits(settings)
            and (is_challenger or not isinstance(rule, WorseRule))
        ]

    def watches_predictions(self, model: str) -> bool:
        """Whether its predictions are of use even if they can never get a label."""
        rules = self.rules_of(model)
        return bool(self.settings_of(model).reference) or any(r.watches_predictions for r in rules)

    @cached_property
    def _settings(self) -> dict[str, ModelSettings]:
        return {
            name: self._with_defaults(model)
            for name, model in {"": ModelSettings(), **self.models}.items()
        }

    def _with_defaults(self, model: ModelSettings) -> ModelSettings:
        given = self.given(ModelSettings)
        if model.scored_classes or model.positive:  # a model that names its classes inherits none
            of_classes = ("classes", "tags", "positive", "negative", "prediction_aliases")
            given = {key: value for key, value in given.items() if key not in of_classes}
        given |= model.given(ModelSettings) | {"fields": self.fields.overlaid(model.fields)}
        return ModelSettings.model_construct(None, **given)
