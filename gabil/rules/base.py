"""The base class of rule lists and scorecards."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.inference.columns import Column
from evolvent.datasets.inference.frames import as_table
from evolvent.datasets.inference.schema import TableSchema
from evolvent.estimators.losses import Loss, make_default_loss
from evolvent.ga.genomes import Floats

from .conditions import CategoricalCondition, Condition, IntervalCondition


class RuleModel(ABC):
    """A classification or regression model that consists of rules on a table's columns.

    In every method, `X` is a DataFrame, an array or a list of records, with `row_count` rows.
    """

    size_name: ClassVar[str] = "conditions"

    schema: TableSchema
    classes: tuple[Any, ...]
    target: str
    positive: int | None

    @property
    @abstractmethod
    def n_conditions(self) -> int:
        """The model's complexity: its number of thresholds, named categories and missing checks."""

    @property
    @abstractmethod
    def training_scores(self) -> dict[str, float]:
        """The scores on the training data, if known. The first is the loss that was minimized."""

    @property
    def training_loss(self) -> float:
        """The first of the `training_scores`."""
        return next(iter(self.training_scores.values()))

    @abstractmethod
    def iterate_conditions(self) -> Iterator[Condition]:
        """Yield every condition of every rule."""

    @abstractmethod
    def predict(self, X: Any, classes: NDArray[Any] | None = None) -> NDArray[Any]:
        """Return the predicted value or label for each row of `X`, of shape (row_count,).

        Labels are taken from the array `classes` if it is given, so that they have its dtype.
        """

    @abstractmethod
    def compute_probabilities(self, columns: Mapping[str, Column], row_count: int) -> Floats:
        """Return the result of `predict_rates` for the parsed `columns` of `row_count` rows."""

    @abstractmethod
    def predict_proba(self, X: Any) -> Floats:
        """Return class-weighted probabilities for `X`, of shape (row_count, class_count).

        The largest in each row is that of the predicted class, unless the decision threshold was
        tuned for a recall or a precision. Then they are those of `predict_rates`.
        """

    @property
    def loss(self) -> Loss:
        """The loss of the model's task, which carries its link function."""
        return make_default_loss(len(self.classes), self.positive)

    @property
    def size(self) -> int:
        """The same as `n_conditions`."""
        return self.n_conditions

    @cached_property
    def columns(self) -> list[str]:
        """The names of the attributes that the rules read."""
        return list(self.referenced_values)

    @property
    def inputs(self) -> list[str]:
        """The columns that an input table must have."""
        return self.schema.get_source_columns(self.columns)

    @property
    def referenced_values(self) -> dict[str, set[str]]:
        """For each attribute that the rules read, the categories that they name."""
        referenced: dict[str, set[str]] = {}
        for condition in self.iterate_conditions():
            values = referenced.setdefault(condition.column, set())
            if isinstance(condition, CategoricalCondition):
                values.update(condition.values)
        return referenced

    def list_edges(self, name: str) -> list[float]:
        """Return the thresholds at which the rules split the attribute `name`."""
        return [
            edge
            for condition in self.iterate_conditions()
            if isinstance(condition, IntervalCondition) and condition.column == name
            for edge in condition.list_edges()
        ]

    @property
    def special_values(self) -> dict[str, tuple[float, ...]]:
        """For each column, the codes that count only where a condition names them."""
        return {}

    @cached_property
    def class_array(self) -> NDArray[Any]:
        """`classes` as an array."""
        return np.array(self.classes, object if str in map(type, self.classes) else None)

    def predict_rates(self, X: Any) -> Floats:
        """Return class probabilities for `X`, of shape (row_count, class_count).

        Unlike those of `predict_proba`, they do not depend on class weights.
        """
        return self.compute_probabilities(*self.read_columns(X))

    def read_columns(self, X: Any) -> tuple[Mapping[str, Column], int]:
        """Return the parsed attributes of `X` that the rules read, and its row count."""
        table = as_table(X)
        return self.schema.read_columns(table, self.columns), len(table)
