"""Write trees of the library as readable Python, by inlining each primitive's expression."""

import ast
import builtins
import itertools
import keyword
from collections.abc import Sequence
from typing import Any

from ..export import Exporter
from ..grammar import Grammar, format_type
from ..primitives import BoundVariable, Primitive, Terminal, Variable, get_parameter_types
from ..program import Program
from ..structure import list_children
from .idioms import apply_idioms, format_expression
from .library import LIBRARY
from .library.higher_order import iterate_while
from .patterns import get_definition, map_children, parse_expression

_IMPORTS = {
    "math": "import math\n",
    "reduce": "from functools import reduce\n",
    "accumulate": "from itertools import accumulate\n",
    "pairwise": "from itertools import pairwise\n",
}
_LIBRARY_NAMES = {name for function in LIBRARY for name in function.__code__.co_names}
_BUILT_INS = {"bool", "set", "tuple", *_LIBRARY_NAMES.intersection(dir(builtins))}
_RESERVED_NAMES = {*keyword.kwlist, *_IMPORTS, "program"}
_MAX_LINE_LENGTH = 88
_INPUT_NAMES = {int: "n", float: "number", bool: "flag", str: "text", list[str]: "texts"}


def write_module(
    programs: Sequence[Program],
    input_names: Sequence[str] | None,
    input_types: Sequence[Any],
    container: type | None,
) -> str:
    """Return the source of a module that defines ``program``.

    Parameters
    ----------
    programs : sequence of Program
        One for each output. Each takes the inputs, and then the outputs before its own.
    input_names : sequence of str, or None
        Any text, from which the parameters' names are made. By default they follow the types.
    input_types : sequence of types
    container : {tuple, list, None}
        What holds the outputs, or None for a single one.
    """
    exporter = Exporter(Grammar((), object))
    for name in _BUILT_INS:  # An exported function that uses one then needs no alias for it.
        exporter.bind_value(getattr(builtins, name), name)
    exporter.used_names |= _RESERVED_NAMES
    names = list(map(exporter.allocate_name, input_names or _make_input_names(input_types)))
    parameters = [
        f"{name}: {format_type(type_)}" for name, type_ in zip(names, input_types, strict=True)
    ]
    outputs = [exporter.allocate_name(f"output{index + 1}") for index in range(len(programs))]
    variables = names + outputs
    expressions = [
        apply_idioms(_TreeInliner(program, variables, exporter).inline_node(0))
        for program in programs
    ]
    output_types = [format_type(program.grammar.returns) for program in programs]
    if container is None:
        return_type = output_types[0]
        lines = _format_return(expressions[0])
    else:
        sources = map(format_expression, expressions)
        lines = [f"{name} = {source}" for name, source in zip(outputs, sources, strict=True)]
        if container is list:
            return_type = f"list[{' | '.join(dict.fromkeys(output_types))}]"
            lines.append(f"return [{', '.join(outputs)}]")
        else:
            return_type = f"tuple[{', '.join(output_types)}]"
            lines.append(f"return {', '.join(outputs)}{',' * (len(outputs) == 1)}")
    header = f"def program({', '.join(parameters)}) -> {return_type}:"
    return exporter.format_module(["\n    ".join([header, *lines]) + "\n"])


def _format_return(expression: ast.expr) -> list[str]:
    """Return the lines that return `expression`. A long conditional becomes ``if`` statements."""
    line = f"return {format_expression(expression)}"
    if not isinstance(expression, ast.IfExp) or len(f"    {line}") <= _MAX_LINE_LENGTH:
        return [line]
    lines = []
    while isinstance(expression, ast.IfExp):
        lines.append(f"if {format_expression(expression.test)}:")
        lines += [f"    {line}" for line in _format_return(expression.body)]
        expression = expression.orelse
    return [*lines, *_format_return(expression)]


def _make_input_names(types: Sequence[Any]) -> list[str]:
    if len(types) > 1 and set(types) <= {int, float}:
        return list("abcdefghmnpqr"[: len(types)])
    bases = [_INPUT_NAMES.get(type_, "values") for type_ in types]
    return [
        f"{base}{bases[: index + 1].count(base)}" if bases.count(base) > 1 else base
        for index, base in enumerate(bases)
    ]


