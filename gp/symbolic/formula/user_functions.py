"""Vectorize and differentiate user-defined functions."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numba
import numpy as np

from evolvent.ga.genomes import Floats

_RELATIVE_STEP = 1e-5


@dataclass(frozen=True)
class UserFunction:
    """A function of `arity` scalars or arrays. Where it raises a math error, its value is NaN.

    Checkpoints hash the names of this class and its fields, so they must not change.
    """

    name: str
    function: Callable[..., Any]
    arity: int

    def __call__(self, *arguments: Any) -> Floats:
        # Copy the arguments, since the function may modify them.
        columns = [
            np.array(column, np.float64, ndmin=1) for column in np.broadcast_arrays(*arguments)
        ]
        return np.asarray(self._vectorized(*columns), np.float64)

    def compute_vjp(
        self, argument_index: int, adjoint: Any, arguments: Sequence[Any], result: Any
    ) -> Any:
        """Return `adjoint` times the derivative by ``arguments[argument_index]``.

        The derivative is a central difference, so `result` is unused.
        """
        x = np.asarray(arguments[argument_index], np.float64)
        step = _RELATIVE_STEP * (np.abs(x) + _RELATIVE_STEP)
        before = arguments[:argument_index]
        after = arguments[argument_index + 1 :]
        difference = self(*before, x + step, *after) - self(*before, x - step, *after)
        return adjoint * difference / (2 * step)

    def validate(self) -> None:
        """Raise `ValueError` unless the function returns one real number per row."""
        self._vectorized  # noqa: B018

    def __reduce__(self) -> tuple[Any, ...]:
        return UserFunction, (self.name, self.function, self.arity)

    @cached_property
    def _vectorized(self) -> Callable[..., Any]:
        """The fastest variant that works on test inputs: as is, compiled, or called per row."""
        inputs = np.resize([0.5, 2.0, -1.5, 0.0, 1.25], (self.arity, 7))
        for vectorize in (lambda function: function), _compile_ufunc, _vectorize_in_python:
            try:
                with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                    vectorized: Callable[..., Any] = vectorize(self.function)
                    outputs = np.asarray(vectorized(*inputs.copy()))
                    tail_outputs = np.asarray(vectorized(*inputs[:, 3:].copy()))
            except Exception as error:
                problem = f"it raised {error!r}"
                continue
            if outputs.shape != inputs.shape[1:] or outputs.dtype.kind not in "biuf":
                problem = (
                    f"for {inputs.shape[1]} rows it returned shape {outputs.shape} "
                    f"and dtype {outputs.dtype}"
                )
            elif np.allclose(outputs[3:], tail_outputs, equal_nan=True):
                return vectorized
            else:
                problem = "its result for one row depends on the others, or is random"
                break
        raise ValueError(
            f"The function {self.name} must return one real number per row: {problem}."
        )


def _compile_ufunc(function: Callable[..., Any]) -> Any:
    return numba.vectorize(function)


def _vectorize_in_python(function: Callable[..., Any]) -> Any:
    def evaluate_row(*numbers: float) -> float:
        try:
            result = function(*numbers)
        except ArithmeticError, ValueError:
            return math.nan
        return math.nan if isinstance(result, complex) else float(result)

    return np.vectorize(evaluate_row, [float])
