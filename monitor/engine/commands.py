"""The only ways to change the engine. The same commands always give the same state."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

from monitor.config.monitoring import Monitoring
from monitor.engine.snapshot import RejectedRow
from monitor.events.feed import FeedCounts
from monitor.events.observations import Observations
from monitor.events.outcomes import Outcomes

_BYTES_PER_OUTCOME, _BYTES_PER_COMMAND = 75, 1000
_BYTES_PER_JOINED = 150  # the columns of times and tokens are then not constant


@dataclass(frozen=True)
class Ingest:
    """All that one batch, or the end of some waits, changes."""

    now: int
    outcomes: list[Outcomes] = field(default_factory=list)  # at most one for each model
    feed: FeedCounts = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    rejections: list[RejectedRow] = field(default_factory=list)  # examples
    first_seen: dict[str, int] = field(default_factory=dict)  # by model; only a replay has it
    # For each model, predictions that came without a label, and retractions of those that got one.
    # The sign is 0 where the label came in the same instant. Those left out are among them.
    unlabeled: list[Outcomes] = field(default_factory=list)
    observations: Observations = field(default_factory=Observations)

    @property
    def is_replay(self) -> bool:
        """Whether its rows are processed at their own times, and not as they arrive."""
        return bool(self.first_seen)

    @property
    def cost(self) -> int:
        size = _BYTES_PER_JOINED if self.unlabeled else _BYTES_PER_OUTCOME
        return size * sum(map(len, self.outcomes + self.unlabeled)) + _BYTES_PER_COMMAND


@dataclass(frozen=True)
class Tick:
    """Moves the clock. How often it comes changes no result.

    "resume" ends a time in which no label could reach the monitor; "will_resume" says so ahead of
    a backfill, and leaves the clock where it is. "set_back" is the only way back in time, and "end"
    is the last tick of a replay. "untimed" moves nothing: a backlog's rows without timestamps
    follow, and take this time.
    """

    now: int
    cause: Literal["time", "resume", "will_resume", "set_back", "end", "untimed"] = "time"
    cost = _BYTES_PER_COMMAND


@dataclass(frozen=True)
class Configure:
    """Changes the settings. What still means the same is kept."""

    config: Monitoring
    cost = 1 << 22  # not its size: replaying it takes as long as loading a checkpoint


@dataclass(frozen=True)
class Forget:
    """Drops a model with its windows, counters and alerts."""

    model: str
    cause: Literal["config", "request", "idle"] = "config"
    cost = _BYTES_PER_COMMAND


@dataclass(frozen=True)
class ForgetSegment:
    model: str
    field: str
    segment: str
    waiting: int  # its predictions that were taken out of the join
    cost = Configure.cost


@dataclass(frozen=True)
class Accept:
    """Makes the present rate of a rule's firing alerts their baseline. None is any."""

    model: str
    rule: str
    class_name: str | None
    segment: str | None
    cost = _BYTES_PER_COMMAND


Command = Ingest | Tick | Configure | Forget | ForgetSegment | Accept


def saved_config(monitoring: Monitoring) -> dict[str, Any]:
    return monitoring.model_dump(mode="json", by_alias=True, exclude_unset=True)


COMMANDS: dict[str, type[Command]] = {
    "ingest": Ingest,
    "tick": Tick,
    "configure": Configure,
    "forget": Forget,
    "forget segment": ForgetSegment,
    "accept": Accept,
}
_NAMES = {kind: name for name, kind in COMMANDS.items()}


def tagged(command: Command) -> dict[str, Any]:
    """Its fields and its `type`, as the journal and the workers' messages hold them."""
    feed = {"feed": feed_rows(command.feed)} if isinstance(command, Ingest) else {}
    return {"type": _NAMES[type(command)]} | vars(command) | feed


def feed_rows(feed: FeedCounts) -> list[tuple[str, str, str, int]]:
    return [(*key, count) for key, count in feed.items()]
