"""The primitive set of formulas, and functions that build and traverse their trees."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from evolvent.ga.genomes import Floats

from ...grammar import NODE, Grammar
from ...primitives import Constants, Primitive, Symbol, Variable, primitive
from ...program import Program
from .functions import BINARY, CONSTANT, FUNCTION_NAMES, USER_FUNCTION, VARIABLE, BuiltIn
from .user_functions import UserFunction

type FunctionSpec = str | Callable[..., Any] | Primitive

# Checkpoints store opcodes, which follow this order.
DEFAULT_FUNCTIONS = (
    *("add", "sub", "mul", "div", "pow", "square", "sqrt", "exp", "log", "sin", "cos"),
    *("min", "max", "tanh", "asin", "atan"),
)
BUILT_IN = {
    name: Primitive(name, BuiltIn(code), (None, None) if name in BINARY else (None,), None)
    for code, name in enumerate(FUNCTION_NAMES)
}
# An opcode is an index into a grammar's symbols. The grammar of a search starts with these three.
CONSTANT_OP, ADD_OP, MUL_OP = range(3)
MAX_FEATURES = 2000
MAX_NODES = 100


def resolve_primitives(functions: Iterable[FunctionSpec]) -> list[Primitive]:
    """Return add, mul, and a primitive for each other built-in name or callable in `functions`.

    Raises
    ------
    ValueError
        If a name is unknown or duplicated, or a callable is not a function of numbers.
    """
    if isinstance(functions, str) or not isinstance(functions, Iterable):
        raise ValueError(
            f"functions must be a list, such as ['div', 'log', my_function], not {functions!r}."
        )
    primitives: dict[str, Primitive] = {}
    for function in ("add", "mul", *functions):
        resolved = (
            _get_built_in(function) if isinstance(function, str) else _wrap_callable(function)
        )
        if primitives.setdefault(resolved.name, resolved) != resolved:
            raise ValueError(f"Two functions are named {resolved.name!r}. Rename one.")
    return list(primitives.values())


def make_symbols(primitives: Sequence[Primitive], feature_count: int) -> tuple[Symbol, ...]:
    """Return the symbol for constants, then `primitives`, then `feature_count` variables."""
    variables = [Variable(f"#{index}") for index in range(feature_count)]
    return Constants(-2.0, 2.0), *primitives, *variables


def make_grammar(primitives: Sequence[Primitive], feature_count: int) -> Grammar:
    """Return the grammar of final formulas over `feature_count` variables.

    It has every built-in function, and then the user functions among `primitives`.
    """
    primitives_by_name = BUILT_IN | {primitive.name: primitive for primitive in primitives}
    return Grammar(make_symbols(list(primitives_by_name.values()), feature_count), object)


def get_function_code(symbol: Symbol) -> int:
    """Return the code in `functions` by which kernels recognize `symbol`."""
    if isinstance(symbol, Primitive):
        return symbol.function.code if isinstance(symbol.function, BuiltIn) else USER_FUNCTION
    return VARIABLE if symbol.name.startswith("#") else CONSTANT


def build_program(tokens: Sequence[str], grammar: Grammar) -> Program:
    """Return the program in `grammar` whose node labels, in prefix order, are `tokens`."""
    opcodes = {symbol.name: op for op, symbol in enumerate(grammar.symbols)}
    nodes = []
    subtree_sizes: list[int] = []
    for token in reversed(tokens):
        op = opcodes.get(token, CONSTANT_OP)
        size = 1 + sum(subtree_sizes.pop() for _ in range(grammar.tables.arity[op]))
        subtree_sizes.append(size)
        nodes.append((op, size, float(token) if op == CONSTANT_OP else 0.0))
    return Program(np.array(nodes[::-1], NODE), grammar)


def substitute_variables(program: Program, replacements: Sequence[str]) -> str:
    """Return the prefix text of `program`, with ``replacements[i]`` for each variable ``#i``."""
    return " ".join(
        replacements[int(label[1:])] if label[0] == "#" else label for label in program.labels
    )


def count_variables(program: Program) -> int:
    """Return the number of distinct variables in `program`."""
    return len({label for label in program.labels if label[0] == "#"})


def evaluate(program: Program, X: Floats) -> Floats:
    """Return the value of `program` on each row, in float64.

    This is faster than calling the program, which would compile it.

    Parameters
    ----------
    program : Program
    X : ndarray of shape (n_rows, n_features)

    Returns
    -------
    ndarray of shape (n_rows,)
    """
    with np.errstate(all="ignore"):
        values: Any = fold(
            program,
            np.float64,
            lambda index: X[:, index],
            lambda primitive, arguments: primitive.function(*arguments),
        )
    return np.full(len(X), values)


def fold[T](
    program: Program,
    visit_constant: Callable[[float], T],
    visit_variable: Callable[[int], T],
    visit_call: Callable[[Primitive, list[T]], T],
) -> T:
    """Return the result at the root of a bottom-up traversal.

    Parameters
    ----------
    program : Program
    visit_constant : callable
        Maps a constant's value to a result.
    visit_variable : callable
        Maps a feature's index to a result.
    visit_call : callable
        Maps a primitive and the results of its arguments to a result.
    """
    stack: list[T] = []
    for op, _, value in program.nodes[::-1].tolist():
        symbol = program.grammar.symbols[op]
        if isinstance(symbol, Primitive):
            stack.append(visit_call(symbol, [stack.pop() for _ in symbol.takes]))
        elif op == CONSTANT_OP:
            stack.append(visit_constant(value))
        else:
            stack.append(visit_variable(int(symbol.name[1:])))
    return stack[0]


def _get_built_in(name: str) -> Primitive:
    if name not in BUILT_IN:
        raise ValueError(
            f"functions has {name!r}, which is not a built-in function. "
            f"Use {', '.join(FUNCTION_NAMES)}, or pass a callable."
        )
    return BUILT_IN[name]


def _wrap_callable(function: Any) -> Primitive:
    """Return the primitive for a callable. One such as ``np.sin`` maps to the built-in."""
    if not (isinstance(function, Primitive) or callable(function)):
        raise ValueError(
            f"functions has {function!r}, which is neither a callable nor a built-in name."
        )
    for name in FUNCTION_NAMES:
        library_name = {"min": "minimum", "max": "maximum"}.get(name, name)
        if any(function is getattr(module, library_name, None) for module in (np, math, operator)):
            return BUILT_IN[name]
    declared = function if isinstance(function, Primitive) else primitive(function)
    name = declared.name
    arity = len(declared.takes)
    if not name.isidentifier():
        raise ValueError(f"The function {name} needs a name: use gp.primitive(function, name).")
    if not arity or declared.lazy or declared.uses_world:
        raise ValueError(f"The function {name} must take one or more numbers, and nothing else.")
    if name in BUILT_IN:
        name = f"my_{name}"  # So that a printed `log` always means the built-in function.
    user_function = UserFunction(name, declared.function, arity)
    user_function.validate()
    return Primitive(name, user_function, (None,) * arity, None)
