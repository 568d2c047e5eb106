"""Simplify a formula: convert it to the normal form, and build a short tree from that."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from evolvent.ga.genomes import Floats

from ...grammar import NODE, Grammar
from ...program import Program
from .algebra import (
    GROUP,
    VARIABLE,
    Atom,
    Product,
    Sum,
    Term,
    absorb_minus_sign,
    add,
    make_constant,
    make_group,
    make_variable,
    scale,
)
from .closed_forms import find_closed_form
from .normalization import to_normal_form
from .printing import count_digits
from .rewriting import combine_fractions, expand_products, factor_sums, shift_hinges_to_zero
from .symbols import CONSTANT_OP

type NodeList = list[tuple[int, int, float]]
"""The (opcode, subtree size, value) of each node of a tree, in prefix order."""

# A coefficient with many digits is replaced by a divisor, or by ratios, that have few.
_MIN_LONG_DIGITS = 9
_MAX_SHORT_DIGITS = 5


@dataclass(frozen=True)
class Simplifier:
    """A callable that returns the simplified form of a program.

    Attributes
    ----------
    grammar : Grammar
        The grammar of the results. It must have arithmetic, powers and roots.
    uses_divisors : bool
        Whether to write x/3 for 0.333333333333*x, and (x + 2)/3 likewise.
    """

    grammar: Grammar
    uses_divisors: bool = False

    def __call__(self, program: Program) -> Program:
        return self._build_program(to_normal_form(program))

    def list_alternative_forms(self, program: Program) -> set[Program]:
        """Return `program` expanded, factored, over a common denominator, and with hinges at 0.

        The root of a square can lose a sign, so each form is returned with both signs. The caller
        must check which forms equal `program` on the data.
        """
        terms = to_normal_form(program)
        rewrites = expand_products, factor_sums, combine_fractions, shift_hinges_to_zero
        forms = {rewrite(terms) for rewrite in rewrites}
        forms.add(factor_sums(expand_products(combine_fractions(terms))))
        forms.discard(terms)
        return {self._build_program(scale(form, sign)) for form in forms for sign in (1, -1)}

    def simplify_with_divisors(self, program: Program) -> Program:
        """Return `program` simplified as with ``uses_divisors=True``."""
        return replace(self, uses_divisors=True)(program)

    def undo_scaling(self, program: Program, shifts: Floats, scales: Floats) -> Program:
        """Return a program for scaled data as a simplified program in the original units.

        Parameters
        ----------
        program : Program
            It was fitted to ``(column - shift) / scale`` of each feature and of the target.
        shifts, scales : ndarray of shape (n_features + 1,)
            The last entry is for the target.
        """

        def scale_variable(index: int) -> Sum:
            centered = add(make_variable(index), make_constant(-shifts[index]))
            return scale(centered, 1 / scales[index])

        terms = to_normal_form(program, scale_variable)
        return self._build_program(add(make_constant(shifts[-1]), terms, scales[-1]))

    def make_constant_program(self, value: float) -> Program:
        """Return the program that consists of the constant `value`."""
        return self._build_program(make_constant(value))

    @cached_property
    def _opcodes(self) -> dict[str, int]:
        return {symbol.name: op for op, symbol in enumerate(self.grammar.symbols)}

    def _build_program(self, terms: Sum) -> Program:
        return Program(np.array(self._build_sum(terms), NODE), self.grammar)

    def _build_node(self, name: str, *children: NodeList) -> NodeList:
        descendants = [node for child in children for node in child]
        return [(self._opcodes[name], 1 + len(descendants), 0.0), *descendants]

    def _build_sum(self, terms: Sum) -> NodeList:
        """Return a tree with a positive term first, and the intercept last where possible."""
        if not terms:
            return _build_constant(0)
        if self.uses_divisors and len(terms) > 1 and all(_is_long(value) for _, value in terms):
            _, factor = min(terms, key=_get_sort_key)
            ratios = tuple((product, _round_ratio(value / factor)) for product, value in terms)
            if all(_is_short(ratio) for _, ratio in ratios):
                return self._build_term(((make_group(ratios), 1),), factor)
        grouped = _group_equal_coefficients(terms)
        first = next((index for index, (_, value) in enumerate(grouped) if value > 0), 0)
        tree = self._build_term(*absorb_minus_sign(*grouped.pop(first)))
        for product, coefficient in grouped:
            term = self._build_term(product, abs(coefficient))
            tree = self._build_node("add" if coefficient > 0 else "sub", tree, term)
        return tree

    def _build_term(self, product: Product, coefficient: float) -> NodeList:
        numerator = []
        denominator = []
        for atom, exponent in product:
            if exponent > 0:
                numerator.append(self._build_power(atom, exponent))
            else:
                denominator.append(self._build_power(atom, -exponent))
        may_divide = self.uses_divisors and numerator and _is_long(coefficient)
        if may_divide and (divisor := _find_divisor(abs(coefficient))):
            denominator.insert(0, _build_constant(divisor))
            coefficient = np.sign(coefficient)
        if coefficient != 1 or not numerator:
            numerator.insert(0, _build_constant(coefficient))
        build_product = partial(self._build_node, "mul")
        tree = reduce(build_product, numerator)
        if denominator:
            return self._build_node("div", tree, reduce(build_product, denominator))
        return tree

    def _build_power(self, atom: Atom, exponent: float) -> NodeList:
        kind, name, arguments = atom
        if kind == GROUP:
            base = self._build_sum(arguments[0])
        elif kind == VARIABLE:
            base = self._build_node(f"#{name}")
        else:
            base = self._build_node(name, *map(self._build_sum, arguments))
        if exponent == 1:
            return base
        if exponent in (0.5, 2):
            return self._build_node("square" if exponent == 2 else "sqrt", base)
        return self._build_node("pow", base, _build_constant(exponent))


def _build_constant(value: float) -> NodeList:
    return [(CONSTANT_OP, 1, value)]


def _is_long(value: float) -> bool:
    return count_digits(value) >= _MIN_LONG_DIGITS


def _is_short(value: float) -> bool:
    return count_digits(value) <= _MAX_SHORT_DIGITS


def _round_ratio(value: float) -> float:
    return float(f"{value:.{_MIN_LONG_DIGITS}g}")


def _find_divisor(coefficient: float) -> float | None:
    """Return the reciprocal of `coefficient`, if it exceeds 1 and is short or has no division."""
    divisor = _round_ratio(1 / coefficient)
    if _is_short(divisor):
        return divisor if divisor > 1 else None
    form = find_closed_form(1 / coefficient, 1e-14 / coefficient)
    return form.value if form and not form.is_fraction else None


def _get_sort_key(term: Term) -> tuple[bool, list[tuple[Atom, float]]]:
    """Return a key that orders terms as in a polynomial: higher powers first, intercept last."""
    product, _ = term
    return not product, [(atom, -exponent) for atom, exponent in product]


def _group_equal_coefficients(terms: Sum) -> list[Term]:
    """Return `terms` sorted, with ``k*a - k*b`` merged into ``k*(a - b)``."""
    groups = defaultdict(list)
    for product, coefficient in sorted(terms, key=_get_sort_key):
        is_mergeable = product and abs(coefficient) != 1
        groups[abs(coefficient) if is_mergeable else product].append((product, coefficient))
    return [group[0] if len(group) == 1 else _merge_terms(group) for group in groups.values()]


def _merge_terms(terms: list[Term]) -> Term:
    factor = max(coefficient for _, coefficient in terms)
    quotient = tuple((product, coefficient / factor) for product, coefficient in terms)
    return ((make_group(quotient), 1),), factor
