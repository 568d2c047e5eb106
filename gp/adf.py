"""Koza's automatically defined functions (ADFs), implemented with types.

A program is ``(PROGRAM (DEFINE-F body) ... (RESULT body))``. Each branch has its own copy of every
type and symbol. A type-preserving operator therefore keeps that structure, and moves subtrees only
between corresponding branches, which is Koza's structure-preserving crossover.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evolvent.ga.support.checks import check_count

from .grammar import BranchType, Grammar
from .primitives import (
    Argument,
    Call,
    Frame,
    Symbol,
    Variable,
    check_name,
    get_argument_types,
    map_types,
)

FRAME_DEPTH = 2
"""The depth of a branch's body: it is below ``PROGRAM`` and the branch's own node."""


@dataclass(frozen=True)
class ADF:
    """An automatically defined function, whose body evolves with the program that calls it.

    List it among the primitives. The body can use the parameters ``ARG0``, ``ARG1`` and so on, the
    ADFs listed before this one, and all the primitives except the variables. Arguments are
    evaluated before the call.

    Parameters
    ----------
    name : str
    takes : int or sequence of types
        The arity, or the type of each argument.
    returns : type, optional
        By default, the return type of the program.

    Examples
    --------
    >>> from operator import mul
    >>> from evolvent.gp import Trees
    >>> trees = Trees([mul, "x", ADF("F", 1)])
    >>> trees.parse("(PROGRAM (DEFINE-F (mul ARG0 ARG0)) (RESULT (F (F x))))")(2)
    16
    """

    name: str
    takes: int | Sequence[Any]
    returns: Any = None

    def __post_init__(self) -> None:
        check_name(self.name)
        if not isinstance(self.takes, Sequence):
            check_count(0, takes=self.takes)

    @property
    def call(self) -> Call:
        """The symbol that calls this function."""
        takes = tuple(self.takes) if isinstance(self.takes, Sequence) else (None,) * self.takes
        return Call(self.name, takes, self.returns)


def build_adf_grammar(symbols: Sequence[Symbol], adfs: Sequence[ADF], returns: Any) -> Grammar:
    """Return the grammar of programs of type `returns` that use `symbols` and define `adfs`."""
    names = [adf.name for adf in adfs]
    if len(set(names)) < len(names):
        raise ValueError(f"Two ADFs have the same name: {names}.")
    flat_grammar = Grammar.from_symbols([*symbols, *(adf.call for adf in adfs)], returns)
    symbols = flat_grammar.symbols[: len(symbols)]
    calls = list(flat_grammar.adfs.values())
    returns = flat_grammar.returns

    non_variables: list[Symbol] = [s for s in symbols if not isinstance(s, Variable)]
    branches: list[tuple[str, Any, list[Symbol]]] = []
    for index, call in enumerate(calls):
        arguments = [
            Argument(name, call.takes[position], call.name, position)
            for position, name in enumerate(call.parameter_names)
        ]
        body_symbols = [*non_variables, *calls[:index], *arguments]
        branches.append((f"DEFINE-{call.name}", call.returns, body_symbols))
    branches.append(("RESULT", returns, [*symbols, *calls]))

    branch_names = tuple(name for name, *_ in branches)
    all_symbols: list[Symbol] = [Frame("PROGRAM", branch_names, "PROGRAM")]
    for name, body_type, body_symbols in branches:
        all_symbols.append(Frame(name, (BranchType(body_type or returns, name),), name))
        local_symbols = [_copy_to_branch(symbol, name, returns) for symbol in body_symbols]
        all_symbols += _drop_unusable(local_symbols)
    return Grammar.from_symbols(all_symbols, "PROGRAM")


def _copy_to_branch(symbol: Symbol, branch: str, default_type: Any) -> Symbol:
    return map_types(symbol, lambda type_: BranchType(type_ or default_type, branch))


def _drop_unusable(symbols: list[Symbol]) -> list[Symbol]:
    """Drop the functions with an argument type that only the program's variables could supply."""
    usable: list[Symbol] = []
    for _ in symbols:
        feasible_types = {symbol.returns for symbol in usable}
        usable = [s for s in symbols if feasible_types.issuperset(get_argument_types(s))]
    return usable
