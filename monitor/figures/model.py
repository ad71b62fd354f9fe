"""The figures of one model's windows, from its counts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from monitor.config.values import Span
from monitor.counts.calendar import Period
from monitor.counts.model import CountedModel
from monitor.figures.breakdown import BreakdownView, table_of
from monitor.figures.estimates.cohort import Cohort, FieldCohort
from monitor.figures.estimates.decider import decider_of
from monitor.figures.estimates.development import Development
from monitor.figures.estimates.recent_labels import RecentLabels, with_same_labels
from monitor.figures.estimates.reference import References
from monitor.figures.estimates.sampling import Sampling
from monitor.figures.estimates.self_reports import errors_report_themselves
from monitor.figures.estimates.views import Estimator
from monitor.figures.window import WindowView
from monitor.times import NEVER, NO_TIME


def estimator_of(
    counts: CountedModel,
    fields: Iterable[str | None],
    now: int,
    timed: bool,
    predecessors: Sequence[CountedModel] = (),
    whole: CountedModel | None = None,
    others: Mapping[str, CountedModel] = {},
    shadows: Sequence[tuple[str, Period]] = (),
) -> Estimator:
    """Makes a model's estimator. For a tag, `whole` is the model that it belongs to.

    `others` are the models that may have scored the same cases. `shadows` are versions.
    """
    references = {field: References.of(counts, field, now) for field in fields}
    if not counts.has_unlabeled:
        return Estimator(counts.settings, None, references, Sampling())
    delays = counts.delays_view(predecessors)
    arrivals = tuple(whole.delays.arrivals if whole else ())
    development = cache(partial(Development, delays, counts.settings, now, timed, arrivals))
    recent = RecentLabels(counts, references[None].recent)
    decider = partial(
        decider_of, recent, with_same_labels(counts, others, now), development, bool(shadows)
    )
    has_self_reports = partial(errors_report_themselves, recent, development)
    sampling = Sampling(
        cache(decider),
        cache(has_self_reports),
        cache(recent.tiers),
        partial(_overlaps, shadows, Period(counts.delays.since, now)),
    )
    return Estimator(counts.settings, development, references, sampling)


def _overlaps(
    spans: Sequence[tuple[str, Period]], history: Period, made: Period
) -> dict[str, float]:
    made, shares = made.within(history), dict[str, float]()
    for name, span in spans:
        since, until = span.within(made)
        if since < until:
            shares[name] = shares.get(name, 0) + (until - since) / (made.until - made.since)
    return shares


def window_view(
    counts: CountedModel, field: str | None, span: Span, now: int, estimator: Estimator | None
) -> WindowView:
    """Without an estimator it has only the labeled figures, which is quicker."""
    contents = counts.outcomes[field].window(span).contents(now)
    development = estimator.development if estimator else None
    view = WindowView(table_of(contents), contents.trend, development=development, span=span)
    view = replace(view, sampling=estimator.sampling) if estimator else view
    if span.count or not estimator:
        return view
    if left_out := counts.by_kind.get("left_out"):
        view = replace(view, left_out=table_of(left_out[field].window(span).contents(now)))

    made = Period(now - span.duration if span.duration else NO_TIME, NEVER)
    segments = (f for f in counts.settings.segments if counts.outcomes[f].has_window(span))
    cohorts, fields = {}, {None, *([field] if field else segments)}
    for name in fields if counts.has_unlabeled else ():
        of_kinds = [kind.window(span).contents(now) for kind in counts.by_prediction(name).values()]
        cohort = Cohort(*map(table_of, of_kinds))
        cohorts[name] = FieldCohort(name, counts.segments[name].names, cohort)
        if name == field:
            view = replace(view, by_prediction=tuple(kind.trend for kind in of_kinds))
    return estimator.completed(view, field, made, cohorts, span.definition)


def breakdown_view(
    counts: CountedModel, field: str | None, now: int, estimator: Estimator, spans: Sequence[Span]
) -> BreakdownView:
    windows = {span.name: window_view(counts, field, span, now, estimator) for span in spans}
    return BreakdownView.of(counts.outcomes[field], windows)
