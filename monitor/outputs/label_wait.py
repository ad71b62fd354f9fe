"""Words the warnings about a label feed: too short a wait, old labels, or a full join."""

from dataclasses import dataclass

from monitor.config.models import ModelSettings
from monitor.events.batch import ANY_MODEL
from monitor.events.feed import ID_STATES, Feed
from monitor.outputs.repeated_ids import warnings_on_ids
from monitor.text import counted
from monitor.times import DAY, HOUR, MINUTE, SECOND, rough_duration

_FEWEST_LATE, _LOWEST_LATE_RATE = 5, 0.01  # fewer late errors hardly move a figure


@dataclass
class ExpiredLabels:
    """Counts a replay's labels that missed their prediction only because of `label_wait`."""

    labels: int = 0
    errors: int = 0  # those that contradict their prediction, and repeat no counted label
    before_prediction: int = 0  # those for which it was the prediction that came late
    longest_delay: int = 0

    @property
    def label_wait(self) -> str:
        """Gives a `label_wait` that would keep all these labels."""
        return _rounded_up(self.longest_delay)

    def note(self, wait: int) -> str:
        setting = f"`label_wait` ({rough_duration(wait)})"
        when = f"after {setting} was over"
        if self.before_prediction:
            when = f"more than {setting} before or after the prediction"
        were, them = ("was", "it") if self.labels == 1 else ("were", "them")
        errors = f", with {counted(self.errors, 'error')} of the model" if self.errors else ""
        return (
            f"{counted(self.labels, 'label')} came {when}, and {were} left out{errors}. "
            f"`--label-wait {self.label_wait}` would keep {them}."
        )


def unmatched_labels(feed: Feed) -> int:
    """Counts the labels without a prediction, including those that came too late."""
    return feed.count("pending", "label") + feed.count("expired", "label")


def label_wait_warning(feed: Feed, wait: int) -> str | None:
    """The join knows a late label from a stray one for one more wait."""
    late, errors = feed.count("errors", "late"), feed.count("errors", "all")
    if late < max(_FEWEST_LATE, _LOWEST_LATE_RATE * errors):
        return None
    return (
        f"{late:,} of the {errors:,} labels that showed an error came after `label_wait` "
        f"({rough_duration(wait)}) was over, when their cases had been left out or taken as "
        f"negative, so the model looked better than it is. "
        f"Try `label_wait: {_rounded_up(2 * wait)}`."
    )


def old_labels_warning(feed: Feed, settings: ModelSettings) -> str | None:
    """No wait would bring back an id that is forgotten, but a replay with its label does."""
    old = feed.count("old_labels") + feed.counts[ANY_MODEL, "old_labels", ""]
    labeled = sum(feed.count("labeled", name) for name in settings.class_names)
    has_timeouts = feed.count("expired", "prediction") or feed.count("assumed_negative")
    if not has_timeouts or old < max(_FEWEST_LATE, _LOWEST_LATE_RATE * labeled):
        return None
    return (
        f"{old:,} labels came more than a `label_wait` after their own timestamps, and are left "
        "out: their predictions were forgotten by then, or never came. To count them, start with "
        "a new --state-dir and the files of both predictions and labels."
    )


def full_join_warning(feed: Feed) -> str | None:
    waiting, finished = (feed.count("forgotten_at_this_size", state) for state in ID_STATES)
    losses = [
        f"{counted(count, 'id')} {which}"
        for count, which in (
            (finished, "whose wait was over, so a repeat or a correction is not recognized"),
            (waiting, "that still waited, so the slowest labels are lost"),
        )
        if count
    ]
    return f"At `max_join_mb`, the join forgot {', and '.join(losses)}." if losses else None


def feed_warnings(feed: Feed, settings: ModelSettings) -> list[str]:
    warnings = label_wait_warning(feed, settings.label_wait), old_labels_warning(feed, settings)
    return [*filter(None, [*warnings, full_join_warning(feed)]), *warnings_on_ids(feed, settings)]


def _rounded_up(length: int) -> str:
    units = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
    unit = next((name for name, size in units.items() if length >= 2 * size), "s")
    return f"{-(-length // units[unit])}{unit}"
