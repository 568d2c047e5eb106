"""Choose how the noise grows with the target, by minimum description length.

The variance of a row is ``additive**2 + (proportional * y)**2``. Row weights depend only on the
crossover ``additive / proportional``: the magnitude of y at which the two components are equal.
It is infinite for additive noise, and negligible beside every y for proportional noise.
"""

import math
import sys
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from evolvent.ga.genomes import Floats

from .hyperparameters import HYPERPARAMETERS
from .losses import Mask
from .regression_data import RegressionData

FLOAT64_SCALE_RATIO = 1e100
FLOAT32_SCALE_RATIO = 1e24
"""The largest ratios of noise scales whose row weights are safe in each precision."""
MAX_LIKELIHOOD_ROWS = 1000
_MIN_DENSITY_RATIO = 0.6
_CROSSOVER_COUNT = 14
_STUDENT_DEGREES_OF_FREEDOM = 4
_SCALE_ITERATIONS = 4


@dataclass(frozen=True, eq=False)
class NoiseProfile:
    """The standard deviation of each row's noise, up to a common factor.

    Attributes
    ----------
    magnitudes : ndarray of shape (n_rows,)
        An estimate of the absolute value of each noise-free target.
    crossover : float
    """

    magnitudes: Floats
    crossover: float = math.inf

    @classmethod
    def from_predictions(cls, y_pred: Floats, crossover: float = math.inf) -> Self:
        """Return the profile of `y_pred`, of shape (n_rows,), in which NaN counts as 0."""
        return cls(np.abs(np.nan_to_num(y_pred, posinf=0, neginf=0)), crossover)

    @property
    def is_additive(self) -> bool:
        """Whether every row has the same variance."""
        return self.crossover == math.inf

    @property
    def scales(self) -> Floats:
        """The relative standard deviations, which are at least 1, with shape (n_rows,)."""
        return np.asarray(np.hypot(1, _divide(self.magnitudes, self.crossover)))

    def weight_rows(self, data: RegressionData, factors: Floats | Mask) -> RegressionData:
        """Return `data` weighted by the inverse variances, and by `factors` of shape (n_rows,).

        The target limits the weight of a row whose magnitude is far too small.
        """
        min_magnitudes = np.abs(data.y) / HYPERPARAMETERS.max_magnitude_ratio
        scales = replace(self, magnitudes=np.maximum(self.magnitudes, min_magnitudes)).scales
        return weight_by_scales(data, scales, factors)

    def stabilize(self, data: RegressionData, y_pred: Floats) -> tuple[RegressionData, Floats]:
        """Return `data` and `y_pred` after the transform of y that makes this noise additive."""
        if self.is_additive:
            return data, y_pred
        stabilized = replace(data, y=np.arcsinh(_divide(data.y, self.crossover)))
        return stabilized, np.arcsinh(_divide(y_pred, self.crossover))

    def compute_error(self, data: RegressionData, y_pred: Floats) -> float:
        """Return 1 - R² of `y_pred`, of shape (n_rows,), after the transform of `stabilize`."""
        stabilized, stabilized_pred = self.stabilize(data, y_pred)
        return stabilized.compute_error(stabilized_pred)


class NoiseFit(NamedTuple):
    """A `profile`, and the `description_length` of the residuals under it, in nats per row."""

    description_length: float
    profile: NoiseProfile


def weight_by_scales(
    data: RegressionData, scales: Floats, factors: Floats | Mask | float = 1.0
) -> RegressionData:
    """Return `data` weighted by ``factors / scales**2``, for noise `scales` of shape (n_rows,).

    A row is dropped if its weight is too small for float64.
    """
    low, high = np.quantile(scales, [0.1, 0.9])
    is_wide = data.has_wide_range or bool(high > HYPERPARAMETERS.wide_range_ratio * low)
    return replace(data.reweight(factors * compute_precisions(scales)), has_wide_range=is_wide)


def compute_precisions(scales: Floats) -> Floats:
    """Return the inverse squares of `scales`, as fractions of the largest, or 0 if too small."""
    ratios = scales.min() / scales
    return np.where(ratios * FLOAT64_SCALE_RATIO < 1, 0, np.square(ratios))


