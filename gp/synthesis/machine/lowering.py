"""Translate a library function into one that `gp.compiled` accepts, on the values of `heap`.

Numba's own strings and lists would take minutes to compile for every type, allocate from the system
heap, and leak when a program raises. So each Python construct is rewritten as a call of the runtime
in `operations`, `text` and `numerals`, and a comprehension as a loop. Only the library's source is
translated.
"""

import ast
import math
from collections.abc import Callable
from typing import Any

from ..patterns import fill_pattern, get_definition, map_children, match_pattern
from . import heap, numerals, operations, text

_RUNTIME = vars(heap) | vars(numerals) | vars(operations) | vars(text)
_RUNTIME |= {"math": math, "__name__": __name__}

_TRANSLATIONS = {
    "''": "EMPTY_TEXT",
    "a + b": "add(world, a, b)",
    "a - b": "check_number(a - b)",
    "a * b": "multiply(world, a, b)",
    "a / b": "check_number(a / b)",
    "a ** b": "check_number(a ** int(b))",
    "a // b": "float(int(a) // int(b))",
    "a % b": "float(int(a) % int(b))",
    "a == b": "is_equal(world, a, b)",
    "a in b": "find_item(world, b, a, 0) >= 0",
    "a[::b]": "get_strided(world, a, b)",
    "a[:b]": "get_slice(a, 0.0, b)",
    "a[b:]": "get_slice(a, b, MAX_NUMBER)",
    "a[b:c]": "get_slice(a, b, c)",
    "a.partition(b)[2]": "take_after(world, a, b)",
    "a.rpartition(b)[0]": "take_before_last(world, a, b)",
    "a[b]": "get_item(world, a, b)",
    "[a]": "make_singleton(world, EMPTY_LIST, a)",
    "list(range(a))": "make_range(world, 0.0, a, 1.0)",
    "list(range(a, b))": "make_range(world, a, b, 1.0)",
    "list(range(a, b, c))": "make_range(world, a, b, c)",
    "list(accumulate(a))": "accumulate_items(world, a)",
    "list(dict.fromkeys(a))": "deduplicate_items(world, a)",
    "list(a)": "make_list(world, a)",
    "len(a)": "float(get_length(a))",
    "sorted(a)": "sort_items(world, a)",
    "sum(a)": "sum_items(world, a)",
    "min(a)": "find_extreme(world, a, -1.0)",
    "max(a)": "find_extreme(world, a, 1.0)",
    "max(a, key=b)": "find_max_by(world, a, b)",
    "any(a)": "find_item(world, a, 1.0, 0) >= 0",
    "all(a)": "find_item(world, a, 0.0, 0) < 0",
    "next(a)": "get_item(world, a, 0.0)",
    "reduce(a, b, c)": "reduce_items(world, a, b, c)",
    "iterate_while(a, b, c)": "unfold_number(world, a, b, c)",
    "flatten(a)": "concatenate_all(world, EMPTY_LIST, a)",
    "round(a)": "round_scaled(a, 0.0)",
    "round(a, b)": "round_to(a, b)",
    "int(a)": "parse_integer(world, a)",
    "float(a)": "parse_float(world, a)",
    "str(a)": "format_number(world, a, 0.0, 0.0)",
    "format(a, f'.{b}f')": "format_number(world, a, b, 0.0)",
    "format(a, ',')": "format_number(world, a, 0.0, 1.0)",
    "ord(a)": "get_code_point(world, a)",
    "chr(a)": "make_character(world, a)",
    "a.count(b)": "count_item(world, a, b)",
    "a.index(b)": "get_index(world, a, b)",
    "a.upper()": "convert_case(world, a, TO_UPPER, TO_UPPER, TO_UPPER)",
    "a.lower()": "convert_case(world, a, TO_LOWER, TO_LOWER, TO_LOWER)",
    "a.capitalize()": "convert_case(world, a, TO_TITLE, TO_LOWER, TO_LOWER)",
    "a.title()": "convert_case(world, a, TO_TITLE, TO_TITLE, TO_LOWER)",
    "a.strip()": "strip_text(world, a)",
    "a.lstrip(b)": "strip_characters(world, a, b, 0.0)",
    "a.rstrip(b)": "strip_characters(world, a, b, 1.0)",
    "a.zfill(b)": "pad_zeros(world, a, b)",
    "a.split()": "split_words(world, a)",
    "a.split(b)": "split_text(world, a, b)",
    "a.join(b)": "concatenate_all(world, a, b)",
    "a.replace(b, c)": "concatenate_all(world, c, split_text(world, a, b))",
    "a.startswith(b)": "has_affix(world, a, b, 0.0)",
    "a.endswith(b)": "has_affix(world, a, b, 1.0)",
    "a.isalpha()": "is_in_class(world, a, IS_ALPHA)",
    "a.isdigit()": "is_in_class(world, a, IS_DIGIT)",
    "a.isalnum()": "is_in_class(world, a, IS_ALNUM)",
    "a.isupper()": "is_upper(world, a)",
}
"""The first pattern that matches applies. Other constructs mean the same on floats."""

