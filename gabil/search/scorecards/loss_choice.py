"""Choose between an additive and a multiplicative scorecard.

A pilot model of each kind is fitted to the same features on a sample. So both have the same
complexity, and their description lengths differ only by the code length of the target.
"""

from collections.abc import Sequence

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import CategoricalColumn, Column, Floats
from evolvent.datasets.inference.targets import RegressionLoss
from evolvent.estimators.losses import Loss, PoissonLoss, SquaredErrorLoss
from evolvent.estimators.losses.base import Floats32
from evolvent.estimators.metrics.counts import compute_poisson_deviances

from ...rules.terms import Term
from .objective import DesignMatrix, Objective

_SAMPLE_SIZE = 1024
_MAX_COLUMNS = 64
_MAX_CATEGORIES = 8
_MIN_MEAN = 0.01
"""The least prediction of a pilot model, relative to the mean target."""
_MIN_ERROR = 1e-4
"""The fraction of the null model's error that is added, so that an exact fit has a finite cost."""
_MIN_GAIN = 3.0
_MIN_GAIN_PER_OBSERVATION = 0.02
"""Adding is easier than multiplying, so a product must save the sum of these, in nats."""
_MAX_LOSS_PER_OBSERVATION = 0.05
"""A product must not fit this much worse than a sum, when both have the same noise model."""


def choose_regression_loss(data: Dataset, terms: Sequence[Term] = ()) -> RegressionLoss:
    """Return "poisson" if a product describes the target of `data` better than a sum does.

    A sum has normal errors of constant variance. A product has a variance that is proportional to
    the mean, and its code length is Nelder and Pregibon's extended quasi-likelihood. The features
    are the main effects of all columns, and any `terms` that a search has found.
    """
    if data.exposure is not None:
        return data.regression_loss
    sample = data.subsample(_SAMPLE_SIZE, merged=True)
    if data.y.min() < 0 or sample.y.min() == sample.y.max():
        return "squared_error"
    fractions = sample.weights / sample.weights.sum()
    mean = fractions @ sample.y
    y = sample.y / mean
    features = [term.compute_multipliers(sample.columns, len(sample)) for term in terms]
    features += [part for column in sample.features.values() for part in _expand_column(column)]
    columns = _build_columns(features, fractions * (y - 1))
    sums = np.maximum(_fit_pilot(SquaredErrorLoss(), sample, columns) / mean, 0)
    products = _fit_pilot(PoissonLoss(), sample, columns) / mean
    null_deviances = compute_poisson_deviances(y, np.ones_like(y))

    def compute_dispersion(means: Floats) -> float:
        deviances = compute_poisson_deviances(y, np.maximum(means, _MIN_MEAN))
        return float(fractions @ (deviances + _MIN_ERROR * null_deviances))

    variance = fractions @ ((y - sums) ** 2 + _MIN_ERROR * (y - 1) ** 2)
    dispersion = compute_dispersion(products)
    # The variance function at 0 is a sixth of the resolution, as in Stirling's approximation.
    log_variance_function = fractions @ np.log(np.maximum(y, y[y > 0].min() / 6))
    gain = (np.log(variance / dispersion) - log_variance_function) / 2
    min_gain = _MIN_GAIN_PER_OBSERVATION + _MIN_GAIN / data.effective_sample_size
    # Main effects alone are too coarse to judge the link, so that waits for the search's terms.
    loss_from_link = np.log(dispersion / compute_dispersion(sums)) / 2 if terms else 0
    is_product = gain > min_gain and loss_from_link < _MAX_LOSS_PER_OBSERVATION
    return "poisson" if is_product else "squared_error"


def _fit_pilot(loss: Loss, sample: Dataset, columns: Floats32) -> Floats:
    """Return the fitted means of a linear model of `columns` under `loss`."""
    objective = Objective.for_final_fit(loss, sample)
    design = DesignMatrix(objective, columns, np.zeros(len(columns), np.int64))
    coefficients, _ = design.fit_coefficients(np.zeros(len(columns)))
    raw_prediction = design.compute_raw_prediction(coefficients).T.astype(float)
    return loss.invert_link(objective.target.offset + objective.target.scale * raw_prediction)


def _build_columns(features: list[Floats], weighted_residuals: Floats) -> Floats32:
    """Return an intercept, and the standardized `features` that best match the residuals."""
    row_count = len(weighted_residuals)
    columns = np.reshape([feature for feature in features if np.ptp(feature)], (-1, row_count))
    columns = columns - columns.mean(axis=1, keepdims=True)
    columns /= columns.std(axis=1, keepdims=True)
    ranking = np.argsort(-abs(columns @ weighted_residuals), kind="stable")
    return np.vstack([np.ones(row_count), columns[ranking[:_MAX_COLUMNS]]], dtype=np.float32)


def _expand_column(column: Column) -> list[Floats]:
    """Return indicators of the common categories, or the two halves of a piecewise linear curve."""
    if isinstance(column, CategoricalColumn):
        codes, counts = np.unique(column.compute_ranks(), return_counts=True)
        common_codes = codes[np.argsort(-counts, kind="stable")[1:_MAX_CATEGORIES]]
        return list((column.compute_ranks() == common_codes[:, np.newaxis]).astype(float))
    is_finite = np.isfinite(column)
    if not is_finite.any():
        return []
    low, median, high = np.quantile(column[is_finite], [0.01, 0.5, 0.99], method="nearest")
    magnitude = max(-low, high) or 1  # Squares of the values could overflow.
    values = np.where(is_finite, column, median).clip(low, high) / magnitude
    return [np.minimum(values, median / magnitude), np.maximum(values, median / magnitude)]
