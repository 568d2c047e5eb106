"""The fit of decoded terms on the raw feature values, from which points are rounded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.dataset import Dataset
from evolvent.ga.genomes import Floats

from ....rules.terms import LinearTerm, Term
from ..objective import DesignMatrix, Objective, compute_newton_step
from .rounding import UnroundedFit


def compute_feature_scale(linear_term: LinearTerm, sample: Dataset) -> float:
    """Return the divisor that gives the feature of `linear_term` a root mean square of 0.5."""
    values = linear_term.count_steps(sample.columns[linear_term.column])
    magnitude = float(abs(values).max()) or 1.0  # Squares of the values could overflow.
    root_mean_square = float(np.sqrt(np.mean((values / magnitude) ** 2))) * magnitude
    return 2 * root_mean_square or 1.0


@dataclass(frozen=True, eq=False)
class TermDesign:
    """Decoded terms with their design matrix. The other attributes are as in `UnroundedFit`."""

    terms: Sequence[Term]
    matrix: DesignMatrix
    feature_scales: Floats
    resolutions: Floats
    sample_size: float

    @classmethod
    def from_terms(cls, terms: Sequence[Term], sample: Dataset, objective: Objective) -> Self:
        """Return the design of `terms` on `sample`. A linear term must have a step of 1."""
        intercept_count = objective.output_count
        columns = np.ones((intercept_count + len(terms), len(sample)), np.float32)
        feature_scales = np.ones(len(terms))
        resolutions = np.zeros(len(terms))
        for index, term in enumerate(terms):
            if term.linear_term:
                values = term.linear_term.count_steps(sample.columns[term.linear_term.column])
                feature_scales[index] = compute_feature_scale(term.linear_term, sample)
                resolutions[index] = 1.0 if (values == values.round()).all() else 0.0
            multipliers = term.compute_multipliers(sample.columns, len(sample))
            columns[intercept_count + index] = multipliers / feature_scales[index]
        output_indices = np.array([*range(intercept_count), *(term.output_index for term in terms)])
        matrix = DesignMatrix(objective, columns, output_indices)
        return cls(terms, matrix, feature_scales, resolutions, sample.effective_sample_size)

    def select_terms(self, term_mask: NDArray[np.bool_]) -> Self:
        """Return the design of the terms in `term_mask`, of shape (term_count,)."""
        intercept_mask = np.ones(self.matrix.objective.output_count, np.bool_)
        return replace(
            self,
            terms=list(compress(self.terms, term_mask)),
            matrix=self.matrix[np.append(intercept_mask, term_mask)],
            feature_scales=self.feature_scales[term_mask],
            resolutions=self.resolutions[term_mask],
        )

    def fit_coefficients(self, initial_coefficients: Floats) -> UnroundedFit:
        """Return the optimal fit, starting from `initial_coefficients` (column_count,)."""
        coefficients, derivatives = self.matrix.fit_coefficients(initial_coefficients)
        hessian = self.matrix.compute_hessian(coefficients, derivatives)
        # The last step gains little likelihood, but makes the mean prediction exact.
        gradient = self.matrix.compute_gradient(coefficients, derivatives)
        step, _ = compute_newton_step(hessian, gradient)
        target = self.matrix.objective.target
        return UnroundedFit(
            self.terms,
            coefficients + step,
            hessian,
            self.feature_scales,
            self.resolutions,
            self.sample_size,
            target.offset,
            target.scale,
        )
