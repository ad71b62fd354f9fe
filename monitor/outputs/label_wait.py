"""Words the warnings about a label feed: a `label_wait` that is too short, or ids that clash."""

from dataclasses import dataclass

from monitor.events.feed import Feed
from monitor.text import counted
from monitor.times import DAY, HOUR, MINUTE, SECOND, rough_duration

# If delays are exponential, 1% in the last fifth of the wait means that 0.6% come after it.
_FEWEST_LATE, _LOWEST_LATE_RATE = 5, 0.01


@dataclass
class ExpiredLabels:
    """Counts a replay's labels that missed their prediction only because of `label_wait`."""

    labels: int = 0
    errors: int = 0  # those that contradict their prediction, and repeat no counted label
    before_prediction: int = 0  # those for which it was the prediction that came late
    longest_delay: int = 0

    @property
    def label_wait(self) -> str:
        """The setting that keeps them all."""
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
    """Those that came too late are among them."""
    return feed.count("pending", "label") + feed.count("expired", "label")


def label_wait_warning(feed: Feed, wait: int) -> str | None:
    """Live, a label that comes too late cannot be told from a stray one. One just in time can."""
    late = feed.count("wrong_labeled", "late")
    errors = late + feed.count("wrong_labeled", "early")
    if late < max(_FEWEST_LATE, _LOWEST_LATE_RATE * errors):
        return None
    return (
        f"{late:,} of the {errors:,} labels that showed an error came in the last fifth of "
        f"`label_wait` ({rough_duration(wait)}). Others probably come after it and are lost, so "
        f"the model looks better than it is. Try `label_wait: {_rounded_up(2 * wait)}`."
    )


def conflict_warning(feed: Feed) -> str | None:
    if not (conflicts := feed.count("conflicts")):
        return None
    return (
        f"{counted(conflicts, 'prediction')} had the id of an earlier, different one, and only the "
        "first counted. If two variants score the same cases, give each its own `model`."
    )


def feed_warnings(feed: Feed, wait: int) -> list[str]:
    return list(filter(None, [label_wait_warning(feed, wait), conflict_warning(feed)]))


def _rounded_up(length: int) -> str:
    units = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
    unit = next((name for name, size in units.items() if length >= 2 * size), "s")
    return f"{-(-length // units[unit])}{unit}"
