"""Arithmetic, comparisons and logic."""

import math
from collections.abc import Callable

from ...primitives import lazy
from .registry import COMMON, RARE, register


@register(COMMON)
def add[N: (int, float)](a: N, b: N) -> N:
    return a + b


@register(COMMON)
def subtract[N: (int, float)](a: N, b: N) -> N:
    return a - b


@register(COMMON)
def multiply[N: (int, float)](a: N, b: N) -> N:
    return a * b


@register(COMMON)
def divide(a: float, b: float) -> float:
    return a / b


@register(COMMON)
def floor_divide(a: int, b: int) -> int:
    return a // b


@register(COMMON)
def modulo(a: int, b: int) -> int:
    return a % b


@register(RARE)
def negate[N: (int, float)](a: N) -> N:
    return -a


@register()
def absolute[N: (int, float)](a: N) -> N:
    return abs(a)


@register()
def square[N: (int, float)](a: N) -> N:
    return a**2


@register()
def square_root(a: float) -> float:
    return math.sqrt(a)


@register()
def minimum[N: (int, float)](a: N, b: N) -> N:
    return min(a, b)


@register()
def maximum[N: (int, float)](a: N, b: N) -> N:
    return max(a, b)


@register(COMMON)
def to_float(a: int) -> float:
    return float(a)


@register(RARE)
def truncate(a: float) -> int:
    return int(a)


@register(RARE)
def round_number(a: float) -> int:
    return round(a)


@register(RARE)
def round_to(a: float, digits: int) -> float:
    return round(a, digits)


@register()
def is_divisible(a: int, b: int) -> bool:
    return a % b == 0


@register(COMMON)
def less[N: (int, float)](a: N, b: N) -> bool:
    return a < b


@register()
def less_or_equal[N: (int, float)](a: N, b: N) -> bool:
    return a <= b


@register(COMMON)
def equal[T](a: T, b: T) -> bool:
    return a == b


@register()
def logical_not(a: bool) -> bool:
    return not a


@register()
@lazy
def logical_and(a: Callable[[], bool], b: Callable[[], bool]) -> bool:
    return a() and b()


@register()
@lazy
def logical_or(a: Callable[[], bool], b: Callable[[], bool]) -> bool:
    return a() or b()


@register(COMMON)
@lazy
def choose[T](test: Callable[[], bool], a: Callable[[], T], b: Callable[[], T]) -> T:
    return a() if test() else b()
