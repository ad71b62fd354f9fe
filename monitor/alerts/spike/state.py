"""What is stored of a spike rule."""

from msgspec import field

from monitor.alerts.evaluator import (
    Key,
    RuleState,
)
from monitor.alerts.spike.backfills import Backfills
from monitor.alerts.spike.budget import Budget
from monitor.alerts.spike.by_period import PeriodSeries
from monitor.alerts.spike.incident_log import IncidentLog
from monitor.alerts.spike.mode import Mode
from monitor.alerts.spike.series import Series
from monitor.alerts.spike.usual import Usual
from monitor.events.records import Record

# A whole model has two further tests. Their keys have one of these in place of a segment.
FURTHER_TESTS = BESIDE, ONLY_AUDITED = -1, -2  # of `rollout` and of `audited_errors`


class RolloutState(Record):
    """When a version is next judged against those beside it, counted in outcomes."""

    outcomes: int = 0  # since the latest release
    due: int = 0
    accepted: list[str] = []  # versions


class SpikeState(RuleState, tag="spike"):
    """The tests of each class and segment, and what is left of the budget."""

    by_key = ("series", "periods", "logs")

    series: dict[Key, Series] = {}  # of the classes that are tested in order
    periods: dict[Key, PeriodSeries] = {}
    logs: dict[Key, IncidentLog] = {}  # for the opposite rule
    modes: dict[int, Mode] = {}  # by class; there are none without timestamps
    budgets: dict[int, Budget] = {}  # by class
    began: int | None = None  # the time of the first outcome
    open_step: tuple[int, int] | None = None  # its start and end
    numbering: list[int | str] = []  # the settings under which counts by segment stay valid
    left_out: list[tuple[int, int]] = []  # the times of releases that were taken back
    only_trusted: bool = False  # whether it leaves approximate labels out
    rollout: RolloutState = field(default_factory=RolloutState)
    backfills: Backfills = field(default_factory=Backfills)

    def series_by_period(self, key: Key) -> PeriodSeries:
        if key not in self.periods:
            self.periods[key] = PeriodSeries(usual=Usual(first_case=self.modes[key[0]].since))
        return self.periods[key]

    def close_incidents(self, now: int) -> None:
        for key in self.firing.keys() & self.series.keys():
            self.series[key].restart(now)
        for series in self.periods.values():
            series.incident = None
        self.logs = {key: log.closed(now) for key, log in self.logs.items()}
        super().close_incidents(now)
