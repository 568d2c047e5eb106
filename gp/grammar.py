"""A typed primitive set, and its lookup tables for the kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Indices

from .primitives import (
    MAX_BOUND_VARIABLES,
    WORLD_PARAMETER,
    Argument,
    BoundVariable,
    Call,
    Constants,
    Frame,
    Primitive,
    Symbol,
    Terminal,
    Variable,
    get_argument_types,
    get_parameter_types,
    map_types,
)
from .signatures import resolve_alias

NODE = np.dtype([("op", np.int32), ("size", np.int32), ("value", np.float64)])
"""A tree is an array of nodes in prefix order. `op` is the opcode, an index into the grammar's
symbols. `size` is the node count of the subtree. `value` is a random constant's value, or else 0.
Checkpoints store these field names."""

MAX_TREE_DEPTH = 100
MAX_TREE_SIZE = 100_000
INFEASIBLE_SIZE = 2 * MAX_TREE_SIZE
"""The minimum size of a tree that cannot be built."""

_COMPATIBLE_TYPES = {
    "b": (bool, np.bool_),
    "i": (int, np.int64, float, np.float64),
    "f": (float, np.float64),
}
"""The grammar types that a number may take, in order of preference, by its ``dtype.kind``."""


class GrammarTables(NamedTuple):
    """A grammar as arrays. A type ID indexes `Grammar.types`, so 0 is the program's type.

    Attributes
    ----------
    arity, return_types : ndarray of shape (symbol_count,)
    argument_types : ndarray of shape (symbol_count, max_arity)
    min_size_by_opcode : ndarray of shape (max_depth + 1, symbol_count)
        The size of the smallest tree with that root, within each depth limit.
    min_size_by_type : ndarray of shape (max_depth + 1, type_count)
        The size of the smallest tree of that type, within each depth limit.
    """

    arity: Indices
    return_types: Indices
    argument_types: Indices
    min_size_by_opcode: Indices
    min_size_by_type: Indices


class BindingTables(NamedTuple):
    """The bound variables of a grammar, as arrays.

    Attributes
    ----------
    variable_indices : ndarray of shape (symbol_count,)
        The de Bruijn index of each bound variable, and -1 for other symbols.
    parameter_types : ndarray of shape (symbol_count, max_arity, max_parameter_count)
        The type IDs of the parameters that are bound in each child, padded with -1.
    leaf_opcodes : ndarray of shape (leaf_count,)
    """

    variable_indices: Indices
    parameter_types: Indices
    leaf_opcodes: Indices


@dataclass(frozen=True)
class BranchType:
    """A copy of `base_type` that is local to one `branch` of a program with ADFs."""

    base_type: Any
    branch: str

    def __str__(self) -> str:
        name = "any" if self.base_type is object else format_type(self.base_type)
        return f"{name} in {self.branch}"


@dataclass(frozen=True)
class Grammar:
    """The symbols of a primitive set, and the return type of a program.

    There is no subtyping: a child's type must equal its parameter's. `max_steps` is that of
    `Trees`. Grammars that differ only in it have the same trees, and share compiled code.
    """

    symbols: tuple[Symbol, ...]
    returns: Any
    max_steps: int | None = field(default=None, compare=False)

    @classmethod
    def from_symbols(cls, symbols: Sequence[Symbol], returns: Any = None) -> Grammar:
        """Return a validated grammar of `symbols`, whose programs have the type `returns`.

        `returns` is inferred if the symbols use at most one type. Raise `ValueError` if some type
        has no finite tree.
        """
        if not symbols:
            raise ValueError("primitives must not be empty.")
        symbols, returns = _normalize_types(symbols, returns)
        if returns is None:
            returns = _infer_return_type(symbols)
        types = cls(tuple(symbols), returns).types
        grammar = cls(tuple(_infer_number_type(symbol, types) for symbol in symbols), returns)
        grammar._check_types_feasible()
        grammar._check_names()
        grammar._check_untyped_variables(symbols)
        variables = grammar._make_bound_variables()
        return cls((*grammar.symbols, *variables), returns) if variables else grammar

    def __hash__(self) -> int:
        return len(self.symbols)  # Every program run hashes its grammar, so this must be cheap.

    @cached_property
    def types(self) -> list[Any]:
        """The distinct types in use, starting with the program's."""
        used = [type_ for symbol in self.symbols for type_ in _get_types(symbol)]
        return [type_ for type_ in dict.fromkeys([self.returns, *used]) if type_ is not None]

    @cached_property
    def tables(self) -> GrammarTables:
        """The grammar as arrays."""
        signatures = [
            [0 if type_ is None else self.types.index(type_) for type_ in _get_types(symbol)]
            for symbol in self.symbols
        ]
        arity = np.array([len(signature) - 1 for signature in signatures], np.int64)
        return_types = np.array([signature[0] for signature in signatures], np.int64)
        argument_types = np.zeros((len(arity), arity.max(initial=1)), np.int64)
        for opcode, signature in enumerate(signatures):
            argument_types[opcode, : arity[opcode]] = signature[1:]
        is_argument = np.arange(argument_types.shape[1]) < arity[:, None]
        min_size_by_opcode = np.empty((MAX_TREE_DEPTH + 1, len(arity)), np.int64)
        min_size_by_type = np.full((MAX_TREE_DEPTH + 1, len(self.types)), INFEASIBLE_SIZE)
        for depth in range(MAX_TREE_DEPTH + 1):
            # At depth 0 this reads the last row, which is still infeasible, so only leaves fit.
            child_sizes = min_size_by_type[depth - 1][argument_types] * is_argument
            min_size_by_opcode[depth] = np.minimum(1 + child_sizes.sum(axis=1), INFEASIBLE_SIZE)
            np.minimum.at(min_size_by_type[depth], return_types, min_size_by_opcode[depth])
            if np.array_equal(min_size_by_type[depth], min_size_by_type[depth - 1]):
                # Greater depths would repeat this row.
                min_size_by_opcode[depth:] = min_size_by_opcode[depth]
                min_size_by_type[depth:] = min_size_by_type[depth]
                break
        return GrammarTables(
            arity, return_types, argument_types, min_size_by_opcode, min_size_by_type
        )

    @cached_property
    def binding_tables(self) -> BindingTables | None:
        """The bound variables as arrays, or None if there are no higher-order primitives."""
        indices = [s.index if isinstance(s, BoundVariable) else -1 for s in self.symbols]
        if max(indices, default=-1) < 0:
            return None
        tables = self.tables
        binds = list(map(get_parameter_types, self.symbols))
        max_count = max(len(types) for slots in binds for types in slots)
        parameter_types = np.full((*tables.argument_types.shape, max_count), -1)
        for opcode, slots in enumerate(binds):
            for slot, types in enumerate(slots):
                type_ids = [self.types.index(type_ or self.returns) for type_ in types]
                parameter_types[opcode, slot, : len(types)] = type_ids
        return BindingTables(np.array(indices), parameter_types, np.flatnonzero(tables.arity == 0))

    @cached_property
    def same_signature(self) -> NDArray[np.bool_]:
        """``same_signature[a, b]`` is whether two opcodes have equal argument and return types."""
        tables = self.tables
        signatures = np.column_stack([tables.return_types, tables.arity, tables.argument_types])
        signature_ids = np.unique(signatures, axis=0, return_inverse=True)[1].ravel()
        return np.asarray(signature_ids[:, None] == signature_ids)

    @cached_property
    def constants(self) -> dict[int, Constants]:
        """The random constants, by opcode."""
        return {
            opcode: symbol
            for opcode, symbol in enumerate(self.symbols)
            if isinstance(symbol, Constants)
        }

    @cached_property
    def constant_types(self) -> dict[int, type]:
        """The Python class of each random constant's values, by opcode."""
        return {
            opcode: symbol.get_value_type(get_base_type(symbol.returns or self.returns))
            for opcode, symbol in self.constants.items()
        }

    @cached_property
    def uses_world(self) -> bool:
        """Whether any primitive has a ``world`` parameter."""
        return any(isinstance(symbol, Primitive) and symbol.uses_world for symbol in self.symbols)

    @cached_property
    def inputs(self) -> list[str]:
        """The parameter names of a program: ``world``, if it is used, and then the variables."""
        variables = [symbol.name for symbol in self.symbols if isinstance(symbol, Variable)]
        world = [WORLD_PARAMETER] if self.uses_world else []
        return world + list(dict.fromkeys(variables))

    @cached_property
    def input_indices(self) -> dict[str, int]:
        """The index of each of the `inputs`, by name."""
        return {name: index for index, name in enumerate(self.inputs)}

    @cached_property
    def adfs(self) -> dict[str, Call]:
        """The automatically defined functions by name, in the order of their branches."""
        return {symbol.name: symbol for symbol in self.symbols if isinstance(symbol, Call)}

    @property
    def result_type(self) -> Any:
        """The type of a program's value. With ADFs, it is that of the ``RESULT`` branch."""
        frames = [symbol for symbol in self.symbols if isinstance(symbol, Frame)]
        return frames[-1].takes[0] if frames else self.returns

    def bind_inputs(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        """Return the `args` and `kwargs` of a call in the order of `inputs`.

        Raise `TypeError` unless there is exactly one value for each input.
        """
        if len(args) == len(self.inputs) and not kwargs:
            return args
        remaining = self.inputs[len(args) :]
        if len(args) > len(self.inputs) or kwargs.keys() != set(remaining):
            actual = f"{len(args)} input(s)" + "".join(f" and {name}=" for name in kwargs)
            raise TypeError(
                f"Call the program as program({', '.join(self.inputs)}), not with {actual}."
            )
        return (*args, *map(kwargs.get, remaining))

    def find_branches(self, nodes: NDArray[Any]) -> tuple[dict[str, int], int]:
        """Return the root index in `nodes` of each ADF body, by name, and of the result branch."""
        if not self.adfs:
            return {}, 0
        symbols = [self.symbols[opcode] for opcode in nodes["op"].tolist()]
        roots = [node + 1 for node, symbol in enumerate(symbols) if isinstance(symbol, Frame)]
        if symbols[0].returns == self.returns:
            return dict(zip(self.adfs, roots[1:], strict=False)), roots[-1]
        if any(isinstance(symbol, Call | Argument | Frame) for symbol in symbols):
            raise ValueError("This subtree uses an ADF, so it needs the rest of its program.")
        return {}, 0

    def _make_bound_variables(self) -> list[BoundVariable]:
        """Return the variables of each type that a higher-order primitive binds."""
        binds = [types for symbol in self.symbols for types in get_parameter_types(symbol)]
        bound_types = dict.fromkeys(type_ or self.returns for types in binds for type_ in types)
        leaf_types = {s.returns or self.returns for s in self.symbols if not get_argument_types(s)}
        for type_ in bound_types:
            if type_ not in leaf_types:
                raise ValueError(
                    f"A primitive binds a variable of type {format_type(type_)}, so the primitives "
                    "need a terminal of that type too, to replace the variable outside its scope."
                )
        return [
            BoundVariable(f"${index}", type_, index)
            for type_ in bound_types
            for index in range(MAX_BOUND_VARIABLES)
        ]

    def _check_types_feasible(self) -> None:
        tables = self.tables
        infeasible = np.flatnonzero(tables.min_size_by_type[-1] == INFEASIBLE_SIZE).tolist()
        if not infeasible:
            return
        # Prefer a type that no symbol returns: it is the root cause, and the others depend on it.
        type_ = self.types[min(infeasible, key=lambda type_id: type_id in tables.return_types)]
        subject = "program" if type_ is object else f"tree of type {format_type(type_)}"
        raise ValueError(
            f"No {subject} can be built. Add a terminal that returns one: a variable, a constant "
            "or a function with no arguments."
        )

    def _check_names(self) -> None:
        if self.uses_world and WORLD_PARAMETER in self.inputs[1:]:
            raise ValueError(
                f"A variable cannot be named {WORLD_PARAMETER}, since a primitive has a "
                f"{WORLD_PARAMETER} parameter."
            )
        seen = set()
        for symbol, type_id in zip(self.symbols, self.tables.return_types, strict=True):
            if (symbol.name, type_id) in seen:
                raise ValueError(f"Two primitives of one type are both named {symbol.name}.")
            seen.add((symbol.name, type_id))

    def _check_untyped_variables(self, declared_symbols: Sequence[Symbol]) -> None:
        """Reject untyped variables that leave a Boolean program only constants to compare."""
        pairs = zip(declared_symbols, self.symbols, strict=True)
        constant_only_types = {typed.returns for declared, typed in pairs if declared is not typed}
        for symbol in self.symbols:
            is_constant = isinstance(symbol, Constants | Terminal)
            if not is_constant and constant_only_types.isdisjoint(get_argument_types(symbol)):
                constant_only_types.discard(symbol.returns)
        untyped = [s.name for s in self.symbols if isinstance(s, Variable) and s.returns is None]
        if self.returns is bool and constant_only_types and untyped:
            name = untyped[0]
            type_name = format_type(constant_only_types.pop())
            raise ValueError(
                f"{name} has no type, so it would be a bool like the program, and no input would "
                f"be a {type_name}. Write Variable({name!r}, {type_name}), or bool if it is one."
            )


def get_base_type(type_: Any) -> Any:
    """Return the base type if `type_` is a `BranchType`, and otherwise `type_` itself."""
    return type_.base_type if isinstance(type_, BranchType) else type_


def format_type(type_: Any) -> str:
    """Return the name of `type_` for an error message."""
    return type_.__name__ if isinstance(type_, type) else str(type_)


def _normalize_types(symbols: Sequence[Symbol], returns: Any) -> tuple[list[Symbol], Any]:
    """Expand aliases, and replace a forward reference by the class of that name, if one is used."""
    types = map(resolve_alias, Grammar(tuple(symbols), returns).types)
    classes = {type_.__name__: type_ for type_ in types if isinstance(type_, type)}

    @cache
    def normalize_type(type_: Any) -> Any:
        resolved = resolve_alias(type_)
        return classes.get(resolved, resolved)

    return [map_types(symbol, normalize_type) for symbol in symbols], normalize_type(returns)


def _infer_return_type(symbols: Sequence[Symbol]) -> Any:
    types = {type_ for symbol in symbols for type_ in _get_types(symbol)} - {None}
    if len(types) > 1:
        names = ", ".join(sorted(map(format_type, types)))
        raise ValueError(f"The primitives use the types {names}. Choose one with returns=.")
    return types.pop() if types else object


def _infer_number_type(symbol: Symbol, types: list[Any]) -> Symbol:
    """Assign an untyped constant the type of its values, if that is among `types`."""
    if not isinstance(symbol, Constants | Terminal) or symbol.returns is not None:
        return symbol
    value = symbol.value if isinstance(symbol, Terminal) else symbol.low + symbol.high
    if isinstance(value, list):
        item_types = {type(item) for item in value}
        matches = [type_ for type_ in types if item_types == set(get_args(type_))]
        return replace(symbol, returns=matches[0]) if matches else symbol
    candidates = (type(value), *_COMPATIBLE_TYPES.get(np.asarray(value).dtype.kind, ()))
    type_ = next((candidate for candidate in candidates if candidate in types), types[0])
    return symbol if type_ == types[0] else replace(symbol, returns=type_)


def _get_types(symbol: Symbol) -> tuple[Any, ...]:
    return symbol.returns, *get_argument_types(symbol)
