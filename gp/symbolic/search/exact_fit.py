"""Distinguish an exact fit from a close one in float64, since float32 cannot."""

from collections.abc import Sequence

import numpy as np

from evolvent.ga.genomes import Floats, Ragged

from ...program import Program
from ..formula.symbols import evaluate
from .description_length import count_constants
from .evolution import FormulaEvolution
from .hyperparameters import HYPERPARAMETERS
from .linearization import FLOAT64_ERROR, LinearizedFit
from .survival import hash_structures

MAX_CANDIDATE_ERROR = 1e-8
"""In float32, cancellation can leave an error this large in an exact formula."""


class ExactFitDetector:
    """Collects the exact formulas of an `evolution` in `exact_fits`, each shorter than the last."""

    def __init__(self, evolution: FormulaEvolution) -> None:
        self.exact_fits: list[Program] = []
        self._evolution = evolution
        self._batch = evolution.data.subsample(HYPERPARAMETERS.batch_size)
        self._checked_hashes: set[int] = set()

    def check_trees(self, trees: Ragged, errors: Floats) -> None:
        """Refit one of `trees`, whose `errors` have shape (n_trees,), and record it if exact.

        Of the nearly exact trees with a new structure, it is the one with the fewest constants.
        """
        is_candidate = errors < MAX_CANDIDATE_ERROR
        if self.exact_fits:
            is_candidate &= trees.lengths < len(self.exact_fits[-1])
        if not is_candidate.any():
            return
        candidates = trees[is_candidate]
        hashes = hash_structures(candidates).tolist()
        for index in np.lexsort((candidates.lengths, count_constants(candidates))):
            if hashes[index] not in self._checked_hashes:
                self._checked_hashes.add(hashes[index])
                self._record_if_exact(self._evolution.space.decode(candidates)[index])
                return

    def check_programs(self, programs: Sequence[Program]) -> None:
        """Call `check_trees` on `programs` with float64 errors, which cancellation spares."""
        batch = self._batch
        errors = [batch.compute_error(evaluate(program, batch.X)) for program in programs]
        self.check_trees(
            Ragged.from_arrays(program.nodes for program in programs), np.array(errors)
        )

    def _record_if_exact(self, program: Program) -> None:
        data = self._evolution.data
        fit = LinearizedFit.from_data(program, self._batch, freeze_round_constants=False).refit()
        constant_count = len(fit.free_nodes)
        if 2 * constant_count >= len(data.y):  # Enough constants can interpolate any rows.
            return
        is_simple = constant_count <= HYPERPARAMETERS.max_close_fit_constants + 1
        if fit.error < FLOAT64_ERROR:
            self.exact_fits.append(fit.program)
        elif is_simple and fit.error < MAX_CANDIDATE_ERROR:
            # If the data was rounded, the true formula leaves only the rounding noise.
            y_pred = evaluate(fit.program, data.X)
            if fit.is_exact or not data.has_smooth_residuals(y_pred):
                self.exact_fits.append(fit.program)
