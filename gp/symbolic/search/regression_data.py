"""The weighted rows that a search fits, and their scaling to a range where float32 is accurate."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from evolvent.ga.genomes import Floats, Indices

from ..units.system import UnitSystem
from .hyperparameters import HYPERPARAMETERS


@dataclass(frozen=True, eq=False)
class RegressionData:
    """Distinct rows in a fixed pseudo-random order, so that any prefix is a random sample.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_features)
    y : ndarray of shape (n_rows,)
    weights : ndarray of shape (n_rows,)
        They sum to 1.
    effective_sample_size : float
        The number of independent observations that the rows represent.
    has_wide_range : bool
        Whether `weights` include inverse noise variances that span orders of magnitude.
    units : UnitSystem or None
    """

    X: Floats
    y: Floats
    weights: Floats
    effective_sample_size: float
    has_wide_range: bool = False
    units: UnitSystem | None = None

    @cached_property
    def y_mean(self) -> float:
        """The weighted mean of the target."""
        # This is exact for a constant target. A lighter row could be huge, and cause cancellation.
        origin = self.y[self.weights.argmax()]
        return float(origin + self.weights @ (self.y - origin))

    @cached_property
    def y_std(self) -> float:
        """The weighted standard deviation of the target, or 1 if it is constant."""
        return float(_compute_rms(self.y - self.y_mean, self.weights)) or 1.0

    @cached_property
    def X_standardized(self) -> Floats:
        """`X` with zero mean and unit variance in each column. A constant column is 0."""
        centered = self.X - self.weights @ self.X
        stds = _compute_rms(centered, self.weights)
        return np.asarray(centered / np.where(stds > 1e-9, stds, np.inf))

    @cached_property
    def _nearest_neighbors(self) -> Indices:
        stds = self.X_standardized.std(axis=0)  # Unlike `X_standardized`, it ignores the weights.
        points = self.X_standardized / np.where(stds, stds, 1)
        _, indices = KDTree(points).query(points, [2])
        return np.asarray(indices[:, 0])

    def has_smooth_residuals(self, y_pred: Floats) -> bool:
        """Return whether `y_pred`, of shape (n_rows,), fits closely and leaves no noise.

        Unlike noise, an approximation error tends to have the same sign on neighboring rows.
        """
        if len(self.y) < 2 or not self.compute_error(y_pred) < HYPERPARAMETERS.close_fit_error:
            return False
        residuals = self.y - y_pred
        signs = np.sign(residuals - np.median(residuals))
        agreement = signs @ signs[self._nearest_neighbors]
        return bool(agreement > HYPERPARAMETERS.min_neighbor_correlation * len(signs))

    def compute_losses(self, y_pred: Floats) -> Floats:
        """Return each row's part of the error. Like `y_pred`, it has shape (n_rows,)."""
        return self.weights * np.square((y_pred - self.y) / self.y_std)

    def compute_error(self, y_pred: Floats) -> float:
        """Return 1 - R² of `y_pred`, of shape (n_rows,), or infinity if that is not finite."""
        error = float(self.compute_losses(y_pred).sum())
        return error if np.isfinite(error) else np.inf

    def compute_absolute_error(self, y_pred: Floats) -> float:
        """Return the mean absolute error of `y_pred`, as a fraction of the median's."""
        baseline = self.weights @ np.abs(self.y - self.compute_quantile(self.y, 0.5))
        return float(self.weights @ np.abs(y_pred - self.y) / (baseline or 1))

    def compute_quantile(self, values: Floats, probability: float) -> float:
        """Return the weighted quantile at `probability` of `values`, of shape (n_rows,)."""
        order = np.argsort(values)  # np.quantile has far more overhead.
        cumulative = np.cumsum(self.weights[order])
        return float(values[order[cumulative.searchsorted(probability * cumulative[-1])]])

    def subsample(self, max_rows: int) -> RegressionData:
        """Return up to `max_rows` rows: the first ones, and those with extreme feature values.

        A formula most often fails at a feature's minimum, its maximum, or its value nearest to 0.
        """
        if len(self.y) <= max_rows:
            return self
        X = self.X
        extremes = np.unique([X.argmin(axis=0), X.argmax(axis=0), np.abs(X).argmin(axis=0)])
        extremes = extremes[extremes >= max_rows // 2][: max_rows // 8]
        others = np.setdiff1d(np.arange(max_rows), extremes)[: max_rows - len(extremes)]
        indices = np.concatenate([others, extremes])
        weights = self.weights[indices]
        return replace(
            self,
            X=np.asfortranarray(X[indices]),
            y=self.y[indices],
            weights=weights / weights.sum(),
            effective_sample_size=self.effective_sample_size * max_rows / len(self.y),
        )

    def reweight(self, factors: Floats | NDArray[np.bool_]) -> RegressionData:
        """Return the rows with their weights multiplied by `factors`, of shape (n_rows,).

        A row whose factor is 0 or not finite is dropped.
        """
        weights = np.where(np.isfinite(factors), self.weights * factors, 0)
        is_kept = weights > 0
        return replace(
            self,
            X=np.asfortranarray(self.X[is_kept]),
            y=self.y[is_kept],
            weights=weights[is_kept] / weights.sum(),
            effective_sample_size=self.effective_sample_size * is_kept.mean(),
        )

    def make_synthetic_inputs(self, row_count: int) -> Floats:
        """Return inputs of shape (row_count, n_features) on which a formula should be stable.

        They are jittered rows, with some values outside the observed range. A column keeps its
        sign, an integer column stays integer, and a binary column is not changed.
        """
        rng = np.random.default_rng(0)
        X = self.X[np.arange(row_count) % len(self.y)]
        low = self.X.min(axis=0)
        high = self.X.max(axis=0)
        is_integer = (X % 1 == 0).all(axis=0)
        is_binary = ((low == X) | (high == X)).all(axis=0)

        draws = rng.random(X.shape)
        noise = HYPERPARAMETERS.jitter * rng.standard_normal(X.shape)
        jittered = X + noise * (X - rng.permuted(X, axis=0))
        extremes = np.where(draws < HYPERPARAMETERS.extrapolation_rate / 2, low, high)
        extremes += HYPERPARAMETERS.extrapolation_margin * (extremes - X.mean(axis=0))
        synthetic = np.where(draws < HYPERPARAMETERS.extrapolation_rate, extremes, jittered)
        synthetic = np.where(is_integer, synthetic.round(), synthetic)

        # An integer column whose minimum is 1 may be a count, which can be 0.
        lower_bounds = np.where(low < 0, -np.inf, np.where(is_integer, low // 2, low / 2))
        upper_bounds = np.where(high > 0, np.inf, high / 2)
        synthetic = np.clip(synthetic, lower_bounds, upper_bounds)
        return np.asfortranarray(np.where(is_binary, X, synthetic))


@dataclass(frozen=True, eq=False)
class Scaler:
    """The transform ``(column - shift) / scale`` that the search applies to X and y.

    A column of moderate magnitude is unchanged, since a formula is simplest in its original units.

    Attributes
    ----------
    shifts, scales : ndarray of shape (n_features + 1,)
        The last entry is for the target.
    """

    shifts: Floats
    scales: Floats

    @classmethod
    def from_data(cls, data: RegressionData) -> Self:
        """Return a scaler for `data`, with round shifts, and scales that are powers of ten."""
        table = np.column_stack([data.X, data.y])
        # The row weights can be concentrated on a few rows, but float32 must represent every row.
        weights = np.full(len(table), 1 / len(table))
        means = table[0] + weights @ (table - table[0])
        stds = _compute_rms(table - means, weights)
        step = 10 ** _compute_decimal_exponents(stds)
        shifts = np.where(np.abs(means) > 50 * stds, np.round(means / step) * step, 0)
        shifts[stds == 0] = 0
        magnitudes = _compute_rms(table - shifts, weights)
        if data.has_wide_range:  # The typical target must not be so small that its powers vanish.
            magnitudes[-1] = max(np.median(np.abs(data.y - shifts[-1])), 1e-20 * magnitudes[-1])
        exponents = _compute_decimal_exponents(magnitudes)
        return cls(shifts, 10 ** np.where(np.abs(exponents) > 1, exponents, 0))

    def transform(self, data: RegressionData) -> RegressionData:
        """Return `data` with its features and its target scaled."""
        table = np.asfortranarray((np.column_stack([data.X, data.y]) - self.shifts) / self.scales)
        return replace(data, X=table[:, :-1], y=table[:, -1])


def _compute_rms(values: Floats, weights: Floats) -> Floats:
    """Return the weighted root mean square along the first axis."""
    magnitudes = np.abs(values).max(axis=0)  # The squares of the values themselves could overflow.
    normalized = values / np.where(magnitudes, magnitudes, 1)
    return np.asarray(magnitudes * np.sqrt(weights @ np.square(normalized)))


def _compute_decimal_exponents(magnitudes: Floats) -> Floats:
    return np.asarray(np.floor(np.log10(np.where(magnitudes, magnitudes, 1))))
