"""The symbols of a primitive set: functions, variables and constants.

A checkpoint identifies a primitive set by a hash that covers the class and field names of its
symbols, so renaming one invalidates saved checkpoints.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from evolvent.ga.genomes import Floats

from .signatures import (
    check_arity,
    get_signature,
    infer_arity,
    resolve_annotation,
    resolve_parameter_types,
)

WORLD_PARAMETER = "world"
MAX_BOUND_VARIABLES = 3
"""A tree can read this many of the innermost parameters in scope."""
_NUMBER_PATTERN = r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?"


@dataclass(frozen=True)
class Primitive:
    """A function that programs can call, as returned by `primitive`.

    `takes` holds the argument types and `returns` the return type. A type of None denotes the
    return type of the program.
    """

    name: str
    function: Callable[..., Any]
    takes: tuple[Any, ...]
    returns: Any
    lazy: bool = False
    uses_world: bool = False


@dataclass(frozen=True)
class HigherOrder(Primitive):
    """A lazy primitive that passes values to its children.

    `binds` holds, for each child, the types of the parameters that it adds to that child's scope.
    """

    binds: tuple[tuple[Any, ...], ...] = ()


@dataclass(frozen=True)
class BoundVariable:
    """A leaf that reads the parameter at `index`, counted from the innermost one in scope."""

    name: str
    returns: Any
    index: int


@dataclass(frozen=True)
class Variable:
    """An input of the program. Inputs are passed in the order of the primitive set.

    Parameters
    ----------
    name : str
    returns : type, optional
        The variable's type. By default, the return type of the program.
    """

    name: str
    returns: Any = None


@dataclass(frozen=True)
class Constants:
    """Koza's ephemeral random constants: each new leaf draws a uniform random value.

    Parameters
    ----------
    low, high : int or float
        Inclusive bounds. The values are integers if both bounds are.
    returns : type, optional
        By default, the type of the bounds, if another primitive uses it.
    """

    low: float
    high: float
    returns: Any = None
    # Whether the values are integers. As a field, it makes (0, 1) differ from (0.0, 1.0).
    whole: bool = field(init=False, repr=False)

    def __post_init__(self) -> None:
        is_integer = isinstance(self.low, Integral) and isinstance(self.high, Integral)
        object.__setattr__(self, "whole", is_integer)
        if not (math.isfinite(self.high - self.low) and self.low <= self.high):
            raise ValueError(
                f"Constants needs finite bounds with low <= high, not low={self.low}, "
                f"high={self.high}."
            )

    @property
    def name(self) -> str:
        """The name of these leaves in error messages."""
        return "a number"

    def get_value_type(self, grammar_type: Any) -> type:
        """Return the Python class of the values, for leaves of type `grammar_type`."""
        if grammar_type is bool and self.whole and 0 <= self.low <= self.high <= 1:
            return bool
        return int if self.whole and grammar_type is not float else float

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Return an array of `count` values drawn with `rng`."""
        if self.whole:
            return rng.integers(int(self.low), int(self.high) + 1, count).astype(np.float64)
        return rng.uniform(self.low, self.high, count)


@dataclass(frozen=True)
class Terminal:
    """A leaf with a fixed value. A primitive set can list the bare value, unless it needs a name.

    Parameters
    ----------
    value : int, float, bool, str or list
        A bare string would name a variable, so text needs this class.
    name : str, optional
        The name in program text. By default, the value's literal, with spaces and parentheses
        escaped.
    returns : type, optional
        By default, the type of the value, if another primitive uses it.

    Examples
    --------
    >>> from evolvent.gp import Trees
    >>> Trees([math.cos, Terminal(math.pi, "pi")]).parse("(cos pi)")()
    -1.0
    """

    value: Any
    name: str = ""
    returns: Any = None
    # The repr of the value. As a field, it makes 1 differ from 1.0.
    exact: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.value, str | list):
            literal = re.sub(r"[ ()]", lambda match: rf"\x{ord(match[0]):x}", repr(self.value))
            object.__setattr__(self, "name", self.name or literal)
        elif not isinstance(self.value, Real | np.bool_):
            raise ValueError(
                f"{self.value!r:.60} is not a function, a variable name, a number or "
                "Constants(low, high). For another fixed value, list a function that returns it."
            )
        if self.name not in ("", str(self.value)):
            check_name(self.name)
        object.__setattr__(self, "name", self.name or str(self.value))
        object.__setattr__(self, "exact", repr(self.value))


@dataclass(frozen=True)
class Call:
    """A call of the automatically defined function (ADF) `name`."""

    name: str
    takes: tuple[Any, ...]
    returns: Any

    @property
    def parameter_names(self) -> list[str]:
        """The names of the ADF's parameters in its body."""
        return [f"ARG{index}" for index in range(len(self.takes))]


@dataclass(frozen=True)
class Argument:
    """A leaf in the body of the ADF named `adf`, which reads the argument at `position`."""

    name: str
    returns: Any
    adf: str
    position: int


@dataclass(frozen=True)
class Frame:
    """A structural node of a program with ADFs: ``PROGRAM``, ``DEFINE-F`` or ``RESULT``."""

    name: str
    takes: tuple[Any, ...]
    returns: Any


Symbol = Primitive | Variable | Constants | Terminal | Call | Argument | Frame | BoundVariable


