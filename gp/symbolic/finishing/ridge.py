"""A linear baseline for the evolved formulas: Bayesian ridge regression with forward selection.

On a small, noisy table, many shrunk coefficients predict better than the few that least squares
can estimate. The negative log marginal likelihood is a description length, so the costs compare.
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from evolvent.ga.genomes import Floats

from ..search.hyperparameters import HYPERPARAMETERS
from ..search.regression_data import RegressionData


def fit_ridge_formula(
    data: RegressionData, penalty_per_nat: float, max_terms: int
) -> tuple[str, float]:
    """Return the ridge regression with the minimum description length.

    Parameters
    ----------
    data : RegressionData
    penalty_per_nat : float
        The increase in the log error that is equivalent to one nat.
    max_terms : int
        The maximum number of features to select.

    Returns
    -------
    text : str
        The formula in prefix notation.
    cost : float
        The log error plus the complexity penalty.
    """
    sqrt_weights = np.sqrt(data.weights)
    design = data.X_standardized * sqrt_weights[:, None]
    y = (data.y - data.y_mean) / data.y_std * sqrt_weights
    models = []
    for alpha in penalty_per_nat / 2 * np.array(HYPERPARAMETERS.ridge_alphas):
        path = _select_features(design, y, alpha, penalty_per_nat)
        for fit_cost, indices in islice(path, 1 + max_terms):
            subset_length = math.log(math.comb(design.shape[1], len(indices)))
            models.append((fit_cost + penalty_per_nat * subset_length, alpha, indices))
    cost, alpha, indices = min(models)

    design = design[:, indices]
    X = data.X[:, indices]
    gram = design.T @ design + alpha * np.eye(len(indices))
    standardized_coefficients = np.linalg.solve(gram, design.T @ y)
    feature_stds = ((X - data.weights @ X) * design * sqrt_weights[:, None]).sum(axis=0)
    coefficients = standardized_coefficients * data.y_std / feature_stds
    intercept = data.y_mean - data.weights @ X @ coefficients
    terms = [
        f"add mul {coefficient} #{index}"
        for coefficient, index in zip(coefficients, indices, strict=True)
    ]
    text = " ".join([*terms, str(intercept)])
    return text, cost + penalty_per_nat * HYPERPARAMETERS.ridge_base_length


def _select_features(
    design: Floats, y: Floats, alpha: float, penalty_per_nat: float
) -> Iterator[tuple[float, list[int]]]:
    """Yield the cost and the feature indices at each step of forward selection.

    The cost is the log of the penalized error, plus the penalty for the coefficients. Each step
    adds one row to a pivoted Cholesky factor of the Gram matrix.
    """
    residual_variances = np.square(design).sum(axis=0) + alpha
    target_covariances = design.T @ y
    cholesky = np.zeros((0, design.shape[1]))
    indices: list[int] = []
    error = 1.0
    description_length = 0.0
    while True:
        yield math.log(error) + penalty_per_nat * description_length, indices
        gains = target_covariances**2 / residual_variances
        best = int(gains.argmax())
        if not gains[best] > 0:
            return
        error -= gains[best]
        occam_length = math.log(residual_variances[best] / alpha) / 2
        description_length += occam_length + HYPERPARAMETERS.ridge_term_length

        pivot = residual_variances[best] ** 0.5
        row = (design.T @ design[:, best] - cholesky.T @ cholesky[:, best]) / pivot
        target_covariances = target_covariances - row * target_covariances[best] / pivot
        residual_variances = residual_variances - row**2
        residual_variances[best] = np.inf
        cholesky = np.vstack([cholesky, row])
        indices = [*indices, best]
