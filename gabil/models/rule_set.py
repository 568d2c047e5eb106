"""A rule list as users hold it: to print, explain and export."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolvent.estimators.metrics.sample import RowPredictions, WeightedSample
from evolvent.estimators.model import (
    RuleCoverage,
    RuleDescriptions,
    RuleTerm,
)
from evolvent.ga.genomes import Floats

from ..export.html import RuleTable, make_list_table
from ..rules.conditions import compute_match_mask
from ..rules.decision_list import DecisionList
from ..text.condition_printing import format_conditions
from ..text.legend import format_risk_heading
from ..text.literals import format_class_label
from .exportable import PROBABILITY_DECIMALS, Exportable, align_index, normalize_importances


class RuleSet(DecisionList, Exportable):
    """An ordered list of rules. The last is the default rule, and has no conditions.

    Attributes
    ----------
    rules : tuple of Rule
    schema : TableSchema
    classes : tuple
        The labels, sorted, as plain Python values.
    class_weights : tuple of float
        The weight of each class in choosing a rule's prediction.
    target : str
        The name of the column that the rules predict.
    positive : int or None
        Of two classes, the index of the one whose probability is reported.
    prior : tuple of float
        The pseudo-count of each class that is added to a rule's counts, so that no rate is 0.

    Examples
    --------
    >>> from evolvent.gabil import parse_rules
    >>> rules = parse_rules("IF months > 22 THEN no ELSE yes")
    >>> rules.explain([{"months": 36}, {"months": 12}]).drop(columns="probability")
      prediction  rule         text
    0         no     1  months > 22
    1        yes     2    otherwise
    """

    kind = "list"
    title = "Rules"

    @cached_property
    def texts(self) -> list[str]:
        """Each rule's conditions on one line. The default rule's text is "otherwise"."""
        return [
            " AND ".join(format_conditions(rule, self.schema)) or "otherwise" for rule in self.rules
        ]

    @property
    def training_weight(self) -> float:
        return float(self.coverage.sum())

    @property
    def has_class_weights(self) -> bool:
        return len(set(self.class_weights)) > 1

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each rule: its text, its class, and its training statistics."""
        probabilities = self._known_probabilities
        columns = {
            "text": self.texts,
            "prediction": [self.classes[label] for label in self.labels],
            "conditions": [rule.size for rule in self.rules],
            "rows": self.coverage,
            "precision": self.precision,
            "probability": probabilities[np.arange(len(self)), self.labels],
            **self._select_positive_column(probabilities),
        }
        return pd.DataFrame(columns, pd.RangeIndex(1, len(self) + 1, name="rule"))

    def explain(self, X: Any) -> pd.DataFrame:
        """Return each row's prediction and probability, and the number and text of its rule.

        Rules count from 1. The probability is NaN for rules that have no training counts.
        """
        positive_column = self._select_positive_column(self._known_probabilities)
        rules = self.to_frame().reset_index()
        rules = rules[["prediction", "probability", "rule", "text", *positive_column]]
        return align_index(rules.take(self.apply(X)), X)

    def predict_frame(self, X: Any) -> pd.DataFrame:
        positive_column = self._select_positive_column(self._known_probabilities)
        rules = self.to_frame()
        rules["rule"] = pd.Categorical([f"{number}: {text}" for number, text in rules.text.items()])
        rules = rules[["prediction", "probability", "rule", *positive_column]]
        rules = rules.round(dict.fromkeys(["probability", *positive_column], PROBABILITY_DECIMALS))
        return align_index(rules.take(self.apply(X)), X)

    def predict_encoded(self, X: Any) -> tuple[NDArray[Any], Floats]:
        rule_indices = self.apply(X)
        return self.labels[rule_indices], self._known_probabilities[rule_indices]

    def compute_importances(self) -> dict[str, float]:
        return normalize_importances(self.compute_impurity_decreases())

    def reconstruct_training_predictions(self) -> tuple[WeightedSample, RowPredictions] | None:
        if not self.has_statistics:
            return None
        rule_indices, y_true = self.counts.nonzero()
        y_pred = self.labels[rule_indices]
        predictions = self.loss.score_rows(y_true, y_pred, self._known_probabilities[rule_indices])
        return WeightedSample(y_true, self.counts[rule_indices, y_true]), predictions

    def iterate_rule_coverage(self, X: Any) -> Iterator[RuleCoverage]:
        rule_indices = self.apply(X)
        for i, (rule, weight) in enumerate(zip(self.rules, self.coverage, strict=True)):
            class_index = rule.label if self.positive is None else self.positive
            rate = self.counts[i, class_index] / (weight or np.nan)
            yield RuleCoverage(
                rule_indices == i, class_index, weight, rate, class_index == rule.label
            )

    def compute_rule_terms(self, X: Any) -> list[RuleTerm]:
        columns, row_count = self.read_columns(X)
        rule_terms = []
        for rule in self.rules:
            names = frozenset(condition.column for condition in rule.conditions)
            matches = compute_match_mask(rule.conditions, columns, row_count)
            rule_terms.append(RuleTerm(names, False, matches.astype(np.float64)))
        return rule_terms

    def describe_rules(self) -> RuleDescriptions:
        labels = [format_class_label(self.classes[label]) for label in self.labels]
        rate_title = "correct" if self.positive is None else format_risk_heading(self)
        return RuleDescriptions(self.texts, labels, "", rate_title)

    def _make_table(self) -> RuleTable:
        return make_list_table(self)

    @property
    def _known_probabilities(self) -> Floats:
        """Each rule's class probabilities, or NaN for rules that came as text alone."""
        return self.rates if self.has_statistics else np.full_like(self.rates, np.nan)
