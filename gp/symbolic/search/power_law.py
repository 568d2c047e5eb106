"""A product of powers of the features that approximates the magnitude of the target.

Over several orders of magnitude it explains most of the variation, which a search that minimizes
the relative error could not find one factor at a time.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from evolvent.ga.genomes import Floats

from .regression_data import RegressionData
from .symmetries import MAX_VARIABLES, format_product

_MAX_ROWS = 1000
_IRLS_ITERATIONS = 6
_MIN_LOG_RESIDUAL = 0.05


@dataclass(frozen=True, eq=False)
class PowerLaw:
    """The model ``log|y| = intercept + exponents @ log|x|``.

    Attributes
    ----------
    intercept : float
    exponents : ndarray of shape (n_features,)
        0 for a feature that is ever 0.
    steps : ndarray of shape (n_features,)
        A rounded exponent is a multiple of this: 1 for a feature that is ever negative, or 0.5.
    """

    intercept: float
    exponents: Floats
    steps: Floats

    @classmethod
    def from_data(cls, data: RegressionData) -> Self | None:
        """Return the unweighted least absolute deviations fit, or None if `data` has none."""
        is_usable = data.X.all(axis=0)
        rows = np.flatnonzero(data.y)[:_MAX_ROWS]
        if not 0 < is_usable.sum() <= min(MAX_VARIABLES, len(rows) // 2):
            return None
        logarithms = np.log(np.abs(data.X[rows][:, is_usable]))
        means = logarithms.mean(axis=0)
        design = np.column_stack([logarithms - means, np.ones(len(rows))])
        target = np.log(np.abs(data.y[rows]))
        weights = np.ones(len(rows))
        for _ in range(_IRLS_ITERATIONS):
            weighted = design.T * weights
            solution = np.linalg.lstsq(weighted @ design, weighted @ target)[0]
            residuals = np.abs(target - design @ solution)
            weights = 1 / np.maximum(residuals, _MIN_LOG_RESIDUAL)
        exponents = np.zeros(len(is_usable))
        exponents[is_usable] = solution[:-1]
        steps = np.where(data.X.min(axis=0) < 0, 1.0, 0.5)
        return cls(solution[-1] - means @ solution[:-1], exponents, steps)

    def compute_magnitudes(self, X: Floats) -> Floats:
        """Return the estimate of |y| for `X` of shape (n_rows, n_features)."""
        is_used = self.exponents != 0
        logarithms = np.log(np.abs(X[:, is_used]))
        return np.asarray(np.exp(self.intercept + logarithms @ self.exponents[is_used]))

    def format_rounded(self, offsets: Floats | float = 0.0) -> str:
        """Return the product in prefix notation, with `offsets` added to its exponents to round."""
        return format_monomial(self.steps * np.round((self.exponents + offsets) / self.steps))


def format_monomial(exponents: Iterable[float]) -> str:
    """Return the product of each feature raised to its exponent, in prefix notation."""
    text = "1"
    for index, exponent in enumerate(exponents):
        text = format_product(text, f"#{index}", float(exponent))
    return text
