"""Count the rows and rates of finished rules over the blocks of a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolvent.datasets.inference.columns import Column, take_rows
from evolvent.ga.genomes import Floats

from .models import RuleSet, Scorecard
from .rules.conditions import Condition, compute_match_mask
from .rules.terms import Term

_TOTAL_DECIMALS = 3
"""Rows whose totals of points agree this far are counted together, so that memory is bounded."""
_INITIAL_KEY_CAPACITY = 4096
"""By default pandas sizes a hash table for the rows, which is too large for the cache."""


class LabelledBlock(NamedTuple):
    """Some rows of a table. Each array has the shape (row_count,)."""

    columns: Mapping[str, Column]  #: The parsed attributes that the models read.
    y: NDArray[Any]  #: Each row's index into the classes, or its target value in a regression.
    weights: Floats | None  #: None if every row counts once.


class ListCounts:
    """The weight of each class under each rule of a `model`."""

    def __init__(self, model: RuleSet) -> None:
        self.model = model
        self.counts = np.zeros(model.counts.shape)

    def add_block(self, block: LabelledBlock) -> None:
        """Count the rows of `block`."""
        rule_indices = self.model.compute_rule_indices(block.columns, len(block.y))
        self.counts += self.model.attach_counts(rule_indices, block.y, block.weights).counts

    def make_model(self) -> RuleSet:
        """Return the model with these counts."""
        pairs = zip(self.model, self.counts.round(6).tolist(), strict=True)
        return replace(self.model, rules=tuple(replace(r, counts=tuple(c)) for r, c in pairs))


class TermCounts:
    """The weight and the target's sum under each term of some `models`, which share many."""

    def __init__(self, models: Sequence[Scorecard]) -> None:
        keys = (_get_term_key(model, term) for model in models for term in model)
        self.sums = {key: np.zeros(2) for key in keys}
        self.total_weight = 0.0

    def add_block(self, block: LabelledBlock) -> None:
        """Count the rows of `block`."""
        weights = np.ones(len(block.y)) if block.weights is None else block.weights
        self.total_weight += float(weights.sum())
        summands = {
            index: np.stack([weights, weights * (block.y if index is None else block.y == index)])
            for index in {class_index for _, class_index in self.sums}
        }
        for (conditions, class_index), sums in self.sums.items():
            sums += summands[class_index] @ compute_match_mask(
                conditions, block.columns, len(weights)
            )

    def make_model(self, model: Scorecard) -> Scorecard:
        """Return one of the models with these counts."""
        terms = []
        for term in model:
            weight, target_sum = self.sums[_get_term_key(model, term)].tolist()
            mean = float(f"{target_sum / weight:.6g}") if weight else None
            terms.append(replace(term, rows=round(weight, 6), mean=mean))
        return replace(model, terms=tuple(terms), rows=round(self.total_weight, 6))


class ScoreCounts:
    """The weight of each of two classes at each probability that a scorecard `model` gives."""

    def __init__(self, model: Scorecard) -> None:
        self.model = model
        self.counts = pd.DataFrame(columns=range(2), dtype=float)

    def add_block(self, block: LabelledBlock) -> None:
        """Count the rows of `block`."""
        totals = self.model.sum_points(block.columns, len(block.y))[:, 0]
        codes, distinct_totals = pd.factorize(totals.round(_TOTAL_DECIMALS))
        counts = np.bincount(2 * codes + block.y, block.weights, 2 * len(distinct_totals))
        new_counts = pd.DataFrame(counts.reshape(-1, 2), distinct_totals)
        self.counts = self.counts.add(new_counts, fill_value=0)

    def get_distribution(self) -> tuple[Floats, Floats]:
        """Return the class probabilities and the class weights, of shape (total_count, 2)."""
        totals = self.counts.index.to_numpy(float)[:, np.newaxis]
        return self.model.points_to_probabilities(totals), self.counts.to_numpy(float)


def merge_equivalent_rows(
    block: LabelledBlock, models: Iterable[RuleSet | Scorecard]
) -> LabelledBlock:
    """Return `block` with one weighted row for those that no condition of `models` tells apart.

    Rows of different classes stay apart. In a regression, a row has the mean target.
    """
    is_regression = block.y.dtype.kind == "f"
    conditions = {condition for model in models for condition in model.iterate_conditions()}
    keys = np.zeros(len(block.y), np.int64) if is_regression else block.y.astype(np.int64)
    for byte_conditions in batched(conditions, 8, strict=False):
        if keys.max(initial=0) >= 2**55:
            keys = pd.factorize(keys)[0]
        bits = np.zeros(len(keys), np.uint8)
        for condition in byte_conditions:
            bits += bits
            bits += condition.evaluate(block.columns[condition.column]).view(np.uint8)
        keys <<= 8
        keys += bits
    codes, distinct_keys = pd.factorize(keys, size_hint=_INITIAL_KEY_CAPACITY)
    row_indices = np.empty(len(distinct_keys), np.int64)
    row_indices[codes] = np.arange(len(codes))
    columns = {name: take_rows(column, row_indices) for name, column in block.columns.items()}
    weights = np.bincount(codes, block.weights).astype(float)
    if not is_regression:
        return LabelledBlock(columns, block.y[row_indices], weights)
    weighted_y = block.y if block.weights is None else block.y * block.weights
    return LabelledBlock(columns, np.bincount(codes, weighted_y) / weights, weights)


def _get_term_key(model: Scorecard, term: Term) -> tuple[tuple[Condition, ...], int | None]:
    """Return the conditions of `term`, and the class whose rate it has, or None for a mean."""
    class_index = term.output_index if model.positive is None else model.positive
    return term.conditions, class_index if model.classes else None
