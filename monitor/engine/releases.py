"""Turns the changes in a model's traffic into its releases and roll-backs."""

import re

import numpy as np

from monitor.alerts.releases import Release
from monitor.config.models import VERSION
from monitor.config.spelling import MISSING, segment_name
from monitor.counts.shadows import ShadowChange, are_shared
from monitor.counts.traffic import Change, PredictionTimes
from monitor.engine.model import Model
from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Ints, rows_by_value
from monitor.times import DAY, NEVER, NO_TIME

FEWEST_BEFORE = 200  # predictions; names that come within so many of the start came together

_MOST_RELEASES = 1000
_CREDIT, _CREDIT_IN_A_MONTH = 0.01, 0.1  # false alarms, for one release and for all


def without_numbers(name: str) -> str:
    """The same for `fraud-v9` and `fraud-v1.10`."""
    return re.sub(r"\d+([._-]\d+)*", "0", name)


def changes_in_versions(model: Model, rows: list[tuple[Outcomes, Ints]]) -> list[Change]:
    by_version, traffic = _by_version(model, rows), model.state.traffic
    has_versions = by_version.keys() - {""} or (by_version and traffic.names)
    return traffic.add(by_version) if has_versions else []


def changes_in_shadows(model: Model, outcomes: Outcomes) -> list[tuple[str, ShadowChange]]:
    """After `changes_in_versions`."""
    versions, found = model.state.traffic.names, list[tuple[str, ShadowChange]]()
    if len(versions) < 2 or not outcomes.ids.count():
        return found
    if not (labels := outcomes.where(outcomes.labeled & (outcomes.sign > 0))):
        return found
    column = labels.segments[model.configured.segment_columns.index(VERSION)]
    names = [_version_name(model, given) for given in column.names]
    first_seen = np.array([versions[n].first_seen if n in versions else NO_TIME for n in names])
    shared = are_shared(labels, first_seen[column.codes])
    firsts = np.array([*map(names.index, names)])  # two spellings may name one version
    for code, rows in rows_by_value(firsts[column.codes]):
        if usage := versions.get(names[code]):
            columns = shared[rows], labels.predicted_at[rows], labels.processed_at[rows]
            found += [(names[code], change) for change in usage.shared_labels.changes(*columns)]
    return found


def take_shadow_change(model: Model, name: str, change: ShadowChange) -> None:
    """The newer of the two versions keeps the time, also if they came together."""
    model.advance(change.time)
    for release in [r for r in model.state.releases if r.name == name and not r.is_model][-1:]:
        if change.is_shadow and release.sole_since == NEVER:
            release.shared = max(change.made, release.since), NEVER
        elif release.shared and not change.is_shadow:
            release.shared = release.shared[0], min(release.shared[1], change.made)


def _version_name(model: Model, given: str) -> str:
    name = model.configured.renamed(VERSION, segment_name(given))
    return "" if name == MISSING else name


def _by_version(model: Model, rows: list[tuple[Outcomes, Ints]]) -> dict[str, PredictionTimes]:
    """Those without a version are under "". It is empty while the model has never had one."""
    settings, found = model.configured, dict[str, list[tuple[Outcomes, Ints]]]()
    at = settings.segment_columns.index(VERSION)
    columns = [column for kind, _ in rows for column in kind.segments[at : at + 1]]
    if not (model.state.traffic.names or any(any(column.names) for column in columns)):
        return {}
    for (kind, places), column in zip(rows, columns, strict=True):
        for code, some in rows_by_value(column.codes[places]):
            name = _version_name(model, column.names[code])
            found.setdefault(name, []).append((kind, places[some]))
    return {name: PredictionTimes.among(parts) for name, parts in found.items()}


def take_change(model: Model, change: Change) -> None:
    """A version has come, has resumed or has ended."""
    model.advance(change.time)
    versions = {r.name: r for r in model.state.releases if not r.is_model}
    serving = [
        r for r in model.state.releases if r.name in change.serving and r is versions[r.name]
    ]
    release = versions.get(change.name)
    if change.kind == "came" or not release:
        if change.kind != "ended":
            _start_version(model, change, serving)
    elif change.kind == "resumed":
        release.until, release.successor, release.is_rolled_back = NEVER, None, False
        for other in (r for r in serving if _is_newer(model, r, release)):
            other.sole_since = NEVER
    else:
        newer = [r for r in serving if _is_newer(model, r, release)]
        others = [r for r in serving if r not in newer]
        if newer and not others:
            newer[0].sole_since, newer[0].took_over = change.made, True
        successor = (newer or others)[-1].name if serving else None
        end_release(model, release, change, successor, is_rolled_back=not newer)


def _is_newer(model: Model, one: Release, other: Release) -> bool:
    """A version that is back is as old as it was."""
    names = model.state.traffic.names
    if max(one.total, other.total) < FEWEST_BEFORE:
        return _numbers(one.name) > _numbers(other.name)
    first, second = (names[r.name].first_seen if r.name in names else r.since for r in (one, other))
    return (first, one.total) > (second, other.total)


def _numbers(name: str) -> list[int]:
    return [int(digits[:100]) for digits in re.findall(r"[0-9]+", name)]


def _start_version(model: Model, change: Change, serving: list[Release]) -> None:
    replaced = serving[-1].name if serving else None
    release = Release(change.name, change.made, replaced, total=change.total)
    release.is_return = change.predictions > 0
    # The first version of a model that has run without one is a change too.
    release.is_change = change.total >= FEWEST_BEFORE or (
        not change.total and model.state.events >= FEWEST_BEFORE
    )
    if change.total < FEWEST_BEFORE:  # only their names tell which is the newer
        alike = [r for r in serving if without_numbers(r.name) == without_numbers(release.name)]
        *older, newest = sorted([*alike, release], key=lambda r: _numbers(r.name))
        release.replaced = None
        for other in older:
            other.sole_since = change.made
        newest.sole_since = NEVER if older else change.made
    elif release.is_return or not serving:
        release.sole_since, release.took_over = change.made, not serving
    start_release(model, release)


def start_release(model: Model, release: Release) -> None:
    releases = model.state.releases
    recent = sum(earlier.since > release.since - 30 * DAY for earlier in releases)
    release.credit = min(_CREDIT, _CREDIT_IN_A_MONTH / (recent + 1))
    releases[:] = [*releases[1 - _MOST_RELEASES :], release]
    model.tell_all_rules(lambda rule, point: rule.note_release(release, point))
    if release.is_change and not release.is_return:
        after = f", after {release.replaced}" if release.replaced else ""
        text = f"{release.title} of model {model.name} was released{after}"
        if release.is_model:
            text = (
                f"model {model.name} has taken over the traffic of {release.replaced}, "
                "and starts from its baseline and label delays"
            )
        model.mark(release.since, "release", text, release.name)


def end_release(
    model: Model, release: Release, change: Change, successor: str | None, is_rolled_back: bool
) -> None:
    release.until, release.successor, release.is_rolled_back = (
        change.made,
        successor,
        is_rolled_back,
    )
    model.tell_all_rules(lambda rule, point: rule.note_release(release, point))
    if is_rolled_back and release.is_change:
        of_model = "" if release.is_model else f" of model {model.name}"
        text = release.ending.replace(release.title, release.title + of_model, 1)
        model.mark(change.made, "roll_back", text, release.name)
