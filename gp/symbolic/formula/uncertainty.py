"""What a fit reports about the noise in its target, and about each constant of a formula."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from .printing import format_constant

type NoiseKind = Literal["none", "additive", "proportional", "mixed", "known"]


class NoiseModel(NamedTuple):
    """The noise in a target y, whose variance is ``additive**2 + (proportional * y)**2``.

    Attributes
    ----------
    kind : {"none", "additive", "proportional", "mixed", "known"}
        "none" is for an exact fit, and "known" for measurement errors that the user gave.
    additive : float
        A standard deviation, in the target's unit.
    proportional : float
        A standard deviation, as a fraction of the target.
    reduced_chi_square : float or None
        For known errors, chi-square per degree of freedom. It is near 1 if they explain the misfit.
    """

    kind: NoiseKind
    additive: float = 0.0
    proportional: float = 0.0
    reduced_chi_square: float | None = None

    def __str__(self) -> str:
        additive = _format_significant(self.additive)
        proportional = f"{_format_significant(100 * self.proportional)}%"
        return {
            "none": "none",
            "additive": f"additive, with a standard deviation of {additive}",
            "proportional": f"proportional, with a standard deviation of {proportional}",
            "mixed": f"mixed, with standard deviations of {additive} and {proportional}",
            "known": f"known, with a reduced chi-square of {self.reduced_chi_square or 0:.3g}",
        }[self.kind]


class ConstantEstimate(NamedTuple):
    """The least-squares `estimate` of a constant before rounding, its `standard_error` and `unit`.

    The first two are None for a constant that is not fitted, and the last if there are no units.
    """

    estimate: float | None = None
    standard_error: float | None = None
    unit: str | None = None

    def __str__(self) -> str:
        if self.estimate is None or not self.standard_error:
            return self.unit or ""
        # Both numbers end at the second significant digit of the error.
        decimals = 1 - int(np.floor(np.log10(self.standard_error)))
        exponent = int(np.floor(np.log10(max(abs(self.estimate), self.standard_error))))
        exponent = 0 if -4 <= exponent < 6 else exponent
        texts = [
            f"{round(value, decimals) / 10.0**exponent:.{max(decimals + exponent, 0)}f}"
            for value in (self.estimate, self.standard_error)
        ]
        interval = " ± ".join(texts)
        if exponent:
            interval = f"({interval})e{exponent:+03}"
        return f"{interval} {self.unit or ''}".rstrip()


def format_estimates(texts: Sequence[str], estimates: Sequence[ConstantEstimate]) -> list[str]:
    """Return a line for each constant with an error or a unit, which starts with its text."""
    pairs = [(text, str(estimate)) for text, estimate in zip(texts, estimates, strict=True)]
    pairs = [(text, description) for text, description in pairs if description]
    width = max((len(text) for text, _ in pairs), default=0)
    return [f"  {text:<{width}}  {description}" for text, description in pairs]


def _format_significant(value: float) -> str:
    return format_constant(float(f"{value:.2g}"))
