"""Transforms of X and y, under which a difficult formula may become a simple sum of terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evolvent.ga.genomes import Floats

from ...grammar import Grammar
from ...program import Program
from ..formula.symbols import build_program, evaluate, substitute_variables
from .regression_data import RegressionData

INVERSE_TEMPLATES = {
    1: "mul {} {}",
    -1: "div {} {}",
    2: "mul {} sqrt {}",
    -2: "div {} sqrt {}",
    0: "mul {} exp {}",
    0.5: "mul {} square {}",
}
"""For each exponent, the prefix formula for y in terms of the factor and the fitted formula."""
MIN_VALID_FRACTION = 0.8
MIN_TARGET_STD = 1e-30
"""A target with a smaller weighted standard deviation would underflow in float32."""


@dataclass(frozen=True)
class ProblemTransform:
    """The problem of fitting ``(y/factor)**exponent`` as a function of `variables`.

    Attributes
    ----------
    factor : str
    variables : sequence of str
        Like `factor`, these are prefix formulas of the original features.
    exponent : float
        A key of `INVERSE_TEMPLATES`. 0 means the logarithm.
    """

    factor: str
    variables: Sequence[str]
    exponent: float

    def apply(
        self, data: RegressionData, grammar: Grammar, noise_std: Floats | float
    ) -> RegressionData | None:
        """Return the transformed rows, or None if the transform is undefined on too many.

        The weights undo the transform to first order, so that errors still count as they do in y.

        Parameters
        ----------
        data : RegressionData
        grammar : Grammar
            The grammar of `factor` and `variables`.
        noise_std : float or ndarray of shape (n_rows,)
            A row whose y is smaller than this is down-weighted, since its powers are unreliable.
        """
        factor, *columns = (
            evaluate(build_program(text.split(), grammar), data.X)
            for text in (self.factor, *self.variables)
        )
        target = data.y / factor
        derivatives = np.abs(factor)  # Of y by the target, up to a constant factor.
        if self.exponent != 1:
            base = target * np.sign(np.median(target))
            if self.exponent != -1:  # Only the reciprocal preserves the sign.
                base[base <= 0] = np.nan
            target = base**self.exponent if self.exponent else np.log(base)
            derivatives = derivatives * base ** (1 - self.exponent)
            derivatives = derivatives * data.y / np.hypot(data.y, noise_std)
        table = np.column_stack([*columns, target])
        is_valid = (np.abs(table) < 1e12).all(axis=1) & (np.abs(derivatives) > 0)
        if is_valid.mean() < MIN_VALID_FRACTION:
            return None
        transformed = replace(data, X=table[:, :-1], y=target, units=None)
        transformed = transformed.reweight(np.where(is_valid, derivatives**2, 0))
        return transformed if transformed.y_std > MIN_TARGET_STD else None

    def invert(self, program: Program) -> str:
        """Return the prefix formula for y, up to its sign, from a `program` for the new target."""
        fitted = substitute_variables(program, self.variables)
        return INVERSE_TEMPLATES[self.exponent].format(self.factor, fitted).removeprefix("mul 1 ")
