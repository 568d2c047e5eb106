"""After a fit, remove the constants and the terms whose gain does not justify their penalty."""

import numpy as np

from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.support.jit import subroutine

from ...structure import Nodes
from ..formula.functions import MUL, POW, SUB
from ..formula.symbols import ADD_OP, CONSTANT_OP
from .description_length import get_node_penalty
from .hyperparameters import HYPERPARAMETERS
from .least_squares import FitBuffers, TermSum, exclude_column, sweep
from .scoring import FLOAT32_ERROR, ObjectiveParameters
from .terms import is_reciprocal


@subroutine
def prune_constants(
    model: TermSum,
    buffers: FitBuffers,
    function_codes: Indices,
    objective: ObjectiveParameters,
    error: float,
) -> bool:
    """Set each inner constant to 0 or 1 if that barely increases the error.

    Parameters
    ----------
    model : TermSum
        Its nodes are modified in place.
    buffers : FitBuffers
        As `fit_terms` left them, after a fit of the inner constants.
    function_codes : ndarray of shape (n_symbols,)
    objective : ObjectiveParameters
    error : float
        The squared error of that fit.

    Returns
    -------
    bool
        Whether any constant changed.
    """
    terms = model.terms
    term_count = len(model.roots)
    target_column = term_count + len(model.constant_nodes)
    min_relative_gain = HYPERPARAMETERS.min_gain_ratio * objective.node_penalties[CONSTANT_OP]
    min_gain = min_relative_gain * (error + FLOAT32_ERROR * objective.y_variance)
    is_changed = False
    for j in range(len(model.constant_nodes)):
        node = model.constant_nodes[j]
        value = terms[node]["value"]
        parent = node - 1
        while parent + terms[parent]["size"] <= node:
            parent -= 1
        code = function_codes[terms[parent]["op"]]

        # The second derivative of the error, with the coefficients fixed and with them refitted.
        column = term_count + j
        squared_coefficient = buffers.best_gram[model.constant_terms[j], target_column] ** 2
        fixed_hessian = squared_coefficient * buffers.squared_norms[column]
        refitted_hessian = squared_coefficient * buffers.best_gram[column, column]
        # A zero factor or exponent removes a subtree, for which no coefficient can compensate.
        zero_hessian = refitted_hessian if code <= SUB else fixed_hessian

        if code <= POW and zero_hessian * value**2 < min_gain:
            terms[node]["value"] = 0
            is_changed = True
        elif MUL <= code <= POW and value > 0 and refitted_hessian * (value - 1) ** 2 < min_gain:
            terms[node]["value"] = 1
            is_changed = True
    return is_changed


@subroutine
def prune_terms(
    model: TermSum,
    gram: Floats,
    function_codes: Indices,
    objective: ObjectiveParameters,
    max_size: int,
) -> float:
    """Remove terms by backward elimination, and return the squared error of the rest.

    Parameters
    ----------
    model : TermSum
    gram : ndarray
        The swept Gram matrix of the terms and the target. A removed term's row becomes 0.
    function_codes : ndarray of shape (n_symbols,)
    objective : ObjectiveParameters
    max_size : int
        Even useful terms are removed until the sum has at most this many nodes.
    """
    target_column = len(model.roots)
    while True:
        error = max(gram[target_column, target_column], 0.0) + FLOAT32_ERROR * objective.y_variance
        size = -1  # Each term's size includes an `add`, and the sum needs one fewer.
        weakest_term = -1
        weakest_ratio = np.inf
        for term in range(len(model.roots)):
            if gram[term, term] != 0:
                term_size, penalty = _measure_term(
                    model.terms, model.roots[term], function_codes, objective.node_penalties
                )
                gain = gram[term, target_column] ** 2 / gram[term, term]
                gain_ratio = gain / error / penalty
                size += term_size
                if weakest_term < 0 or gain_ratio < weakest_ratio:
                    weakest_term = term
                    weakest_ratio = gain_ratio
        is_pruned = size <= max_size and weakest_ratio > HYPERPARAMETERS.min_gain_ratio
        if weakest_term < 0 or is_pruned:
            return float(error)
        sweep(gram, target_column + 1, weakest_term)
        exclude_column(gram, target_column + 1, weakest_term)


@subroutine
def _measure_term(
    terms: Nodes, root: int, function_codes: Indices, node_penalties: Floats
) -> tuple[int, float]:
    """Return the number of nodes that a term adds to a sum, and their penalty."""
    if root < 0:
        return 2, node_penalties[ADD_OP] + node_penalties[CONSTANT_OP]
    size = 1 + terms[root]["size"]
    penalty = node_penalties[ADD_OP]
    for node in range(root, root + terms[root]["size"]):
        penalty += get_node_penalty(terms, node, node_penalties)
    if is_reciprocal(terms, root, function_codes):
        return size, penalty
    return size + 2, penalty + node_penalties[CONSTANT_OP]
