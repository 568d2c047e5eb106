"""Estimate how a model will do on new rows, by refitting it without some."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import Floats, Indices

from ..base import Estimator
from ..exceptions import TooFewRowsError
from ..metrics.sample import RowPredictions, WeightedSample
from ..model import Model
from .arguments import make_refit_dataset
from .intervals import FoldOptimism, compute_intervals, measure_optimism
from .plans import choose_split_plans
from .scores import Evaluation, Method
from .splits import MAX_FOLDS, Fold, SplitPlan, split_rows
from .splitters import Splits, has_split_clusters, iterate_folds, list_splits
from .subgroups import make_subgroups
from .validation import choose_scoring_loss, compute_metrics, predict_rows

MIN_ROWS = 10
MAX_ROWS_FOR_ALL_FOLDS = 50_000
MIN_COUNT_FOR_ONE_FOLD = 1_000
"""One fold suffices for a larger table, given this many groups and rows of the rarer class."""
_MIN_RANKED_FOLD_SIZE = 20
"""The scores of smaller folds are pooled before they are ranked."""

type ProgressCallback = Callable[[int, int], None]


class _FoldResult(NamedTuple):
    row_indices: Indices
    weights: Floats
    predictions: RowPredictions
    loss_sums: list[float]  #: The weighted loss within each size of the full model's front.
    optimism: FoldOptimism


def cross_validate(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    exposure: Any = None,
    by: Any = None,
    folds: Any = 5,
    seed: int | None = None,
    callback: ProgressCallback | None = None,
) -> Evaluation:
    """Estimate how well an estimator of rules, a scorecard or a formula does on new rows.

    Folds are stratified, and duplicate rows share a fold. Past 50,000 rows only the first fold is
    tested, unless groups or the rarer of two classes number under 1,000.

    Parameters
    ----------
    model : estimator
        It is left as it is, and its checkpoint is not used. If it is not fitted, a clone is.
    X, y, sample_weight
        As for ``fit``. The estimator's ``weight_type`` says what the weights mean.
    groups : str or array-like of shape (n_samples,), optional
        A column's name, or a value for each row. Rows with equal values stay in one fold. By
        default, those do that share an identifier.
    time : str, array-like of shape (n_samples,) or False, optional
        A column's name, or a date or number for each row. Only the latest rows are tested: a fifth
        of them, for five `folds`. By default that is done if the model tests a date.
    exposure : str or array-like of shape (n_samples,), optional
        As for ``ScorecardRegressor.fit``. By default it is the column that a fitted model names.
    by : str or array-like of shape (n_samples,), optional
        A column's name, or a value for each row. The result's ``subgroups`` has the metrics within
        each value. The column stays a feature.
    folds : int, splitter or iterable of (train, test) index arrays
        A splitter of scikit-learn's is given `groups`, and its splits are used as they are.
    seed : int, optional
        For assigning the rows to folds.
    callback : callable, optional
        Called before each fit with its number, from 1, and the number of fits.

    Returns
    -------
    Evaluation
        If a column may be a group key or a time axis, its ``alternative`` is the other estimate.

    Notes
    -----
    A column that `groups` or `time` names is not a feature, unless the fitted model reads it.

    Examples
    --------
    >>> from evolvent.datasets import loans
    >>> from evolvent.gabil import GabilClassifier
    >>> cross_validate(GabilClassifier(random_state=0), *loans(), seed=0).beats_baseline
    True
    """
    check_estimator(model, "cross_validate")
    is_splitter = hasattr(folds, "get_n_splits") or (
        isinstance(folds, Iterable) and not isinstance(folds, str)
    )
    time_column = None if time is False else time
    if not is_splitter:
        check_fold_count(folds)
    elif time_column is not None:
        raise ValueError("time= chooses the test rows, so folds= must be a number with it.")
    data = make_refit_dataset(model, X, y, sample_weight, groups, time_column, exposure)
    if is_splitter:
        return _evaluate_splits(model, data, list_splits(folds, data, y, groups), callback, by)
    return cross_validate_dataset(model, data, folds, seed, time is None, callback, by)


def cross_validate_dataset(
    estimator: Estimator[Any],
    data: Dataset,
    fold_count: int,
    seed: int | None,
    infers_time: bool = True,
    callback: ProgressCallback | None = None,
    by: Any = None,
) -> Evaluation:
    """Do the work of `cross_validate` on `data`, whose classes start with any fitted model's.

    Unless it `infers_time`, only a declared time axis is used. `by` is as for `make_subgroups`.
    """
    subgroups = make_subgroups(data, by)
    estimator = fit_if_needed(estimator, data)

    def evaluate_plan(plan: SplitPlan) -> Evaluation:
        fit_count, folds = split_rows(data, plan, fold_count, np.random.default_rng(seed))
        if _is_one_fold_enough(data, plan):
            fit_count = 1
        results = _test_folds(estimator, data, islice(folds, fit_count), fit_count, callback)
        return _pool_folds(estimator, data, plan, list(results), subgroups)

    plans = choose_split_plans(estimator.get_model(), data, fold_count, infers_time)
    evaluation = evaluate_plan(plans.primary)
    if plans.alternative is not None:
        evaluation = replace(evaluation, alternative=evaluate_plan(plans.alternative))
    return replace(evaluation, unused_time_axis=plans.unused_time_axis)


def check_estimator(estimator: Any, function_name: str) -> None:
    """Raise `TypeError`, naming `function_name`, unless `estimator` is one of Evolvent's."""
    if not isinstance(estimator, Estimator):
        raise TypeError(
            f"{function_name} needs an estimator of Evolvent's, not a {type(estimator).__name__}. "
            "To score finished rules or a fitted Pipeline, use evaluate."
        )


