"""Parse a program from its S-expression."""

import difflib
import re
from typing import Any

import numpy as np

from .builder import TreeBuilder
from .grammar import NODE, BranchType, Grammar, format_type, get_base_type
from .primitives import Terminal, parse_finite_number
from .structure import Nodes

_UNMATCHED_PARENTHESIS = "unmatched ')'."
_MAX_QUOTED_LENGTH = 40


class ProgramError(ValueError):
    """A syntax or type error in program text.

    Attributes
    ----------
    cause : str
        The description of the error.
    position : int
        The character at which it was found, counted from 1.
    """

    def __init__(self, cause: str, position: int) -> None:
        super().__init__(cause, position)
        self.cause = cause
        self.position = position

    def __str__(self) -> str:
        return f"At character {self.position}: {self.cause}"


def parse_tree(text: str, builder: TreeBuilder, type_id: int = 0) -> Nodes:
    """Return the nodes of the S-expression `text`, or raise `ProgramError`.

    The tree must be well typed, within the limits of `builder`, and of the type `type_id`, which
    by default is that of a complete program.
    """
    return _Parser(text, builder).parse_program(type_id)


class _Parser:
    """A recursive-descent parser. A token is its text and its position."""

    def __init__(self, text: str, builder: TreeBuilder) -> None:
        self.builder = builder
        self.end_position = len(text.rstrip()) + 1
        matches = re.finditer(r"[()]|[^\s()]+", text)
        self.tokens = ((match[0], match.start() + 1) for match in matches)
        self.nodes: list[list[Any]] = []

    def parse_program(self, type_id: int) -> Nodes:
        token, position = self._read_token(0)
        self._parse_subtree(token, position, type_id, 0)
        if trailing := next(self.tokens, None):
            token, position = trailing
            cause = _UNMATCHED_PARENTHESIS if token == ")" else "unexpected text after the program."
            raise ProgramError(cause, position)
        return np.array(list(map(tuple, self.nodes)), NODE)

    def _read_token(self, open_count: int) -> tuple[str, int]:
        if token := next(self.tokens, None):
            return token
        if open_count:
            raise ProgramError(f"the text ends with {open_count} unclosed '('.", self.end_position)
        raise ProgramError("the text contains no program.", self.end_position)

    def _parse_subtree(self, token: str, position: int, type_id: int, depth: int) -> None:
        grammar = self.builder.grammar
        is_call = token == "("
        if is_call:
            token, position = self._read_token(depth + 1)
        if token in ("(", ")"):
            cause = "a name must follow '('." if is_call else _UNMATCHED_PARENTHESIS
            raise ProgramError(cause, position)
        self._check_limits(position, depth)
        opcode = _find_opcode(token, position, type_id, grammar)
        root = len(self.nodes)
        self.nodes.append([opcode, 0, float(token) if opcode in grammar.constants else 0.0])

        arity = grammar.tables.arity[opcode]
        expected = f"{token} takes {arity} {'argument' if arity == 1 else 'arguments'}"
        argument_count = 0
        while is_call:
            child_token, child_position = self._read_token(depth + 1)
            if child_token == ")":
                break
            if argument_count == arity:
                raise ProgramError(f"{expected}, but has more.", position)
            child_type_id = grammar.tables.argument_types[opcode, argument_count]
            self._parse_subtree(child_token, child_position, child_type_id, depth + 1)
            argument_count += 1
        if argument_count < arity:
            raise ProgramError(f"{expected}, but has {argument_count}.", position)
        self.nodes[root][1] = len(self.nodes) - root

    def _check_limits(self, position: int, depth: int) -> None:
        max_depth = self.builder.max_depth
        max_size = self.builder.max_size
        if depth > max_depth:
            raise ProgramError(f"the program exceeds the depth limit of {max_depth}.", position)
        if len(self.nodes) == max_size:
            raise ProgramError(f"the program exceeds the size limit of {max_size} nodes.", position)


def _find_opcode(name: str, position: int, type_id: int, grammar: Grammar) -> int:
    candidates = [opcode for opcode, symbol in enumerate(grammar.symbols) if symbol.name == name]
    number = parse_finite_number(name)
    if number is not None:
        candidates += [
            opcode
            for opcode, constants in grammar.constants.items()
            if number.is_integer() or not constants.whole
        ]
        candidates += [
            opcode
            for opcode, symbol in enumerate(grammar.symbols)
            if isinstance(symbol, Terminal) and symbol.value == number
        ]
    for opcode in candidates:
        if grammar.tables.return_types[opcode] == type_id:
            return opcode
    if candidates:
        cause = _format_type_error(name, candidates, grammar.types[type_id], grammar)
    else:
        cause = _format_name_error(name[:_MAX_QUOTED_LENGTH], grammar)
    raise ProgramError(cause, position)


def _format_name_error(name: str, grammar: Grammar) -> str:
    names = {symbol.name.lower(): symbol.name for symbol in grammar.symbols}
    matches = difflib.get_close_matches(name.lower(), names, 1)
    hint = f"Did you mean {names[matches[0]]}?" if matches else f"Use {', '.join(names.values())}."
    return f"{name!r} is not a primitive. {hint}"


def _format_type_error(name: str, opcodes: list[int], expected_type: Any, grammar: Grammar) -> str:
    types = [grammar.types[type_id] for type_id in grammar.tables.return_types[opcodes]]
    if isinstance(expected_type, BranchType):
        branch = expected_type.branch
        types = [t for t in types if isinstance(t, BranchType) and t.branch == branch]
        if not types:
            return f"{name} cannot be used in {branch}."
    elif grammar.adfs:  # The type of a frame node is its name.
        return f"expected ({expected_type} ...)."
    actual = format_type(get_base_type(types[0]))
    expected = format_type(get_base_type(expected_type))
    return f"{name} returns {actual}, where {expected} is expected."
