"""The cost by which programs that fit are compared: their size, adjusted for readability."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats, Ragged

from ..primitives import BoundVariable, Constants, Symbol, Variable
from ..program import Program, Programs
from .library import LIBRARY, sequences, strings
from .library.registry import RARE

VARIABLE_COST = 0.875
RARE_FUNCTION_COST = 1.25
RANDOM_CONSTANT_COST = 2.5
"""An arbitrary number often fits only the range of the examples, as in ``range(147)``."""
CONSTANT_CALL_PENALTY = 2.0
"""For a call that reads no variable, as in ``", ".split(" ")``."""
CUT_CONCATENATION_PENALTY = 6.0
"""For building a sequence only to cut it, as in ``f"{text}-{text}"[6:-5]``."""

_CONCATENATIONS = {sequences.concatenate, sequences.repeat, strings.surround}
_CUTS = {
    sequences.get_item,
    sequences.get_first,
    sequences.get_last,
    sequences.take,
    sequences.drop,
    sequences.get_slice,
    sequences.take_alternate,
    strings.split,
    strings.get_field,
    strings.get_word,
    strings.take_before,
    strings.take_after,
    strings.take_before_last,
}


def compute_cost(program: Program) -> float:
    """Return the cost of `program`."""
    return float(compute_costs(Programs(Ragged.from_arrays([program.nodes]), program.grammar))[0])


def compute_costs(programs: Programs) -> Floats:
    """Return the cost of each of `programs`, of shape (program_count,). Most nodes cost 1."""
    symbols = programs.grammar.symbols
    nodes = programs.trees.data
    opcodes = nodes["op"]
    costs = np.array(list(map(_get_node_cost, symbols)))[opcodes]

    is_constant_call = (nodes["size"] > 1) & ~contains_symbol(programs, Variable | BoundVariable)
    costs += CONSTANT_CALL_PENALTY * is_constant_call

    functions = [getattr(symbol, "function", None) for symbol in symbols]
    is_cut = np.array([function in _CUTS for function in functions])
    is_concatenation = np.array([function in _CONCATENATIONS for function in functions])
    # In prefix order, a call is followed by its first argument.
    costs[:-1] += CUT_CONCATENATION_PENALTY * (is_cut[opcodes[:-1]] & is_concatenation[opcodes[1:]])
    return np.asarray(np.add.reduceat(costs, programs.trees.offsets[:-1]))


def contains_symbol(programs: Programs, symbol_class: Any) -> NDArray[np.bool_]:
    """Return, for each node of `programs`, whether its subtree has a symbol of `symbol_class`."""
    nodes = programs.trees.data
    is_match = np.array([isinstance(symbol, symbol_class) for symbol in programs.grammar.symbols])
    counts = np.cumulative_sum(is_match.take(nodes["op"]), include_initial=True)
    return np.asarray(counts.take(np.arange(len(nodes)) + nodes["size"]) > counts[:-1])


def _get_node_cost(symbol: Symbol) -> float:
    if isinstance(symbol, Variable | BoundVariable):
        return VARIABLE_COST
    if isinstance(symbol, Constants):
        return RANDOM_CONSTANT_COST
    is_rare = LIBRARY.get(getattr(symbol, "function", None)) == RARE  # type: ignore[arg-type]
    return RARE_FUNCTION_COST if is_rare else 1.0
