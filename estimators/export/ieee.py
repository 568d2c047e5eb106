"""IEEE 754 arithmetic, which returns infinity or NaN where Python would raise an exception.

Exported code includes the source of these functions, so they use only syntax that older versions
of Python accept too.
"""

import math


def divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def power(a: float, b: float) -> float:
    try:
        return math.pow(a, b)
    except (OverflowError, ValueError):  # fmt: skip
        if a < 0 and b % 1:
            return math.nan
        return math.copysign(math.inf, a) if b % 2 == 1 else math.inf


def minimum(a: float, b: float) -> float:
    return a if a < b or math.isnan(a) else b


def maximum(a: float, b: float) -> float:
    return a if a > b or math.isnan(a) else b


def apply(name: str, x: float) -> float:
    try:
        return float(getattr(math, name)(x))
    except OverflowError:
        return math.inf
    except ValueError:
        return -math.inf if x == 0 else math.nan
