"""Gaussian process regression with a Matérn 5/2 kernel, and a length scale for each feature.

See Rasmussen and Williams, "Gaussian Processes for Machine Learning" (2006), chapters 2 and 5. The
hyperparameters are one vector of logarithms: the length scales, then the variances of the signal
and of the noise. SciPy is imported lazily, since most searches do not need it.
"""

import math

import numpy as np

from ..genomes import Floats

# The medians of the log-normal priors, for features from 0 to 1 and standardised targets.
LENGTH_SCALE_PER_ROOT_FEATURE = 0.3
SIGNAL_VARIANCE = 1.0
NOISE_VARIANCE = 1e-3
# A logarithm's prior standard deviation, and its bounds as a multiple of that.
PRIOR_STD = 1.0
NOISE_PRIOR_STD = 2.0
MAX_STANDARD_SCORE = 4.0
MAX_OPTIMIZER_ITERATIONS = 4


class GaussianProcess:
    """The posterior distribution of a function, given some of its values.

    Parameters
    ----------
    features : ndarray of shape (n_samples, n_features)
    targets : ndarray of shape (n_samples,)
    hyperparameters : ndarray of shape (n_features + 2,)
    """

    def __init__(self, features: Floats, targets: Floats, hyperparameters: Floats) -> None:
        from scipy.linalg import lapack

        self._length_scales = np.exp(hyperparameters[:-2])
        self._signal_variance, self._noise_variance = np.exp(hyperparameters[-2:])
        self._points = features / self._length_scales
        self._targets = targets
        self._distances = self._compute_distances(self._points)
        self._kernel = self._compute_kernel(self._distances)
        cholesky = np.linalg.cholesky(self._kernel + self._noise_variance * np.eye(len(targets)))
        self._inverse_cholesky: Floats = lapack.dtrtri(cholesky, lower=True)[0]
        self._weights = self._inverse_cholesky.T @ (self._inverse_cholesky @ targets)

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """Return the mean and the standard deviation of the function at each row of `features`."""
        kernel = self._compute_kernel(self._compute_distances(features / self._length_scales))
        whitened = kernel @ self._inverse_cholesky.T
        variances = self._signal_variance - np.einsum("ij,ij->i", whitened, whitened)
        return kernel @ self._weights, np.sqrt(np.maximum(variances, 1e-12))

    def compute_loss(self) -> tuple[float, Floats]:
        """Return the negative log marginal likelihood, less a constant, and its gradient."""
        inverse_cholesky = self._inverse_cholesky
        points = self._points
        loss = self._targets @ self._weights / 2 - np.log(inverse_cholesky.diagonal()).sum()
        precision = inverse_cholesky.T @ inverse_cholesky
        kernel_gradient = (precision - np.outer(self._weights, self._weights)) / 2
        # The kernel's derivative by a log length scale is this slope times a squared difference.
        slopes = self._signal_variance * 5 / 3 * (1 + self._distances) * np.exp(-self._distances)
        pair_weights = kernel_gradient * slopes
        cross_terms = (points * (pair_weights @ points)).sum(axis=0)
        length_gradients = 2 * (pair_weights.sum(axis=0) @ points**2 - cross_terms)
        signal_gradient = (kernel_gradient * self._kernel).sum()
        noise_gradient = self._noise_variance * kernel_gradient.trace()
        return float(loss), np.append(length_gradients, [signal_gradient, noise_gradient])

    def _compute_distances(self, points: Floats) -> Floats:
        """Return √5 times the distance from each of `points` to each training point."""
        from scipy.spatial.distance import cdist

        return np.asarray(math.sqrt(5) * cdist(points, self._points))

    def _compute_kernel(self, distances: Floats) -> Floats:
        polynomial = 1 + distances + distances**2 / 3
        return np.asarray(self._signal_variance * polynomial * np.exp(-distances))


def make_prior_hyperparameters(feature_count: int) -> Floats:
    """Return the prior's mode, of shape (feature_count + 2,)."""
    length_scale = LENGTH_SCALE_PER_ROOT_FEATURE * math.sqrt(feature_count)
    return np.log([*[length_scale] * feature_count, SIGNAL_VARIANCE, NOISE_VARIANCE])


def fit_hyperparameters(features: Floats, targets: Floats, start: Floats) -> Floats:
    """Return hyperparameters of higher posterior density, after a few L-BFGS steps from `start`.

    The shapes are as in `GaussianProcess`.
    """
    from scipy.optimize import minimize

    prior_mode = make_prior_hyperparameters(features.shape[1])
    prior_stds = np.append(np.full(len(start) - 1, PRIOR_STD), NOISE_PRIOR_STD)

    def compute_loss(standard_scores: Floats) -> tuple[float, Floats]:
        process = GaussianProcess(features, targets, prior_mode + prior_stds * standard_scores)
        loss, gradient = process.compute_loss()
        prior_loss = float(standard_scores @ standard_scores) / 2
        return loss + prior_loss, gradient * prior_stds + standard_scores

    solution = minimize(
        compute_loss,
        np.nan_to_num((start - prior_mode) / prior_stds),
        method="L-BFGS-B",
        jac=True,
        bounds=[(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)] * len(start),
        options={"maxiter": MAX_OPTIMIZER_ITERATIONS},
    )
    return np.asarray(prior_mode + prior_stds * solution.x)
