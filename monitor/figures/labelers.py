"""Gives each labeler's volume and agreement, over all that a model has counted."""

from monitor.config.models import ModelSettings
from monitor.config.spelling import MISSING
from monitor.events.feed import Feed
from monitor.figures.values import Json
from monitor.stats.intervals import wilson


def labelers_of(feed: Feed, settings: ModelSettings) -> Json:
    """By name, the busiest first. It is empty until a label names its labeler."""
    votes = {
        name: count
        for (model, counter, name), count in feed.counts.items()
        if (model, counter) == (feed.model, "votes") and count > 0
    }
    names = sorted(votes, key=lambda name: (-votes[name], name)) if any(votes) else []
    return {name or MISSING: _labeler(feed, name, settings) for name in names}


def _labeler(feed: Feed, name: str, settings: ModelSettings) -> Json:
    # A vote that was counted under other trusted labelers may be taken back under these.
    compared = max(feed.count("compared", name), 0)
    agreed = min(max(feed.count("agreed", name), 0), compared)
    return {
        "labels": feed.count("votes", name),
        "trusted": settings.trusts(name),
        "compared": compared,
        "agreement": agreed / compared if compared else None,
        "intervals": {"agreement": list(wilson(agreed, compared)) if compared else None},
    }
