"""Test a model on sampled rows that its search never saw, if a large table has enough.

That tests the model itself, and saves the refit of a cross-validation.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from evolvent.datasets.dataset import Dataset

from ..base import Estimator
from ..metrics.sample import WeightedSample
from .cross_validation import MAX_ROWS_FOR_ALL_FOLDS, MIN_COUNT_FOR_ONE_FOLD
from .intervals import compute_intervals, measure_optimism
from .plans import choose_split_plans
from .scores import Evaluation
from .splits import assign_folds
from .validation import choose_scoring_loss, evaluate_dataset, predict_rows

_FOLD_COUNT = 5
"""One of this many parts of the sample is held out."""


def split_holdout(data: Dataset, seed: int) -> tuple[Dataset, Dataset | None]:
    """Return the rows of the sample `data` to learn from, and those to test on, if any.

    There are none if it has a time axis, or too few rows, groups or rows of some class. The
    training rows are reweighted to the total of each class.
    """
    cluster_codes = np.arange(len(data)) if data.clusters is None else data.clusters.codes
    min_count = min(np.bincount(data.labels).min(), cluster_codes.max() + 1)
    is_large = len(data) > MAX_ROWS_FOR_ALL_FOLDS and min_count >= MIN_COUNT_FOR_ONE_FOLD
    if not is_large or data.time_axis is not None:
        return data, None
    fold_indices = assign_folds(
        cluster_codes, data.strata, _FOLD_COUNT, np.random.default_rng(seed)
    )
    train = data.take_rows(np.flatnonzero(fold_indices))
    if not train.class_weight_sums.all():  # One group may hold a whole class.
        return data, None
    factors = data.class_weight_sums / train.class_weight_sums
    train = replace(train, weights=train.weights * factors[train.labels])
    return train, data.take_rows(np.flatnonzero(fold_indices == 0))


def evaluate_holdout(
    estimator: Estimator[Any], train: Dataset, test: Dataset, infers_time: bool, by: Any
) -> Evaluation | None:
    """Return the scores on `test` of `estimator`, which was fitted to `train`.

    Return None if a suspected group key or time axis calls for another split. The other parameters
    are those of `cross_validate_dataset`.
    """
    model = estimator.get_model()
    plans = choose_split_plans(model, train, _FOLD_COUNT, infers_time)
    if plans.alternative is not None:
        return None
    loss = choose_scoring_loss(model, test)
    front = estimator.front_
    row_losses = [predict_rows(member, test, loss).losses for member in front]
    mean_losses = np.average(row_losses, axis=1, weights=test.weights)
    mean_losses = model.loss.normalize_losses(mean_losses, WeightedSample.from_dataset(test))
    return replace(
        evaluate_dataset(model, test, "held-out", by),
        drift=None,
        has_initial_rules=getattr(estimator, "initial_rules", None) is not None,
        unused_time_axis=plans.unused_time_axis,
        by_size=dict(zip((member.size for member in front), mean_losses.tolist(), strict=True)),
        intervals=compute_intervals(model, train, [measure_optimism(model, train, test)]),
    )
