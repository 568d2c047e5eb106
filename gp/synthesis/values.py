"""The types of the values that synthesis supports, and their inference from Python objects."""

from typing import Any

import numpy as np

from ..grammar import format_type

MAX_MAGNITUDE = 2**53
SCALAR_TYPES = (int, float, bool, str)
TYPES = (*SCALAR_TYPES, list[int], list[float], list[bool], list[str])
EMPTY_LIST_TYPE = list
"""The type of an empty list, until it is unified with that of another."""


def to_builtin(value: Any) -> Any:
    """Return `value` with NumPy's scalars and arrays replaced by Python's."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [to_builtin(item) for item in value] if isinstance(value, list) else value


def infer_type(value: Any) -> Any:
    """Return the type of `value`, or raise `ValueError` if it is not supported."""
    if isinstance(value, list) and not any(isinstance(item, list) for item in value):
        type_: Any = EMPTY_LIST_TYPE
        for item_type in dict.fromkeys(map(infer_type, value)):
            type_ = unify_types(type_, list[item_type])  # type: ignore[valid-type]
        return type_
    if type(value) not in SCALAR_TYPES:
        raise ValueError(
            f"{value!r:.60} is not an int, a float, a bool, a str, or a flat list of one of those"
        )
    if not isinstance(value, str) and not abs(value) < MAX_MAGNITUDE:
        raise ValueError(f"{value!r:.60} is not a finite number below 2**53 in magnitude")
    return type(value)


def unify_types(first: Any, second: Any) -> Any:
    """Return the type that holds the values of both, or raise `ValueError`. An int is a float."""
    for narrow, wide in ((first, second), (second, first)):
        is_promotion = (narrow, wide) in ((int, float), (list[int], list[float]))
        is_any_list = narrow is EMPTY_LIST_TYPE and wide not in SCALAR_TYPES
        if narrow == wide or is_promotion or is_any_list:
            return wide
    raise ValueError(f"the types {format_type(first)} and {format_type(second)} are mixed")


def convert_value(value: Any, type_: Any) -> Any:
    """Return `value` as a `type_`, or raise `ValueError` if it has another type."""
    value = to_builtin(value)
    if unify_types(infer_type(value), type_) != type_:
        raise ValueError(f"{value!r:.60} is not of type {format_type(type_)}")
    return list(map(type_.__args__[0], value)) if isinstance(value, list) else type_(value)


def get_item_type(type_: Any) -> Any:
    """Return the type of the items of a list type, or else `type_` itself."""
    return type_ if type_ in SCALAR_TYPES else type_.__args__[0]


def is_close(actual: Any, expected: Any, tolerance: float) -> bool:
    """Return whether `actual` equals `expected`, with floats compared within `tolerance`."""
    if isinstance(expected, list | tuple):
        pairs = zip(actual, expected, strict=False)
        return len(actual) == len(expected) and all(is_close(*pair, tolerance) for pair in pairs)
    if isinstance(expected, float):
        return bool(abs(actual - expected) <= tolerance)
    return bool(actual == expected)
