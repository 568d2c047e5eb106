"""Everything that is known about a labelled table, decided once and then passed on."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .exceptions import ConversionWarning, SetAsideWarning, WeightWarning
from .inference.columns import CategoricalColumn, Column, Floats, Indices, take_rows
from .inference.equal_rows import (
    Hashes,
    UniqueRows,
    hash_rows,
    hash_with_target,
    merge_equal_rows,
)
from .inference.exposure import Exposure
from .inference.frames import Frame
from .inference.groups import Groups
from .inference.identifiers import ExclusionReason
from .inference.schema import TableSchema
from .inference.targets import RegressionLoss, check_target_domain
from .inference.time_axis import TimeAxis
from .inference.weights import WeightType, compute_observation_weight, is_frequency_table

_MIN_EFFECTIVE_SIZE = 100
_MIN_EFFECTIVE_FRACTION = 0.05


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """A validated table with its target. Fits, folds, resamples and commands all take one.

    `make_dataset` infers it, and nothing infers any part of it again. Every array has the shape
    (row_count,), and no row has the weight 0.

    Attributes
    ----------
    schema : TableSchema
    columns : mapping of str to Column
        The values of each attribute of `schema`.
    target_name : str
    classes, labels : ndarray
        The classes, and each row's index into them. A regression has one class.
    target_values : ndarray or None
        The target of a regression. In a survival analysis it is 1 for an event, and 0 if censored.
    regression_loss : {"squared_error", "poisson", "gamma", "cox"}
        The loss of a regression. "cox" makes it a survival analysis.
    exposure : Exposure or None
        The amount to which the expected target is proportional, or a survival analysis's duration.
    default_positive : int or None
        Of two classes, the index of the positive one, unless the user names another.
    weights : ndarray
    weight_type : {"importance", "frequency"}
        Whether `weights` are relative, or counts of observations.
    observation_weight : float
        The weight that amounts to one observation.
    duplicates : Groups or None
        The sets of rows that are copies of each other.
    groups : Groups or None
        The rows that share a declared or recognised group key.
    design_effects : mapping of str to float
        For each feature, the factor by which `groups` overstate the evidence for it.
    time_axis : TimeAxis or None
        The declared order in time.
    dropped_columns : mapping of str to Column
        Columns that are no part of the schema, but may still be group keys.
    source_table, source_indices : DataFrame or ndarray, and ndarray
        The caller's table with its text parsed, and each row's index in it.
    notes : tuple of str
        How text columns were converted.
    """

    schema: TableSchema
    columns: Mapping[str, Column]
    target_name: str
    classes: NDArray[Any]
    labels: Indices
    target_values: Floats | None
    regression_loss: RegressionLoss = "squared_error"
    exposure: Exposure | None = None
    default_positive: int | None
    weights: Floats
    weight_type: WeightType
    observation_weight: float
    duplicates: Groups | None = None
    groups: Groups | None = None
    design_effects: Mapping[str, float] = field(default_factory=dict)
    time_axis: TimeAxis | None = None
    dropped_columns: Mapping[str, Column] = field(default_factory=dict)
    source_table: Frame
    source_indices: Indices
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_regression(self) -> bool:
        """Whether the target is a number to predict, and not a class."""
        return self.target_values is not None

    @property
    def is_survival(self) -> bool:
        """Whether the target is an event, and `exposure` the time until it or until censoring."""
        return self.regression_loss == "cox"

    @property
    def y(self) -> NDArray[Any]:
        """Each row's target value in a regression, or else its index into `classes`."""
        return self.labels if self.target_values is None else self.target_values

    @property
    def target_column(self) -> Column:
        """The target as a numeric or categorical column, for the tests that take either.

        With an exposure, it is the residual from a constant rate.
        """
        if self.target_values is None:
            return CategoricalColumn(self.labels, list(map(str, self.classes)))
        if self.exposure is None:
            return self.target_values
        exposure = self.exposure.values
        mean_rate = self.weights @ self.target_values / (self.weights @ exposure or 1)
        return np.asarray(self.target_values - mean_rate * exposure)

    @property
    def strata(self) -> Indices:
        """The codes by which folds are stratified: the class, or whether a row has any event."""
        return self.labels if self.exposure is None else (self.y > 0).astype(np.int64)

    @property
    def features(self) -> dict[str, Column]:
        """The table's own columns that are not excluded, by name."""
        names = (name for name in self.schema.columns if not self.schema[name].set_aside)
        return {name: self.columns[name] for name in names}

    @property
    def outcome_keys(self) -> Floats:
        """A number that is equal for rows with the same target and the same exposure."""
        if self.exposure is None:
            return self.y.astype(float)
        hashes = hash_rows([self.y, self.exposure.values], len(self))
        return (hashes >> np.uint64(11)).astype(float)  # A float holds 53 bits exactly.

    @cached_property
    def table(self) -> Frame:
        """The rows of `source_table`, for a model's `predict`."""
        if np.array_equal(self.source_indices, np.arange(len(self.source_table))):
            return self.source_table
        return self.source_table.take(self.source_indices, axis=0)

    @cached_property
    def feature_hashes(self) -> Hashes:
        """A hash of each row's features."""
        return hash_rows(self.features.values(), len(self))

    @cached_property
    def row_hashes(self) -> Hashes:
        """A hash of each row's features and target."""
        return hash_with_target(self.feature_hashes, self.outcome_keys)

    @cached_property
    def unique_rows(self) -> UniqueRows:
        """The rows that differ in their features or their target."""
        return merge_equal_rows(self.row_hashes, self.weights)

    @cached_property
    def class_weight_sums(self) -> Floats:
        """The total weight of each class."""
        return np.asarray(np.bincount(self.labels, self.weights, len(self.classes)), np.float64)

    @property
    def effective_sample_size(self) -> float:
        """The number of observations that the rows amount to, if they are independent."""
        return round(float(self.class_weight_sums.sum()) / self.observation_weight, 6)

    @property
    def duplicate_count(self) -> int:
        """The number of rows that only copy another."""
        return 0 if self.duplicates is None else len(self) - int(self.duplicates.codes.max()) - 1

    @cached_property
    def clusters(self) -> Groups | None:
        """The rows that are not independent, because they share a group or are duplicates."""
        return self.duplicates if self.groups is None else self.groups.join(self.duplicates)

    def take_rows(self, row_indices: Indices) -> Self:
        """Return the rows at `row_indices`. An observation keeps its weight."""
        time_axis = self.time_axis
        return replace(
            self,
            columns=_take_rows_of_each(self.columns, row_indices),
            labels=self.labels[row_indices],
            target_values=None if self.target_values is None else self.target_values[row_indices],
            exposure=self.exposure and self.exposure.take_rows(row_indices),
            weights=self.weights[row_indices],
            duplicates=self.duplicates and self.duplicates.take_rows(row_indices),
            groups=self.groups and self.groups.take_rows(row_indices),
            time_axis=time_axis and TimeAxis(time_axis.name, time_axis.values[row_indices]),
            dropped_columns=_take_rows_of_each(self.dropped_columns, row_indices),
            source_indices=self.source_indices[row_indices],
        )

    def assign_loss(self, loss: RegressionLoss) -> Self:
        """Return this regression with `loss`, or raise `ValueError` if it cannot be fitted so."""
        check_target_domain(self.y, self.target_name, loss)
        if loss != "squared_error" and not self.y.any():
            raise ValueError(f"The target {self.target_name!r} has no events: every row is 0.")
        if loss == "squared_error" and self.exposure is not None:
            raise ValueError(
                f"loss={loss!r} cannot use the exposure {self.exposure.name!r}. Use 'poisson'."
            )
        return self if loss == self.regression_loss else replace(self, regression_loss=loss)

    def reweight(self, weights: Floats) -> Self:
        """Return the rows whose new `weights` are not 0, as a sample with its own size."""
        row_indices = np.flatnonzero(weights)
        subset = self.take_rows(row_indices)
        weights = weights[row_indices]
        copies = subset.duplicates
        distinct_weights = weights if copies is None else np.bincount(copies.codes, weights)
        observation_weight = compute_observation_weight(distinct_weights, self.weight_type)
        return replace(subset, weights=weights, observation_weight=observation_weight)

    def drop_duplicates(self) -> Self:
        """Return the first row of each set of duplicates, with the set's mean weight."""
        if self.duplicates is None:
            return self
        codes = self.duplicates.codes
        weights = np.zeros(len(self))
        first_indices = np.unique(codes, return_index=True)[1]
        weights[first_indices] = np.bincount(codes, self.weights) / np.bincount(codes)
        return replace(self, duplicates=None).reweight(weights)

    def merge_equal_rows(self) -> Self:
        """Return each unique row once with its total weight, in an order that is canonical."""
        row_indices, weights = self.unique_rows
        return replace(self.take_rows(row_indices), weights=weights)

    def subsample(self, size: int, merged: bool = False) -> Self:
        """Return about `size` unique rows that represent the table, with all of a rare class.

        Each is weighted by the inverse of its probability of being drawn. A table that is small
        enough is returned as it is, unless its equal rows must be `merged`.
        """
        if len(self) <= size and not merged:
            return self
        row_indices, weights = self.unique_rows
        if len(row_indices) <= size:
            return self.merge_equal_rows()
        labels = self.labels[row_indices]
        class_sizes = np.maximum(np.bincount(labels), 1)
        # Half of the sample is drawn uniformly, and half is shared equally between the classes.
        uniform_probability = 1 / len(row_indices)
        balanced_probabilities = 1 / len(class_sizes) / class_sizes
        class_probabilities = size / 2 * (uniform_probability + balanced_probabilities)
        probabilities = np.minimum(1, class_probabilities)[labels]
        is_drawn = np.random.default_rng(0).random(len(row_indices)) < probabilities
        sample = self.take_rows(row_indices[is_drawn])
        return replace(sample, weights=weights[is_drawn] / probabilities[is_drawn])

    def warn_of_assumptions(self) -> None:
        """Warn of each conversion, excluded column or reading of weights that the user may undo."""
        for note in self.notes:
            warnings.warn(note, ConversionWarning, stacklevel=3)
        exclusions = [
            f"{name!r} ({reason})"
            for name, reason in self.schema.exclusions.items()
            if reason != ExclusionReason.DECLARED
        ]
        if exclusions:
            message = f"Set aside: {', '.join(exclusions)}. To learn from one, name it in keep=."
            warnings.warn(message, SetAsideWarning, stacklevel=3)
        if self.has_undeclared_counts:
            message = (
                f"The weights look like counts of {self.weights.sum():,.0f} observations, but are "
                f"relative by default, and so amount to {self.effective_sample_size:,.0f}. If they "
                "are counts, pass weight_type='frequency'."
            )
            warnings.warn(message, WeightWarning, stacklevel=3)
        elif weight_note := self.describe_dominant_weights():
            warnings.warn(weight_note, WeightWarning, stacklevel=3)

    def describe_dominant_weights(self) -> str | None:
        """Return a note if a few large relative weights leave too small a sample to learn from."""
        size = self.effective_sample_size
        if size >= min(_MIN_EFFECTIVE_SIZE, _MIN_EFFECTIVE_FRACTION * len(self)):
            return None
        if self.weight_type == "frequency" or not np.ptp(self.weights):
            return None
        largest_fraction = self.weights.max() / self.weights.sum()
        return (
            f"The weights are so uneven that {len(self):,} rows amount to {size:,.0f} "
            f"observations. The largest is {largest_fraction:.0%} of the total."
        )

    @property
    def has_undeclared_counts(self) -> bool:
        """Whether the weights are relative, but the table looks like one of frequencies."""
        return self.weight_type == "importance" and is_frequency_table(
            self.weights, self.features.values(), len(self.unique_rows.indices)
        )


def _take_rows_of_each(columns: Mapping[str, Column], row_indices: Indices) -> dict[str, Column]:
    return {name: take_rows(column, row_indices) for name, column in columns.items()}
