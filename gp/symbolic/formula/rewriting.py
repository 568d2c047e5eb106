"""Rewrite a formula's normal form: expand it, factor it, or combine its fractions.

Exponents are distributed as if every factor were positive, so verify a result on the data.
"""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from .algebra import (
    GROUP,
    Atom,
    Sum,
    absorb_minus_sign,
    add,
    collect,
    from_factors,
    get_constant_value,
    make_call,
    make_constant,
    make_power,
    multiply,
    scale,
    to_term,
)
from .normalization import normalize_exp, normalize_min_max, normalize_power

MAX_EXPANDED_TERMS = 16
MAX_EXPANDED_EXPONENT = 5


def expand_products(terms: Sum) -> Sum:
    """Return `terms` with small integer powers of sums expanded, unless the result is too long."""
    result: Sum = ()
    for product, coefficient in terms:
        expansion = make_constant(coefficient)
        for atom, exponent in product:
            rewritten = _rewrite_arguments(atom, expand_products)
            kind, _, arguments = rewritten
            is_expandable = kind == GROUP and exponent in range(1, MAX_EXPANDED_EXPONENT + 1)
            if is_expandable and len(expansion) < MAX_EXPANDED_TERMS:
                for _ in range(int(exponent)):
                    expansion = _multiply_termwise(expansion, arguments[0])
            else:
                expansion = _multiply_termwise(expansion, make_power(rewritten, exponent))
        result = add(result, expansion)
    return result if len(result) <= MAX_EXPANDED_TERMS else terms


def factor_sums(terms: Sum) -> Sum:
    """Return `terms` with the factors that all terms share extracted from every sum."""
    return _extract_factors(terms, factor_sums, _find_common_exponent)


def combine_fractions(terms: Sum) -> Sum:
    """Return `terms` with every sum over a common denominator."""
    return _extract_factors(terms, combine_fractions, min)


def shift_hinges_to_zero(terms: Sum) -> Sum:
    """Return `terms` with each ``a*max(x + y, k)`` as ``max(a*x + a*y - a*k, 0) + a*k``.

    A `min` is rewritten likewise.
    """
    result: Sum = ()
    for product, coefficient in terms:
        term: Sum = ((product, coefficient),)
        match product:
            case (((_, "min" | "max" as name, (argument, bound)), 1),):
                if get_constant_value(bound) is not None:
                    shifted = scale(add(argument, bound, -1), abs(coefficient))
                    hinge = normalize_min_max(name, shifted, make_constant(0))
                    term = add(scale(bound, coefficient), hinge, np.sign(coefficient))
        result = add(result, term)
    return result


def _multiply_termwise(a: Sum, b: Sum) -> Sum:
    return collect(
        (collect(a_product + b_product), a_coefficient * b_coefficient)
        for a_product, a_coefficient in a
        for b_product, b_coefficient in b
    )


def _find_common_exponent(exponents: list[float]) -> float:
    """Return the exponent nearest to 0 if all have the same sign, or else 0."""
    return min(exponents, key=abs) if min(exponents) * max(exponents) > 0 else 0


def _extract_factors(
    terms: Sum, rewrite: Callable[[Sum], Sum], choose_exponent: Callable[[list[float]], float]
) -> Sum:
    """Apply `rewrite` to the nested sums, and then factor a power of each atom out of `terms`.

    `choose_exponent` maps an atom's exponents, one per term, to the exponent to extract.
    """
    rewritten: Sum = ()
    for product, coefficient in terms:
        factors = [
            _distribute_exponent(_rewrite_arguments(atom, rewrite), exponent)
            for atom, exponent in product
        ]
        rewritten = add(rewritten, reduce(multiply, factors, make_constant(coefficient)))
    exponents_by_term = [dict(product) for product, _ in rewritten]
    atoms = {atom for exponents in exponents_by_term for atom in exponents}
    common_factors = [
        (atom, choose_exponent([exponents.get(atom, 0) for exponents in exponents_by_term]))
        for atom in atoms
    ]
    reciprocal = tuple((atom, -exponent) for atom, exponent in common_factors)
    quotient: Sum = ()
    for product, coefficient in rewritten:
        quotient = add(quotient, from_factors(product + reciprocal, coefficient))
    return multiply(from_factors(common_factors, np.float64(1)), quotient)


def _distribute_exponent(atom: Atom, exponent: float) -> Sum:
    """Return ``atom**exponent``, with the exponent moved inside the atom where possible."""
    kind, name, arguments = atom
    if name == "pow":
        base, inner_exponent = arguments
        base_value = get_constant_value(base)
        if base_value is not None and base_value > 0:
            return normalize_exp(scale(inner_exponent, exponent * math.log(base_value)))
        product, coefficient = to_term(base)
        is_reciprocal = coefficient == 1 and all(inner < 0 for _, inner in product)
        sign = -1 if is_reciprocal else 1
        return make_call("pow", normalize_power(base, sign), scale(inner_exponent, sign * exponent))
    if name == "exp":
        return normalize_exp(scale(arguments[0], exponent))
    if kind != GROUP:
        return make_power(atom, exponent)
    product, coefficient = to_term(arguments[0])
    if exponent % 1:
        product, coefficient = absorb_minus_sign(product, coefficient)
        if coefficient < 0:
            return normalize_power(arguments[0], exponent)
    factors = [(inner_atom, inner * exponent) for inner_atom, inner in product]
    return from_factors(factors, coefficient**exponent)


def _rewrite_arguments(atom: Atom, rewrite: Callable[[Sum], Sum]) -> Atom:
    kind, name, arguments = atom
    return kind, name, tuple(map(rewrite, arguments))
