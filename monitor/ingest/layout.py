"""Which fields a source's rows are read from."""

from dataclasses import dataclass
from functools import cached_property

from monitor.config.schema import ModelSettings, Monitoring, Source

USUAL_NAMES = {
    "id": ["id"],
    "timestamp": ["timestamp"],
    "model": ["model"],
    "score": ["score", "y_score", "y_pred_proba"],
    "prediction": ["prediction", "y_pred"],
    "label": ["label", "y_true"],
}


@dataclass(frozen=True)
class Layout:
    monitoring: Monitoring
    source: Source
    reads_time: bool  # under the arrival clock a timestamp is not looked at

    def names(self, role: str, settings: ModelSettings) -> list[str]:
        if (role == "timestamp" and not self.reads_time) or (role == "model" and self.source.model):
            return []
        name: str | None = getattr(self.source.fields, role) or getattr(settings.fields, role)
        if name:
            return [name]
        # With `--score prediction`, that field is not also the prediction.
        taken = {*vars(self.source.fields).values(), *vars(settings.fields).values()}
        return [usual for usual in USUAL_NAMES[role] if usual not in taken]

    @cached_property
    def all_settings(self) -> list[ModelSettings]:
        models = dict.fromkeys([*self.monitoring.models, self.monitoring.unnamed_model])
        return [self.monitoring.settings_of(model) for model in models]

    def names_in_any_model(self, role: str) -> list[str]:
        names = (name for settings in self.all_settings for name in self.names(role, settings))
        return list(dict.fromkeys(names))

    @cached_property
    def wanted(self) -> list[str]:
        names = [name for role in USUAL_NAMES for name in self.names_in_any_model(role)]
        for settings in self.all_settings:
            names += [*settings.segments, *settings.features, *(settings.classes or [])]
        return list(dict.fromkeys(names))