class _TreeInliner:
    """Builds the expression of `program`, whose inputs are called `input_names`."""

    def __init__(self, program: Program, input_names: list[str], exporter: Exporter) -> None:
        self.program = program
        self.input_names = input_names
        self.exporter = exporter
        self.sizes = program.nodes["size"].tolist()
        self.symbols = [program.grammar.symbols[opcode] for opcode in program.nodes["op"]]
        # These are named first, so that no loop variable can shadow one.
        self.custom_names = {
            symbol.name: exporter.bind_value(symbol.function, symbol.name)
            for symbol in self.symbols
            if isinstance(symbol, Primitive) and symbol.function not in LIBRARY
        }

    def inline_node(self, node: int, scope: tuple[str, ...] = ()) -> ast.expr:
        """Return the expression at `node`, where `scope` names the parameters, outermost first."""
        grammar = self.program.grammar
        match self.symbols[node]:
            case Variable(name):
                return ast.Name(self.input_names[grammar.input_indices[name]])
            case BoundVariable(index=index):
                return ast.Name(scope[-1 - index])
            case Terminal(value):
                return parse_expression(repr(value))
            case Primitive(function=function) if function in LIBRARY:
                return self._inline_definition(node, scope)
            case Primitive(name):
                children = list_children(self.sizes, node)
                arguments = [self.inline_node(child, scope) for child in children]
                return ast.Call(ast.Name(self.custom_names[name]), arguments)
        return parse_expression(self.program.labels[node])

    def _inline_definition(self, node: int, scope: tuple[str, ...]) -> ast.expr:
        symbol = self.symbols[node]
        assert isinstance(symbol, Primitive)
        parameters, expression = get_definition(symbol.function)
        children = dict(zip(parameters, list_children(self.sizes, node), strict=True))
        loop_names: dict[str, str] = {}
        for part in ast.walk(expression):
            if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                loop_names[part.id] = self._choose_name(part.id, symbol, scope, loop_names)

        def inline(part: Any) -> Any:
            match part:
                case ast.Call(ast.Name(name), arguments) if name in children:
                    bound = [loop_names[argument.id] for argument in arguments]  # type: ignore[attr-defined]
                    return self.inline_node(children[name], (*scope, *bound))
                case ast.Name(name) if name in children and symbol.lazy:
                    return self._make_lambda(symbol, children[name], scope)
                case ast.Name(name) if name in children:
                    return self.inline_node(children[name], scope)
                case ast.Name(iterate_while.__name__ as name):
                    return ast.Name(self.exporter.bind_value(iterate_while, name))
                case ast.Name(name):
                    if name in _IMPORTS and _IMPORTS[name] not in self.exporter.imports:
                        self.exporter.imports.append(_IMPORTS[name])
                    return ast.Name(loop_names.get(name, name))
            return map_children(part, inline)

        result: ast.expr = inline(expression)
        return result

    def _make_lambda(self, symbol: Primitive, body: int, scope: tuple[str, ...]) -> ast.expr:
        """Return the function argument at the node `body`, which `symbol` passes on uncalled."""
        parameter_count = max(map(len, get_parameter_types(symbol)))
        names: dict[str, str] = {}
        for local in ("total", "x")[-parameter_count:]:
            names[local] = self._choose_name(local, symbol, scope, names)
        parameters = ast.arguments(args=list(map(ast.arg, names.values())))
        return ast.Lambda(parameters, self.inline_node(body, (*scope, *names.values())))

    def _choose_name(
        self, local: str, symbol: Primitive, scope: tuple[str, ...], chosen: dict[str, str]
    ) -> str:
        """Return a name that shadows nothing for the `local` variable of a library function."""
        item_type = [types for types in get_parameter_types(symbol) if types][-1][-1]
        if local == "i":
            candidates = ["i", "j", "k"]
        elif local == "total":
            candidates = ["total", "subtotal"]
        elif item_type is str:
            candidates = ["word", "part"] if list[str] in symbol.takes[:2] else ["char", "other"]
        else:
            candidates = ["x", "y", "z"]
        numbered = (f"{candidates[0]}{number}" for number in itertools.count(2))
        taken = {*self.exporter.used_names, *scope, *chosen.values()}
        return next(name for name in itertools.chain(candidates, numbered) if name not in taken)
