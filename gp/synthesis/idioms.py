"""Rewrite an inlined expression the way a programmer would write it, without changing its value."""

import ast
import operator
from typing import Any

from .patterns import fill_pattern, map_children, match_pattern, parse_expression

_REWRITES = {
    "a + -b": "a - b",
    "a - -b": "a + b",
    "a + float(b)": "a + b",
    "a - float(b)": "a - b",
    "a * float(b)": "a * b",
    "a / float(b)": "a / b",
    "float(a) / b": "a / b",
    "[a for a in b]": "list(b)",
    "sum(a for a in b)": "sum(b)",
    "not a == b": "a != b",
    "not a < b": "a >= b",
    "not a <= b": "a > b",
    "not a > b": "a <= b",
    "not a >= b": "a < b",
    "not a != b": "a == b",
    "not a not in b": "a in b",
    "not a in b": "a not in b",
    "True if a else False": "a",
    "False if a else True": "not a",
    "a if not b else c": "c if b else a",
    "a[0:b]": "a[:b]",
    "a[b:len(a)]": "a[b:]",
    "range(0, a)": "range(a)",
    "list(range(a))[::2]": "list(range(0, a, 2))",
    "list(range(a, b))[::2]": "list(range(a, b, 2))",
    "len(list(range(a)))": "len(range(a))",
    "a.join(list(b))": "a.join(b)",
    "a.join(b for b in c)": "a.join(c)",
    "a.join([b for c in d])": "a.join(b for c in d)",
    "a.join([b for c in d if e])": "a.join(b for c in d if e)",
    "zip(list(a), b, strict=False)": "zip(a, b, strict=False)",
    "zip(a, list(b), strict=False)": "zip(a, b, strict=False)",
    "max(list(a), key=b)": "max(a, key=b)",
    "len(list(dict.fromkeys(a)))": "len(set(a))",
    "sorted(dict.fromkeys(a))": "sorted(set(a))",
    "reduce(a, list(b), c)": "reduce(a, b, c)",
}
for _consumer in ("sum", "min", "max", "sorted", "enumerate", "accumulate", "pairwise"):
    _REWRITES[f"{_consumer}(list(a))"] = f"{_consumer}(a)"
for _consumer in ("sum", "min", "max", "sorted"):
    _REWRITES[f"{_consumer}([a for b in c])"] = f"{_consumer}(a for b in c)"
    _REWRITES[f"{_consumer}([a for b in c if d])"] = f"{_consumer}(a for b in c if d)"
for _extreme in ("min", "max"):
    for _inner in ("a, b", "a, b, c"):
        _REWRITES[f"{_extreme}({_extreme}({_inner}), d)"] = f"{_extreme}({_inner}, d)"
        _REWRITES[f"{_extreme}(d, {_extreme}({_inner}))"] = f"{_extreme}(d, {_inner})"
_FORMAT_SPECS = {
    "format(a, ',')": ",",
    "format(a, f'.{b}f')": ".{}f",
    "str(a).zfill(b)": "0{}",
}
_FOLDED_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_MIRRORED_COMPARISONS = {"a < b": "b > a", "a <= b": "b >= a", "a == b": "b == a"}


def apply_idioms(expression: ast.expr) -> ast.expr:
    """Return `expression` with generators, f-strings and the usual operators."""
    formatted: ast.expr = _format_strings(_rewrite(expression))
    return formatted


def format_expression(expression: ast.expr) -> str:
    """Return the source of `expression`, without the parentheses that `ast.unparse` adds."""
    source = ast.unparse(expression).encode()
    redundant = set()
    for node in ast.walk(ast.parse(source, mode="eval")):
        if isinstance(node, ast.Call) and len(node.args) == 1 and not node.keywords:
            argument = node.args[0]
            if isinstance(argument, ast.GeneratorExp) and argument.end_col_offset:
                redundant |= {argument.col_offset, argument.end_col_offset - 1}
    return bytes(byte for index, byte in enumerate(source) if index not in redundant).decode()


def _rewrite(node: Any) -> Any:
    node = map_children(node, _rewrite)
    if isinstance(node, ast.comprehension):
        return _rewrite_clause(node)
    if isinstance(node, ast.ListComp | ast.GeneratorExp):
        _remove_unused_index(node)
        _rename_unused_targets(node)
    match node:
        case ast.Lambda(
            ast.arguments(args=[parameter]), ast.Call(ast.Name() as function, [ast.Name(name)], [])
        ) if name == parameter.arg:
            return function
    if (value := _fold_integers(node)) is not None:
        return parse_expression(str(value))
    if _has_nested_first_branch(node):
        test = fill_pattern("not a", {"a": node.test})
        return _rewrite(ast.IfExp(test, node.orelse, node.body))
    for pattern, replacement in _REWRITES.items():
        if (bindings := match_pattern(pattern, node)) is not None:
            return _rewrite(fill_pattern(replacement, bindings))
    for pattern, replacement in _MIRRORED_COMPARISONS.items():
        bindings = match_pattern(pattern, node)
        if bindings and _is_literal(bindings["a"]) and not _is_literal(bindings["b"]):
            return fill_pattern(replacement, bindings)
    return node


