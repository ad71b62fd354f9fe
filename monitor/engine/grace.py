"""For a week after a config is replaced, the monitor still keeps all that it would have kept.

So a lower limit, or a window or feature that is left out, deletes nothing until then.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from monitor.config.models import ModelSettings
from monitor.config.monitoring import Monitoring
from monitor.events.records import Record
from monitor.text import listed
from monitor.times import DAY, rough_duration

GRACE = 7 * DAY

# What is past each limit. The first three are of a model.
_PAST = {
    "max_cases": "the cases",
    "auc_bins": "the finer bins of scores",
    "label_wait": "idle segments with unlabeled predictions",
    "max_models": "idle models",
    "max_join_mb": "the oldest ids",
    "max_history_mb": "the oldest history",
    "history": "all history",
}
_OF_A_MODEL = [key for key in _PAST if key in ModelSettings.model_fields]
_OF_ALL = [key for key in _PAST if key not in _OF_A_MODEL]


class Replaced(Record):
    """A config that kept something which the present one does not."""

    config: Monitoring
    until: int


def replaced_by(
    new: Monitoring, old: Monitoring, earlier: list[Replaced], first_day: int | None, now: int
) -> list[Replaced]:
    """Those that still matter once `new` has taken the place of `old`, the oldest first."""

    def keeps_more(one: Monitoring, other: Monitoring) -> bool:
        return any(deletions(one, other, ["", *one.models, *other.models]))

    if not old.history and first_day is not None:  # it left all of the history as it was
        old = old.changed(history=(now - first_day + GRACE) // DAY * DAY + DAY)
    configs = [replaced for replaced in earlier if keeps_more(replaced.config, old)]
    configs.append(Replaced(old, now + GRACE))
    return [
        replaced
        for replaced in configs
        if replaced.until >= now and keeps_more(replaced.config, new)
    ]


def kept_limits(config: Monitoring, replaced: Sequence[Replaced]) -> Monitoring:
    """With the limits by which the whole monitor deletes. `history: 0` deletes none."""
    limits = _largest(_OF_ALL, [config, *(earlier.config for earlier in replaced)])
    return config.changed(**limits | ({} if config.history else {"history": 0}))


def kept_settings(settings: ModelSettings, former: Sequence[ModelSettings]) -> ModelSettings:
    """With the limits by which a model deletes, and all windows that go on counting."""
    if not former:
        return settings
    windows = {
        span.definition: span for candidate in (*former, settings) for span in candidate.windows
    }
    return settings.changed(
        windows=[*windows.values()], **_largest(_OF_A_MODEL, [settings, *former])
    )


def deletions(old: Monitoring, new: Monitoring, models: Collection[str]) -> Iterator[str]:
    """What `old` keeps and `new` does not, in words."""
    yield from _past_limits(_OF_ALL, old, new)
    owners: dict[str, list[str]] = {}
    for name in models:
        for what in _of_a_model(old.settings_of(name), new.settings_of(name)):
            owners.setdefault(what, []).append(name)
    yield from (f"{what}, of model {listed(names)}" for what, names in owners.items())


def _of_a_model(old: ModelSettings, new: ModelSettings) -> Iterator[str]:
    yield from _past_limits(_OF_A_MODEL, old, new)
    if windows := [span.name for span in old.windows if not new.has_window(span)]:
        yield f"the window {listed(windows)}"
    figures = {field for key, field in old.numbers.items() if field and key not in new.numbers}
    figures |= {
        f"`{k}`" for k in ("top_k", "trusted_labelers") if getattr(old, k) and not getattr(new, k)
    }
    if figures:
        yield f"the windows' figures from {listed(sorted(figures))}"


def _past_limits(keys: list[str], old: ModelSettings, new: ModelSettings) -> Iterator[str]:
    for key in keys:
        if (limit := getattr(new, key)) < getattr(old, key) and (limit or key != "history"):
            shown = rough_duration(limit) if key in ("history", "label_wait") else limit
            yield f"{_PAST[key]} past `{key}: {shown}`"


def _largest(keys: list[str], configs: Sequence[ModelSettings]) -> dict[str, Any]:
    return {key: max(getattr(config, key) for config in configs) for key in keys}
