"""Score a fitted model on a labelled table."""

from typing import Any

import numpy as np
import pandas as pd

from evolvent.datasets.construction import make_dataset
from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import Indices
from evolvent.datasets.inference.exposure import find_exposure
from evolvent.datasets.inference.frames import as_table, select_column
from evolvent.datasets.inference.weights import WeightType

from ..losses import Loss, choose_loss
from ..metrics.classification import ScoringContext
from ..metrics.sample import Metrics, RowPredictions, WeightedSample
from ..model import Model
from .arguments import get_fitted_model, unwrap_pipeline
from .drift import compute_drift
from .intervals import compute_intervals
from .leakage import find_leakage_columns
from .population import compute_feature_shifts
from .scores import Evaluation, Method
from .subgroups import make_subgroups, score_subgroups


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    weight_type: WeightType | None = None,
    groups: Any = None,
    exposure: Any = None,
    by: Any = None,
) -> Evaluation:
    """Score a rule list, a scorecard, a formula or a fitted estimator on a labelled table.

    Parameters
    ----------
    model : model, estimator or pipeline
        A fitted ``Pipeline`` must end with one of Evolvent's estimators.
    X, y, sample_weight
        As for ``fit``. A label that the model does not know counts as an error. If its classes are
        X and "not X", every label but X is "not X".
    weight_type : {"importance", "frequency"}, optional
        By default the estimator's, or "importance" for a bare model.
    groups : str or array-like of shape (n_samples,), optional
        As for `cross_validate`. Here it affects only the standard errors.
    exposure : str or array-like of shape (n_samples,), optional
        As for ``ScorecardRegressor.fit``. By default it is the column that the model names.
    by : str or array-like of shape (n_samples,), optional
        As for `cross_validate`.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from evolvent.gabil import parse_rules
    >>> X = [{"age": 10}, {"age": 17}, {"age": 20}, {"age": 50}]
    >>> evaluate(parse_rules("IF age > 15 THEN 1 ELSE 0"), X, [0, 0, 1, 1]).accuracy
    0.75
    """
    if hasattr(model, "steps"):  # A pipeline may drop or rename the columns that these name.
        groups, exposure, by = (
            select_column(as_table(X), parameter, value) if isinstance(value, str) else value
            for parameter, value in (("groups", groups), ("exposure", exposure), ("by", by))
        )
    model, X = unwrap_pipeline(model, X)
    weight_type = weight_type or getattr(model, "weight_type", None)
    model = get_fitted_model(model)
    if not model.is_survival:
        exposure = find_exposure(as_table(X), model.exposure, exposure)
    data = make_dataset(
        X,
        y,
        sample_weight,
        is_regression=not model.classes,
        is_survival=model.is_survival,
        exposure=exposure,
        weight_type=weight_type or "importance",
        groups=groups,
        known_classes=model.classes,
        known_schema=model.schema,
    )
    return evaluate_dataset(model, data, by=by)


def evaluate_dataset(
    model: Model, data: Dataset, method: Method = "test", by: Any = None
) -> Evaluation:
    """Return the metrics and drift of `model` on `data`, whose classes start with the model's.

    `by` is as for `make_subgroups`.
    """
    sample = WeightedSample.from_dataset(data)
    loss = choose_scoring_loss(model, data)
    predictions = predict_rows(model, data, loss)
    metrics = compute_metrics(model, data, sample, predictions, None, make_subgroups(data, by))
    if method == "test":
        metrics["intervals"] = compute_intervals(model, data)
        metrics["psi"] = compute_feature_shifts(model, data.table, sample)
    # The mean target of a rule is not comparable between tables whose exposures differ.
    return Evaluation(
        method=method,
        drift=compute_drift(model, data.table, sample, has_target=data.exposure is None),
        grouped_by=() if data.groups is None else data.groups.names,
        **metrics,
    )


def evaluate_training_counts(model: Model) -> Evaluation | None:
    """Return the metrics of `model` on its training rows, if its stored counts imply them."""
    reconstruction = model.reconstruct_training_predictions()
    if reconstruction is None:
        return None
    context = ScoringContext(model.classes, model.has_class_weights)
    metrics = model.loss.compute_metrics(*reconstruction, context)
    return Evaluation(method="training", rows=model.training_weight, **metrics)


def choose_scoring_loss(model: Model, data: Dataset) -> Loss:
    """Return the loss of `model`, or one for `data` if the model names no positive class."""
    if model.classes and model.positive is None:
        return choose_loss(data, data.default_positive)
    return model.loss


def predict_rows(
    model: Model, data: Dataset, loss: Loss, horizon: float | None = None
) -> RowPredictions:
    """Return the predictions of `model` for `data`, with each row's `loss`.

    A survival analysis predicts the risk by `horizon`, which by default is the model's own.
    """
    if data.is_survival:
        return _predict_survival(model, data, loss, horizon or model.horizon)
    y_pred, y_expected = model.predict_encoded(data.table)
    if data.exposure is not None:
        y_expected = y_expected * data.exposure.values
    if model.classes:  # A class that the model does not know has the probability 0.
        y_expected = np.pad(y_expected, [(0, 0), (0, len(data.classes) - len(model.classes))])
    return loss.score_rows(data.y, y_pred, y_expected)


def _predict_survival(
    model: Model, data: Dataset, loss: Loss, horizon: float | None
) -> RowPredictions:
    assert data.exposure is not None
    if horizon is None:  # Without a baseline hazard, it can only rank the rows.
        return loss.score_rows(data.y, model.predict(data.table), np.full((len(data), 2), np.nan))
    times = np.broadcast_arrays(data.exposure.values, horizon, np.inf)
    hazards = model.predict_cumulative_hazards(data.table, np.column_stack(times))
    # Unlike a total of points, the final cumulative hazard has one scale in every fold.
    return loss.score_rows(data.y, hazards[:, 2], hazards[:, :2])


def compute_metrics(
    model: Model,
    data: Dataset,
    sample: WeightedSample,
    predictions: RowPredictions,
    fold_indices: Indices | None = None,
    subgroups: pd.Series | None = None,
) -> Metrics:
    """Return the metrics of `predictions` for `sample`, and what is known of all of `data`.

    `fold_indices` has the fold of each row of `sample`, if each fold is to be ranked separately.
    `subgroups` has the subgroup of each.
    """
    classes = tuple(data.classes.tolist())
    context = ScoringContext(classes, model.has_class_weights, fold_indices, model.horizon)
    loss = choose_scoring_loss(model, data)
    metrics = loss.compute_metrics(sample, predictions, context)
    if subgroups is not None:
        metrics["subgroups"] = score_subgroups(subgroups, sample, predictions, loss, context)
    return metrics | {
        "rows": float(sample.weights.sum()),
        "copies": data.duplicate_count,
        "giveaways": find_leakage_columns(data),
    }
