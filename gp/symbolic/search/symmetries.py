"""Reduce the number of variables, using symmetries in the derivatives of an approximation.

If y is proportional to a power of x, that power is a factor. If x and z act only through x/z or
x - z, they are one variable. AI Feynman 2.0 (Udrescu et al., 2020) does this with a neural network.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist

from evolvent.ga.genomes import Floats

from .hyperparameters import HYPERPARAMETERS
from .regression_data import RegressionData

type Predictor = Callable[[Floats], Floats]

RELATIVE_STEP = 1e-3
MAX_VARIABLES = 12
TEST_ROW_COUNT = 64
MAX_KERNEL_ROWS = 700


class _Variable(NamedTuple):
    """A feature or a combination of features, on the test rows."""

    text: str
    """Its formula in prefix notation."""
    values: Floats
    derivatives: Floats
    """The derivative of log y by it."""

    @property
    def elasticities(self) -> Floats:
        """The derivative of log y by its logarithm."""
        return self.values * self.derivatives


class _Elimination(NamedTuple):
    """The hypothesis that y is ``variable**exponent`` times a function of `remaining`."""

    mismatch: float
    variable: _Variable
    exponent: float
    remaining: list[_Variable]


class Reduction(NamedTuple):
    """The hypothesis that y is `factor` times a function of `variables`, all in prefix notation.

    `mismatch` is the deviation of the derivatives from it.
    """

    mismatch: float
    factor: str
    variables: list[str]


class SymmetryDetector:
    """Finds reductions of `data` from the most accurate available approximation.

    Attributes
    ----------
    reductions : list of Reduction
        The identity, and then reductions with one variable fewer at each step.
    """

    def __init__(self, data: RegressionData) -> None:
        features = [f"#{index}" for index in range(data.X.shape[1])]
        self.reductions = [Reduction(0, "1", features)]
        self._data = data
        self._relative_error = np.inf

    def update(self, predict: Predictor, rng: np.random.Generator) -> None:
        """Recompute `reductions` from `predict`, or from a kernel model if that is more accurate.

        `predict` maps inputs of shape (n_rows, n_features) to predictions of shape (n_rows,).
        """
        X = self._data.X[:TEST_ROW_COUNT]
        y = self._data.y[:TEST_ROW_COUNT]
        if X.shape[1] > MAX_VARIABLES:
            return
        predictors = [predict, *self._kernel_models]
        errors = [_compute_robust_magnitude(predictor(X) / y - 1) for predictor in predictors]
        self._relative_error = min(errors)
        variables = _differentiate(predictors[int(np.argmin(errors))], X)
        self.reductions[1:] = _iterate_reductions(variables, rng)

    def draw_reduction(self, rng: np.random.Generator) -> Reduction:
        """Return the last reduction within a random multiple of the approximation's error."""
        tolerance = self._relative_error * 10 ** rng.uniform(0.7, 2.5)
        accepted = takewhile(lambda reduction: reduction.mismatch <= tolerance, self.reductions)
        return list(accepted)[-1]

    @cached_property
    def _kernel_models(self) -> list[Predictor]:
        rows = slice(TEST_ROW_COUNT, TEST_ROW_COUNT + MAX_KERNEL_ROWS)
        y = self._data.y[rows]
        return _fit_kernel_models(self._data.X[rows], y) if len(y) > TEST_ROW_COUNT else []


def _fit_kernel_models(X: Floats, y: Floats) -> list[Predictor]:
    """Return kernel ridge regressions, which are often more accurate than an early formula.

    They differ in their bandwidth, and in whether they fit y or its logarithm.
    """
    is_positive = X.min(axis=0) > 0
    sign = np.sign(y[0])

    def transform_inputs(inputs: Floats) -> Floats:
        return np.where(is_positive, np.log(inputs), inputs)

    def compute_kernel(inputs: Floats, bandwidth: float) -> Floats:
        centers = transform_inputs(X)
        scales = bandwidth * np.sqrt(X.shape[1]) * centers.std(axis=0) + 1e-300
        distances = cdist(transform_inputs(inputs) / scales, centers / scales, "sqeuclidean")
        return np.asarray(np.exp(-distances))

    def predict(bandwidth: float, coefficients: Floats, is_log: bool, inputs: Floats) -> Floats:
        values = compute_kernel(inputs, bandwidth) @ coefficients
        return sign * np.exp(values) if is_log else values

    models: list[Predictor] = []
    for bandwidth in 2, 5:
        cholesky = cho_factor(compute_kernel(X, bandwidth) + 1e-9 * np.eye(len(y)))
        models.append(partial(predict, bandwidth, cho_solve(cholesky, y), False))
        if (sign * y > 0).all():
            models.append(partial(predict, bandwidth, cho_solve(cholesky, np.log(sign * y)), True))
    return models


