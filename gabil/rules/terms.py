"""The terms of a scorecard: conditions with points, which may be per step of a number."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from evolvent.datasets.inference.columns import Column
from evolvent.ga.genomes import Floats

from .conditions import Condition, IntervalCondition, compute_match_mask

type SpecialValues = Mapping[str, tuple[float, ...]]
"""For some numeric columns, the codes that are categories and not magnitudes."""


@dataclass(frozen=True)
class LinearTerm:
    """The feature ``(clip(column, low, high) - origin) / step``.

    It is 0 for a missing value, and for the special values in `excluded`.
    """

    column: str
    step: float
    low: float
    high: float
    origin: float
    excluded: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not self.step > 0:
            raise ValueError(f"a linear term's step must be above 0, but step={self.step}")
        if not self.low <= self.origin <= self.high:
            raise ValueError(
                f"a linear term's origin must be within its range, but origin={self.origin}, "
                f"low={self.low} and high={self.high}"
            )

    @property
    def is_downward(self) -> bool:
        """Whether it is printed as steps below its origin, which negates its points."""
        return self.low < self.origin == self.high

    def count_steps(self, values: Column) -> Floats:
        """Return the feature for the numeric `values`, both of shape (row_count,)."""
        assert isinstance(values, np.ndarray)
        steps = (values.clip(self.low, self.high) - self.origin) / self.step
        for value in self.excluded:
            steps[values == value] = 0
        return np.where(np.isnan(steps), 0.0, steps)


@dataclass(frozen=True)
class Term:
    """Adds `points`, times the `linear_term` if there is one, to rows that match all `conditions`.

    Attributes
    ----------
    conditions : tuple of Condition
    points : float
    linear_term : LinearTerm or None
    output_index : int
        The output that gets the points. Three or more classes have an output each, and any other
        target has one.
    rows : float
        The total weight of the training rows that match the conditions.
    mean : float or None
        Over those rows, the mean target, or the proportion of the output's class.
    """

    conditions: tuple[Condition, ...]
    points: float
    linear_term: LinearTerm | None = None
    output_index: int = 0
    rows: float = 0.0
    mean: float | None = None

    @cached_property
    def size(self) -> int:
        """The complexity: that of the conditions, plus 1 for a linear term."""
        return sum(condition.size for condition in self.conditions) + (self.linear_term is not None)

    @property
    def rule_key(self) -> tuple[object, ...]:
        """A key that is equal for the terms of one rule, which differ only in their output."""
        return self.conditions, self.linear_term

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the attributes that the term reads."""
        names = [condition.column for condition in self.conditions]
        if self.linear_term:
            names.append(self.linear_term.column)
        return tuple(dict.fromkeys(names))

    def list_edges(self, name: str) -> list[float]:
        """Return the thresholds and the ends of any linear range on the attribute `name`."""
        edges = []
        for condition in self.conditions:
            if isinstance(condition, IntervalCondition) and condition.column == name:
                edges += condition.list_edges()
        if self.linear_term and self.linear_term.column == name:
            edges += [self.linear_term.low, self.linear_term.high]
        return edges

    def exclude_special_values(self, special_values: SpecialValues) -> Self:
        """Return a copy that `special_values` match only where a condition names them."""

        def exclude(condition: Condition) -> Condition:
            if not isinstance(condition, IntervalCondition):
                return condition
            values = special_values.get(condition.column, ())
            excluded = tuple(value for value in values if value not in condition.named_numbers)
            return replace(condition, excluded=excluded)

        linear_term = self.linear_term
        if linear_term:
            linear_term = replace(linear_term, excluded=special_values.get(linear_term.column, ()))
        return replace(
            self, conditions=tuple(map(exclude, self.conditions)), linear_term=linear_term
        )

    def factor(self, name: str) -> tuple[Term, Term]:
        """Split the multiplier into a factor on the attribute `name`, and one on the others."""

        def select_factor(is_own: bool) -> Term:
            conditions = tuple(c for c in self.conditions if (c.column == name) == is_own)
            linear_term = self.linear_term
            is_included = linear_term is not None and (linear_term.column == name) == is_own
            return Term(conditions, 1.0, linear_term if is_included else None)

        return select_factor(True), select_factor(False)

    def compute_multipliers(self, columns: Mapping[str, Column], row_count: int) -> Floats:
        """Return the multiplier of `points` for the parsed `columns`, of shape (row_count,)."""
        matches = compute_match_mask(self.conditions, columns, row_count)
        if self.linear_term is None:
            return matches.astype(np.float64)
        steps = self.linear_term.count_steps(columns[self.linear_term.column])
        return np.asarray(matches * steps, np.float64)


def group_by_rule(terms: Iterable[Term]) -> list[list[Term]]:
    """Return `terms` grouped by `Term.rule_key`, in order of first appearance."""
    rules: dict[object, list[Term]] = {}
    for term in terms:
        rules.setdefault(term.rule_key, []).append(term)
    return list(rules.values())
