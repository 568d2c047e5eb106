"""Describe a search's settings as text that is the same in every process, and parse that text.

A description resembles a constructor call, such as ``Tournament(size=2, p=1)``, spelled with the
stored names from `schema`. Anything that may contain user data is replaced by a hash.
"""

import ast
import functools
import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from dataclasses import MISSING, Field, fields, is_dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from . import schema

MAX_DESCRIPTION_LENGTH = 400
TRUNCATED_PREFIX_LENGTH = 60
MAX_INLINE_ARRAY_SIZE = 4
# Brackets and commas are not syntax inside a truncated description or a string literal.
_TRUNCATED_PATTERN = rf".{{{TRUNCATED_PREFIX_LENGTH}}}\.\.\. #[0-9a-f]{{16}}"
_STRING_PATTERN = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""


def describe_setting(
    value: Any, *, expands_lists: bool = True, ancestor_ids: tuple[int, ...] = ()
) -> str:
    """Return the description of `value`: numbers, functions and dataclasses as text, else a hash.

    Parameters
    ----------
    value : object
    expands_lists : bool
        If false, lists are hashed too. The lists in a space may hold values from the user's data.
    ancestor_ids : tuple of int
        The ids of the enclosing values, to detect reference cycles.
    """
    if id(value) in ancestor_ids:
        return "..."
    value = getattr(value, "described_as", value)
    is_scalar = value is None or isinstance(value, Real | np.bool_) or inspect.isfunction(value)
    is_expanded_list = expands_lists and isinstance(value, list | tuple)
    if is_scalar or is_expanded_list or _is_dataclass_instance(value):
        describe_child = functools.partial(
            describe_setting, expands_lists=expands_lists, ancestor_ids=(*ancestor_ids, id(value))
        )
        description = _format_value(value, describe_child)
        if len(description) <= MAX_DESCRIPTION_LENGTH:
            return description
    return hash_description(_describe_unredacted(value))


def hash_description(description: str) -> str:
    """Return the hash of `description`, or `description` itself if it is already a hash."""
    if re.fullmatch("#[0-9a-f]{16}", description):
        return description
    return f"#{_compute_digest(description.encode())}"


def is_description_of(description: str, value: Any) -> bool:
    """Return whether `description` matches `value`. A field that it omits must have its default."""
    value = getattr(value, "described_as", value)
    unredacted = _describe_unredacted(value)
    if description in (unredacted, hash_description(unredacted)):
        return True
    name, items = _split_description(description)
    if isinstance(value, list | tuple):
        if name != "" or len(items) != len(value):
            return False
        return all(map(is_description_of, items, value, strict=True))
    if not _is_dataclass_instance(value) or name != schema.get_stored_type(type(value)).name:
        return False
    saved_fields = _parse_fields(items)
    for key, field in _get_fields_by_key(value).items():
        default = field.default if field.default_factory is MISSING else field.default_factory()
        saved = saved_fields.pop(key, None) or _describe_unredacted(default)
        if field.compare and not is_description_of(saved, getattr(value, field.name)):
            return False
    return not saved_fields


def restore_setting(description: str, current: Any) -> Any:
    """Return the setting that `description` describes, or `current` if it cannot be constructed.

    Only built-in operators are constructed, and only from literals and from each other. Parts of
    `current` that match the description are reused.
    """
    try:
        return _construct_setting(description, current)
    except ValueError, TypeError, LookupError, SyntaxError, RecursionError:
        return current


def _construct_setting(description: str, current: Any) -> Any:
    if is_description_of(description, current):
        return current
    name, items = _split_description(description)
    if name is None:
        return ast.literal_eval(description)
    if name == "":
        current_items = list(current) if isinstance(current, list | tuple) else []
        current_items += [None] * len(items)
        return tuple(map(_construct_setting, items, current_items, strict=False))

    current_type = schema.get_stored_type(type(current))
    is_same_type = name == current_type.name
    stored_type = current_type if is_same_type else schema.TYPE_BY_NAME[name]
    arguments = {}
    for key, item in _parse_fields(items).items():
        attribute = stored_type.attributes.get(key, key)
        arguments[attribute] = _construct_setting(item, getattr(current, attribute, None))
    if is_same_type:
        return replace(current, **arguments)
    return _find_operator_class(stored_type.class_name or name)(**arguments)