def select_float32_rows(data: RegressionData) -> RegressionData:
    """Return the most informative rows of `data` whose weights all fit in float32."""
    scales = data.weights**-0.5
    if scales.max() <= FLOAT32_SCALE_RATIO * scales.min():
        return data
    signals = np.abs(data.y) / scales  # A target far below the crossover tells nothing.
    is_informative = signals >= 1e-6 * signals.max()
    # Where the target is near 1, an exponential needs no large offset.
    center = float(1 / np.median(signals[is_informative]))
    min_scale = _find_dense_range(scales[is_informative], FLOAT32_SCALE_RATIO, center)
    return data.reweight((min_scale <= scales) & (scales <= FLOAT32_SCALE_RATIO * min_scale))


def find_min_crossover(y: Floats) -> float:
    """Return the crossover that stands for purely proportional noise in the targets `y`."""
    magnitudes = np.abs(y[y != 0])
    if not len(magnitudes):
        return math.inf
    smallest = _find_dense_range(magnitudes, FLOAT64_SCALE_RATIO / 100, center=1)
    # A target of 0 shows a limited resolution. A smaller crossover would reward predicting it.
    return max(smallest / 100 if y.all() else smallest, sys.float_info.min)


def fit_noise(
    data: RegressionData, y_pred: Floats, profile: NoiseProfile, min_gain: float = 0.0
) -> NoiseFit:
    """Return `profile` with the crossover that gives the residuals the shortest description.

    Parameters
    ----------
    data : RegressionData
    y_pred : ndarray of shape (n_rows,)
    profile : NoiseProfile
        Only its magnitudes are used.
    min_gain : float
        The nats per row that noise other than additive must save, beyond its own length.
    """
    min_crossover = find_min_crossover(data.y)
    crossovers = np.array([math.inf])
    if min_crossover < math.inf:
        mixed = np.geomspace(min_crossover, np.abs(data.y).max(), _CROSSOVER_COUNT)
        crossovers = np.append(crossovers, mixed)

    rows = slice(MAX_LIKELIHOOD_ROWS)
    weights = data.weights[rows] / data.weights[rows].sum()
    residuals = (data.y - np.where(np.isfinite(y_pred), y_pred, data.y_mean))[rows]
    scales = np.hypot(crossovers[:, None], profile.magnitudes[rows])
    scales[0] = data.y_std
    lengths = _compute_student_lengths(residuals / scales, weights) + np.log(scales) @ weights

    # Proportional noise is one choice more than additive noise, and a mixture has a parameter too.
    sample_size = min(data.effective_sample_size, MAX_LIKELIHOOD_ROWS)
    lengths[1:] += min_gain + HYPERPARAMETERS.noise_model_length / sample_size
    lengths[2:] += HYPERPARAMETERS.crossover_length / sample_size
    best = int(np.nan_to_num(lengths, nan=math.inf).argmin())
    return NoiseFit(float(lengths[best]), replace(profile, crossover=float(crossovers[best])))


def _divide(values: Floats, crossover: float) -> Floats:
    """Return ``values / crossover``, with overflow replaced by a large finite number."""
    return np.clip(values / crossover, -1e300, 1e300)


def _find_dense_range(values: Floats, ratio: float, center: float) -> float:
    """Return a `low` for which many of the positive `values` are in [low, ratio * low].

    Of ranges with similar counts, it is the nearest to `center`.
    """
    ordered = np.sort(values)
    counts = np.searchsorted(ordered / ratio, ordered, "right") - np.arange(len(ordered))
    if counts[0] == len(ordered):
        return float(ordered[0])
    lows = ordered[counts >= _MIN_DENSITY_RATIO * counts.max()]
    return float(lows[np.abs(np.log(lows) + np.log(ratio) / 2 - np.log(center)).argmin()])


def _compute_student_lengths(residuals: Floats, weights: Floats) -> Floats:
    """Return the nats per row, up to a constant, for each model's row of `residuals`.

    They follow Student's t, so that a few outliers cannot decide. Its scale is fitted by EM.
    """
    degrees = _STUDENT_DEGREES_OF_FREEDOM
    squares = np.square(residuals)
    variances = np.median(squares, axis=1, keepdims=True) + 1e-200
    for _ in range(_SCALE_ITERATIONS):
        variances = (degrees + 1) * squares / (degrees + squares / variances) @ weights
        variances = variances[:, None] + 1e-200
    lengths = (degrees + 1) * np.log1p(squares / variances / degrees) + np.log(variances)
    return np.asarray(lengths @ weights / 2)