def _rewrite_clause(clause: ast.comprehension) -> ast.comprehension:
    """Iterate without an intermediate list, and merge a filter into the loop over its result."""
    if bindings := match_pattern("list(a)", clause.iter):
        clause.iter = bindings["a"]
    bindings = match_pattern("[a for a in b if c]", clause.iter)
    if bindings and not clause.ifs and ast.unparse(bindings["a"]) == ast.unparse(clause.target):
        clause.iter = bindings["b"]
        clause.ifs = [bindings["c"]]
    return clause


def _remove_unused_index(loop: ast.ListComp | ast.GeneratorExp) -> None:
    """Drop the ``enumerate`` of `loop`, in place, if nothing reads its index."""
    clause = loop.generators[-1]
    iterable = match_pattern("enumerate(a)", clause.iter)
    targets = match_pattern("(a, b)", clause.target)
    if iterable and targets and ast.unparse(targets["a"]) not in _list_body_names(loop):
        clause.iter = iterable["a"]
        clause.target = targets["b"]


def _rename_unused_targets(loop: ast.ListComp | ast.GeneratorExp) -> None:
    """Rename the variables of `loop` that nothing reads to ``_``, in place."""
    names = _list_body_names(loop)

    def rename(node: Any) -> Any:
        is_unused = isinstance(node, ast.Name) and node.id not in names
        return ast.Name("_") if is_unused else map_children(node, rename)

    for clause in loop.generators:
        clause.target = rename(clause.target)


def _list_body_names(loop: ast.ListComp | ast.GeneratorExp) -> set[str]:
    """Return the names that occur in `loop`, within the scope of its first variable."""
    first, *others = loop.generators
    roots = [loop.elt, *first.ifs, *(part for each in others for part in (each.iter, *each.ifs))]
    return {part.id for root in roots for part in ast.walk(root) if isinstance(part, ast.Name)}


def _fold_integers(node: Any) -> int | None:
    """Return the value of `node` if it adds, subtracts or multiplies two integer literals."""
    if not isinstance(node, ast.BinOp) or type(node.op) not in _FOLDED_OPERATORS:
        return None
    values = [ast.literal_eval(part) for part in (node.left, node.right) if _is_literal(part)]
    is_foldable = list(map(type, values)) == [int, int]
    return _FOLDED_OPERATORS[type(node.op)](*values) if is_foldable else None


def _has_nested_first_branch(node: Any) -> bool:
    """Return whether `node` is a conditional that would form a chain if its test were negated."""
    match node:
        case ast.IfExp(ast.Compare(), ast.IfExp(), otherwise):
            return not isinstance(otherwise, ast.IfExp)
    return False


def _is_literal(node: ast.expr) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _is_simple(node: ast.expr) -> bool:
    """Return whether `node` would be easy to read as a field of an f-string."""
    complex_classes = (ast.comprehension, ast.IfExp, ast.Lambda)
    return not any(
        isinstance(part, complex_classes) or any(map(_is_text, _list_terms(part)[1:]))
        for part in ast.walk(node)
    )


def _list_terms(node: Any) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _list_terms(node.left) + _list_terms(node.right)
    return [node]


def _find_format_spec(node: Any) -> tuple[ast.expr, str] | None:
    """Return the number that `node` converts to text, and the equivalent format specification."""
    for pattern, template in _FORMAT_SPECS.items():
        if bindings := match_pattern(pattern, node):
            width = ast.unparse(bindings["b"]) if "b" in bindings else "0"
            if width.isdigit():
                return bindings["a"], template.format(width)
    return None


def _format_strings(node: Any) -> Any:
    """Replace a concatenation of literal text and simple expressions by an f-string."""
    terms = _list_terms(node)
    fields = [term for term in terms if not _is_text(term)]
    if len(terms) > 1 and not fields:
        return ast.Constant("".join(map(ast.literal_eval, terms)))
    has_text = 0 < len(fields) < len(terms)
    if not (has_text or any(map(_find_format_spec, fields))) or not all(map(_is_simple, fields)):
        return map_children(node, _format_strings)
    parts: list[ast.expr] = []
    for term in terms:
        if _is_text(term):
            parts.append(term)
        else:
            converted = (match_pattern("str(a)", term) or {"a": term})["a"]
            value, spec = _find_format_spec(term) or (converted, "")
            format_spec = ast.JoinedStr([ast.Constant(spec)]) if spec else None
            parts.append(ast.FormattedValue(_format_strings(value), -1, format_spec))
    return ast.JoinedStr(parts)
