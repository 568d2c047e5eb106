"""Each rule's coverage and rate on a new table, beside those in training."""

from typing import Any

import numpy as np
import pandas as pd

from evolvent.datasets.inference.frames import Frame

from ..metrics.sample import WeightedSample
from ..model import Model, RuleCoverage


def compute_drift(
    model: Model, table: Frame, sample: WeightedSample, has_target: bool = True
) -> pd.DataFrame | None:
    """Return a row for each rule of `model`, by its number, or None if it has no rules.

    `sample` has the target and weights of `table`. A rate is that of the positive class, or else of
    the rule's own class, or it is the mean target. Unless it `has_target`, there are no rates.
    """
    records = []
    for rule in model.iterate_rule_coverage(table):
        training_share = rule.training_weight / (model.training_weight or np.nan)
        has_drifted = sample.has_shifted(rule.is_covered, training_share, model.training_weight)
        record = {
            "rows": sample.weights[rule.is_covered].sum(),
            "training_share": training_share,
            "share": sample.compute_mean(rule.is_covered),
        }
        if has_target:
            record |= _compare_rates(rule, sample)
        records.append(record | {"has_drifted": record.get("has_drifted") or has_drifted})
    if not records:
        return None
    return pd.DataFrame(records, pd.RangeIndex(1, len(records) + 1, name="rule"))


def _compare_rates(rule: RuleCoverage, sample: WeightedSample) -> dict[str, Any]:
    covered = sample.take_rows(np.flatnonzero(rule.is_covered))
    is_mean = rule.class_index is None
    outcomes = covered.y_true if is_mean else covered.y_true == rule.class_index
    min_std = float(np.std(sample.y_true)) if is_mean else 0
    has_drifted = covered.has_shifted(outcomes, rule.training_rate, rule.training_weight, min_std)
    rate = covered.compute_mean(outcomes)
    record = {"training_rate": rule.training_rate, "rate": rate, "has_drifted": has_drifted}
    if rule.is_predicted_class is not None:
        record["precision"] = rate if rule.is_predicted_class else 1 - rate
    return record
