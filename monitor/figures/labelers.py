"""Gives each labeler's volume and agreement, over all that a model has counted."""

from collections import defaultdict

from monitor.config.models import ModelSettings
from monitor.config.spelling import MISSING
from monitor.events.feed import Feed
from monitor.figures.values import Json
from monitor.stats.intervals import wilson
from monitor.text import fold


def labelers_of(feed: Feed, settings: ModelSettings) -> Json:
    """Gives the labelers by name, the busiest first, once any label has named one."""
    votes = {
        name: count
        for (model, counter, name), count in feed.counts.items()
        if (model, counter) == (feed.model, "votes") and count > 0
    }
    spellings = defaultdict(list)
    for name in sorted(votes, key=lambda name: (-votes[name], name)) if any(votes) else ():
        spellings[fold(name)].append(name)
    ranked = sorted(spellings.values(), key=lambda names: -sum(votes[name] for name in names))
    return {names[0] or MISSING: _labeler(feed, names, settings) for names in ranked}


def _labeler(feed: Feed, spellings: list[str], settings: ModelSettings) -> Json:
    votes, compared, agreed = (
        sum(feed.count(counter, name) for name in spellings)
        for counter in ("votes", "compared", "agreed")
    )
    # A vote that was counted under other trusted labelers may be taken back under these.
    compared = max(compared, 0)
    agreed = min(max(agreed, 0), compared)
    return {
        "labels": votes,
        "trusted": settings.trusts(spellings[0]),
        "compared": compared,
        "agreement": agreed / compared if compared else None,
        "intervals": {"agreement": list(wilson(agreed, compared)) if compared else None},
    }
