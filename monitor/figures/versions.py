"""The figures of each version over its whole life, and its verdict against the one before."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from monitor.config.models import VERSION
from monitor.figures.comparisons.timing import LabeledByPeriod
from monitor.figures.comparisons.unpaired import Unpaired
from monitor.figures.selection import ModelWindows, Selection, on_common_basis
from monitor.stats.differences import ALPHA


class Version(NamedTuple):
    """What is known of one version beside its counts."""

    name: str
    first_seen: int
    last_seen: int
    predictions: int
    is_serving: bool
    before: str | None  # the version that it is judged against
    is_rolled_back: bool
    spikes: list[str]  # the metrics for which an alert named it

    @property
    def state(self) -> str:
        return (
            "serving" if self.is_serving else "rolled back" if self.is_rolled_back else "replaced"
        )


class VersionVerdict(NamedTuple):
    """The metrics in which a version is clearly better, and clearly worse."""

    better: list[str]
    worse: list[str]

    @property
    def word(self) -> str:
        words = [["undecided", "worse"], ["better", "mixed"]]
        return words[bool(self.better)][bool(self.worse)]


@dataclass(frozen=True)
class VersionsView:
    """A model's versions at one time, the oldest first."""

    versions: list[Version]
    all_time: ModelWindows  # it has the one window `all`
    by_period: LabeledByPeriod  # by version

    def selections(self) -> dict[str, Selection]:
        """Selects each version on one basis, since a young one has had less time for labels."""
        names, whole = self.all_time.by_field[VERSION].segments, Selection(self.all_time, "all")
        found = [Selection(self.all_time, "all", VERSION, at) for at in range(len(names))]
        return dict(zip(names, on_common_basis([whole, *found])[1:], strict=True))

    def judged(self) -> Iterator[tuple[Version, Selection | None, VersionVerdict | None]]:
        """Gives each version with its figures and verdict, unless its segment was evicted."""
        selections = self.selections()
        for version in self.versions:
            new, old = selections.get(version.name), selections.get(version.before or "")
            yield version, new, self._verdict(version, new, old) if new and old else None

    def _verdict(self, version: Version, new: Selection, old: Selection) -> VersionVerdict:
        verdict = VersionVerdict([], list(version.spikes))
        compared = Unpaired([old, new], {None: self.by_period}, [old.segment_id, new.segment_id])
        class_name = new.class_choices[0]
        for metric in ["accuracy"] if new.has_averages else ["recall", "precision"]:
            sign = compared.difference(metric, class_name).verdicts(ALPHA / len(new.classes))[0]
            if sign and not compared.withheld and metric not in verdict.worse:
                (verdict.better if sign > 0 else verdict.worse).append(metric)
        return verdict
