"""Validate sample weights, and compute the sample size that they amount to."""

import math
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from .columns import Column, Floats, factorize_column

type WeightType = Literal["importance", "frequency"]

MAX_WEIGHT = 1e18


def validate_weights(sample_weight: Any, weight_type: WeightType, row_count: int) -> Floats:
    """Return `sample_weight` as an array of shape (row_count,), or raise `ValueError`."""
    if weight_type not in ("importance", "frequency"):
        raise ValueError(f"weight_type= must be 'importance' or 'frequency', not {weight_type!r}.")
    if sample_weight is None:
        return np.ones(row_count)
    weights = np.asarray(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(row_count, weights)
    if weights.shape != (row_count,):
        raise ValueError(
            f"sample_weight has the shape {weights.shape}, but X has {row_count:,} rows."
        )
    invalid = weights[~((weights >= 0) & (weights <= MAX_WEIGHT))]
    if len(invalid):
        raise ValueError(
            f"sample_weight must be at least 0 and at most {MAX_WEIGHT}, not {invalid[0]}."
        )
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    if weight_type == "frequency":
        return weights
    # Weights that sum to 1, as in boosting, would otherwise be printed as one row in total.
    return weights / min(1.0, float(weights[weights > 0].mean()))


def compute_observation_weight(weights: Floats, weight_type: WeightType) -> float:
    """Return the weight that amounts to one observation.

    Under relative `weights`, the total divided by it is Kish's effective sample size, (Σw)² / Σw².
    """
    if weight_type == "frequency":
        return 1.0
    normalized = weights / weights.max()
    return float(normalized @ weights / normalized.sum())


def is_frequency_table(weights: Floats, features: Iterable[Column], unique_row_count: int) -> bool:
    """Return whether a table looks aggregated, so that its relative `weights` may be counts.

    Such a table has integer weights and lists each of its `unique_row_count` rows once, although
    its `features` have so few combinations that as many observations would repeat.
    """
    if unique_row_count < len(weights) or (weights % 1).any() or (weights == weights[0]).all():
        return False
    value_counts = [len(np.unique(factorize_column(column))) for column in features]
    is_discrete = 2 * max(value_counts, default=0) <= len(weights)
    return is_discrete and sum(map(math.log, value_counts)) < 2 * math.log(weights.sum())