def fit_if_needed(estimator: Estimator[Any], data: Dataset) -> Estimator[Any]:
    """Return `estimator` if it has learned from rows, or else a clone that is fitted to `data`."""
    if max(len(data), data.effective_sample_size) < MIN_ROWS:
        raise TooFewRowsError(f"Cross-validation needs {MIN_ROWS} rows.")
    if hasattr(estimator, "front_") and estimator.get_model().training_scores:
        return estimator
    return clone_quietly(estimator).fit_dataset(data)


def check_fold_count(folds: int) -> None:
    """Raise `ValueError` if `folds` is too small or too large."""
    if not (isinstance(folds, Integral) and 2 <= folds <= MAX_FOLDS):
        raise ValueError(f"folds= must be at least 2 and at most {MAX_FOLDS:,}, not {folds!r}.")


def _evaluate_splits(
    estimator: Estimator[Any],
    data: Dataset,
    splits: Splits,
    callback: ProgressCallback | None,
    by: Any,
) -> Evaluation:
    """Cross-validate on the caller's `splits`, and warn if they separate dependent rows."""
    subgroups = make_subgroups(data, by)
    estimator = fit_if_needed(estimator, data)
    results = _test_folds(estimator, data, iterate_folds(splits, data), len(splits), callback)
    evaluation = _pool_folds(estimator, data, SplitPlan(data.clusters), list(results), subgroups)
    if not has_split_clusters(splits, data):
        return evaluation
    message = "folds= puts duplicates or rows of one group on both sides, which is optimistic."
    warnings.warn(message, stacklevel=3)
    return replace(evaluation, grouped_by=(), has_split_clusters=True)


