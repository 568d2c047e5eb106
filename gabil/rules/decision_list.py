"""A decision list: ordered rules, of which the first that matches a row determines its class."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.inference.columns import Column
from evolvent.datasets.inference.schema import TableSchema
from evolvent.ga.genomes import Floats, Indices

from .base import RuleModel
from .conditions import Condition, compute_match_mask


@dataclass(frozen=True)
class Rule:
    """IF all `conditions` match THEN the class is `label`, an index into the classes.

    `counts` has, for each class, the total weight of the training rows that this rule decided.
    """

    conditions: tuple[Condition, ...]
    label: int
    counts: tuple[float, ...] = ()

    @property
    def size(self) -> int:
        """The total complexity of the conditions."""
        return sum(condition.size for condition in self.conditions)


@dataclass(frozen=True, repr=False)
class DecisionList(RuleModel):
    """The data and the prediction logic of a `RuleSet`, which documents the attributes."""

    rules: tuple[Rule, ...]
    schema: TableSchema
    classes: tuple[Any, ...]
    class_weights: tuple[float, ...]
    target: str = "class"
    positive: int | None = None
    prior: tuple[float, ...] = ()
    is_threshold_tuned: bool = False
    provenance: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    @property
    def n_rules(self) -> int:
        """The number of rules, excluding the default rule."""
        return len(self.rules) - 1

    @cached_property
    def n_conditions(self) -> int:
        return sum(rule.size for rule in self.rules)

    @cached_property
    def labels(self) -> Indices:
        """Each rule's class, as an index into `classes`."""
        return np.array([rule.label for rule in self.rules])

    @cached_property
    def counts(self) -> Floats:
        """The weight of the training rows, of shape (rule_count, class_count)."""
        return np.array([rule.counts or [0.0] * len(self.classes) for rule in self.rules], float)

    @property
    def has_statistics(self) -> bool:
        """Whether it has training counts. A list that was parsed from text has none."""
        return bool(self.counts.any())

    @property
    def coverage(self) -> Floats:
        """The weight of the training rows that each rule decided."""
        return np.asarray(self.counts.sum(axis=1))

    @property
    def precision(self) -> Floats:
        """The fraction of its training rows that each rule classifies correctly, or NaN."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.counts[np.arange(len(self)), self.labels] / self.coverage)

    @property
    def accuracy(self) -> float:
        """The accuracy on the training data."""
        return float(self.counts[np.arange(len(self)), self.labels].sum() / self.counts.sum())

    @property
    def training_scores(self) -> dict[str, float]:
        if not self.has_statistics:
            return {}
        log_loss = -(self.counts * np.log(self.rates)).sum() / self.counts.sum()
        return {"log_loss": float(log_loss), "accuracy": self.accuracy}

    @cached_property
    def rates(self) -> Floats:
        """The class frequencies, smoothed by `prior`, of shape (rule_count, class_count)."""
        counts = self.counts + (self.prior or 1 / len(self.classes))
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    @cached_property
    def probabilities(self) -> Floats:
        """The `rates` times the class weights, normalized. Each rule's label has the largest."""
        weighted = self.rates * self.class_weights
        weighted[np.arange(len(self)), self.labels] = weighted.max(axis=1) * (1 + 1e-9)
        return np.asarray(weighted / weighted.sum(axis=1, keepdims=True))

    def iterate_conditions(self) -> Iterator[Condition]:
        return (condition for rule in self.rules for condition in rule.conditions)

    def apply(self, X: Any) -> Indices:
        """Return the index of the first rule that matches each row of `X`, shape (row_count,)."""
        return self.compute_rule_indices(*self.read_columns(X))

    def compute_rule_indices(self, columns: Mapping[str, Column], row_count: int) -> Indices:
        """Return the result of `apply` for the parsed `columns` of `row_count` rows."""
        rule_indices = np.zeros(row_count, np.min_scalar_type(len(self)))
        is_undecided = np.ones(row_count, np.bool_)
        for rule in self.rules[:-1]:
            is_undecided &= ~compute_match_mask(rule.conditions, columns, row_count)
            rule_indices += is_undecided
        return rule_indices.astype(np.int64)

    def predict(self, X: Any, classes: NDArray[Any] | None = None) -> NDArray[Any]:
        classes = self.class_array if classes is None else classes
        return np.asarray(classes[self.labels][self.apply(X)])

    def compute_probabilities(self, columns: Mapping[str, Column], row_count: int) -> Floats:
        return self.rates.take(self.compute_rule_indices(columns, row_count), axis=0)

    def predict_proba(self, X: Any) -> Floats:
        probabilities = self.rates if self.is_threshold_tuned else self.probabilities
        return probabilities.take(self.apply(X), axis=0)

    def attach_counts(
        self, rule_indices: Indices, labels: Indices, weights: Floats | None = None
    ) -> Self:
        """Return a copy whose rules have the class counts of some rows.

        Parameters
        ----------
        rule_indices : ndarray of shape (row_count,)
            The result of `apply` on those rows.
        labels : ndarray of shape (row_count,)
            Each row's true class, as an index into `classes`.
        weights : ndarray of shape (row_count,), optional
        """
        class_count = len(self.classes)
        counts = np.bincount(rule_indices * class_count + labels, weights, len(self) * class_count)
        counts_by_rule = counts.reshape(len(self), class_count).astype(float).round(6).tolist()
        rules = [
            Rule(rule.conditions, rule.label, tuple(rule_counts))
            for rule, rule_counts in zip(self.rules, counts_by_rule, strict=True)
        ]
        return replace(self, rules=tuple(rules))

    def compute_impurity_decreases(self) -> dict[str, float]:
        """Return, for each input column, the entropy that its rules remove from the training rows.

        Each rule splits its rows from those of the later rules, as a node of a tree does, and the
        decrease is shared equally among its conditions. Without counts, every rule has 1.
        """

        def compute_entropy(counts: Floats) -> float:
            present = counts[counts > 0]
            return float(-present @ np.log(present / counts.sum()))

        decreases = dict.fromkeys(self.inputs, 0.0)
        for index, rule in enumerate(self.rules[:-1]):
            own = self.counts[index]
            later = self.counts[index + 1 :].sum(axis=0)
            decrease = compute_entropy(own + later) - compute_entropy(own) - compute_entropy(later)
            for condition in rule.conditions:
                name = self.schema[condition.column].source_column
                decreases[name] += (decrease if self.has_statistics else 1) / len(rule.conditions)
        return decreases

    def apply_class_weights(self, class_weights: Floats) -> Self:
        """Return a copy whose labels maximize `rates` times `class_weights` (class_count,)."""
        labels = (self.rates * class_weights).round(12).argmax(axis=1).tolist()
        rules = (replace(rule, label=label) for rule, label in zip(self, labels, strict=True))
        return replace(self, rules=tuple(rules), class_weights=tuple(class_weights.tolist()))
