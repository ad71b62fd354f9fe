"""A comparison at one time, from which each of its windows, ranges and periods is made."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from monitor.config.models import VERSION, ModelSettings
from monitor.counts.model import Unarchived
from monitor.figures.comparisons.timing import LabeledByPeriod
from monitor.figures.comparisons.unpaired import Unpaired
from monitor.figures.comparisons.window import ComparedTables, ComparedWindow
from monitor.figures.selection import ModelWindows, Selection
from monitor.times import NEVER


class ComparedPart(NamedTuple):
    """Holds what a comparison has for a model, or for one of its tags, beside its windows."""

    name: str  # of the challenger's model, under which its history is kept
    settings: ModelSettings  # with the segment fields that it counts by
    unarchived: list[Unarchived]


@dataclass(frozen=True)
class ComparisonView:
    """Holds the comparison of two models, or of two versions of `model`."""

    champion: str
    challenger: str
    model: str | None
    only_right: tuple[list[str], list[str]]  # the latest ids, of the champion and the challenger
    parts: dict[str | None, ComparedPart]  # by tag
    by_period: dict[str | None, LabeledByPeriod]  # by tag
    versions: list[str]  # the segments of those, if it is of versions
    windows: dict[str, ComparedWindow] = field(default_factory=dict)
    periods: dict[str, ComparedWindow] = field(default_factory=dict)

    @property
    def models(self) -> tuple[str, str]:
        """Names the models whose counts it reads."""
        return self.model or self.champion, self.model or self.challenger

    @property
    def main_window(self) -> str:
        """Names the window whose verdict counts, whatever else is shown."""
        return "all" if "all" in self.windows else next(iter(self.windows))

    def window(
        self, models: Sequence[ModelWindows], name: str, tables: ComparedTables, until: int = NEVER
    ) -> ComparedWindow:
        """Both models have a window of this name."""
        wholes = [Selection(model, name) for model in models]
        window = ComparedWindow(wholes[0], tables, None)
        sides, segments = wholes, [0, 1]
        if self.model:
            names, found = (self.champion, self.challenger), models[0].by_field.get(VERSION)
            if not (found and {*names} <= {*found.segments} & {*self.versions}):
                return window
            sides = [Selection(models[0], name, VERSION, found.segments.index(n)) for n in names]
            segments = [*map(self.versions.index, names)]
        unpaired = Unpaired(sides, self.by_period, segments, until)
        return replace(window, unpaired=unpaired)
