"""Infer the units that the constants of a tree must have for it to be consistent.

A unit is a vector of exponents, so a product adds vectors. One pass up a tree finds each node's
unit if its constants had none. One pass down hands each mismatch to the nearest constant.
"""

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.support.jit import kernel, subroutine

from ...structure import Nodes
from ..formula.functions import ABS, ADD, CONSTANT, DIV, MAX, MIN, MUL, POW, SQRT, SQUARE, SUB
from ..formula.symbols import CONSTANT_OP


@kernel
def infer_units(
    nodes: Nodes,
    function_codes: Indices,
    symbol_units: Floats,
    target_unit: Floats,
    compared_count: int,
    tolerance: float,
) -> tuple[Floats, NDArray[np.bool_]]:
    """Return the unit of each constant, and of the factor that any other node lacks.

    Parameters
    ----------
    nodes : ndarray of shape (n_nodes,)
        One or more consecutive trees.
    function_codes : ndarray of shape (n_symbols,)
    symbol_units : ndarray of shape (n_symbols, n_components)
        The unit of each variable, and 0 for the other symbols.
    target_unit : ndarray of shape (n_components,)
    compared_count : int
    tolerance : float
        Two units are equal if their first `compared_count` components differ by at most this.

    Returns
    -------
    units : ndarray of shape (n_nodes, n_components)
    has_unit : ndarray of shape (n_nodes,)
        Whether the node's row of `units` applies. Elsewhere, the node is consistent as it is.
    """
    natural = np.zeros((len(nodes), len(target_unit)))
    change_counts = np.zeros(len(nodes))
    _propagate_up(nodes, function_codes, symbol_units, natural, change_counts)

    required = np.zeros_like(natural)  # The arguments of most functions must be dimensionless.
    units = np.zeros_like(natural)
    has_unit = np.zeros(len(nodes), np.bool_)
    next_root = 0
    for node in range(len(nodes)):
        if node == next_root:
            next_root += nodes[node]["size"]
            _combine(required[node], 1.0, target_unit, 0.0, target_unit)
        code = function_codes[nodes[node]["op"]]
        _combine(units[node], 1.0, required[node], -1.0, natural[node])
        if code == CONSTANT or change_counts[node] == np.inf:
            for component in range(compared_count):
                has_unit[node] |= abs(units[node, component]) > tolerance
            _combine(required[node], 1.0, natural[node], 0.0, natural[node])
        if nodes[node]["size"] > 1:
            _propagate_down(nodes, node, code, natural, change_counts, required)
    return units, has_unit


@subroutine
def _combine(out: Floats, a_factor: float, a: Floats, b_factor: float, b: Floats) -> None:
    for component in range(len(out)):
        out[component] = a_factor * a[component] + b_factor * b[component]


@subroutine
def _get_exponent(nodes: Nodes, node: int, code: int) -> float:
    """Return the power to which `node` raises its first argument's unit, or else 0."""
    if code == POW:
        exponent = nodes[node + 1 + nodes[node + 1]["size"]]
        return float(exponent["value"]) if exponent["op"] == CONSTANT_OP else 0.0
    if code == SQUARE:
        return 2.0
    return 0.5 if code == SQRT else 1.0 * (code == ABS)


@subroutine
def _propagate_up(
    nodes: Nodes,
    function_codes: Indices,
    symbol_units: Floats,
    natural: Floats,
    change_counts: Floats,
) -> None:
    """Write each node's unit with dimensionless constants, and how many must change to alter it.

    That count is infinite if no constant can alter it.
    """
    for node in range(len(nodes) - 1, -1, -1):
        op = nodes[node]["op"]
        code = function_codes[op]
        change_counts[node] = 1 if code == CONSTANT else np.inf
        if nodes[node]["size"] == 1:
            _combine(natural[node], 1.0, symbol_units[op], 0.0, symbol_units[op])
            continue
        left = node + 1
        right = left + nodes[left]["size"]
        exponent = _get_exponent(nodes, node, code)
        if code in (MUL, DIV):
            sign = 1.0 if code == MUL else -1.0
            _combine(natural[node], 1.0, natural[left], sign, natural[right])
            change_counts[node] = min(change_counts[left], change_counts[right])
        elif code in (ADD, SUB, MIN, MAX):
            is_left_flexible = change_counts[left] < change_counts[right]
            leader = right if is_left_flexible or nodes[left]["op"] == CONSTANT_OP else left
            _combine(natural[node], 1.0, natural[leader], 0.0, natural[leader])
            change_counts[node] = change_counts[left] + change_counts[right]
        elif exponent:
            _combine(natural[node], exponent, natural[left], 0.0, natural[left])
            change_counts[node] = change_counts[left]


@subroutine
def _propagate_down(
    nodes: Nodes, node: int, code: int, natural: Floats, change_counts: Floats, required: Floats
) -> None:
    """Write the units that the children of `node` must have for it to have its required one."""
    left = node + 1
    right = left + nodes[left]["size"]
    exponent = _get_exponent(nodes, node, code)
    if code in (MUL, DIV):
        sign = 1.0 if code == MUL else -1.0
        if change_counts[left] <= change_counts[right]:
            _combine(required[right], 1.0, natural[right], 0.0, natural[right])
            _combine(required[left], 1.0, required[node], -sign, natural[right])
        else:
            _combine(required[left], 1.0, natural[left], 0.0, natural[left])
            _combine(required[right], sign, required[node], -sign, natural[left])
    elif code in (ADD, SUB, MIN, MAX):
        for child in (left, right):
            _combine(required[child], 1.0, required[node], 0.0, required[node])
    elif exponent:
        _combine(required[left], 1 / exponent, required[node], 0.0, required[node])
