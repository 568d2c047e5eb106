"""The reference interpreter. It defines the semantics that the faster backends must match."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

from .binding import check_variables
from .grammar import Grammar
from .primitives import Argument, BoundVariable, Call, Constants, Primitive, Terminal, Variable
from .structure import Nodes

type Evaluator = Callable[[Sequence[Any]], Any]
"""Computes a subtree's value from its scope: the world, if any, then variables or ADF arguments,
and then the parameters that higher-order primitives have bound."""
type TraceCallback = Callable[[int], object]

_get_world: Evaluator = itemgetter(0)


class StepLimitError(RuntimeError):
    """Raised by a program that exceeds the ``max_steps`` of its `Trees`."""


class _StepCounter(threading.local):
    """The steps that remain of `max_steps`, in each thread's current call of one program."""

    def __init__(self, max_steps: int) -> None:
        self.max_steps = max_steps
        self.remaining_steps = max_steps

    def evaluate_root(self, root: Evaluator, scope: Sequence[Any]) -> Any:
        self.remaining_steps = self.max_steps
        return root(scope)

    def evaluate_argument(self, argument: Evaluator, scope: Sequence[Any]) -> Any:
        self.remaining_steps -= 1
        if self.remaining_steps < 0:
            raise StepLimitError(
                f"The program exceeded max_steps={self.max_steps}. To give such a call a default "
                "value, use program.attempt(default, *inputs)."
            )
        return argument(scope)


def build_evaluator(
    nodes: Nodes, grammar: Grammar, callback: TraceCallback | None = None
) -> Evaluator:
    """Return a closure that evaluates the tree `nodes` of `grammar` on a sequence of inputs.

    `callback` receives a node's index whenever control enters or returns to that node's function.
    """
    check_variables(nodes, grammar)
    tree = nodes.tolist()
    adf_roots, result_root = grammar.find_branches(nodes)
    evaluators: list[Any] = [None] * len(tree)
    counter = None if grammar.max_steps is None else _StepCounter(grammar.max_steps)
    for node in reversed(range(len(tree))):
        opcode, size, value = tree[node]
        symbol = grammar.symbols[opcode]
        children = []
        child = node + 1
        while child < node + size:
            children.append(evaluators[child])
            child += tree[child][1]
        function: Callable[..., Any]
        if isinstance(symbol, Variable):
            function = itemgetter(grammar.input_indices[symbol.name])
        elif isinstance(symbol, Primitive):
            function = symbol.function
            if symbol.lazy:
                if counter:
                    children = [partial(counter.evaluate_argument, child) for child in children]
                children = [_make_lazy(child, callback, node) for child in children]
            if symbol.uses_world:
                children.insert(0, _get_world)
        elif isinstance(symbol, Constants):
            function = _make_constant(grammar.constant_types[opcode](value))
        elif isinstance(symbol, Terminal):
            function = _make_constant(symbol.value)
        elif isinstance(symbol, Argument):
            function = itemgetter(grammar.uses_world + symbol.position)
        elif isinstance(symbol, BoundVariable):
            function = itemgetter(-1 - symbol.index)
        elif isinstance(symbol, Call):
            function = partial(_call_adf, evaluators, adf_roots[symbol.name])
            if grammar.uses_world:
                children.insert(0, _get_world)
        else:
            continue  # A frame node only holds branches, and is never evaluated.
        if callback is not None:
            function = partial(_call_traced, callback, node, function)
        is_call = isinstance(symbol, (Primitive, Call))
        evaluators[node] = _make_call(function, children) if is_call else function
    root: Evaluator = evaluators[result_root]
    return partial(counter.evaluate_root, root) if counter else root


def _make_call(function: Callable[..., Any], children: list[Evaluator]) -> Evaluator:
    match children:  # The common arities are twice as fast without a list.
        case [left, right]:
            return lambda scope: function(left(scope), right(scope))
        case [operand]:
            return lambda scope: function(operand(scope))
    return lambda scope: function(*[child(scope) for child in children])


def _make_lazy(child: Evaluator, callback: TraceCallback | None, parent: int) -> Evaluator:
    """Return an evaluator whose value is a thunk for `child`."""

    def evaluate_child(scope: Sequence[Any], *parameters: Any) -> Any:
        value = child((*scope, *parameters) if parameters else scope)
        if callback is not None:
            callback(parent)
        return value

    return lambda scope: partial(evaluate_child, scope)


def _make_constant(value: Any) -> Evaluator:
    return lambda scope: value


def _call_adf(evaluators: list[Evaluator], root: int, *scope: Any) -> Any:
    return evaluators[root](scope)


def _call_traced(callback: TraceCallback, node: int, function: Any, *args: Any) -> Any:
    callback(node)
    return function(*args)
