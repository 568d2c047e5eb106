"""Convert a tree to a Python AST, which `ast` compiles or prints with the right parentheses."""

import ast
import functools
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

import numpy as np

from .binding import check_variables, count_parameters
from .grammar import MAX_TREE_DEPTH, Grammar
from .primitives import (
    Argument,
    BoundVariable,
    Call,
    HigherOrder,
    Primitive,
    Symbol,
    Terminal,
    Variable,
)
from .structure import Nodes

type Template = Callable[..., ast.expr]
"""Builds the expression for a symbol from the expressions for its children."""

LOCATION: dict[str, Any] = {"lineno": 1, "col_offset": 0}
"""`compile` requires a source location on every AST node."""

_OPERATORS = {
    "a + b": (operator.add, np.add),
    "a - b": (operator.sub, np.subtract),
    "a * b": (operator.mul, np.multiply),
    "a / b": (operator.truediv, np.divide),
    "a // b": (operator.floordiv, np.floor_divide),
    "a % b": (operator.mod, np.mod),
    "a ** b": (operator.pow, np.power),
    "a << b": (operator.lshift, np.left_shift),
    "a >> b": (operator.rshift, np.right_shift),
    "a & b": (operator.and_, np.bitwise_and),
    "a ^ b": (operator.xor, np.bitwise_xor),
    "a | b": (operator.or_, np.bitwise_or),
    "a < b": (operator.lt, np.less),
    "a <= b": (operator.le, np.less_equal),
    "a > b": (operator.gt, np.greater),
    "a >= b": (operator.ge, np.greater_equal),
    "a == b": (operator.eq, np.equal),
    "a != b": (operator.ne, np.not_equal),
    "-a": (operator.neg, np.negative),
    "~a": (operator.invert, np.invert),
    "not a": (operator.not_, np.logical_not),
}


def find_operator(primitive: Primitive) -> str | None:
    """Return the operator expression, such as ``"a + b"``, that equals `primitive`, or None."""
    if primitive.lazy or primitive.uses_world:
        return None
    function = primitive.function
    arity = len(primitive.takes)
    is_comparable = isinstance(function, FunctionType) and function.__code__.co_argcount == arity
    for source, (built_in, ufunc) in _OPERATORS.items():
        is_same_code = is_comparable and function.__code__.co_code == _compile_operator(source)
        if arity == ufunc.nin and (function is built_in or is_same_code):
            return source
    return None


def make_call_template(name: str, leading_names: Iterable[str] = ()) -> Template:
    """Return the template that calls `name` on the variables `leading_names`, then the children."""
    function, *leading = (ast.Name(word, **LOCATION) for word in (name, *leading_names))
    return lambda *children: ast.Call(function, [*leading, *children], [], **LOCATION)


def make_parameters(names: Iterable[str]) -> ast.arguments:
    """Return the AST of a parameter list with these `names`."""
    return ast.arguments(args=[ast.arg(name, **LOCATION) for name in names])


@functools.cache
def _compile_operator(source: str) -> bytes:
    """Return the bytecode of a function whose whole body is ``return <source>``."""
    return bytes(eval(f"lambda a, b: {source}").__code__.co_code)


def _make_operator_template(source: str) -> Template:
    match ast.parse(source, mode="eval").body:
        case ast.BinOp(op=binary):
            return lambda a, b: ast.BinOp(a, binary, b, **LOCATION)
        case ast.Compare(ops=comparisons):
            return lambda a, b: ast.Compare(a, comparisons, [b], **LOCATION)
        case ast.UnaryOp(op=unary):
            return lambda a: ast.UnaryOp(unary, a, **LOCATION)
    raise ValueError(f"source must be an operator expression, not {source!r}.")


def _make_leaf_template(expression: ast.expr) -> Template:
    return lambda: expression


def _make_name_template(name: str) -> Template:
    return _make_leaf_template(ast.Name(name, **LOCATION))


def _make_literal(value: float) -> ast.expr:
    if math.copysign(1, value) < 0:  # A negative Constant would get no parentheses in (-1) ** x.
        return ast.UnaryOp(ast.USub(), ast.Constant(-value, **LOCATION), **LOCATION)
    return ast.Constant(value, **LOCATION)


class TreeWriter(ABC):
    """Converts the trees of one grammar to expressions."""

    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self.arity = grammar.tables.arity.tolist()
        self.templates: dict[int, Template] = {}
        binding = grammar.binding_tables
        max_count = MAX_TREE_DEPTH * binding.parameter_types.shape[2] if binding else 0
        # The names of the bound variables, from the outermost parameter inwards.
        self.bound_names = [f"v{level}" for level in range(max_count)]

    @abstractmethod
    def make_template(self, symbol: Symbol) -> Template:
        """Return the template for `symbol`, which is not a random constant or a bound variable."""

    def build_expression(self, nodes: Nodes, root: int) -> ast.expr:
        """Return the expression for the subtree of `nodes` at the index `root`."""
        stack: list[ast.expr] = []
        templates = self.templates
        arity = self.arity
        constant_types = self.grammar.constant_types
        subtree = nodes[root : root + nodes["size"][root]]
        check_variables(subtree, self.grammar)
        levels = count_parameters(subtree, self.grammar) if self.bound_names else []
        for opcode, _, value in subtree[::-1].tolist():
            level = levels.pop() if levels else 0
            symbol = self.grammar.symbols[opcode]
            if opcode in constant_types:
                stack.append(_make_literal(constant_types[opcode](value)))
                continue
            if isinstance(symbol, BoundVariable):
                stack.append(ast.Name(self.bound_names[level - 1 - symbol.index], **LOCATION))
                continue
            if opcode not in templates:
                templates[opcode] = self.make_template(symbol)
            start = len(stack) - arity[opcode]  # The first child is on top of the stack.
            children = stack[start:][::-1]
            if isinstance(symbol, HigherOrder):
                for slot, types in enumerate(symbol.binds):
                    parameters = make_parameters(self.bound_names[level : level + len(types)])
                    children[slot] = ast.Lambda(parameters, children[slot], **LOCATION)
            stack[start:] = [templates[opcode](*children)]
        return stack[0]


