"""The search distribution of CMA-ES and its update, in the notation of Hansen's tutorial.

See "The CMA Evolution Strategy: A Tutorial" (2016), table 1. The update is the active one: the
worse half of the samples has negative weights.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..genomes import Floats, Indices
from ..population import ModelState


class GaussianKeys:
    """The keys of the Gaussian's arrays in the model state. Checkpoints store these strings."""

    MEAN = "mean"
    STEP_SIZE = "sigma"
    COVARIANCE = "covariance"
    EIGENVECTORS = "axes"
    AXIS_LENGTHS = "scales"
    """The square roots of the covariance's eigenvalues: ascending, unless it is diagonal."""
    STEP_SIZE_PATH = "p_sigma"
    COVARIANCE_PATH = "p_c"
    UPDATE_COUNT = "updates"


class StrategyParameters(NamedTuple):
    """The recombination weights of the ranked samples, and the learning rates."""

    weights: Floats
    mu: int
    mu_eff: float
    c_sigma: float
    d_sigma: float
    c_c: float
    c_1: float
    c_mu: float


def make_gaussian(mean: Floats, sigma: float) -> ModelState:
    """Return the state of an isotropic Gaussian with step size `sigma` and `mean` of shape (n,)."""
    n = len(mean)
    return {
        GaussianKeys.MEAN: mean,
        GaussianKeys.STEP_SIZE: np.array([sigma]),
        GaussianKeys.COVARIANCE: np.eye(n),
        GaussianKeys.EIGENVECTORS: np.eye(n),
        GaussianKeys.AXIS_LENGTHS: np.ones(n),
        GaussianKeys.STEP_SIZE_PATH: np.zeros(n),
        GaussianKeys.COVARIANCE_PATH: np.zeros(n),
        GaussianKeys.UPDATE_COUNT: np.zeros(1, np.int64),
    }


def sample_gaussian(
    state: ModelState, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return samples of the Gaussian in `state`, and their standard normal draws z.

    Both have shape (count, n).
    """
    mean = state[GaussianKeys.MEAN]
    z = rng.standard_normal((count, len(mean)))
    axis_stds = state[GaussianKeys.AXIS_LENGTHS] * state[GaussianKeys.STEP_SIZE][0]
    return mean + (z * axis_stds) @ state[GaussianKeys.EIGENVECTORS].T, z


def update_gaussian(state: ModelState, z: Floats, order: Indices) -> ModelState:
    """Return the entries of `state` that one generation changes.

    `z`, of shape (count, n), is from `sample_gaussian`, and `order` sorts it from best to worst.
    """
    count, n = z.shape
    z = z[order]
    weights, mu, mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu = _compute_parameters(n, count)
    sigma = float(state[GaussianKeys.STEP_SIZE][0])
    update_count = int(state[GaussianKeys.UPDATE_COUNT][0]) + 1
    eigenvectors = state[GaussianKeys.EIGENVECTORS]
    y = (z * state[GaussianKeys.AXIS_LENGTHS]) @ eigenvectors.T
    y_mean = weights[:mu] @ y[:mu]
    z_mean = eigenvectors @ (weights[:mu] @ z[:mu])

    # The evolution paths.
    p_sigma = (1 - c_sigma) * state[GaussianKeys.STEP_SIZE_PATH]
    p_sigma += math.sqrt(c_sigma * (2 - c_sigma) * mu_eff) * z_mean
    expected_norm = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))
    relative_norm = math.sqrt(p_sigma @ p_sigma) / expected_norm
    bias_correction = math.sqrt(1 - (1 - c_sigma) ** (2 * update_count))
    h_sigma = int(relative_norm < (1.4 + 2 / (n + 1)) * bias_correction)
    p_c = (1 - c_c) * state[GaussianKeys.COVARIANCE_PATH]
    p_c += h_sigma * math.sqrt(c_c * (2 - c_c) * mu_eff) * y_mean

    # The rank-one and rank-μ updates of the covariance.
    active_weights = c_mu * weights
    active_weights[mu:] *= n / np.einsum("ij,ij->i", z[mu:], z[mu:])
    decay = 1 + c_1 * (1 - h_sigma) * c_c * (2 - c_c) - c_1 - c_mu * sum(weights.tolist())
    covariance = decay * state[GaussianKeys.COVARIANCE]
    covariance += (c_1 * p_c)[:, None] * p_c
    covariance += (y.T * active_weights) @ y

    step_size_factor = math.exp(min(1, c_sigma / d_sigma * (relative_norm - 1)))
    updates = {
        GaussianKeys.MEAN: state[GaussianKeys.MEAN] + sigma * y_mean,
        GaussianKeys.STEP_SIZE: np.array([sigma * step_size_factor]),
        GaussianKeys.COVARIANCE: covariance,
        GaussianKeys.STEP_SIZE_PATH: p_sigma,
        GaussianKeys.COVARIANCE_PATH: p_c,
        GaussianKeys.UPDATE_COUNT: state[GaussianKeys.UPDATE_COUNT] + 1,
    }
    # The eigendecomposition is expensive, and the covariance changes slowly.
    decomposition_interval = math.ceil(0.5 / (n * (c_1 + c_mu)))
    if update_count % decomposition_interval == 0:
        eigenvalues, updates[GaussianKeys.EIGENVECTORS] = np.linalg.eigh(covariance)
        updates[GaussianKeys.AXIS_LENGTHS] = np.sqrt(np.maximum(eigenvalues, 0))
    return updates


def is_degenerate(state: ModelState) -> bool:
    """Return whether the Gaussian in `state` is too narrow, too wide or ill-conditioned.

    Too narrow is below float resolution, and too wide is far larger than the unit box.
    """
    axis_lengths = state[GaussianKeys.AXIS_LENGTHS]
    min_length = float(axis_lengths.min())
    max_length = float(axis_lengths.max())
    has_usable_scale = 1e-16 < state[GaussianKeys.STEP_SIZE][0] * max_length < 10
    is_well_conditioned = min_length > 1e-8 * max_length > 1e-100
    return not (has_usable_scale and is_well_conditioned)


@functools.lru_cache(maxsize=64)
def _compute_parameters(n: int, count: int) -> StrategyParameters:
    """Return the default parameters for `n` dimensions and `count` samples per generation."""
    mu = count // 2
    raw_weights = math.log((count + 1) / 2) - np.log(np.arange(1, count + 1))
    positive = raw_weights[:mu]
    negative = raw_weights[mu:]
    mu_eff = float(positive.sum() ** 2 / (positive @ positive))
    mu_eff_minus = float(negative.sum() ** 2 / (negative @ negative))
    c_sigma = (mu_eff + 2) / (n + mu_eff + 5)
    d_sigma = 1 + 2 * max(0, math.sqrt((mu_eff - 1) / (n + 1)) - 1) + c_sigma
    c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)
    c_1 = 2 / ((n + 1.3) ** 2 + mu_eff)
    c_mu = min(1 - c_1, 2 * (0.25 + mu_eff - 2 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff))
    alpha = min(1 + c_1 / c_mu, 1 + 2 * mu_eff_minus / (mu_eff + 2), (1 - c_1 - c_mu) / (n * c_mu))
    weights = np.concatenate([positive / positive.sum(), alpha * negative / -negative.sum()])
    return StrategyParameters(weights, mu, mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu)
