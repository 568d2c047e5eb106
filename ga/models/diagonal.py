"""A Gaussian with a diagonal covariance, whose update takes linear time, for many genes.

The variances are learned as in Akimoto and Hansen, "Diagonal acceleration for covariance matrix
adaptation evolution strategies" (2020). The step size follows two-point adaptation (Hansen, 2008),
which reacts faster than an evolution path when there are many genes. The mean moves away from the
worse samples as well as toward the better ones, which doubles its progress there (Arnold, 2006).
The functions correspond to those of `gaussian`.
"""

import functools
import math

import numpy as np

from ..genomes import Floats, Indices
from ..population import ModelState
from .gaussian import GaussianKeys

PROBE_COUNT = 2
"""The first samples probe the mean's latest step: one continues it, and one reverses it."""
PROBE_RATE = 0.3
"""The learning rate of the average by which the first probe ranks above the second."""
DAMPING_PER_LOG_LENGTH = 4.0


class DiagonalKeys:
    """The keys of the arrays that `GaussianKeys` lacks. Checkpoints store these strings."""

    LAST_STEP = "last_step"
    """The mean's latest step, in standard deviations of each gene."""
    PROBE_ADVANTAGE = "probe_advantage"


def make_gaussian(mean: Floats, sigma: float) -> ModelState:
    """Return the state of an isotropic Gaussian with step size `sigma` and `mean` of shape (n,)."""
    n = len(mean)
    return {
        GaussianKeys.MEAN: mean,
        GaussianKeys.STEP_SIZE: np.array([sigma]),
        GaussianKeys.AXIS_LENGTHS: np.ones(n),
        GaussianKeys.COVARIANCE_PATH: np.zeros(n),
        DiagonalKeys.LAST_STEP: np.zeros(n),
        DiagonalKeys.PROBE_ADVANTAGE: np.zeros(1),
    }


def sample_gaussian(
    state: ModelState, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return samples of the Gaussian in `state`, and their standardised offsets z.

    Both have shape (count, n).
    """
    mean = state[GaussianKeys.MEAN]
    z = rng.standard_normal((count, len(mean)))
    last_step = state[DiagonalKeys.LAST_STEP]
    if last_step.any():
        z[0] = last_step
        z[1] = -last_step
    stds = state[GaussianKeys.AXIS_LENGTHS] * state[GaussianKeys.STEP_SIZE][0]
    return mean + z * stds, z


def update_gaussian(state: ModelState, z: Floats, order: Indices) -> ModelState:
    """Return the entries of `state` that one generation changes.

    `z`, of shape (count, n), is from `sample_gaussian`, and `order` sorts it from best to worst.
    """
    n = z.shape[1]
    ranks = order.argsort()
    advantage = (1 - PROBE_RATE) * state[DiagonalKeys.PROBE_ADVANTAGE]
    advantage += PROBE_RATE * np.sign(ranks[1] - ranks[0])
    sigma = state[GaussianKeys.STEP_SIZE]
    damping = DAMPING_PER_LOG_LENGTH * math.log(n + 1)

    z = z[order[order >= PROBE_COUNT]]
    weights, mu_eff, c_c, c_1, c_mu = _compute_parameters(n, len(z))
    axis_lengths = state[GaussianKeys.AXIS_LENGTHS]
    z_mean = weights @ z
    y_mean = z_mean * axis_lengths
    p_c = (1 - c_c) * state[GaussianKeys.COVARIANCE_PATH]
    p_c += math.sqrt(c_c * (2 - c_c) * mu_eff) * y_mean
    # The weights sum to 0. The exponential form keeps the variances positive.
    changes = c_1 * ((p_c / axis_lengths) ** 2 - 1) + c_mu * (weights @ z**2)
    return {
        GaussianKeys.MEAN: state[GaussianKeys.MEAN] + sigma * y_mean,
        GaussianKeys.STEP_SIZE: sigma * np.exp(advantage / damping),
        GaussianKeys.AXIS_LENGTHS: axis_lengths * np.exp(changes / 2),
        GaussianKeys.COVARIANCE_PATH: p_c,
        DiagonalKeys.LAST_STEP: z_mean,
        DiagonalKeys.PROBE_ADVANTAGE: advantage,
    }


@functools.lru_cache(maxsize=64)
def _compute_parameters(n: int, count: int) -> tuple[Floats, float, float, float, float]:
    """Return the weights of `count` ranked samples, mu_eff, and the rates c_c, c_1 and c_mu."""
    quantiles = np.arange(0.5, count) / count
    weights = np.log((1 - quantiles) / quantiles)
    weights /= weights[weights > 0].sum()
    mu_eff = float(1 / (weights @ weights))
    c_1 = 1 / (4 * (n + 1) ** 0.75 + mu_eff)
    c_mu = min(1 - c_1, 4 * mu_eff * c_1)
    c_c = math.sqrt(2 * mu_eff * c_1) / 2
    return weights, mu_eff, c_c, c_1, c_mu
