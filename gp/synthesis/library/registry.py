"""The table of the library's functions."""

import functools
from collections.abc import Callable
from typing import Any

from ...generics import instantiate
from ...primitives import Primitive
from ..values import TYPES

LIBRARY: dict[Callable[..., Any], float] = {}
"""Each function, and its relative frequency in random trees."""

COMMON = 3.0
RARE = 0.3


def register[F: Callable[..., Any]](weight: float = 1.0) -> Callable[[F], F]:
    """Return a decorator that adds a function to `LIBRARY`."""

    def add_function(function: F) -> F:
        LIBRARY[function] = weight
        return function

    return add_function


@functools.cache
def list_instances(function: Callable[..., Any]) -> list[Primitive]:
    """Return the primitives of the library's `function`, for all the supported types."""
    return instantiate(function, TYPES)
