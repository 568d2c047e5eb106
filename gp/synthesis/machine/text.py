"""Python's string methods, on the values of `heap`. The contract is that of `operations`."""

from typing import Any

from .heap import (
    CHARACTER_COUNT,
    EMPTY_LIST,
    EMPTY_TEXT,
    IS_LOWER,
    IS_SPACE,
    IS_UPPER,
    TO_LOWER,
    TO_TITLE,
    allocate,
    charge_cells,
    get_element,
    get_length,
    get_start,
    make_view,
)
from .operations import find_item, make_singleton

_FIRST_SURROGATE = 0xD800


def _get_property(world: Any, text: float, index: int, column: float) -> Any:
    """Return a `column` of the character table for ``text[index]``."""
    charge_cells(world, 1)
    code = int(world.heap[get_start(text) + index])
    if code >= CHARACTER_COUNT:
        return code if column <= TO_TITLE else 0
    return world.characters[code, int(column)]


def convert_case(world: Any, text: float, first: float, word_start: float, other: float) -> float:
    """Return `text` with the case mappings for its first character, word starts and the others."""
    result = allocate(world, EMPTY_TEXT, get_length(text))
    mapping = first
    for index in range(get_length(text)):
        code = _get_property(world, text, index, mapping)
        if code < 0:
            raise ValueError
        world.heap[get_start(result) + index] = code
        mapping = other
        if word_start != other:
            lower_code = _get_property(world, text, index, TO_LOWER)
            is_lower = _get_property(world, text, index, IS_LOWER)
            is_upper = _get_property(world, text, index, IS_UPPER)
            if not (is_lower or is_upper or lower_code != world.heap[get_start(text) + index]):
                mapping = word_start
    return result


def is_in_class(world: Any, text: float, column: float) -> bool:
    """Return whether `text` is not empty, and has only characters of the class `column`."""
    for index in range(get_length(text)):
        if not _get_property(world, text, index, column):
            return False
    return bool(get_length(text) > 0)


def is_upper(world: Any, text: float) -> bool:
    """Return ``text.isupper()``."""
    has_upper = False
    for index in range(get_length(text)):
        if _get_property(world, text, index, IS_LOWER):
            return False
        has_upper |= _get_property(world, text, index, IS_UPPER) > 0
    return has_upper


def strip_text(world: Any, text: float) -> float:
    """Return ``text.strip()``."""
    start = 0
    stop = get_length(text)
    while start < stop and _get_property(world, text, start, IS_SPACE):
        start += 1
    while start < stop and _get_property(world, text, stop - 1, IS_SPACE):
        stop -= 1
    return make_view(text, start, stop)


def strip_characters(world: Any, text: float, characters: float, is_suffix: float) -> float:
    """Return ``text.rstrip(characters)`` if `is_suffix`, and else ``text.lstrip(characters)``."""
    start = 0
    stop = get_length(text)
    while start < stop:
        character = get_element(world, text, stop - 1 if is_suffix else start)
        if find_item(world, characters, character, 0) < 0:
            break
        if is_suffix:
            stop -= 1
        else:
            start += 1
    return make_view(text, start, stop)


def take_after(world: Any, text: float, separator: float) -> float:
    """Return ``text.partition(separator)[2]``."""
    if get_length(separator) == 0:
        raise ValueError
    index = find_item(world, text, separator, 0)
    if index < 0:
        return EMPTY_TEXT
    return make_view(text, index + get_length(separator), get_length(text))


def take_before_last(world: Any, text: float, separator: float) -> float:
    """Return ``text.rpartition(separator)[0]``."""
    if get_length(separator) == 0:
        raise ValueError
    last_index = 0
    index = find_item(world, text, separator, 0)
    while index >= 0:
        last_index = index
        index = find_item(world, text, separator, index + 1)
    return make_view(text, 0, last_index)


def split_text(world: Any, text: float, separator: float) -> float:
    """Return ``text.split(separator)``."""
    if get_length(separator) == 0:
        raise ValueError
    parts = allocate(world, EMPTY_LIST, get_length(text) + 1)
    count = 0
    start = 0
    while start <= get_length(text):
        stop = find_item(world, text, separator, start)
        if stop < 0:
            stop = get_length(text)
        world.heap[get_start(parts) + count] = make_view(text, start, stop)
        count += 1
        start = stop + get_length(separator)
    return make_view(parts, 0, count)


def split_words(world: Any, text: float) -> float:
    """Return ``text.split()``."""
    length = get_length(text)
    words = allocate(world, EMPTY_LIST, length)
    count = 0
    start = 0
    for stop in range(length + 1):
        if stop == length or _get_property(world, text, stop, IS_SPACE):
            if start < stop:
                world.heap[get_start(words) + count] = make_view(text, start, stop)
                count += 1
            start = stop + 1
    return make_view(words, 0, count)


def get_code_point(world: Any, text: float) -> Any:
    """Return ``ord(text)``."""
    if get_length(text) != 1:
        raise TypeError
    return world.heap[get_start(text)]


def make_character(world: Any, code: float) -> float:
    """Return ``chr(code)``."""
    if not 0 <= code < _FIRST_SURROGATE:
        raise ValueError
    return make_singleton(world, EMPTY_TEXT, code)


def has_affix(world: Any, text: float, affix: float, is_suffix: float) -> bool:
    """Return ``text.endswith(affix)`` if `is_suffix`, and otherwise ``text.startswith(affix)``."""
    slack = get_length(text) - get_length(affix)
    if slack < 0:
        return False
    start = slack if is_suffix else 0
    return find_item(world, make_view(text, start, start + get_length(affix)), affix, 0) == 0
