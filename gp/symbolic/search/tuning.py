"""The Lamarckian local search: fit the constants and coefficients of a tree, and prune it."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from evolvent.ga.genomes import Floats, Indices, Ragged, replace_genomes
from evolvent.ga.operators import Mutation
from evolvent.ga.support.jit import kernel, subroutine

from ...grammar import NODE
from ...structure import Nodes
from ...trees import Trees
from ..formula.symbols import CONSTANT_OP
from .evaluator import Evaluator, int64
from .hyperparameters import HYPERPARAMETERS
from .least_squares import FitBuffers, TermSum, fit_terms
from .pruning import prune_constants, prune_terms
from .scoring import ObjectiveParameters, Scorer
from .survival import compute_pareto_ranks
from .terms import MAX_CONSTANT, assemble_terms, is_reciprocal, split_terms


class OptimizerConfig(NamedTuple):
    """The `row_count` and the `tolerance` with which `fit_terms` optimizes inner constants."""

    row_count: int
    tolerance: float


@dataclass(frozen=True)
class TuneConstants(Mutation):
    """Optimize every tree on a batch of rows, and then the most promising trees on all rows.

    Checkpoints store the names of this class and of `first_rows`, so they must not change.

    Attributes
    ----------
    scorer : Scorer
    first_rows : int
        The batch size of the first pass.
    """

    scorer: Scorer = field(compare=False)
    first_rows: int = HYPERPARAMETERS.batch_size
    suits = ("trees",)

    def __call__(self, genomes: Ragged, space: Trees, rng: np.random.Generator) -> Ragged:
        row_count = self.scorer.objective.row_count
        buffers = FitBuffers.allocate(space.max_size)
        batch_size = min(self.first_rows, row_count)
        first_pass = OptimizerConfig(batch_size, HYPERPARAMETERS.first_pass_tolerance)
        trees, errors = self._optimize(genomes, first_pass, buffers)

        ranking = np.lexsort((errors, compute_pareto_ranks(trees, errors)))
        best_indices = ranking[: 1 + int(HYPERPARAMETERS.second_pass_fraction * len(trees))]
        second_pass = OptimizerConfig(row_count, HYPERPARAMETERS.second_pass_tolerance)
        refined, _ = self._optimize(trees[best_indices], second_pass, buffers)
        result: Ragged = replace_genomes(trees, best_indices, refined)
        return result

    def _optimize(
        self, trees: Ragged, config: OptimizerConfig, buffers: FitBuffers
    ) -> tuple[Ragged, Floats]:
        """Return the optimized `trees`, and their squared errors on all rows."""
        nodes = np.empty(len(trees) * len(buffers.terms), NODE)
        offsets = np.zeros(len(trees) + 1, np.int64)
        errors = np.empty(len(trees))
        _optimize_trees(
            trees.data,
            trees.offsets,
            self.scorer.evaluator,
            self.scorer.objective,
            config,
            buffers,
            nodes,
            offsets,
            errors,
        )
        return Ragged(nodes[: offsets[-1]], offsets), errors


# No reference counting: it allocates nothing, and a `TermSum` holds uncounted views.
@partial(kernel, _nrt=False)
def _optimize_trees(
    nodes: Nodes,
    offsets: Indices,
    evaluator: Evaluator,
    objective: ObjectiveParameters,
    config: OptimizerConfig,
    buffers: FitBuffers,
    out_nodes: Nodes,
    out_offsets: Indices,
    out_errors: Floats,
) -> None:
    """Write the optimized trees and their errors. A tree with NaN or overflow becomes 0."""
    terms = buffers.terms
    codes = evaluator.function_codes
    max_steps = int64(HYPERPARAMETERS.max_optimizer_steps)
    tolerance = config.tolerance
    for index in range(len(out_errors)):
        tree = nodes[offsets[index] : offsets[index + 1]]
        output = out_nodes[out_offsets[index] :]
        length = split_terms(tree, evaluator, buffers.flags, terms)
        model = _index_terms(terms[:length], codes, buffers)

        # Optimize the inner constants on a batch.
        error = 0.0
        if len(model.constant_nodes):
            error = fit_terms(model, evaluator, config.row_count, max_steps, tolerance, buffers)
            if error < np.inf and prune_constants(model, buffers, codes, objective, error):
                # Simplify into `output`, as scratch memory, and then back into `terms`.
                length = split_terms(model.terms, evaluator, buffers.flags, output)
                length = split_terms(output[:length], evaluator, buffers.flags, terms)
                model = _index_terms(terms[:length], codes, buffers)

        # Fit the coefficients on all rows.
        if error < np.inf:
            error = fit_terms(model, evaluator, objective.row_count, int64(0), tolerance, buffers)
        if error < np.inf:
            error = prune_terms(model, buffers.best_gram, codes, objective, len(terms))

        term_count = len(model.roots)
        coefficients = buffers.values[:term_count]
        for term in range(term_count):
            coefficient = buffers.best_gram[term, term_count]
            is_valid = error < np.inf and abs(coefficient) < MAX_CONSTANT
            coefficients[term] = coefficient if is_valid else 0
        length = assemble_terms(terms, model.roots, coefficients, evaluator, output)
        out_offsets[index + 1] = out_offsets[index] + length
        out_errors[index] = error


@subroutine
def _index_terms(terms: Nodes, function_codes: Indices, buffers: FitBuffers) -> TermSum:
    """Return `terms` with their roots and constants. The numerator of a reciprocal is set to 1."""
    roots = buffers.indices[0]
    constant_nodes = buffers.indices[1]
    constant_terms = buffers.indices[2]
    requires_grad = buffers.flags[0]
    roots[0] = -1
    term_count = 1
    constant_count = 0
    root = int64(0)
    while root < len(terms):
        roots[term_count] = root
        end = root + terms[root]["size"]
        next_constant = end
        for node in range(end - 1, root - 1, -1):
            if node == root + 1 and is_reciprocal(terms, root, function_codes):
                terms[node]["value"] = 1
            elif terms[node]["op"] == CONSTANT_OP:
                constant_nodes[constant_count] = node
                constant_terms[constant_count] = term_count
                constant_count += 1
                next_constant = node
            requires_grad[node] = next_constant < node + terms[node]["size"]
        root = end
        term_count += 1
    return TermSum(
        terms,
        roots[:term_count],
        constant_nodes[:constant_count],
        constant_terms[:constant_count],
        requires_grad,
    )
