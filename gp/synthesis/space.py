"""The primitive set for one output of a task, which each restart of the search varies."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from evolvent import ga

from ..builder import TreeBuilder
from ..grammar import MAX_TREE_DEPTH, Grammar
from ..parsimony import mate_smallest
from ..primitives import (
    BoundVariable,
    Constants,
    Primitive,
    Symbol,
    Terminal,
    Variable,
)
from ..trees import Trees
from ..variation import (
    DeletionMutation,
    InsertionMutation,
    PointMutation,
    SubtreeCrossover,
    SubtreeMutation,
)
from .library import LIBRARY, list_instances
from .loops import LoopBuilder, LoopMutation, list_loop_builders
from .values import TYPES, get_item_type, infer_type

LEAF_PROBABILITY = 0.65
"""The probability that a random node is a leaf, if its type has one and it is inside a loop."""
WEIGHT_NOISE = 1.2
"""The standard deviation of the noise that a restart adds to the log of a function's weight."""

# The share of a type's leaves that each kind has.
_INPUT_WEIGHT = 3.0
_BOUND_VARIABLE_WEIGHTS = (4.0, 2.0, 0.5)
_TASK_CONSTANT_WEIGHT = 2.5
_STANDARD_CONSTANTS: dict[Any, Sequence[tuple[Any, float]]] = {
    int: [
        *[(0, 0.6), (1, 0.8), (2, 0.6), (-1, 0.3), (3, 0.2), (10, 0.15)],
        *[(value, 0.07) for value in (4, 5, 6, 7, 8, 9, 60, 100, 1000)],
    ],
    float: [(0.0, 0.3), (1.0, 0.5), (2.0, 0.3), (0.5, 0.2), (100.0, 0.2)],
    bool: [(False, 0.01), (True, 0.01)],
    str: [("", 0.5), (" ", 0.2)],
}
_RANDOM_CONSTANT_WEIGHT = 0.15
_MIN_LEAF_TOTAL = 2.0
"""A type whose leaves weigh less, such as bool, has them less often than `LEAF_PROBABILITY`."""


@dataclass(frozen=True)
class SynthesisTrees(Trees):
    """Typed trees in which `weights` gives each primitive's relative frequency among its kind."""

    weights: tuple[float, ...] = ()

    @cached_property
    def builder(self) -> TreeBuilder:
        grammar = Grammar.from_symbols(self.primitives, self.returns)  # type: ignore[arg-type]
        return self._make_builder(grammar, lambda _: 1.0)

    @cached_property
    def loop_builders(self) -> list[LoopBuilder]:
        """The sources of the new loops of `LoopMutation`."""
        grammar = self.builder.grammar
        return list_loop_builders(grammar, partial(self._make_builder, grammar))

    def _make_builder(self, grammar: Grammar, get_factor: Callable[[Symbol], float]) -> TreeBuilder:
        variables = [s for s in grammar.symbols if isinstance(s, BoundVariable)]
        variable_weights = [
            _BOUND_VARIABLE_WEIGHTS[variable.index] * (0.01 if variable.returns is bool else 1)
            for variable in variables
        ]
        factors = np.array(list(map(get_factor, grammar.symbols)))
        weights = factors * [*self.weights, *variable_weights]
        tables = grammar.tables
        is_leaf = tables.arity == 0
        leaf_totals = np.bincount(tables.return_types, weights * is_leaf).clip(_MIN_LEAF_TOTAL)
        function_totals = np.bincount(tables.return_types, weights * ~is_leaf)
        totals = np.where(
            is_leaf,
            leaf_totals[tables.return_types] / LEAF_PROBABILITY,
            function_totals[tables.return_types] / (1 - LEAF_PROBABILITY),
        )
        return TreeBuilder(grammar, self.max_depth, self.max_size, tuple(weights / totals))

    def defaults(self) -> dict[str, Any]:
        mutations = [
            SubtreeMutation(),
            InsertionMutation(),
            DeletionMutation(),
            PointMutation(),
            LoopMutation(),
        ]
        return {
            "population": 2000,
            "mate": mate_smallest,
            "crossover": SubtreeCrossover(),
            "crossover_rate": 0.15,
            "mutate": ga.OneOf(mutations, weights=[4, 4, 0.5, 1, 2.5], rate=0.95),
        }


