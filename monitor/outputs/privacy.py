"""Leaves personal data out of a snapshot: the ids of cases, and the values of rejected rows."""

from dataclasses import replace

from monitor.engine.snapshot import ModelView, Snapshot

_WITHHELD = "the value is shown only with the token"


def without_personal_data(snapshot: Snapshot) -> Snapshot:
    return replace(
        snapshot,
        models={name: _without_ids(model) for name, model in snapshot.models.items()},
        recent_rejections=[row._replace(message=_WITHHELD) for row in snapshot.recent_rejections],
        transitions=[transition.without_ids() for transition in snapshot.transitions],
    )


def _without_ids(model: ModelView) -> ModelView:
    alerts = [
        replace(alert, cause=cause.without_ids(), incident=start and start.without_ids())
        if cause
        else alert
        for alert in model.alerts
        for cause, start in [(alert.cause, alert.incident)]
    ]
    return replace(model, alerts=alerts, observed=model.observed.without_bad_values())
