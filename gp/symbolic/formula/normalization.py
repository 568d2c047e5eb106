"""Convert a tree to the normal form: collect like terms and powers, and fold constants.

The result equals the original, up to rounding, wherever the original is defined.
"""

import math
from collections.abc import Callable

import numpy as np

from ...primitives import Primitive
from ...program import Program
from .algebra import (
    Sum,
    add,
    extract_scale,
    from_factors,
    get_call_argument,
    get_constant_value,
    get_intercept,
    has_only_negative_coefficients,
    make_call,
    make_constant,
    make_group,
    make_power,
    make_variable,
    multiply,
    scale,
    to_term,
)
from .symbols import fold

_MAX_EXP_INTERCEPT = 30
"""A larger intercept stays inside `exp`, since it would become an extreme coefficient."""


def to_normal_form(program: Program, convert_variable: Callable[[int], Sum] = make_variable) -> Sum:
    """Return `program` as a sum, with ``convert_variable(i)`` for each variable ``#i``."""
    names = {symbol.name for symbol in program.grammar.symbols}
    phase_step = 1 if {"sin", "cos"} <= names else 2
    unary_rules = {"exp": normalize_exp, "log": _normalize_log, "abs": _normalize_abs}

    def normalize_call(primitive: Primitive, arguments: list[Sum]) -> Sum:
        constants = list(map(get_constant_value, arguments))
        if None not in constants:
            return make_constant(np.ravel(primitive.function(*constants))[0])
        name = primitive.name
        left = arguments[0]
        right = arguments[-1]
        if name in ("add", "sub"):
            return add(left, right, 1 if name == "add" else -1)
        if name in ("mul", "div"):
            return multiply(left, right if name == "mul" else normalize_power(right, -1))
        exponent = {"square": 2, "sqrt": 0.5, "pow": constants[-1]}.get(name)
        if exponent is not None:
            return normalize_power(left, exponent)
        if name == "pow":
            product, coefficient = to_term(left)
            exp_argument = get_call_argument("exp", product)
            if coefficient == 1 and exp_argument:
                return normalize_exp(multiply(exp_argument, right))
        if name in ("min", "max"):
            return normalize_min_max(name, left, right)
        if name in ("sin", "cos"):
            return _normalize_sinusoid(name, left, phase_step)
        if name in unary_rules:
            return unary_rules[name](left)
        return make_call(name, *arguments)

    return fold(program, make_constant, convert_variable, normalize_call)


def normalize_power(base: Sum, exponent: float) -> Sum:
    """Return ``base**exponent``."""
    product, coefficient = to_term(base)
    exp_argument = get_call_argument("exp", product)
    if exp_argument and exponent != -1 and coefficient > 0:
        return scale(normalize_exp(scale(exp_argument, exponent)), coefficient**exponent)
    # A fractional exponent cannot be distributed over factors that might be negative.
    is_distributable = exponent % 1 == 0 or (
        coefficient > 0 and len(product) == 1 and product[0][1] % 2 != 0
    )
    if is_distributable:
        factors = [(atom, inner * exponent) for atom, inner in product]
        return from_factors(factors, coefficient**exponent)
    factor, normalized = extract_scale(base)
    return scale(make_power(make_group(normalized), exponent), factor**exponent)


def normalize_exp(terms: Sum) -> Sum:
    """Return ``exp(terms)``, with the intercept as a coefficient and each logarithm as a power."""
    intercept = get_intercept(terms) if abs(get_intercept(terms)) < _MAX_EXP_INTERCEPT else 0
    result = make_constant(math.exp(intercept))
    remaining_terms = []
    for product, coefficient in add(terms, make_constant(-intercept)):
        if base := get_call_argument("log", product):
            result = multiply(result, normalize_power(base, coefficient))
        else:
            remaining_terms.append((product, coefficient))
    if remaining_terms:
        return multiply(result, make_call("exp", tuple(remaining_terms)))
    return result


def normalize_min_max(name: str, a: Sum, b: Sum) -> Sum:
    """Return ``min(a, b)`` or ``max(a, b)``, according to `name`.

    A constant argument comes last. If the other is ``k*x + c``, k and c move out of the call.
    """
    if get_constant_value(a) is not None:
        a, b = b, a
    variable_term_count = sum(bool(product) for product, _ in a)
    if get_constant_value(b) is None or variable_term_count > 1:
        return make_call(name, a, b)
    product, coefficient = a[-1]
    intercept = get_intercept(a)
    if not coefficient > 0:
        name = "max" if name == "min" else "min"
    bound = make_constant((get_intercept(b) - intercept) / coefficient)
    call = make_call(name, ((product, np.float64(1)),), bound)
    return add(make_constant(intercept), call, coefficient)


def _normalize_log(terms: Sum) -> Sum:
    factor, normalized = extract_scale(terms)
    exp_argument = None
    if len(normalized) == 1:
        product, coefficient = normalized[0]
        if coefficient > 0:
            exp_argument = get_call_argument("exp", product)
    return add(exp_argument or make_call("log", normalized), make_constant(np.log(factor)))


def _normalize_abs(terms: Sum) -> Sum:
    factor, normalized = extract_scale(terms)
    sign = -1 if has_only_negative_coefficients(normalized) else 1
    return scale(make_call("abs", scale(normalized, sign)), factor)


def _normalize_sinusoid(name: str, angle: Sum, phase_step: int) -> Sum:
    """Return ±sin or ±cos of an angle with a positive coefficient and the smallest phase.

    The phase is reduced by a multiple of `phase_step` quarter turns.
    """
    quarter_turns = int(name == "cos")
    if has_only_negative_coefficients(angle):
        angle = scale(angle, -1)
        quarter_turns = 2 - quarter_turns
    phase = np.nan_to_num(get_intercept(angle))
    removed_turns = phase_step * round(phase / (phase_step * math.pi / 2))
    quarter_turns = (quarter_turns + removed_turns) % 4
    reduced_angle = add(angle, make_constant(-removed_turns * math.pi / 2))
    sinusoid = make_call("cos" if quarter_turns % 2 else "sin", reduced_angle)
    return scale(sinusoid, 1 if quarter_turns < 2 else -1)
