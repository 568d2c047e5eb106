"""Score a model on a table that arrives in blocks.

The metrics are computed on a sample. It is stratified by what they depend on, and each stratum is
weighted to its true total, so they differ little from those of all the rows, if at all.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolvent.datasets.inference.columns import Floats, Indices

from ..model import Model, RuleCoverage

_LEVELS_PER_LOG_ODDS = 16
_MAX_LOG_ODDS = 20
_LEVELS_PER_DOUBLING = 2
_KEY_PART_BITS = 20


class BlockScorer:
    """Stratifies the rows of a table for scoring `model`, and counts those of each of its rules.

    Attributes
    ----------
    has_exact_strata : bool
        Whether the rows of a stratum are equal in every metric, as they are for a list of rules.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.has_exact_strata = False
        self._stratum_by_key: dict[int, int] = {}
        self._total_weight = 0.0
        self._rule_weights = np.zeros(len(model.describe_rules().conditions))
        self._outcome_sums = np.zeros_like(self._rule_weights)

    def add_block(self, X: pd.DataFrame, y: NDArray[Any] | None, weights: Floats | None) -> Indices:
        """Count the rows `X`, and return the index of each one's stratum.

        Parameters
        ----------
        X : DataFrame of shape (row_count, input_count)
        y : ndarray of shape (row_count,) or None
            Each row's index into the classes, its target value, or in a survival analysis any code
            for its event. None if the table has no target.
        weights : ndarray of shape (row_count,) or None
            None if every row counts once.
        """
        rules = list(self.model.iterate_rule_coverage(X))
        self.has_exact_strata = bool(rules) and rules[0].is_predicted_class is not None
        parts: list[Any]
        if self.has_exact_strata:
            rule_indices = sum(index * rule.is_covered for index, rule in enumerate(rules))
            parts = [rule_indices] if y is None else [rule_indices, y]
        else:
            self._count_rules(rules, y, np.ones(len(X)) if weights is None else weights)
            parts = _quantize_predictions(self.model, X, y)
        keys = np.zeros(len(X), np.int64)
        for part in parts:
            keys = (keys << _KEY_PART_BITS) + np.asarray(part, np.int64)
        codes, distinct_keys = pd.factorize(keys)
        known = self._stratum_by_key
        return np.take([known.setdefault(key, len(known)) for key in distinct_keys.tolist()], codes)

    def correct_drift(self, drift: pd.DataFrame | None) -> pd.DataFrame | None:
        """Return the result of `compute_drift` on the sample, with counts for its estimates."""
        if drift is None or self.has_exact_strata:
            return drift
        weights = self._rule_weights
        drift = drift.assign(rows=weights, share=weights / self._total_weight)
        if "rate" in drift:
            drift["rate"] = self._outcome_sums / np.where(weights > 0, weights, np.nan)
        return drift

    def _count_rules(
        self, rules: list[RuleCoverage], y: NDArray[Any] | None, weights: Floats
    ) -> None:
        self._total_weight += float(weights.sum())
        for index, rule in enumerate(rules):
            covered_weights = weights * rule.is_covered
            self._rule_weights[index] += covered_weights.sum()
            if y is not None:
                outcomes = y if rule.class_index is None else y == rule.class_index
                self._outcome_sums[index] += covered_weights @ outcomes


def _quantize_predictions(
    model: Model, X: pd.DataFrame, y: NDArray[Any] | None
) -> list[NDArray[Any]]:
    """Return columns of small integers, equal for rows that add about as much to each metric."""
    y_pred, y_expected = model.predict_encoded(X)
    if model.classes:
        y_true = y_pred if y is None else y
        probabilities = y_expected[np.arange(len(X)), np.minimum(y_true, len(model.classes) - 1)]
        with np.errstate(divide="ignore"):
            log_odds = np.log(probabilities / (1 - probabilities))
        levels = _LEVELS_PER_LOG_ODDS * log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
        return [y_true, y_pred, levels.round()]
    if y is None:
        return [_quantize_magnitudes(y_pred)]
    if model.is_survival:
        return [y, y_pred.round()]
    return [_quantize_magnitudes(y) // _LEVELS_PER_DOUBLING, _quantize_magnitudes(y - y_pred)]


def _quantize_magnitudes(values: Floats) -> Floats:
    """Return each value's level on a logarithmic scale. An undefined value has the highest."""
    sizes = np.nan_to_num(abs(values), nan=np.finfo(float).max)
    return np.asarray(np.floor(_LEVELS_PER_DOUBLING * np.log2(np.maximum(sizes, 1e-6))))
