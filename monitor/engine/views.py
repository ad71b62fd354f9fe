"""Takes the snapshot of one model."""

from collections.abc import Collection
from dataclasses import replace

from monitor.config.models import VERSION
from monitor.config.values import Span
from monitor.counts.delays import GrowingTriangle
from monitor.counts.model import ALL_TIME
from monitor.engine.model import Model, ModelState
from monitor.engine.snapshot import ModelView
from monitor.events.feed import Feed
from monitor.events.observations import Observed
from monitor.figures.comparisons.timing import LabeledByPeriod
from monitor.figures.model import breakdown_view
from monitor.figures.versions import Version, VersionsView


def model_view(model: Model, feed: Feed, observed: Observed) -> ModelView:
    view = _with_configured_windows(model, feed, observed)
    if not model.state.traffic.names:
        return view
    all_time = _with_windows(model, view, [None, VERSION], [ALL_TIME])
    by_period = labeled_by_period([model], VERSION)
    return replace(view, versions=VersionsView(_versions(model.state), all_time, by_period))


def view_in(span: Span, model: Model, view: ModelView) -> ModelView:
    """Gives `view`, unless this is a window that only versions or comparisons need."""
    if span.name in view.overall.windows or not model.counts.more_windows:
        return view
    return _with_windows(model, view, model.counts.more_windows, [span])


def labeled_by_period(models: list[Model], field: str | None) -> LabeledByPeriod:
    """Takes several whole models, or one model's segments."""
    parts = [m.counts.delays.triangles.get(field, GrowingTriangle()).rows for m in models]
    return LabeledByPeriod(parts, len(models[0].settings.class_names), max(m.now for m in models))


def _with_configured_windows(model: Model, feed: Feed, observed: Observed) -> ModelView:
    counts, settings = model.counts, model.settings
    estimator = model.estimator(counts.segments)
    views = {
        field: breakdown_view(counts, field, model.now, estimator, settings.windows)
        for field in counts.segments
    }
    view = ModelView(
        model.name,
        settings,
        model.configured,
        views[None],
        {field: views[field] for field in settings.segments},
        {field: view for field, view in views.items() if field and field not in settings.segments},
        feed,
        observed,
        model.state.last_label,
        model.state.last_seen,
        [evaluator.rule.name for evaluator in model.rules],
        [alert for evaluator in model.rules for alert in evaluator.alerts()],
        model.cases.shown(),
        estimator,
        counts.unarchived(),
    )
    tags = {tag: _with_configured_windows(part, feed, observed) for tag, part in model.tags.items()}
    return view.with_tags(tags) if tags else view


def _with_windows(
    model: Model, view: ModelView, fields: Collection[str | None], spans: list[Span]
) -> ModelView:
    views = {f: breakdown_view(model.counts, f, model.now, view.estimator, spans) for f in fields}
    tags = {
        tag: _with_windows(part, view.tags[tag], fields, spans) for tag, part in model.tags.items()
    }
    by_field, by_version = (
        {f: views[f] for f in of if f in views} for of in (view.by_field, view.by_version)
    )
    view = replace(view, overall=views[None], by_field=by_field, by_version=by_version)
    return view.with_tags(tags) if tags else view


def _versions(state: ModelState) -> list[Version]:
    releases = [release for release in state.releases if not release.is_model]
    first, last = ({r.name: r for r in order} for order in (releases[::-1], releases))
    found = [
        Version(
            *(name, usage.first_seen, usage.last_seen, usage.predictions, bool(usage.service)),
            first[name].replaced if name in first else None,
            name in last and last[name].is_rolled_back,
            first[name].spikes if name in first else [],
        )
        for name, usage in state.traffic.names.items()
    ]
    return sorted(found, key=lambda version: version.first_seen)