def _find_operator_class(class_name: str) -> Any:
    """Return the imported operator class of this name. Raise `ValueError` unless it is unique."""
    modules = [module for key, module in list(sys.modules.items()) if key.startswith("evolvent.")]
    candidates = [vars(module).get(class_name) for module in modules]
    classes = {candidate for candidate in candidates if inspect.isclass(candidate)}
    (operator_class,) = [cls for cls in classes if is_dataclass(cls) and hasattr(cls, "role")]
    return operator_class


def _split_description(description: str) -> tuple[str | None, list[str]]:
    """Return (type name, fields) for a dataclass, ("", items) for a list, and else (None, [])."""
    masked = description
    for pattern in (_TRUNCATED_PATTERN, _STRING_PATTERN):
        masked = re.sub(pattern, lambda match: "_" * len(match[0]), masked)
    match = re.fullmatch(r"(\w+)\(.*\)|\[.*\]", masked)
    if not match:
        return None, []
    name = match[1] or ""
    items = []
    start = len(name) + 1
    depth = 0
    for index, character in enumerate(masked):
        if character in "([":
            depth += 1
        elif character in ")]":
            depth -= 1
        if (character == "," and depth == 1) or index == len(masked) - 1:
            items.append(description[start:index].strip())
            start = index + 1
    return name, [item for item in items if item]


def _parse_fields(items: list[str]) -> dict[str, str]:
    return {key: description for key, _, description in (item.partition("=") for item in items)}


def _get_fields_by_key(instance: Any) -> dict[str, Field[Any]]:
    """Return a dataclass's fields by stored key: those in the schema first, and then any others."""
    remaining = {field.name: field for field in fields(instance)}
    attribute_by_key = schema.get_stored_type(type(instance)).attribute_by_key
    listed = {
        key: remaining.pop(name) for key, name in attribute_by_key.items() if name in remaining
    }
    return listed | remaining


def _describe_unredacted(value: Any, ancestor_ids: tuple[int, ...] = ()) -> str:
    """Describe `value` with its user data. Hashes are of this text, and version 1 stored it."""
    if id(value) in ancestor_ids:
        return "..."
    child_ancestor_ids = (*ancestor_ids, id(value))
    describe_child = functools.partial(_describe_unredacted, ancestor_ids=child_ancestor_ids)
    description = _format_value(value, describe_child)
    if len(description) <= MAX_DESCRIPTION_LENGTH:
        return description
    return f"{description[:TRUNCATED_PREFIX_LENGTH]}... #{_compute_digest(description.encode())}"


def _is_dataclass_instance(value: Any) -> bool:
    return is_dataclass(value) and not isinstance(value, type)


def _format_value(value: Any, describe_child: Callable[[Any], str]) -> str:
    """Format the outermost level of `value`, calling `describe_child` for its parts."""
    value = getattr(value, "described_as", value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Real) and not isinstance(value, Integral):
        return repr(float(value)).removesuffix(".0")
    if _is_dataclass_instance(value):
        stored_type = schema.get_stored_type(type(value))
        optional_keys = stored_type.optional_keys.split()
        arguments = [
            f"{key}={describe_child(getattr(value, field.name))}"
            for key, field in _get_fields_by_key(value).items()
            if field.compare
            and not (key in optional_keys and getattr(value, field.name) == field.default)
        ]
        return f"{stored_type.name}({', '.join(arguments)})"
    if isinstance(value, functools.partial):
        return f"partial{describe_child([value.func, value.args, value.keywords])}"
    if inspect.ismethod(value) and is_dataclass(value.__self__):
        return f"{describe_child(value.__self__)}.{value.__name__}"
    if hasattr(value, "__qualname__"):
        return str(value.__qualname__)
    if isinstance(value, dict):
        entries = [f"{describe_child(key)}: {describe_child(item)}" for key, item in value.items()]
        return describe_child(sorted(entries))
    if isinstance(value, set | frozenset):
        return describe_child(sorted(map(describe_child, value)))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(describe_child, value))}]"
    if hasattr(value, "__array__"):
        return _format_array(np.asarray(value), describe_child)
    text = repr(value)
    contains_address = " at 0x" in text and not isinstance(value, str)
    return type(value).__name__ if contains_address else text


def _format_array(array: Any, describe_child: Callable[[Any], str]) -> str:
    # The bytes of objects are addresses, and those of records include arbitrary padding.
    if array.dtype.hasobject or array.dtype.names or array.size <= MAX_INLINE_ARRAY_SIZE:
        return describe_child(array.tolist())
    digest = _compute_digest(np.ascontiguousarray(array).tobytes())
    return f"{array.dtype}{list(array.shape)} #{digest}"


def _compute_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
