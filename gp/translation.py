"""Translate a tree to a Python function, which runs as fast as hand-written code.

The function is compiled from an AST and not from text, so a user's names are never parsed as code.
"""

import ast
import functools
from types import FunctionType
from typing import Any

import numpy as np

from .ast_writers import LOCATION, PythonWriter, find_operator, make_call_template, make_parameters
from .grammar import NODE, Grammar
from .interpreter import build_evaluator
from .primitives import BoundVariable, Constants, Frame, Primitive
from .structure import Nodes


class Translator(PythonWriter):
    """Translates the trees of one grammar to functions.

    Attributes
    ----------
    is_hot : bool
        Whether a program of this grammar has been called often enough to repay its translation.
        Later programs are then translated on their first call.
    """

    def __init__(self, grammar: Grammar) -> None:
        super().__init__(grammar, reserved_names=["None", "True", "False"])
        self.is_hot = False
        self.namespace: dict[str, Any] = {}
        self.parameters = make_parameters(self.input_names.values())
        # All names are allocated now, since threads may share a translator.
        self.templates = {
            opcode: self.make_template(symbol)
            for opcode, symbol in enumerate(grammar.symbols)
            if not isinstance(symbol, BoundVariable | Constants | Frame)
        }
        # A user's `return a + b` is inlined as `+`, but a reload can replace the function's code.
        self.guards = {
            opcode: self._make_guard(symbol.function)
            for opcode, symbol in enumerate(grammar.symbols)
            if isinstance(symbol, Primitive) and find_operator(symbol)
            if isinstance(symbol.function, FunctionType)
        }
        fallback_name = self.bind_value(self._interpret_tree, "interpret")
        self.fallback = make_call_template(fallback_name, self.input_names.values())

    def bind_value(self, value: Any, preferred_name: str) -> str:
        name = self.allocate_name(preferred_name)
        self.namespace[name] = value
        return name

    def translate_tree(self, nodes: Nodes) -> FunctionType:
        """Return a function of the program's inputs that evaluates the tree `nodes`.

        It falls back to the interpreter if the code of an inlined primitive has changed.
        """
        definitions = self.build_definitions(nodes, self.parameters)
        guards = [self.guards[opcode] for opcode in self.guards.keys() & nodes["op"].tolist()]
        if guards:
            is_stale = ast.BoolOp(ast.Or(), guards, **LOCATION) if len(guards) > 1 else guards[0]
            tree_bytes = ast.Constant(nodes.tobytes(), **LOCATION)
            fallback = ast.Return(self.fallback(tree_bytes), **LOCATION)
            definitions[-1].body.insert(0, ast.If(is_stale, [fallback], **LOCATION))
        # Python reads globals fastest from a shared namespace, but each program has its own ADFs.
        namespace = dict(self.namespace) if self.adf_names else self.namespace
        functions: dict[str, FunctionType] = {}
        exec(compile(ast.Module([*definitions]), "<program>", "exec"), namespace, functions)
        function = functions.pop(self.program_name)
        namespace.update(functions)
        return function

    def _make_guard(self, function: FunctionType) -> ast.expr:
        """Return an expression that is true once the code of `function` has been replaced."""
        function_name = self.bind_value(function, "function")
        code_name = self.bind_value(function.__code__, "code")
        return ast.parse(f"{function_name}.__code__ is not {code_name}", mode="eval").body

    def _interpret_tree(self, *args: Any) -> Any:
        *inputs, tree_bytes = args
        return build_evaluator(np.frombuffer(tree_bytes, NODE), self.grammar)(inputs)


def get_translator(grammar: Grammar) -> Translator:
    """Return the translator of `grammar`, cached by identity.

    An equal grammar may hold different callable objects, so it gets its own.
    """
    return _get_cached_translator(id(grammar), grammar)


@functools.lru_cache(maxsize=16)
def _get_cached_translator(grammar_id: int, grammar: Grammar) -> Translator:
    return Translator(grammar)
