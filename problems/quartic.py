"""Koza's first symbolic regression: find x⁴ + x³ + x² + x from 20 points."""

import operator
from typing import Any

import numpy as np

from evolvent import ga, gp
from evolvent.ga.genomes import Floats

from .programs import ProgramProblem


def divide(a: float, b: float) -> float:
    """Return Koza's protected division: ``a / b``, or 1 if `b` is 0."""
    return a / b if b != 0 else 1.0


def rlog(a: float) -> float:
    """Return Koza's protected logarithm: ``log(abs(a))``, or 0 if `a` is 0."""
    return float(np.log(abs(a))) if a != 0 else 0.0


def _compute_errors(program: gp.Program, xs: Floats) -> Floats:
    errors = np.empty(len(xs))
    for i, x in enumerate(xs):
        errors[i] = abs(program(x) - (x**4 + x**3 + x**2 + x))
    return errors


_compute_errors_compiled = gp.compiled(_compute_errors, cache=True)
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "%": divide}


class Quartic(ProgramProblem):
    """Fit x⁴ + x³ + x² + x with ``+ - * % sin cos exp rlog``, by the sum of absolute errors.

    The 20 points `xs` are evenly spaced from -1 to 1. A program that overflows has an infinite
    error or NaN, and ranks last.

    Examples
    --------
    >>> problem = Quartic()
    >>> square = "(* x x)"
    >>> program = problem.space.parse(f"(+ (+ x {square}) (* {square} (+ x {square})))")
    >>> bool(problem.error(program) < 1e-9)
    True
    """

    space = gp.Trees(
        [gp.primitive(function, name) for name, function in _OPERATORS.items()]
        + [gp.primitive(function) for function in (np.sin, np.cos, np.exp, rlog)]
        + [gp.Variable("x")]
    )
    settings = ga.Options(target=1e-9)  # An exact formula still has rounding error.
    xs = np.linspace(-1, 1, 20)

    def errors(self, programs: gp.Program | gp.Programs) -> Any:
        return _compute_errors_compiled(programs, self.xs)
