"""A normal form for formulas, a sum of products of powers, and arithmetic on it.

A `Sum` is a sorted tuple of (product, coefficient) terms, and a `Product` is a sorted tuple of
(atom, exponent) factors. The empty product is the constant term. An `Atom` is one of

- ``(VARIABLE, feature_index, ())``,
- ``(CALL, function_name, arguments)``, where each argument is a sum,
- ``(GROUP, "", (sum,))``, a sum in parentheses.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

type Atom = tuple[int, Any, tuple[Sum, ...]]
type Product = tuple[tuple[Atom, float], ...]
type Term = tuple[Product, float]
type Sum = tuple[Term, ...]

VARIABLE, CALL, GROUP = range(3)


def make_constant(value: float) -> Sum:
    """Return the sum that equals `value`."""
    return collect([((), np.float64(value))])


def make_variable(index: int) -> Sum:
    """Return the sum that equals the feature at `index`."""
    return make_power((VARIABLE, index, ()))


def make_call(name: str, *arguments: Sum) -> Sum:
    """Return the sum that equals the function `name` of `arguments`, unsimplified."""
    return make_power((CALL, name, arguments))


def make_power(atom: Atom, exponent: float = 1) -> Sum:
    """Return the sum that equals ``atom**exponent``, unsimplified."""
    product = ((atom, exponent),)
    return ((product, np.float64(1)),)


def make_group(terms: Sum) -> Atom:
    """Return the atom for `terms` in parentheses."""
    return GROUP, "", (terms,)


def collect(pairs: Iterable[tuple[Any, float]]) -> tuple[tuple[Any, float], ...]:
    """Return (key, value) `pairs` sorted, with the values of equal keys added and zeros dropped."""
    totals: dict[Any, float] = {}
    for key, value in pairs:
        totals[key] = totals.get(key, 0) + value
    return tuple(sorted((key, value) for key, value in totals.items() if value != 0))


def add(a: Sum, b: Sum, factor: float = 1) -> Sum:
    """Return ``a + factor * b``."""
    return collect([*a, *((product, factor * coefficient) for product, coefficient in b)])


def scale(terms: Sum, factor: float) -> Sum:
    """Return ``factor * terms``."""
    return add((), terms, factor)


def multiply(a: Sum, b: Sum) -> Sum:
    """Return ``a * b``. Only a constant is distributed over a sum."""
    for constant, other in (get_constant_value(a), b), (get_constant_value(b), a):
        if constant is not None:
            return scale(other, constant)
    a_product, a_coefficient = to_term(a)
    b_product, b_coefficient = to_term(b)
    return from_factors(a_product + b_product, a_coefficient * b_coefficient)


def get_constant_value(terms: Sum) -> float | None:
    """Return the value of `terms` if it is a constant, or else None."""
    return None if any(product for product, _ in terms) else get_intercept(terms)


def get_intercept(terms: Sum) -> float:
    """Return the constant term of `terms`."""
    return dict(terms).get((), np.float64(0))


def get_call_argument(name: str, product: Product) -> Sum | None:
    """Return x if `product` is exactly ``name(x)``, or else None."""
    match product:
        case (((kind, function_name, arguments), 1),) if (kind, function_name) == (CALL, name):
            return arguments[0]
    return None


def has_only_negative_coefficients(terms: Sum) -> bool:
    """Return whether every coefficient of `terms`, other than the intercept, is negative."""
    return all(coefficient < 0 for product, coefficient in terms if product)


def extract_scale(terms: Sum) -> tuple[float, Sum]:
    """Return a positive factor, and `terms` divided by it so that most coefficients become ±1."""
    counts = Counter(abs(coefficient) for product, coefficient in terms if product)
    factor = max(
        counts, key=lambda value: (counts[value], value == 1), default=abs(get_intercept(terms))
    )
    return factor, tuple((product, coefficient / factor) for product, coefficient in terms)


def to_term(terms: Sum) -> Term:
    """Return `terms` as one term. Several terms become a coefficient times a group."""
    if len(terms) < 2:
        return terms[0] if terms else ((), np.float64(0))
    factor, normalized = extract_scale(terms)
    if has_only_negative_coefficients(normalized):
        factor = -factor
        normalized = scale(normalized, -1)
    return ((make_group(normalized), 1),), factor


def from_factors(factors: Iterable[tuple[Atom, float]], coefficient: float) -> Sum:
    """Return `coefficient` times the (atom, exponent) `factors`. A sole group is expanded."""
    product = collect(factors)
    match product:
        case (((kind, _, (terms,)), 1),) if kind == GROUP:
            return scale(terms, coefficient)
    return collect([(product, coefficient)])


def absorb_minus_sign(product: Product, coefficient: float) -> Term:
    """Return the same term with a difference reversed, if that makes `coefficient` positive."""
    if coefficient < 0:
        for index, ((kind, _, arguments), exponent) in enumerate(product):
            is_odd_power_of_group = kind == GROUP and exponent % 2 == 1
            if is_odd_power_of_group and any(inner < 0 for _, inner in arguments[0]):
                negated = make_group(scale(arguments[0], -1)), exponent
                return (*product[:index], negated, *product[index + 1 :]), -coefficient
    return product, coefficient
