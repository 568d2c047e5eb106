"""Bound variables, which the function arguments of higher-order primitives read.

A variable is identified by its de Bruijn index: ``$0`` is the innermost parameter in scope, ``$1``
the one before it, and so on. It is valid where that parameter exists and has the variable's type.
Operators ignore scopes, and then `repair_variables` replaces the variables that are not valid.
"""

import numpy as np

from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.support.jit import RngState, draw_uniform, kernel, subroutine

from .grammar import BindingTables, Grammar, GrammarTables
from .primitives import MAX_BOUND_VARIABLES, BoundVariable, get_parameter_types
from .structure import Nodes, list_children

# A kernel packs a scope into one integer: a field for each variable, holding its type ID plus 1.
_FIELD_BITS = 16
_FIELD_MASK = (1 << _FIELD_BITS) - 1
_SCOPE_MASK = (1 << _FIELD_BITS * MAX_BOUND_VARIABLES) - 1


def count_parameters(nodes: Nodes, grammar: Grammar) -> list[int]:
    """Return the number of parameters in scope at each of `nodes`, a tree of `grammar`."""
    sizes = nodes["size"].tolist()
    counts = [0] * len(nodes)
    for node, opcode in enumerate(nodes["op"].tolist()):
        children = list_children(sizes, node)
        for child, types in zip(
            children, get_parameter_types(grammar.symbols[opcode]), strict=True
        ):
            counts[child] = counts[node] + len(types)
    return counts


def check_variables(nodes: Nodes, grammar: Grammar) -> None:
    """Raise `ValueError` if a bound variable in `nodes`, one or more trees, is not valid."""
    if grammar.binding_tables is None:
        return
    is_unbound = find_unbound(nodes, grammar.tables, grammar.binding_tables)[0]
    if is_unbound.any():
        variable = grammar.symbols[nodes["op"][is_unbound.argmax()]]
        assert isinstance(variable, BoundVariable)
        raise ValueError(
            f"{variable.name} is not inside a function argument that binds it with that type."
        )


@subroutine
def _is_valid(opcode: int, scope: int, tables: GrammarTables, binding: BindingTables) -> bool:
    index = binding.variable_indices[opcode]
    if index < 0:
        return True
    return bool((scope >> _FIELD_BITS * index) & _FIELD_MASK == tables.return_types[opcode] + 1)


@kernel
def find_unbound(
    nodes: Nodes, tables: GrammarTables, binding: BindingTables
) -> tuple[Nodes, Indices]:
    """Return a mask of the invalid variables in the trees `nodes`, and each node's packed scope."""
    is_unbound = np.zeros(len(nodes), np.bool_)
    scopes = np.zeros(len(nodes), np.int64)
    for node in range(len(nodes)):
        opcode = nodes[node]["op"]
        is_unbound[node] = not _is_valid(opcode, scopes[node], tables, binding)
        child = node + 1
        for slot in range(tables.arity[opcode]):
            scope = scopes[node]
            for parameter in range(binding.parameter_types.shape[2]):
                type_id = binding.parameter_types[opcode, slot, parameter]
                if type_id >= 0:
                    scope = (scope << _FIELD_BITS | type_id + 1) & _SCOPE_MASK
            scopes[child] = scope
            child += nodes[child]["size"]
    return is_unbound, scopes


@kernel
def repair_variables(
    nodes: Nodes,
    points: Indices,
    scopes: Indices,
    tables: GrammarTables,
    binding: BindingTables,
    weights: Floats,
    rng_state: RngState,
) -> None:
    """Replace each of ``nodes[points]``, in place, with a random valid leaf of the same type.

    `scopes` is the result of `find_unbound`, and `weights` holds each opcode's relative frequency.
    """
    for point in points:
        type_id = tables.return_types[nodes[point]["op"]]
        total_weight = 0.0
        for opcode in binding.leaf_opcodes:
            has_type = tables.return_types[opcode] == type_id
            if has_type and _is_valid(opcode, scopes[point], tables, binding):
                total_weight += weights[opcode]  # Weighted reservoir sampling.
                if draw_uniform(rng_state) * total_weight <= weights[opcode]:
                    nodes[point]["op"] = opcode
