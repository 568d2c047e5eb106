"""Split a tree into the terms of a sum, and assemble terms with new coefficients."""

from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.support.jit import subroutine

from ...compiler.simd import LANE_COUNT, inline_subroutine
from ...structure import Nodes, set_sizes
from ..formula.functions import ADD, CONSTANT, DIV, MUL, POW, SUB, VARIABLE
from ..formula.symbols import ADD_OP, CONSTANT_OP, MUL_OP
from .evaluator import BLOCK_SIZE, Evaluator, Flags, int64, run_forward_pass

MAX_CONSTANT = 1e30
"""A constant of this magnitude, or NaN, is replaced, since it would overflow float32."""


@subroutine
def split_terms(tree: Nodes, evaluator: Evaluator, flags: Flags, terms: Nodes) -> int:
    """Write the additive terms of `tree` consecutively, and return their total number of nodes.

    Constant terms, the constant factors of terms, ``+ 0`` and ``* 1`` are dropped, and constant
    subtrees are folded.

    Parameters
    ----------
    tree : ndarray of shape (n_nodes,)
        One or more consecutive trees.
    evaluator : Evaluator
    flags : ndarray of shape (3, n_nodes) or wider
        Scratch memory.
    terms : ndarray of shape (n_nodes,) or longer
        The output.
    """
    has_variable = flags[0]
    is_factor = flags[1]
    is_dropped = flags[2]
    if _mark_variable_subtrees(tree, evaluator.function_codes, has_variable):
        run_forward_pass(tree, evaluator, int64(0), int64(LANE_COUNT))
    for node in range(len(tree)):
        is_factor[node] = False
        is_dropped[node] = False
    node = 0
    length = 0
    term_end = 0
    while node < len(tree):
        code = evaluator.function_codes[tree[node]["op"]]
        end = node + tree[node]["size"]
        is_top_level = node >= term_end
        if not has_variable[node]:
            if not (is_top_level or is_dropped[node]):
                value = (
                    tree[node]["value"] if code == CONSTANT else evaluator.buffer[node * BLOCK_SIZE]
                )
                constant = value if abs(value) < MAX_CONSTANT else 2.0
                length = _append_node(terms, length, CONSTANT_OP, constant)
            node = end
            continue
        is_kept = not (is_top_level and code in (ADD, SUB))
        if is_kept and code <= POW:
            left = node + 1
            right = left + tree[left]["size"]
            is_term_product = code in (MUL, DIV) and (is_top_level or is_factor[node])
            identity = 0 if code in (ADD, SUB) else 1
            for child in (left, right):
                is_factor[child] = is_term_product
                is_redundant = not has_variable[child] and (
                    is_term_product or _is_constant(tree, child, identity)
                )
                is_dropped[child] = is_redundant and (child == right or code in (ADD, MUL))
            is_kept = not (is_dropped[left] or is_dropped[right])
        if is_kept:
            length = _append_node(terms, length, tree[node]["op"], 0.0)
            term_end = max(term_end, end)
        node += 1
    set_sizes(terms[:length], evaluator.arities)
    return length


@subroutine
def _mark_variable_subtrees(tree: Nodes, function_codes: Indices, has_variable: Flags) -> bool:
    """Mark the subtrees that depend on a variable. Return whether any other needs folding."""
    needs_folding = False
    for node in range(len(tree) - 1, -1, -1):
        code = function_codes[tree[node]["op"]]
        has_variable[node] = code == VARIABLE
        has_zero_operand = False
        child = node + 1
        while child < node + tree[node]["size"]:
            has_variable[node] |= has_variable[child]
            has_zero_operand |= code in (MUL, DIV, POW) and _is_constant(tree, child, 0)
            child += tree[child]["size"]
        has_variable[node] &= not has_zero_operand
        needs_folding |= code != CONSTANT and not has_variable[node]
    return needs_folding


@inline_subroutine
def _is_constant(tree: Nodes, node: int, value: int) -> bool:
    return bool(tree[node]["op"] == CONSTANT_OP and tree[node]["value"] == value)


@inline_subroutine
def is_reciprocal(terms: Nodes, root: int, function_codes: Indices) -> bool:
    """Return whether the term at `root` is ``c/x``, so that c can serve as its coefficient."""
    return bool(function_codes[terms[root]["op"]] == DIV and terms[root + 1]["op"] == CONSTANT_OP)


@subroutine
def assemble_terms(
    terms: Nodes, roots: Indices, coefficients: Floats, evaluator: Evaluator, out: Nodes
) -> int:
    """Write the weighted sum of `terms` to `out`, and return its number of nodes.

    Parameters
    ----------
    terms : ndarray of shape (n_nodes,)
    roots : ndarray of shape (n_terms,)
        The first node of each term, or -1 for the intercept.
    coefficients : ndarray of shape (n_terms,)
        A term whose coefficient is 0 is omitted.
    evaluator : Evaluator
    out : ndarray
    """
    length = 0
    remaining_count = 0
    for coefficient in coefficients:
        remaining_count += coefficient != 0
    if not remaining_count:
        length = _append_node(out, length, CONSTANT_OP, 0.0)
    for term in range(len(roots) - 1, -1, -1):
        root = roots[term]
        coefficient = coefficients[term]
        if coefficient == 0:
            continue
        remaining_count -= 1
        if remaining_count:
            length = _append_node(out, length, ADD_OP, 0.0)
        if root < 0:
            length = _append_node(out, length, CONSTANT_OP, coefficient)
            continue
        has_numerator = is_reciprocal(terms, root, evaluator.function_codes)
        if not has_numerator:
            length = _append_node(out, length, MUL_OP, 0.0)
            length = _append_node(out, length, CONSTANT_OP, coefficient)
        for node in range(root, root + terms[root]["size"]):
            factor = coefficient if has_numerator and node == root + 1 else 1
            length = _append_node(out, length, terms[node]["op"], factor * terms[node]["value"])
    set_sizes(out[:length], evaluator.arities)
    return length


@inline_subroutine
def _append_node(nodes: Nodes, length: int, op: int, value: float) -> int:
    nodes[length]["op"] = op
    nodes[length]["value"] = value
    return length + 1