def _pool_folds(
    estimator: Estimator[Any],
    data: Dataset,
    plan: SplitPlan,
    results: list[_FoldResult],
    subgroups: pd.Series | None,
) -> Evaluation:
    model = estimator.get_model()
    row_indices = np.concatenate([result.row_indices for result in results])
    tested_weights = np.concatenate([result.weights for result in results])
    # A row that a splitter tests several times is still one row of evidence.
    repeat_counts = np.bincount(row_indices, tested_weights, len(data)) / data.weights
    weights = tested_weights / repeat_counts.round().clip(1)[row_indices]
    fold_indices = np.repeat(np.arange(len(results)), [len(result.weights) for result in results])
    fields = zip(*(result.predictions for result in results), strict=True)
    predictions = RowPredictions(*map(np.concatenate, fields))
    sample = WeightedSample.from_dataset(data)
    if plan.clusters is not None:
        sample = replace(sample, clusters=plan.clusters.codes)
    sample = replace(sample.take_rows(row_indices), weights=weights)
    has_large_folds = sample.size >= _MIN_RANKED_FOLD_SIZE * len(results)
    metrics = compute_metrics(
        model,
        data,
        sample,
        predictions,
        fold_indices if has_large_folds else None,
        None if subgroups is None else subgroups.take(row_indices),
    )

    mean_losses = np.sum([result.loss_sums for result in results], axis=0) / tested_weights.sum()
    mean_losses = model.loss.normalize_losses(mean_losses, sample)
    sizes = [member.size for member in estimator.front_]
    method: Method = "held-out" if len(results) == 1 else "cross-validation"
    training_data = data if plan.clusters is None else replace(data, groups=plan.clusters)
    return Evaluation(
        method=method if plan.time_axis is None else "latest",
        grouped_by=() if plan.clusters is None else plan.clusters.names,
        ordered_by=None if plan.time_axis is None else plan.time_axis.name,
        has_initial_rules=getattr(estimator, "initial_rules", None) is not None,
        by_size=dict(zip(sizes, mean_losses.tolist(), strict=True)),
        intervals=compute_intervals(model, training_data, [result.optimism for result in results]),
        **metrics,
    )


def _test_folds(
    estimator: Estimator[Any],
    data: Dataset,
    folds: Iterator[Fold],
    fit_count: int,
    callback: ProgressCallback | None,
) -> Iterator[_FoldResult]:
    """Refit `estimator` on each fold's training rows, and yield its predictions for the others."""
    full_model = estimator.get_model()
    loss = choose_scoring_loss(full_model, data)
    sizes = [member.size for member in estimator.front_]
    predicted_classes = np.unique(full_model.predict_encoded(data.table)[0])
    # A fold must not choose another positive class because its own frequencies differ.
    data = replace(data, default_positive=full_model.positive)
    for number, fold in enumerate(folds, 1):
        if callback is not None:
            callback(number, fit_count)
        # Rules that a fold finds by chance are no merit of a model that has none.
        refitted = estimator
        train = data.reweight(fold.train)
        if full_model.size:
            refitted = clone_quietly(estimator).fit_dataset(train)
        row_indices = np.flatnonzero(fold.test)
        weights = fold.test[row_indices]
        test = replace(data.take_rows(row_indices), weights=weights)
        predictions = predict_rows(refitted.get_model(), test, loss, full_model.horizon)
        if full_model.classes:
            predictions = _restrict_classes(
                predictions, refitted.get_model(), test, predicted_classes
            )
        front = refitted.front_
        indices = np.searchsorted([member.size for member in front], sizes, "right").clip(1) - 1
        loss_sums = {i: weights @ predict_rows(front[i], test, loss).losses for i in set(indices)}
        yield _FoldResult(
            row_indices,
            weights,
            predictions,
            [float(loss_sums[i]) for i in indices],
            measure_optimism(refitted.get_model(), train, test),
        )


def _restrict_classes(
    predictions: RowPredictions, model: Model, test: Dataset, allowed: Indices
) -> RowPredictions:
    """Replace each prediction outside `allowed` by the most probable class within it.

    The full model never predicts the other classes, so it must not be credited with their recall.
    """
    is_allowed = np.isin(predictions.y_pred, allowed)
    if is_allowed.all():
        return predictions
    probabilities = model.predict_encoded(test.table)[1]
    substitutes = allowed[probabilities[:, allowed].argmax(axis=1)]
    return predictions._replace(y_pred=np.where(is_allowed, predictions.y_pred, substitutes))


def clone_quietly(estimator: Estimator[Any]) -> Estimator[Any]:
    """Return an unfitted copy of `estimator` that shows no progress and writes no checkpoint."""
    return clone(estimator).set_params(checkpoint=None, progress=False)  # type: ignore[no-any-return]


def _is_one_fold_enough(data: Dataset, plan: SplitPlan) -> bool:
    counts = np.bincount(data.labels).tolist() if len(data.classes) == 2 else []
    counts.append(len(data) if plan.clusters is None else int(plan.clusters.codes.max()) + 1)
    return len(data) > MAX_ROWS_FOR_ALL_FOLDS and bool(min(counts) >= MIN_COUNT_FOR_ONE_FOLD)
