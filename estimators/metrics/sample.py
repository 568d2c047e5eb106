"""Means and their standard errors, on weighted rows that need not be independent."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import Floats, Indices

type Metrics = dict[str, Any]
"""Fields of an `Evaluation`, by name."""

_Z_ONE_SIDED_95 = 1.645
_Z_DRIFT = 3.5
"""The standard errors of a clear change. Dozens of statistics are compared at once."""
_MIN_EFFECT_SIZE = 0.1
"""A smaller change, in standard deviations of one row, is negligible on a table of any size."""


class RowPredictions(NamedTuple):
    """What a model predicts for each row. Each array has the shape (row_count,)."""

    y_pred: NDArray[Any]  #: A value, or the index of a class.
    losses: Floats  #: The squared error, the deviance, or the log loss.
    y_score: Floats  #: The expected value, or the probability of the positive class or event.


@dataclass(frozen=True, eq=False)
class WeightedSample:
    """The rows of a test. Each array, and each argument `values`, has the shape (row_count,)."""

    y_true: NDArray[Any]  #: A value, or the index of a class.
    weights: Floats
    observation_weight: float = 1.0  #: The weight that amounts to one observation.
    clusters: Indices | None = None  #: An equal code for rows that are not independent.
    exposure: Floats | None = None  #: Each row's exposure, or its duration in a survival analysis.

    @classmethod
    def from_dataset(cls, data: Dataset) -> Self:
        """Return the sample of all rows of `data`."""
        clusters = None if data.clusters is None else data.clusters.codes
        if clusters is None and data.weight_type == "importance" and np.ptp(data.weights):
            clusters = np.arange(len(data))  # Kish's size alone understates a heavy row's effect.
        exposure = None if data.exposure is None else data.exposure.values
        return cls(data.y, data.weights, data.observation_weight, clusters, exposure)

    def take_rows(self, row_indices: Indices) -> Self:
        """Return the rows at `row_indices`."""
        return replace(
            self,
            y_true=self.y_true[row_indices],
            weights=self.weights[row_indices],
            clusters=None if self.clusters is None else self.clusters[row_indices],
            exposure=None if self.exposure is None else self.exposure[row_indices],
        )

    @property
    def size(self) -> float:
        """The number of observations, if clusters are ignored."""
        return float(self.weights.sum()) / self.observation_weight

    def compute_mean(self, values: NDArray[Any]) -> float:
        """Return the weighted mean of `values`, or NaN if there are no rows."""
        return float(self.weights @ values / (self.weights.sum() or math.nan))

    def compute_median(self, values: Floats) -> float:
        """Return the weighted median of `values`."""
        return float(np.quantile(values, 0.5, weights=self.weights, method="inverted_cdf"))

    def compute_standard_error(self, values: NDArray[Any]) -> float:
        """Return the standard error of the mean of `values`, cluster-robust if that is larger."""
        deviations = values - self.compute_mean(values)
        variance = self.compute_mean(deviations**2) / self.size
        if self.clusters is not None:
            cluster_count = int(np.count_nonzero(np.bincount(self.clusters)))
            sums = np.bincount(self.clusters, self.weights * deviations) / self.weights.sum()
            correction = cluster_count / max(cluster_count - 1, 1)
            variance = max(variance, float(sums @ sums * correction))
        return math.sqrt(variance)

    def is_significant(self, margin: float, standard_error: float, gains: Any = 0) -> bool:
        """Return whether `margin` over a baseline is significant at 5%, one-sided.

        A few rows that all improved have no `standard_error`, so each row's `gains` must also
        stand out from gains with random signs. For accuracy, that is McNemar's test.
        """
        mean_square = np.sum(self.weights * gains**2) / self.weights.sum()
        sign_test_error = math.sqrt(mean_square / self.size)
        return margin > _Z_ONE_SIDED_95 * max(standard_error, sign_test_error, 1e-12)

    def has_significant_gain(self, gains: Floats) -> bool:
        """Return whether the mean of each row's `gains` over a baseline is significant."""
        margin = self.compute_mean(gains)
        return self.is_significant(margin, self.compute_standard_error(gains), gains)

    def has_shifted(
        self,
        values: NDArray[Any],
        reference_mean: float,
        reference_size: float = math.inf,
        min_std: float = 0,
    ) -> bool:
        """Return whether the mean of `values` clearly differs from `reference_mean`.

        The reference was measured on `reference_size` other rows. A few rows may be alike by
        chance, so `values` are taken to have a standard deviation of at least `min_std`.
        """
        if not (len(values) and reference_size > 0):
            return False
        mean = self.compute_mean(values)
        variance = max(self.compute_mean((values - mean) ** 2), min_std**2)
        if values.dtype == bool:
            variance = max(variance, reference_mean * (1 - reference_mean))
        mean_variance = max(self.compute_standard_error(values) ** 2, variance / self.size)
        standard_error = math.sqrt(mean_variance + variance / reference_size)
        tolerance = max(_Z_DRIFT * standard_error, _MIN_EFFECT_SIZE * math.sqrt(variance), 1e-9)
        return abs(mean - reference_mean) > tolerance
