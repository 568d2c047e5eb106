"""Search without the weights that only shift the class prior, and restore that prior afterwards."""

from dataclasses import replace

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.equal_rows import hash_rows, merge_equal_rows
from evolvent.ga.genomes import Floats

from ..models import Scorecard

_CALIBRATION_STEPS = 8


def normalize_class_weights(data: Dataset) -> Dataset:
    """Return `data` with each class's weight in proportion to its own effective sample size.

    Relative weights that depend on the class, as after undersampling, shift the class prior, but
    not which conditions separate the classes. Left in, they would make each row of one class count
    as several observations, and each row of the other as a fraction of one. No weight increases.
    """
    if data.weight_type == "frequency" or data.weights.min() == data.weights.max():
        return data
    weights = data.weights / data.weights.max()
    squared_sums = np.bincount(data.labels, weights**2)[data.labels]
    observation_weights = squared_sums / np.bincount(data.labels, weights)[data.labels]
    observation_weights = np.maximum(observation_weights, 1e-100)
    return data.reweight(data.weights * (observation_weights.min() / observation_weights))


def calibrate_intercept(model: Scorecard, data: Dataset) -> Scorecard:
    """Return `model` with the intercept at which it expects each class's weight in `data`."""
    point_sums, weights = _merge_equal_totals(model, data)
    observed = np.maximum(data.class_weight_sums, 1e-300)
    shift = np.zeros(len(model.intercept))
    for _ in range(_CALIBRATION_STEPS):
        expected = weights @ model.points_to_probabilities(point_sums + shift)
        step = model.pdo * np.log2(observed / np.maximum(expected, 1e-300))
        shift += step if model.positive is None else step[model.positive] - step[1 - model.positive]
    intercept = model.intercept + shift
    if model.positive is None:
        return replace(model, intercept=tuple((intercept - intercept.min()).round(1).tolist()))
    calibrated = replace(model, intercept=tuple(intercept.round(2).tolist()))
    if model.pdo > 0:
        return calibrated
    return calibrated.rescale(-model.intercept[0], 1, -model.pdo)  # It keeps its scale.


def _merge_equal_totals(model: Scorecard, data: Dataset) -> tuple[Floats, Floats]:
    """Return the distinct sums of points of `model` on `data`, and the weight of each."""
    point_sums = model.sum_points(data.columns, len(data))
    hashes = hash_rows(point_sums.round(3).T, len(data))
    row_indices, weights = merge_equal_rows(hashes, data.weights)
    return point_sums[row_indices], weights