def primitive(
    function: Callable[..., Any],
    name: str | None = None,
    *,
    takes: int | Sequence[Any] | None = None,
    returns: Any = None,
) -> Primitive:
    """Wrap a function as a primitive, with an explicit name, arity or types.

    `Trees` wraps plain functions itself, so call this only to override what it infers.

    Parameters
    ----------
    function : callable
        Its arguments are evaluated before the call, unless it is `lazy`. A first parameter named
        ``world`` receives the program's environment, and is not a child node.
    name : str, optional
        The name in program text. By default, the function's name.
    takes : int or sequence of types, optional
        The arity, or the type of each argument. By default there is one argument for each required
        parameter, with the type of its annotation.
    returns : type, optional
        By default, the return annotation.

    Returns
    -------
    primitive
        An entry for the ``primitives`` of `Trees`.

    Examples
    --------
    >>> from evolvent.gp import Trees
    >>> Trees([primitive(max, takes=2), "x", 0]).parse("(max x 0)")(-3)
    0
    """
    if not callable(function):
        raise ValueError(f"function must be callable, not {function!r:.60}.")
    name = name or getattr(function, "__name__", repr(function))
    is_lazy = getattr(function, "is_lazy", False)
    signature = get_signature(function)
    parameters = list(signature.parameters.values())
    for parameter in parameters:
        if parameter.kind is parameter.KEYWORD_ONLY and parameter.default is parameter.empty:
            raise ValueError(
                f"The keyword-only parameter {parameter.name} of {name} needs a default value."
            )
    positional = [p for p in parameters if p.kind < p.KEYWORD_ONLY]
    uses_world = any(p.name == WORLD_PARAMETER and p.default is p.empty for p in positional[:1])
    if uses_world:
        positional = positional[1:]
    binds: list[tuple[Any, ...]] = []
    if isinstance(takes, Sequence):
        check_arity(name, positional, len(takes))
    else:
        arity = infer_arity(function, name, positional) if takes is None else takes
        check_arity(name, positional, arity)
        # Extra arguments take the annotation of *args, which is the last parameter.
        annotations = [positional[min(i, len(positional) - 1)].annotation for i in range(arity)]
        takes = [resolve_annotation(annotation, function, is_lazy) for annotation in annotations]
        binds = [resolve_parameter_types(annotation, function) for annotation in annotations]
    if returns is None:
        returns = resolve_annotation(signature.return_annotation, function)
    if is_lazy and any(binds):
        return HigherOrder(name, function, tuple(takes), returns, True, uses_world, tuple(binds))
    return Primitive(name, function, tuple(takes), returns, is_lazy, uses_world)


def lazy[F: Callable[..., Any]](function: F) -> F:
    """Mark `function` as receiving its arguments unevaluated, and return it.

    An argument of type T is a thunk, annotated ``Callable[[], T]``. The function may call it any
    number of times, but only until it returns. An argument annotated ``Callable[[A], T]`` is called
    with a value, which its subtree reads as the bound variable ``$0``.

    Examples
    --------
    >>> from evolvent.gp import Trees
    >>> @lazy
    ... def IF(condition, then, otherwise):
    ...     return then() if condition() else otherwise()
    >>> def invert(x):
    ...     return 1 / x
    >>> Trees([IF, invert, "x"]).parse("(IF x (invert x) x)")(0)
    0
    """
    vars(function)["is_lazy"] = True
    return function


def get_argument_types(symbol: Symbol) -> tuple[Any, ...]:
    """Return the types of the children of `symbol`. A leaf has none."""
    return symbol.takes if isinstance(symbol, Primitive | Call | Frame) else ()


def get_parameter_types(symbol: Symbol) -> tuple[tuple[Any, ...], ...]:
    """Return, for each child of `symbol`, the types of the parameters that are bound in it."""
    if isinstance(symbol, HigherOrder):
        return symbol.binds
    return ((),) * len(get_argument_types(symbol))


def map_types(symbol: Symbol, transform: Callable[[Any], Any]) -> Symbol:
    """Return a copy of `symbol` with `transform` applied to its argument and return types."""
    if isinstance(symbol, Primitive | Call | Frame):
        symbol = replace(symbol, takes=tuple(map(transform, symbol.takes)))
    if isinstance(symbol, HigherOrder):
        binds = tuple(tuple(map(transform, types)) for types in symbol.binds)
        symbol = replace(symbol, binds=binds)
    return replace(symbol, returns=transform(symbol.returns))


def to_symbol(entry: Symbol | Callable[..., Any] | str | float) -> Symbol:
    """Return the symbol for an `entry` of a primitive set, in which a string names a variable."""
    if isinstance(entry, str):
        entry = Variable(entry)
    elif isinstance(entry, list):
        raise ValueError(
            f"{entry!r:.60} is not a function, a variable name, a number or Constants(low, high). "
            "Unpack a list of primitives with *, and wrap a fixed list in Terminal."
        )
    elif not isinstance(entry, Symbol):
        entry = primitive(entry) if callable(entry) else Terminal(entry)
    if not isinstance(entry, Constants | Terminal):
        check_name(entry.name)
    return entry


def check_name(name: str) -> None:
    """Raise `ValueError` unless `name` is a valid symbol name in program text."""
    if (
        not re.fullmatch(r"[^\s()]+", name)
        or parse_finite_number(name) is not None
        or name == "<lambda>"
    ):
        raise ValueError(
            f"{name!r} is not a valid name in program text: a name has no spaces or parentheses "
            "and is not a number. Use primitive(function, name) to rename a function."
        )


def parse_finite_number(text: str) -> float | None:
    """Return the value of `text` if it is a finite decimal literal, and otherwise None."""
    is_literal = re.fullmatch(_NUMBER_PATTERN, text)
    return float(text) if is_literal and math.isfinite(float(text)) else None
