"""Keep an inexact formula finite and plausible on new rows, with an explicit `min` or `max`.

A bound is added only where the formula needs it on synthetic inputs near the training rows.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from evolvent.ga.genomes import Floats

from ...grammar import NODE
from ...primitives import Primitive
from ...program import Program
from ..formula.simplify import NodeList
from ..formula.symbols import BUILT_IN, CONSTANT_OP, fold
from ..search.hyperparameters import HYPERPARAMETERS
from ..search.regression_data import RegressionData

SYNTHETIC_ROW_COUNT = 2048

type Bounds = dict[str, float]
"""The second argument of each clipping function: "max" for a lower bound, "min" for an upper."""


class _Subtree(NamedTuple):
    nodes: NodeList
    values: Any
    """Its values on the training rows and then the synthetic rows, or a scalar if constant."""
    is_nonnegative: bool
    """Whether its structure guarantees that, given the signs of the features."""


class Clipper:
    """Adds bounds to formulas that were fitted to `data`."""

    def __init__(self, data: RegressionData) -> None:
        X_train = data.subsample(HYPERPARAMETERS.max_refit_rows).X
        X_synthetic = data.make_synthetic_inputs(SYNTHETIC_ROW_COUNT)
        self._training_row_count = len(X_train)
        self._X = np.asfortranarray(np.vstack([X_train, X_synthetic]))
        self._is_nonnegative = (X_train.min(axis=0) >= 0) & ~_has_tail_near_zero(X_train)
        self._y_min = float(data.y.min())
        self._y_max = float(data.y.max())

    def add_bounds(self, program: Program, can_extrapolate: bool) -> Program:
        """Return `program` with its function arguments and its output clipped where necessary.

        With `can_extrapolate`, the output is not clipped, and an argument only if it approaches
        the edge of its function's domain on the training rows.
        """
        opcodes = {symbol.name: op for op, symbol in enumerate(program.grammar.symbols)}

        def make_variable(index: int) -> _Subtree:
            values = self._X[:, index]
            return _Subtree([(opcodes[f"#{index}"], 1, 0.0)], values, self._is_nonnegative[index])

        def clip(subtree: _Subtree, bounds: Bounds) -> _Subtree:
            for name, bound in bounds.items():
                arguments = [subtree, _make_constant(bound)]
                subtree = _make_call(BUILT_IN[name], opcodes[name], arguments)
            return subtree

        def make_safe_call(primitive: Primitive, arguments: list[_Subtree]) -> _Subtree:
            name = primitive.name
            index = 1 if name == "div" else 0
            exponent = arguments[-1].values if name == "pow" else 1
            bounds = self._find_domain_bounds(name, arguments[index], exponent, can_extrapolate)
            arguments[index] = clip(arguments[index], bounds)
            return _make_call(primitive, opcodes[name], arguments)

        tree = fold(program, _make_constant, make_variable, make_safe_call)
        if np.ndim(tree.values) and not can_extrapolate:
            tree = clip(tree, self._find_output_bounds(tree.values))
        return replace(program, nodes=np.array(tree.nodes, NODE))

    def _find_domain_bounds(
        self, name: str, argument: _Subtree, exponent: Any, can_extrapolate: bool
    ) -> Bounds:
        """Return the bounds that keep `argument` in the domain of the function `name`."""
        if not np.ndim(argument.values):
            return {}
        training_values = argument.values[: self._training_row_count]
        values = training_values if can_extrapolate else argument.values
        if name in ("asin", "acos"):
            limits = {"max": -1.0, "min": 1.0}
            return {key: limit for key, limit in limits.items() if (values * limit).max() > 0.9}
        if name in ("log", "div") or np.any(exponent < 0):
            sign = np.sign(values[0])
            training_distance = (sign * training_values).min()  # From the singularity at 0.
            min_distance = 0 if argument.is_nonnegative else training_distance / 2
            if training_distance > 0 and (sign * values).min() <= min_distance:
                bound = sign * _round_within(training_distance, -training_distance / 10)
                return {"max" if sign > 0 else "min": bound}
        elif (name == "sqrt" or np.any(exponent % 1)) and not argument.is_nonnegative:
            # In a law, the root of a single feature shows that the feature cannot be negative.
            is_exempt = can_extrapolate and len(argument.nodes) == 1
            if _has_tail_near_zero(training_values) and not is_exempt:
                return {"max": 0.0}
            is_near_edge = values.min() < np.median(values) / 20
            # A wide range comes near 0 too, so a law is clipped only if it can become negative.
            is_safe = can_extrapolate and argument.values.min() >= 0
            return {"max": 0.0} if is_near_edge and not is_safe else {}
        return {}

    def _find_output_bounds(self, y_pred: Any) -> Bounds:
        """Return a bound at each end of the target's range that `y_pred` exceeds by far."""
        y_range = self._y_max - self._y_min
        bounds = {}
        for name, limit, direction in ("max", self._y_min, -1), ("min", self._y_max, 1):
            margin = HYPERPARAMETERS.extrapolation_margin * y_range
            if limit * direction <= 0:  # A target that never changed sign should not do so now.
                margin = min(margin, abs(limit) / 2)
            if y_range and np.max((y_pred - limit) * direction) > margin:
                bounds[name] = _round_within(limit, direction * min(y_range / 20, abs(limit) / 5))
        return bounds


def _make_constant(value: float) -> _Subtree:
    return _Subtree([(CONSTANT_OP, 1, value)], np.float64(value), value >= 0)


def _make_call(primitive: Primitive, op: int, arguments: list[_Subtree]) -> _Subtree:
    descendants = [node for argument in arguments for node in argument.nodes]
    nodes = [(op, 1 + len(descendants), 0.0), *descendants]
    values = primitive.function(*(argument.values for argument in arguments))
    return _Subtree(nodes, values, _is_nonnegative(primitive.name, arguments))


def _is_nonnegative(name: str, arguments: list[_Subtree]) -> bool:
    if name == "pow":
        return arguments[0].is_nonnegative
    if name == "max":
        return any(argument.is_nonnegative for argument in arguments)
    if name in ("add", "mul", "div", "min"):
        return all(argument.is_nonnegative for argument in arguments)
    return name in ("sqrt", "square", "exp", "abs")


def _has_tail_near_zero(values: Floats) -> Any:
    """Return whether each column of `values` may be positive only by chance, as a temperature is.

    A quantity that cannot be negative is skewed if it comes near 0.
    """
    low, tail, median, high = np.quantile(values, [0, 0.05, 0.5, 1], axis=0)
    return (2 * low < tail) & (high - median < 2 * (median - low))


def _round_within(value: float, offset: float) -> float:
    """Return a round number between `value` and ``value + offset``."""
    if not (offset and math.isfinite(offset)):
        return value
    decimals = -math.floor(math.log10(abs(offset)))
    rounded = round(float(value), decimals)
    if (rounded - value) * offset >= 0:
        return rounded
    return round(rounded + math.copysign(10.0**-decimals, offset), decimals)
