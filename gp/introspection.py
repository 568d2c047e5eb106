"""Find the names that a Python function uses, and its source."""

import __future__

import ast
import dis
import functools
import inspect
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any


@functools.lru_cache(maxsize=1024)
def find_operands(code: CodeType, *opnames: str) -> tuple[str, ...]:
    """Return the distinct operands in `code` of the instructions `opnames`, such as LOAD_GLOBAL."""
    instructions = (
        instruction for nested in _walk_code(code) for instruction in dis.get_instructions(nested)
    )
    return tuple(dict.fromkeys(i.argval for i in instructions if i.opname in opnames))


def get_referenced_globals(function: FunctionType) -> dict[str, Any]:
    """Return the defined globals and built-ins that `function` reads, by name."""
    values = {}
    for name in find_operands(function.__code__, "LOAD_GLOBAL"):
        with suppress(NameError):
            values[name] = eval(name, function.__globals__)  # This also resolves a lazy import.
    return values


def find_definition(function: FunctionType) -> ast.FunctionDef | None:
    """Return the source of `function` as a ``def`` node, or None if it is missing or stale."""
    code = function.__code__
    try:
        module = ast.parse("".join(inspect.findsource(function)[0]))
    except OSError, SyntaxError:
        return None
    matches = [node for node in ast.walk(module) if _is_source_of(node, code)]
    if not matches or not _is_source_current(module, code):
        return None
    node = matches[-1]  # The innermost of nested lambdas.
    if isinstance(node, ast.Lambda):
        return ast.FunctionDef("f", node.args, [ast.Return(node.body)], lineno=1, col_offset=0)
    assert isinstance(node, ast.FunctionDef)
    return node


def _walk_code(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and that of its nested functions, except annotation functions."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and constant.co_name != "__annotate__":
            yield from _walk_code(constant)


def _is_source_current(module: ast.Module, code: CodeType) -> bool:
    """Return whether compiling `module` still produces `code`."""
    flags = code.co_flags & __future__.annotations.compiler_flag
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    # A notebook compiles each statement separately.
    statements = [ast.Module([statement], []) for statement in module.body]
    return any(
        code in _walk_code(compile(unit, "", "exec", flags, dont_inherit=True))
        for unit in (module, *statements)
    )


def _is_source_of(node: ast.AST, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        return (node.name, first_line) == (code.co_name, code.co_firstlineno)
    if not isinstance(node, ast.Lambda) or code.co_name != "<lambda>":
        return False
    start = (node.body.lineno, node.body.col_offset)
    end = (node.body.end_lineno or 0, node.body.end_col_offset or 0)
    return node.lineno == code.co_firstlineno and all(
        start <= (line or 0, column or 0) and (end_line or 0, end_column) <= end
        for line, end_line, column, end_column in code.co_positions()
        if end_column
    )