def build_space(
    input_types: Sequence[Any],
    output_type: Any,
    constants: Sequence[Any],
    functions: Sequence[Primitive],
    max_size: int,
    rng: np.random.Generator | None,
    extra_types: Sequence[Any] = (),
) -> SynthesisTrees:
    """Return the space of programs from inputs of `input_types` to an output of `output_type`.

    Parameters
    ----------
    input_types : sequence of types
    output_type : type
    constants : sequence
        The task's constants, in addition to the standard ones.
    functions : sequence of primitives
        The user's functions, in addition to the library.
    max_size : int
    rng : Generator or None
        Chooses further types, and perturbs the library's weights. None gives the usual choice.
    extra_types : sequence of types
        Types for intermediate values, besides those that `rng` chooses.
    """
    custom_types = [type_ for each in functions for type_ in (each.returns, *each.takes)]
    used_types = [*input_types, output_type, *map(infer_type, constants), *custom_types]
    types = _choose_types([*used_types, *extra_types], rng)

    weights: dict[str, float] = defaultdict(float)
    symbols: dict[str, Symbol] = {}

    def add_symbol(symbol: Symbol, weight: float) -> None:
        symbols[repr(symbol)] = symbol
        weights[repr(symbol)] += weight

    for index, type_ in enumerate(input_types):
        add_symbol(Variable(f"x{index}", type_), _INPUT_WEIGHT / input_types.count(type_) ** 0.5)
    constant_types = list(map(infer_type, constants))
    for value, type_ in zip(constants, constant_types, strict=True):
        weight = _TASK_CONSTANT_WEIGHT / constant_types.count(type_)
        add_symbol(Terminal(value, returns=type_), min(weight, 1.5))
    for type_ in types:
        for value, weight in _STANDARD_CONSTANTS.get(type_, ()):
            add_symbol(Terminal(value, returns=type_), weight)
    add_symbol(Constants(-100, 200, int), _RANDOM_CONSTANT_WEIGHT)

    entries = [(symbol, weights[key]) for key, symbol in symbols.items()]
    entries += [(function, 2 * max(LIBRARY.values())) for function in functions]
    for function, weight in LIBRARY.items():
        instances = [each for each in list_instances(function) if _uses_only(each, types)]
        factor = 1.0 if rng is None else rng.lognormal(0, WEIGHT_NOISE)
        for instance in instances:
            sibling_count = sum(other.returns == instance.returns for other in instances)
            entries.append((instance, weight / sibling_count**0.5 * factor))
    primitives, entry_weights = zip(*entries, strict=True)
    return SynthesisTrees(
        primitives,
        entry_weights,
        returns=output_type,
        max_depth=MAX_TREE_DEPTH,
        max_size=max_size,
        method="grow",
        initial_depth=(2, 5),
    )


def _uses_only(symbol: Primitive, types: Sequence[Any]) -> bool:
    return all(type_ in types for type_ in (symbol.returns, *symbol.takes))


def _choose_types(used_types: Sequence[Any], rng: np.random.Generator | None) -> tuple[Any, ...]:
    """Return `used_types`, their items' types, and some types for intermediate values."""
    types = {int, bool, *used_types, *map(get_item_type, used_types)}
    probabilities: dict[Any, float]
    probabilities = {list[int]: 0.5, list[str]: 0.7} if str in types else {list[int]: 0.7, str: 0.3}
    if float in types:
        probabilities[list[float]] = 0.3
    else:
        probabilities[float] = 0.15
    for type_, probability in probabilities.items():
        if (0.4 if rng is None else rng.random()) < probability:
            types.add(type_)
    return tuple(type_ for type_ in TYPES if type_ in types)
