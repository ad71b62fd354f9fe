"""Every kind of rule is listed here."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any

from monitor.alerts.drift.evaluator import DriftEvaluator
from monitor.alerts.evaluator import RuleContext, RuleEvaluator, RuleState
from monitor.alerts.learned_silence import LearnedSilenceEvaluator
from monitor.alerts.silence import FixedSilenceEvaluator
from monitor.alerts.spike.versioned import VersionedSpikeEvaluator
from monitor.alerts.threshold.continuous import ContinuousEvaluator
from monitor.alerts.threshold.periodic import PeriodicEvaluator
from monitor.alerts.worse import WorseEvaluator
from monitor.config.models import ModelSettings
from monitor.config.rules import Rule

Evaluator = RuleEvaluator[Any, Any]

# A rule goes to the first that takes it.
_EVALUATORS: list[type[Evaluator]] = [
    ContinuousEvaluator,
    PeriodicEvaluator,
    VersionedSpikeEvaluator,
    DriftEvaluator,
    WorseEvaluator,
    FixedSilenceEvaluator,
    LearnedSilenceEvaluator,
]

if TYPE_CHECKING:
    AnyRuleState = RuleState
else:
    AnyRuleState = reduce(or_, (kind.state_type for kind in _EVALUATORS))


def kind_of(rule: Rule, settings: ModelSettings) -> type[Evaluator]:
    return next(kind for kind in _EVALUATORS if kind.takes(rule, settings))


def evaluators_for(
    rules: list[Rule], context: RuleContext, states: dict[str, RuleState]
) -> list[Evaluator]:
    """Each goes on from its entry in `states`, which then holds just theirs."""
    found: list[Evaluator] = []
    context = context._replace(evaluators=found)
    found += [kind_of(r, context.settings)(r, context, states.get(r.name)) for r in rules]
    states.clear()
    states |= {evaluator.rule.name: evaluator.state for evaluator in found}
    return found