_EXPANSIONS = {
    "[b for a in c for b in d]": "flatten([d for a in c])",
    "[a for b in pairwise(c)]": "[a for b in zip(c, c[1:], strict=False)]",
}
"""Comprehensions in terms of the simpler ones that `_LOOP` implements."""

_LOOP = """\
    sources = ({sources},)
    length = min(get_length(sources[0]), get_length(sources[-1]))
    results = allocate(world, EMPTY_LIST, length)
    count = 0
    for index in range(length):
        {target} = {elements}
        if {condition}:
            value = {value}
            world.heap[get_start(results) + count] = value
            count += 1
    comprehension = make_view(results, 0, count)
"""
"""A comprehension. A generator is evaluated in full too, which can only make it raise sooner."""


def lower_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the equivalent of the library's `function`, with the extra first parameter `world`.

    Its expression may have one comprehension, which it must evaluate unconditionally.
    """
    parameters, expression = get_definition(function)
    loops = []

    def lower(node: Any) -> Any:
        for pattern, replacement in _EXPANSIONS.items():
            if bindings := match_pattern(pattern, node):
                return lower(fill_pattern(replacement, bindings))
        if isinstance(node, ast.ListComp | ast.GeneratorExp):
            loops.append(_format_loop(node, lambda part: ast.unparse(lower(part))))
            return ast.Name("comprehension")
        for pattern, replacement in _TRANSLATIONS.items():
            if (bindings := match_pattern(pattern, node)) is not None:
                return fill_pattern(replacement, {key: lower(bindings[key]) for key in bindings})
        if isinstance(node, ast.Constant):
            return ast.Constant(float(node.value))  # type: ignore[arg-type]
        return map_children(node, lower)

    result = ast.unparse(lower(expression))
    source = f"def lowered(world, {', '.join(parameters)}):\n{''.join(loops)}    return {result}"
    definitions: dict[str, Callable[..., Any]] = {}
    exec(source, _RUNTIME, definitions)
    lowered = definitions["lowered"]
    lowered.__name__ = function.__name__
    return lowered


def _format_loop(node: ast.ListComp | ast.GeneratorExp, lower: Callable[[ast.expr], str]) -> str:
    (clause,) = node.generators
    element = "get_element(world, sources[0], index)"
    if sources := match_pattern("zip(a, b, strict=False)", clause.iter):
        elements = f"{element}, get_element(world, sources[1], index)"
    elif sources := match_pattern("enumerate(a)", clause.iter):
        elements = f"float(index), {element}"
    else:
        sources = {"a": clause.iter}
        elements = element
    return _LOOP.format(
        sources=", ".join(map(lower, sources.values())),
        target=ast.unparse(clause.target),
        elements=elements,
        condition=" and ".join(map(lower, clause.ifs)) or "True",
        value=lower(node.elt),
    )
