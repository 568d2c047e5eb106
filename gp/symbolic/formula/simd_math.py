"""Elementary functions: NumPy's on arrays, and float32 polynomials on SIMD lanes in kernels.

The C library's functions are scalar, so a kernel that called them could not be vectorized.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload
from numpy.polynomial import Chebyshev, Polynomial

from ...compiler.simd import (
    Lanes,
    broadcast_scalar,
    compute_abs,
    compute_sqrt,
    inline_subroutine,
    select_if_less,
)

# Adding this to a float32 rounds it, and leaves the integer in the lowest bits of the sum.
_ROUNDING_SHIFT = 1.5 * 2**23
_ROUNDING_SHIFT_BITS = 0x4B400000
_EXPONENT_BIAS = 127
_MANTISSA_BITS = 23

# Cody-Waite range reduction: the first part of each constant, times an integer, is exact.
_LN2 = 0.693359375, math.log(2) - 0.693359375
_PI = 3.140625, 0.0009675025939941406, math.pi - 3.140625 - 0.0009675025939941406
_MAX_ANGLE = 1e4


def _fit_polynomial(
    function: Callable[[Any], Any], low: float, high: float, term_count: int
) -> tuple[Any, ...]:
    """Return the coefficients, highest degree first, that approximate `function` on a range."""
    interpolant = Chebyshev.interpolate(function, term_count - 1, [low, high])
    return tuple(interpolant.convert(kind=Polynomial).coef[::-1].astype(np.float32))


# These approximate f(r)/r. For the odd functions, the variable is the square of r.
_EXP = _fit_polynomial(lambda r: np.expm1(r) / r, -0.347, 0.348, 6)
_SIN = _fit_polynomial(lambda r2: np.sinc(np.sqrt(r2) / np.pi), 0, 2.47, 5)
_LOG = _fit_polynomial(lambda r2: 2 * np.arctanh(np.sqrt(r2)) / np.sqrt(r2), 0, 0.0295, 4)
_ATAN = _fit_polynomial(lambda r2: np.arctan(np.sqrt(r2)) / np.sqrt(r2), 0, 1, 9)


@inline_subroutine
def _evaluate_polynomial(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    """Return the value at `x` by Horner's method."""
    result = coefficients[0] * x + coefficients[1]
    for i in range(2, len(coefficients)):
        result = result * x + coefficients[i]
    return result


@inline_subroutine
def _compute_exp(x: Lanes) -> Lanes:
    """Return exp(x) as 2^k exp(r), where x = k ln 2 + r and r is small."""
    rounded = x * (1 / math.log(2)) + (_ROUNDING_SHIFT + _EXPONENT_BIAS)
    k = rounded - (_ROUNDING_SHIFT + _EXPONENT_BIAS)
    r = x - k * _LN2[0] - k * _LN2[1]
    result = (_evaluate_polynomial(_EXP, r) * r + 1) * (rounded << _MANTISSA_BITS)
    return select_if_less(88, x, math.inf, select_if_less(x, -80, 0, result))


@inline_subroutine
def _compute_log(x: Lanes) -> Lanes:
    """Return log(x) as k ln 2 + 2 atanh((m - 1) / (m + 1)), where x = 2^k m and m is near 1."""
    exponent = (x * math.sqrt(2)) >> _MANTISSA_BITS
    k = (exponent | _ROUNDING_SHIFT_BITS) - (_ROUNDING_SHIFT + _EXPONENT_BIAS)
    power_of_two = exponent << _MANTISSA_BITS
    r = (x - power_of_two) / (x + power_of_two)
    result = _evaluate_polynomial(_LOG, r * r) * r + k * math.log(2)
    return select_if_less(x, 1e-37, select_if_less(x, 0, math.nan, -math.inf), result)


@inline_subroutine
def _compute_sin(x: Lanes, phase: float) -> Lanes:
    """Return sin(x + phase π), expanded at the nearest zero, or NaN beyond `_MAX_ANGLE`."""
    rounded = x * (1 / math.pi) + phase + _ROUNDING_SHIFT
    k = rounded - _ROUNDING_SHIFT - phase
    r = x - k * _PI[0] - k * _PI[1] - k * _PI[2]
    sign_bit = rounded << 31  # The sine changes sign in every odd half period.
    result = (_evaluate_polynomial(_SIN, r * r) * r) ^ sign_bit
    return select_if_less(compute_abs(x), _MAX_ANGLE, result, math.nan)


@inline_subroutine
def _compute_atan2(y: Lanes, x: Lanes) -> Lanes:
    """Return atan(y/x) for x >= 0, from the ratio of the smaller magnitude to the larger."""
    abs_y = compute_abs(y)
    r = select_if_less(abs_y, x, abs_y, x) / select_if_less(abs_y, x, x, abs_y)
    angle = _evaluate_polynomial(_ATAN, r * r) * r
    sign_bit = y ^ abs_y
    return select_if_less(abs_y, x, angle, math.pi / 2 - angle) ^ sign_bit


def _make_overload(
    array_function: Callable[..., Any], simd_function: Callable[..., Any]
) -> Callable[..., Any]:
    """Return a function that is `array_function` in Python, and `simd_function` in kernels."""

    def dispatch(*arguments: Any) -> Any:
        return array_function(*arguments)

    overload(dispatch, strict=False, jit_options={"forceinline": True})(lambda *_: simd_function)
    return dispatch


exp = _make_overload(np.exp, lambda x: _compute_exp(x))
log = _make_overload(np.log, lambda x: _compute_log(x))
sin = _make_overload(np.sin, lambda x: _compute_sin(x, 0.0))
cos = _make_overload(np.cos, lambda x: _compute_sin(x, 0.5))
tanh = _make_overload(np.tanh, lambda x: 1 - 2 / (_compute_exp(2 * x) + 1))
tan = _make_overload(np.tan, lambda x: _compute_sin(x, 0.0) / _compute_sin(x, 0.5))
atan = _make_overload(np.atan, lambda x: _compute_atan2(x, broadcast_scalar(1)))
asin = _make_overload(np.asin, lambda x: _compute_atan2(x, compute_sqrt((1 - x) * (1 + x))))
acos = _make_overload(
    np.acos, lambda x: 2 * _compute_atan2(compute_sqrt(1 - x), compute_sqrt(1 + x))
)
# The comparison would drop a NaN in x. Adding 0 * x propagates it, as NumPy does.
minimum = _make_overload(np.minimum, lambda x, y: select_if_less(x, y, x, y) + 0 * x)
maximum = _make_overload(np.maximum, lambda x, y: select_if_less(y, x, x, y) + 0 * x)
is_less = _make_overload(np.less, lambda x, y: select_if_less(x, y, 1, 0))
sqrt = _make_overload(np.sqrt, lambda x: compute_sqrt(x))
absolute = _make_overload(np.abs, lambda x: compute_abs(x))
power = _make_overload(np.power, lambda x, y: _compute_exp(y * _compute_log(x)))