class InfixWriter(TreeWriter):
    """Writes text for display. Names are unchanged, and NumPy's arithmetic becomes operators."""

    def make_template(self, symbol: Symbol) -> Template:
        if isinstance(symbol, Terminal) and isinstance(symbol.value, str | list):
            return _make_name_template(repr(symbol.value))
        if isinstance(symbol, Terminal) and symbol.name == str(symbol.value):
            return _make_leaf_template(_make_literal(np.asarray(symbol.value).item()))
        if not isinstance(symbol, Primitive | Call) or not symbol.takes:
            return _make_name_template(symbol.name)
        if isinstance(symbol, Primitive):
            equivalent = find_operator(symbol)
            for source, (_, ufunc) in _OPERATORS.items():
                matches_name = source == f"a {symbol.name} b" and len(symbol.takes) == 2
                matches_function = source == equivalent or symbol.function is ufunc
                if matches_function or (matches_name and not equivalent):
                    return _make_operator_template(source)
        return make_call_template(symbol.name)

    def format_tree(self, nodes: Nodes) -> str:
        """Return a line for each ADF of the tree `nodes`, and then one for its result."""
        adf_roots, result_root = self.grammar.find_branches(nodes)
        lines = []
        for name, root in adf_roots.items():
            parameters = ", ".join(self.grammar.adfs[name].parameter_names)
            body = ast.unparse(self.build_expression(nodes, root))
            lines.append(f"{name}({parameters}) = {body}")
        lines.append(ast.unparse(self.build_expression(nodes, result_root)))
        return "\n".join(lines)


class PythonWriter(TreeWriter):
    """Writes executable Python that equals the program. A subclass binds the primitives."""

    def __init__(self, grammar: Grammar, reserved_names: Iterable[str]) -> None:
        super().__init__(grammar)
        self.used_names = {"__debug__", *reserved_names}
        self.input_names = {name: self.allocate_name(name) for name in grammar.inputs}
        self.world_names = list(self.input_names.values())[:1] if grammar.uses_world else []
        self.program_name = self.allocate_name("program")
        self.adf_names = {name: self.allocate_name(name) for name in grammar.adfs}
        parameters = sorted({name for adf in grammar.adfs.values() for name in adf.parameter_names})
        self.parameter_names = {name: self.allocate_name(name) for name in parameters}
        self.bound_names = list(map(self.allocate_name, self.bound_names))

    @abstractmethod
    def bind_value(self, value: Any, preferred_name: str) -> str:
        """Make `value` available to the generated code, and return its identifier there."""

    def allocate_name(self, preferred_name: str, excluded: Iterable[str] = ()) -> str:
        """Return `preferred_name`, with a numeric suffix if it is in use or `excluded`."""
        name = preferred_name
        suffix = 1
        while name in self.used_names or name in excluded:
            suffix += 1
            name = f"{preferred_name}_{suffix}"
        self.used_names.add(name)
        return name

    def make_template(self, symbol: Symbol) -> Template:
        match symbol:
            case Variable():
                return _make_name_template(self.input_names[symbol.name])
            case Argument():
                return _make_name_template(self.parameter_names[symbol.name])
            case Terminal(value) if type(value) in (bool, int, float) and abs(value) < 1e300:
                return _make_leaf_template(_make_literal(value))
            case Terminal(str(text)):
                return _make_leaf_template(ast.Constant(text, **LOCATION))
            case Terminal():
                return _make_name_template(self.bind_value(symbol.value, symbol.name))
            case Call():
                return make_call_template(self.adf_names[symbol.name], self.world_names)
        assert isinstance(symbol, Primitive)
        if source := find_operator(symbol):
            return _make_operator_template(source)
        name = self.bind_value(symbol.function, symbol.name)
        call = make_call_template(name, self.world_names if symbol.uses_world else ())
        if not symbol.lazy or isinstance(symbol, HigherOrder):
            return call
        return lambda *children: call(
            *[ast.Lambda(make_parameters([]), child, **LOCATION) for child in children]
        )

    def build_definitions(self, nodes: Nodes, inputs: ast.arguments) -> list[ast.FunctionDef]:
        """Return a ``def`` for each ADF in `nodes`, then one for the program, taking `inputs`."""

        def define_function(name: str, parameters: ast.arguments, root: int) -> ast.FunctionDef:
            statement = ast.Return(self.build_expression(nodes, root), **LOCATION)
            return ast.FunctionDef(name, parameters, [statement], **LOCATION)

        adf_roots, result_root = self.grammar.find_branches(nodes)
        definitions = []
        for adf, root in adf_roots.items():
            names = [self.parameter_names[name] for name in self.grammar.adfs[adf].parameter_names]
            parameters = make_parameters(self.world_names + names)
            definitions.append(define_function(self.adf_names[adf], parameters, root))
        return [*definitions, define_function(self.program_name, inputs, result_root)]
