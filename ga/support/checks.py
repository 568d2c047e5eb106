"""Parameter validation. Each function takes keyword arguments, and names the invalid one."""

import math
from numbers import Integral, Real


def check_probability(**parameters: object) -> None:
    """Raise `ValueError` unless each keyword argument is a number from 0 to 1."""
    for name, value in parameters.items():
        if not (isinstance(value, Real) and 0 <= float(value) <= 1):
            raise ValueError(f"{name} must be a number from 0 to 1, not {value!r}.")


def check_count(minimum: int, /, **parameters: object) -> None:
    """Raise `ValueError` unless each keyword argument is an integer of at least `minimum`."""
    for name, value in parameters.items():
        if not (isinstance(value, Integral) and int(value) >= minimum):
            raise ValueError(f"{name} must be an integer of at least {minimum}, not {value!r}.")


def check_positive(**parameters: object) -> None:
    """Raise `ValueError` unless each keyword argument is a finite number above 0."""
    for name, value in parameters.items():
        if not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise ValueError(f"{name} must be a number above 0, not {value!r}.")
