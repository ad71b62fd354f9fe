"""Seeded predictions and labels with every kind of case, and what a scrape must agree on."""

import random

from monitor.config.schema import SourceSettings
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.mapping import mapping_of
from monitor.inputs.sources.base import Delivery
from monitor.inputs.sources.kafka.messages import decode_messages
from tests.kafka.broker import value_of

MODELS = """
windows: [all, 1h]
segments: [region]
models: {fraud: {features: [amount]}, churn: {}}
"""

_COMPARED = (
    *("outcomes_total", "window_outcomes", "segment_outcomes_total", "retracted_outcomes_total"),
    *("predictions_total", "labeled_predictions_total", "pending_predictions", "pending_labels"),
    *("duplicates_total", "corrections_total", "expired_total", "assumed_negative_total"),
    *("rejected_events_total", "label_delay_seconds_count", "segment_window_outcomes"),
)


def traffic(ids, seed=1):
    """Predictions, labels and corrections. The order within each list changes no count."""
    pick, predictions, labels, corrections = random.Random(seed), [], [], []
    for number in ids:
        is_positive, model, fate = (
            pick.random() < 0.3,
            pick.choice(["fraud", "churn"]),
            pick.random(),
        )
        score = round(pick.gauss(0.35 + 0.3 * is_positive, 0.2), 4)
        prediction = {"id": number, "model": model, "score": score, "amount": pick.randrange(99)}
        prediction["region"] = pick.choice(["eu", "us", "asia"])
        label = {"id": str(number), "model": model, "label": int(is_positive)}
        if fate < 0.1:
            predictions.append(prediction | label)
        elif fate < 0.2:
            predictions.append(prediction)
        elif fate < 0.25:
            labels.append(label)
        elif fate < 0.27:
            predictions.append(pick.choice([b"{", None, b"", prediction | {"score": "high"}]))
        else:
            predictions += [prediction] * (1 + (fate < 0.35))
            labels += [label] * (1 + (0.3 < fate < 0.4))
            corrections += [label | {"label": int(not is_positive)}] * (fate > 0.95)
    pick.shuffle(labels)
    return predictions, labels, corrections


def give(single, events):
    """To a `Stepped` monitor, as the one-process source would."""
    if events:
        mapping = mapping_of(single.durable.config, SourceSettings())
        single.deliver(
            Delivery("", decode_messages([*map(value_of, events)], mapping, InferredFormat()))
        )


def counts_of(scrape):
    return {
        (sample.name, *sorted(sample.labels.items())): sample.value
        for sample in scrape.samples
        if sample.name.removeprefix("classifier_") in _COMPARED and sample.value
    }


def assert_same_auc(scrape, single):
    for model in ("fraud", "churn"):
        where = {"model": model, "window": "all"}
        # An estimate would depend on the labels' delays, which differ between the two.
        ours, theirs = (
            each.value("classifier_labeled_roc_auc", **where) for each in (scrape, single)
        )
        assert 0.6 < theirs < 1
        assert abs(ours - theirs) < 1e-4  # their bins may differ
