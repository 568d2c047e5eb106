"""The Pareto front of formulas: the most accurate one found at each size."""

import pandas as pd

from evolvent.estimators.front import Front

from .expression import Formula


class FormulaFront(Front[Formula]):
    """A `Front` that shows each formula beside its size and its error."""

    def to_frame(self) -> pd.DataFrame:
        """Return one row per formula, with the columns size, error, r2 and formula."""
        return super().to_frame().assign(formula=list(map(str, self)))

    def __repr__(self) -> str:
        lines = [
            f"{len(formula):4}  {formula.training_scores['error']:8.3g}  {formula}"
            for formula in self
        ]
        return "\n".join(["size     error  formula", *lines])