def _differentiate(predict: Predictor, X: Floats) -> list[_Variable]:
    """Return a variable for each feature, with derivatives from central differences."""
    y = predict(X)
    variables = []
    for index, step in enumerate(np.diag(RELATIVE_STEP * X.std(axis=0))):
        derivatives = (predict(X + step) - predict(X - step)) / (2 * step[index] * y)
        derivatives = np.nan_to_num(derivatives, posinf=0, neginf=0)
        variables.append(_Variable(f"#{index}", X[:, index], derivatives))
    return variables


def _iterate_reductions(
    variables: list[_Variable], rng: np.random.Generator
) -> Iterator[Reduction]:
    """Yield the reduction after each step of a randomized greedy elimination of `variables`."""
    factor = "1"
    variables = [variable for variable in variables if variable.derivatives.any()]
    while len(variables) > 1:
        best = min(
            _propose_eliminations(variables),
            key=lambda elimination: elimination.mismatch * rng.uniform(1, 3),
        )
        if not best.mismatch < HYPERPARAMETERS.symmetry_tolerance:
            break
        factor = format_product(factor, best.variable.text, best.exponent)
        variables = best.remaining
        yield Reduction(best.mismatch, factor, [variable.text for variable in variables])


def _propose_eliminations(variables: list[_Variable]) -> Iterator[_Elimination]:
    """Yield the ways to express the derivatives of each variable by those of the others."""
    for index, variable in enumerate(variables):
        others = variables[:index] + variables[index + 1 :]
        deviation, _ = _fit_exponent(variable.elasticities)
        error_scale = max(1.0, 2 * deviation)  # Elasticities that vary widely are less accurate.
        yield from _propose_scalings(variable, others, error_scale)
        for other_index, other in enumerate(others[:index]):
            for name, sign in ("add", 1), ("sub", -1):
                differences = variable.derivatives - sign * other.derivatives
                mismatch = _compute_robust_magnitude(differences * np.abs(variable.values))
                remaining = others.copy()
                remaining[other_index] = _Variable(
                    f"{name} {other.text} {variable.text}",
                    other.values + sign * variable.values,
                    other.derivatives,
                )
                yield _Elimination(mismatch / error_scale, variable, 0, remaining)


def _propose_scalings(
    variable: _Variable, others: list[_Variable], error_scale: float
) -> Iterator[_Elimination]:
    """Yield the eliminations of `variable` by a scaling symmetry, as in dimensional analysis.

    If its elasticity is c + Σ kᵢ eᵢ, where eᵢ are those of `others`, then y is its c-th power times
    a function of the others, each multiplied by its kᵢ-th power.
    """
    design = np.column_stack([other.elasticities for other in others])
    centered = design - design.mean(axis=0)
    fitted = np.linalg.lstsq(centered, variable.elasticities, rcond=0.01)[0]
    single_powers = [k * row for row in np.eye(len(others)) for k in (1, -1, 2, -2)]
    for powers in (np.zeros(len(others)), *single_powers, np.round(2 * fitted) / 2):
        mismatch, exponent = _fit_exponent(variable.elasticities - design @ powers)
        if mismatch < error_scale * HYPERPARAMETERS.symmetry_tolerance:
            remaining = [
                _multiply_by_power(other, variable, power)
                for other, power in zip(others, powers.tolist(), strict=True)
            ]
            complexity = 1 + np.abs(powers).sum() / 2
            yield _Elimination(mismatch / error_scale * complexity, variable, exponent, remaining)


def _multiply_by_power(variable: _Variable, base: _Variable, exponent: float) -> _Variable:
    factors = base.values**exponent
    derivatives = variable.derivatives
    if exponent:
        derivatives = np.nan_to_num(derivatives / factors, posinf=0, neginf=0)
    text = format_product(variable.text, base.text, exponent)
    return _Variable(text, np.nan_to_num(variable.values * factors), derivatives)


def _fit_exponent(elasticities: Floats) -> tuple[float, float]:
    """Return the deviation of `elasticities` from the nearest multiple of 0.5, and the multiple."""
    median = np.sort(elasticities)[len(elasticities) // 2]
    exponent = float(np.round(2 * median) / 2)
    return _compute_robust_magnitude(elasticities - exponent), exponent


def _compute_robust_magnitude(values: Floats) -> float:
    """Return the 75th percentile of the absolute `values`, or infinity if that is NaN.

    The rest are ignored, since an approximation's derivatives are poor at the edges of the data.
    """
    percentile = float(np.sort(np.abs(values))[len(values) * 3 // 4])
    return math.inf if math.isnan(percentile) else percentile


def format_product(text: str, base: str, exponent: float) -> str:
    """Return ``text * base**exponent`` in prefix notation."""
    if not exponent:
        return text
    special_powers = {1: base, 2: f"square {base}", 0.5: f"sqrt {base}"}
    power = special_powers.get(abs(exponent), f"pow {base} {abs(exponent)}")
    operator = "mul" if exponent > 0 else "div"
    return f"{operator} {text} {power}".removeprefix("mul 1 ")
