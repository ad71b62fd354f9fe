"""Every kind of summary that a model's windows hold is listed here."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from monitor.config.models import APPROXIMATE, CONFIDENCE, HAS_ANY_FLAG, ModelSettings, number_key
from monitor.counts.contents import WindowSchema
from monitor.counts.summaries.bands import CONFIDENCE_INPUT, PARTS_IN_A_SEGMENT, ScoreBands
from monitor.counts.summaries.base import Summarizer
from monitor.counts.summaries.checks import APPROXIMATE_LABEL, CheckedLabels
from monitor.counts.summaries.confusion import CONFUSION, ConfusionCounts
from monitor.counts.summaries.losses import Losses
from monitor.counts.summaries.missing import MissingCounts
from monitor.counts.summaries.other_tags import ANY_FLAG, FlaggedForOtherTags
from monitor.counts.summaries.pairs import CHALLENGER, PairCounts, PairedScores
from monitor.counts.summaries.ranks import Ranks
from monitor.counts.summaries.scores import ScoreHistogram, input_name
from monitor.counts.summaries.weighting import Weighting


def outcome_schema(settings: ModelSettings, field: str | None) -> WindowSchema:
    """For the windows by the time of the label."""
    schema = _schema(settings, field, "weight", labeled=True, features_by_class=True)
    losses = (Losses(schema.weighting, class_id) for class_id in settings.reported_classes.values())
    return _with(
        schema, [*losses, *[Ranks(schema.weighting, schema.classes)] * bool(settings.top_k)]
    )


def cohort_schema(settings: ModelSettings, field: str | None, labeled: bool) -> WindowSchema:
    """For the windows by the time of the prediction. A weight that a label brings is left out:
    it says how many unlabeled predictions the label stands for, and these windows count those."""
    return _schema(settings, field, "prediction weight", labeled, features_by_class=False)


def left_out_schema(settings: ModelSettings, field: str | None) -> WindowSchema:
    """For the disputed and the unanswered cases, which are only counted."""
    return WindowSchema(
        {CONFUSION.name: CONFUSION},
        *({}, len(settings.class_names), None, Weighting()),
        is_whole_model=field is None,
        segments=int(field is None),
        has_trend=False,
    )


def pair_schema(settings: ModelSettings, field: str | None) -> WindowSchema:
    """For two models' outcomes of one case. `predicted` is the champion's."""
    weighting = Weighting("weight" if settings.fields.weight else None)
    inputs = [PairCounts.predicted, "weight", *PairedScores.scores]
    summarizers: list[Summarizer[Any]] = [ConfusionCounts(weighting), PairCounts(weighting)]
    if not (field or settings.classes):
        summarizers.append(PairedScores(weighting))
        summarizers += [
            ScoreHistogram(1, side, settings.auc_bins, 1, weighting) for side in (None, CHALLENGER)
        ]
    return WindowSchema(
        {summarizer.name: summarizer for summarizer in summarizers},
        {name: at for at, name in enumerate(inputs)},
        *(len(settings.class_names), None, weighting),
        is_whole_model=field is None,
        segments=int(field is None),
        has_trend=False,
    )


def _with(schema: WindowSchema, more: Iterable[Summarizer[Any]]) -> WindowSchema:
    return replace(
        schema,
        summarizers=schema.summarizers | {summarizer.name: summarizer for summarizer in more},
    )


def _schema(
    settings: ModelSettings,
    field: str | None,
    weight_role: str,
    labeled: bool,
    features_by_class: bool,
) -> WindowSchema:
    class_ids, bins = tuple(settings.reported_classes.values()), settings.auc_bins
    features = settings.features
    index = {key: at for at, key in enumerate(settings.numbers, len(class_ids))}
    inputs = {input_name(class_id): at for at, class_id in enumerate(class_ids)}
    inputs |= {input_name(0, feature): index[feature] for feature in features}
    inputs |= {CONFIDENCE_INPUT: index[CONFIDENCE]} if settings.has_confidence else {}

    def number(name: str, role: str, field: object) -> str | None:
        if not isinstance(field, str):
            return None
        inputs[f"{name} {field}"] = index[number_key(role, field)]
        return f"{name} {field}"

    weight, costs = number("weight", weight_role, settings.fields.weight), settings.costs
    weighting = Weighting(
        weight,
        positive_cost=number("cost", "cost", costs and costs.false_negative),
        negative_cost=number("cost", "cost", costs and costs.false_positive),
    )
    by_band = [ScoreBands]
    if labeled and settings.trusted_labelers:
        by_band, inputs[APPROXIMATE_LABEL] = [ScoreBands, CheckedLabels], index[APPROXIMATE]
    if HAS_ANY_FLAG in index:
        by_band, inputs[ANY_FLAG] = [*by_band, FlaggedForOtherTags], index[HAS_ANY_FLAG]
    summarizers: list[Summarizer[Any]] = [
        ConfusionCounts(weighting),
        *(kind(weighting, class_ids, parts=PARTS_IN_A_SEGMENT if field else 8) for kind in by_band),
        *(
            ScoreHistogram(class_id, None, bins, len(class_ids), weighting, labeled)
            for class_id in class_ids
        ),
        *(
            ScoreHistogram(
                class_id, feature, bins, len(class_ids) * len(features), Weighting(weight), labeled
            )
            for feature in features
            for class_id in (class_ids if features_by_class else class_ids[:1])
        ),
        *(MissingCounts(Weighting(weight), feature) for feature in features),
    ]
    return WindowSchema(
        {summarizer.name: summarizer for summarizer in summarizers},
        inputs,
        len(settings.class_names),
        settings.beta,
        weighting,
        is_whole_model=field is None,
        segments=int(field is None),
    )
