"""Round, format and parse the numbers of `heap`. The contract is that of `operations`."""

from typing import Any

import numpy as np

from .heap import (
    EMPTY_TEXT,
    allocate,
    charge_cells,
    copy_cells,
    get_length,
    get_start,
    make_view,
)
from .operations import check_number
from .text import strip_text

_ZERO = ord("0")
_MINUS = ord("-")
_PLUS = ord("+")
_POINT = ord(".")
_COMMA = ord(",")
_MAX_DECIMALS = 7
"""Ten to this power has under 26 bits, so its product with half of a float's bits is exact."""
_SPLIT_FACTOR = 2.0**27 + 1
_MAX_NUMERAL_LENGTH = 24


def round_scaled(number: float, decimals: float) -> float:
    """Return the integer nearest to the exact ``number * 10**decimals``. A tie goes to the even."""
    if not 0 <= decimals <= _MAX_DECIMALS:
        raise OverflowError
    scale = 1.0
    for _ in range(int(decimals)):
        scale *= 10
    product = check_number(number * scale)
    if product - np.floor(product) == 0.5:
        # The product's rounding error, by Dekker's method, shows whether this is a true tie.
        high_part = _SPLIT_FACTOR * number - (_SPLIT_FACTOR * number - number)
        error = (high_part * scale - product) + (number - high_part) * scale
        product += 0.5 * np.sign(error)
    return float(np.rint(product))


def round_to(number: float, decimals: float) -> float:
    """Return ``round(number, decimals)``."""
    return round_scaled(number, decimals) / round_scaled(1.0, decimals)


def format_number(world: Any, number: float, decimals: float, is_grouped: float) -> float:
    """Return `number` as text with `decimals`, and with commas if it `is_grouped`."""
    remainder = int(abs(round_scaled(number, decimals)))
    result = allocate(world, EMPTY_TEXT, _MAX_NUMERAL_LENGTH)
    end = get_start(result) + _MAX_NUMERAL_LENGTH
    start = end
    exponent = -int(decimals)
    while remainder or exponent <= 0:
        if start < end and (exponent == 0 or (is_grouped and exponent % 3 == 0)):
            start -= 1
            world.heap[start] = _COMMA if exponent else _POINT
        start -= 1
        world.heap[start] = _ZERO + remainder % 10
        remainder //= 10
        exponent += 1
    if number < 0:
        start -= 1
        world.heap[start] = _MINUS
    return make_view(result, start - get_start(result), _MAX_NUMERAL_LENGTH)


def parse_integer(world: Any, value: float) -> float:
    """Return ``int(value)``, for a number, or for ASCII digits with an optional sign."""
    return float(int(value)) if value < EMPTY_TEXT else _parse_numeral(world, value, 0.0)


def parse_float(world: Any, value: float) -> float:
    """Return ``float(value)``, for a number, or for a numeral with no exponent."""
    return value if value < EMPTY_TEXT else _parse_numeral(world, value, 1.0)


def _parse_numeral(world: Any, numeral: float, allows_point: float) -> float:
    text = strip_text(world, numeral)
    charge_cells(world, get_length(text))
    first = world.heap[get_start(text)]
    number = 0.0
    scale = 1.0
    has_digit = False
    has_point = False
    for index in range(int(first in (_MINUS, _PLUS)), get_length(text)):
        code = world.heap[get_start(text) + index]
        if code == _POINT and allows_point and not has_point:
            has_point = True
        elif _ZERO <= code <= _ZERO + 9:
            number = check_number(10 * number + (code - _ZERO))
            scale = check_number(10 * scale) if has_point else scale
            has_digit = True
        else:
            raise ValueError
    if not has_digit:
        raise ValueError
    return (-number if first == _MINUS else number) / scale


def pad_zeros(world: Any, text: float, width: float) -> float:
    """Return ``text.zfill(width)``."""
    zero_count = max(int(width) - get_length(text), 0)
    result = allocate(world, EMPTY_TEXT, zero_count + get_length(text))
    start = get_start(result)
    for index in range(zero_count):
        world.heap[start + index] = _ZERO
    copy_cells(world, text, start + zero_count)
    first = world.heap[get_start(text)]
    if get_length(text) and first in (_MINUS, _PLUS):
        world.heap[start + zero_count] = _ZERO
        world.heap[start] = first
    return result
