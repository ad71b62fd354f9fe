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
        comparisons=[replace(pair, only_right=([], [])) for pair in snapshot.comparisons],
    )


def _without_ids(model: ModelView) -> ModelView:
    alerts = [
        replace(
            alert,
            cause=alert.cause and alert.cause.without_ids(),
            incident=alert.incident and alert.incident.without_ids(),
        )
        for alert in model.alerts
    ]
    return replace(model, alerts=alerts, observed=model.observed.without_bad_values())
