"""Adapt an existing model to a training dataset, and attach its statistics on that dataset."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln

from evolvent.datasets.dataset import Dataset

from ..models import RuleSet, Scorecard
from ..parsing import parse_rules
from ..rules.conditions import Condition, IntervalCondition
from ..rules.decision_list import Rule
from .scorecards.finishing.statistics import TrainingStatistics

_PRIOR_STRENGTHS = 2.0 ** np.arange(-3, 6)
"""The candidate strengths of a rule list's Dirichlet prior, in observations."""
_PRIOR_MULTIPLIER = 5
"""The prior is this much stronger than the counts suggest, since they selected the rules."""
_MAX_PRIOR_FRACTION = 0.015
"""The limit on the prior's strength, as a fraction of the sample size."""
_MAX_PRIOR_STRENGTH = 24
"""A stronger prior would overrule the clear majority of a rule with a hundred rows."""


def adapt_rules(rules: str | RuleSet | Scorecard, data: Dataset, strict: bool) -> Any:
    """Return `rules` as a model with the schema and classes of `data`.

    Parameters
    ----------
    rules : str, RuleSet or Scorecard
    data : Dataset
    strict : bool
        Whether a rule that needs a feature or class absent from `data` raises `ValueError`.
        Otherwise it is dropped.
    """
    if isinstance(rules, str) or (strict and rules.schema.is_partial):
        return parse_rules(str(rules), data.schema, None if data.is_regression else data.classes)
    class_indices = {label: index for index, label in enumerate(data.classes.tolist())}
    feature_kinds = {attribute.name: attribute.kind for attribute in data.schema.attributes}

    def is_compatible(condition: Condition) -> bool:
        kind = feature_kinds.get(condition.column)
        if isinstance(condition, IntervalCondition):
            return kind == rules.schema[condition.column].kind
        return kind in ("category", "boolean") or (kind is not None and not condition.values)

    kept_rules: list[Any]
    if isinstance(rules, Scorecard):
        if rules.classes and rules.classes != tuple(class_indices):
            raise ValueError(
                f"The scorecard is for the classes {rules.classes}, but y has {[*class_indices]}."
            )
        kept_rules = [
            term
            for term in rules
            if not term.linear_term or feature_kinds.get(term.linear_term.column) == "number"
        ]
    else:
        kept_rules = [
            Rule(rule.conditions, class_indices[rules.classes[rule.label]])
            for rule in rules
            if rules.classes[rule.label] in class_indices
        ]
    kept_rules = [rule for rule in kept_rules if all(map(is_compatible, rule.conditions))]
    if strict and len(kept_rules) < len(rules):
        raise ValueError(
            f"{len(rules) - len(kept_rules)} of the {len(rules)} rules in initial_rules name a "
            "column or a class that this table lacks."
        )
    if isinstance(rules, Scorecard):
        return replace(rules, terms=tuple(kept_rules), schema=data.schema)
    has_default_rule = bool(kept_rules) and not kept_rules[-1].size
    return make_rule_set(kept_rules if has_default_rule else [*kept_rules, Rule((), 0)], data)


def make_rule_set(rules: Iterable[Rule], data: Dataset) -> RuleSet:
    """Return a rule list of `rules`, with the schema and classes of `data` and a uniform prior."""
    classes = tuple(data.classes.tolist())
    return RuleSet(tuple(rules), data.schema, classes, (1.0,) * len(classes), data.target_name)


def attach_statistics(model: Any, data: Dataset, positive: int | None) -> Any:
    """Return `model`, a `RuleSet` or `Scorecard`, with its statistics on `data`.

    `positive` is the index of a rule list's positive class. A scorecard keeps its own.
    """
    model = replace(model, schema=data.schema, target=data.target_name)
    if isinstance(model, Scorecard):
        return TrainingStatistics(data).attach_statistics(model)
    rule_indices = model.compute_rule_indices(data.columns, len(data))
    return attach_prior(
        model.attach_counts(rule_indices, data.labels, data.weights), data, positive
    )


def attach_prior(rules: RuleSet, data: Dataset, positive: int | None) -> RuleSet:
    """Return `rules` with a prior that shrinks their class probabilities toward those of `data`.

    The prior's strength is chosen by empirical Bayes, from the Dirichlet-multinomial likelihood of
    the class counts that `rules` already has. `positive` is the index of the positive class.
    """
    class_counts = data.class_weight_sums / data.observation_weight
    class_fractions = (class_counts + 0.5) / (data.effective_sample_size + 0.5 * len(data.classes))
    counts = rules.counts / data.observation_weight
    rule_indices, labels = counts.nonzero()
    pseudo_counts = np.outer(_PRIOR_STRENGTHS, class_fractions[labels])
    strengths = _PRIOR_STRENGTHS[:, np.newaxis]
    log_numerators = gammaln(counts[rule_indices, labels] + pseudo_counts) - gammaln(pseudo_counts)
    log_denominators = gammaln(counts.sum(axis=1) + strengths) - gammaln(strengths)
    log_likelihoods = log_numerators.sum(axis=1) - log_denominators.sum(axis=1)
    best_strength = _PRIOR_STRENGTHS[log_likelihoods.argmax() if rules.n_rules else 0]
    max_strength = np.clip(_MAX_PRIOR_FRACTION * data.effective_sample_size, 1, _MAX_PRIOR_STRENGTH)
    strength = min(_PRIOR_MULTIPLIER * best_strength, max_strength)
    prior = strength * class_fractions * data.observation_weight
    return replace(rules, prior=tuple(float(f"{count:.6g}") for count in prior), positive=positive)
