"""Build a `Dataset` from the arguments of `fit`. This is the one place that infers anything."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .dataset import Dataset
from .inference.attributes import infer_schema
from .inference.columns import Column, Floats, Indices, convert_column, infer_kind
from .inference.equal_rows import find_originals
from .inference.exclusions import apply_exclusions, find_exclusions
from .inference.exposure import Exposure, check_exposed_events, read_exposure, split_survival_target
from .inference.frames import Frame, as_table, get_column_names, get_columns, select_column
from .inference.groups import (
    Groups,
    compute_design_effect,
    compute_design_effects,
    compute_intraclass_correlation,
    make_groups,
)
from .inference.identifiers import ExclusionReason, find_identifier
from .inference.schema import Attribute, TableSchema
from .inference.targets import (
    RegressionLoss,
    check_target_domain,
    choose_positive_class,
    encode_classes,
    validate_regression_target,
)
from .inference.text import parse_text_columns
from .inference.time_axis import make_time_axis
from .inference.weights import WeightType, compute_observation_weight, validate_weights

_KEY_REASONS = ExclusionReason.GROUP_KEY, ExclusionReason.NEARLY_UNIQUE


class _Target(NamedTuple):
    """The fields of a `Dataset` that describe its target, for all rows of the table."""

    name: str
    classes: NDArray[Any]
    labels: Indices
    values: Floats | None = None
    loss: RegressionLoss = "squared_error"
    exposure: Exposure | None = None


def make_dataset(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    is_regression: bool = False,
    is_survival: bool = False,
    exposure: Any = None,
    weight_type: WeightType = "importance",
    keep: Collection[str] | None = None,
    groups: Any = None,
    time: Any = None,
    dropped: Frame | None = None,
    known_classes: Sequence[Any] = (),
    known_schema: TableSchema | None = None,
) -> Dataset:
    """Validate a labelled table, and infer its schema, duplicates and groups.

    Parameters
    ----------
    X : DataFrame or array-like of shape (row_count, column_count)
    y : array-like of shape (row_count,)
    sample_weight : array-like of shape (row_count,), optional
        Rows of weight 0 are left out.
    is_regression : bool
    is_survival : bool
        Whether `y` is a structured array or DataFrame of an event and a duration.
    exposure : str or array-like of shape (row_count,), optional
        For a regression on counts: a column's name, or a value for each row. Rows with an exposure
        of 0 are left out.
    weight_type : {"importance", "frequency"}
        Under "frequency", each unit of weight is an observation, and no row is a duplicate.
    keep : collection of str, optional
        Columns that are features even if they look like identifiers, or are `groups` or `time`.
    groups, time : str or array-like of shape (row_count,), optional
        A column's name, or a value for each row.
    dropped : DataFrame, optional
        More columns, which are not features but may be group keys.
    known_classes : sequence
        The classes of a fitted model, which then come first.
    known_schema : TableSchema, optional
        The schema of a model that is only to be scored on `X`. Its exclusions are reused, and
        text is left for the model to parse.

    Returns
    -------
    Dataset
    """
    table = _validate_table(X)
    keep = _validate_keep(keep, table)
    weights = validate_weights(sample_weight, weight_type, len(table))
    if exposure is not None and (is_survival or not is_regression):
        raise ValueError("exposure= is only for a regression on counts.")
    if is_survival or is_regression:
        target = _read_regression_target(table, y, exposure, is_survival)
    else:
        target = _Target(_get_name(y, "class"), *encode_classes(y, len(table), known_classes))
    if target.exposure is not None and not is_survival:
        weights = weights * (target.exposure.values > 0)
    source_indices = np.flatnonzero(weights)
    classes = target.classes
    labels = target.labels
    class_weight_sums = np.bincount(labels, weights, len(classes)).astype(float)

    def select_rows[T: Frame](rows: T) -> T:
        return rows if weights.all() else rows.take(source_indices, axis=0)  # type: ignore[return-value]

    notes: tuple[str, ...] = ()
    if known_schema is None:
        if target.exposure is not None and isinstance(exposure, str) and exposure not in keep:
            # A time difference has been read in days, and must not be parsed in a second unit.
            table = _replace_column(table, exposure, target.exposure.values)
        typed_table, notes = parse_text_columns(table)
        counts = weights[source_indices] if weight_type == "frequency" else None
        schema, columns = infer_schema(select_rows(typed_table), counts)
    else:
        typed_table = table
        columns = _convert_loosely(select_rows(table))
        schema = TableSchema(tuple(Attribute(name, "category") for name in columns))
    data = Dataset(
        schema=replace(schema, has_names=isinstance(table, pd.DataFrame)),
        columns=columns,
        target_name=target.name,
        classes=classes,
        labels=labels[source_indices],
        target_values=None if target.values is None else target.values[source_indices],
        regression_loss=target.loss,
        exposure=target.exposure and target.exposure.take_rows(source_indices),
        default_positive=choose_positive_class(classes.tolist(), class_weight_sums),
        weights=weights[source_indices],
        weight_type=weight_type,
        observation_weight=compute_observation_weight(weights, weight_type),
        dropped_columns={} if dropped is None else _convert_loosely(select_rows(dropped)),
        source_table=typed_table,
        source_indices=source_indices,
        notes=notes,
    )
    if time is not None:
        time_column = select_column(table, "time", time).take(source_indices)
        data = replace(data, time_axis=make_time_axis(time_column))
    if groups is not None:
        key = select_column(table, "groups", groups).take(source_indices)
        ((name, key_column),) = _convert_loosely(key.to_frame()).items()
        data = replace(data, groups=make_groups(name, key_column))

    if known_schema is None:
        roles = groups, time, exposure
        declared = [name for name in roles if isinstance(name, str) and name not in keep]
        reasons = _find_exclusions(data, keep) | dict.fromkeys(declared, ExclusionReason.DECLARED)
    else:
        reasons = known_schema.exclusions
    data = _attach_duplicates(replace(data, schema=apply_exclusions(data.schema, reasons)))
    if known_schema is None and data.duplicates is not None:
        data = _discount_duplicates_in_schema(data, keep)
    return _attach_groups(data)


def _get_name(y: Any, default: str) -> str:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) else default


def _replace_column(table: Frame, name: str, values: Floats) -> Frame:
    if not isinstance(table, pd.DataFrame):
        return table
    table = table.copy(deep=False)
    table.isetitem(get_column_names(table).index(name), values)
    return table


def _read_regression_target(table: Frame, y: Any, exposure: Any, is_survival: bool) -> _Target:
    if is_survival:
        y, exposure = split_survival_target(y)
    name = _get_name(y, "event" if is_survival else "y")
    values = validate_regression_target(y, len(table), name)
    target = _Target(name, np.zeros(1), np.zeros(len(table), np.int64), values)
    if exposure is None:
        return target
    loss: RegressionLoss = "cox" if is_survival else "poisson"
    check_target_domain(values, name, loss)
    exposure = read_exposure(table, "duration" if is_survival else "exposure", exposure)
    if not is_survival:
        check_exposed_events(exposure, values, name)
    return target._replace(loss=loss, exposure=exposure)


def _validate_table(X: Any) -> Frame:
    table = as_table(X)
    for size, axis_name in zip(table.shape, ("sample", "feature"), strict=True):
        if not size:
            raise ValueError(
                f"Found array with 0 {axis_name}(s) (shape={table.shape}) while a minimum of 1 is "
                "required."
            )
    return table


def _validate_keep(keep: Collection[str] | None, table: Frame) -> set[str]:
    names = {keep} if isinstance(keep, str) else set(() if keep is None else keep)
    if unknown := names.difference(get_column_names(table)):
        raise ValueError(f"keep= names {min(map(str, unknown))!r}, which is not a column.")
    return names


def _convert_loosely(table: Frame) -> dict[str, Column]:
    """Convert columns that are only compared for equality and order, so that none can fail."""
    columns = {}
    for name, values in get_columns(table).items():
        is_numeric = values.dtype.kind in "iufM"
        columns[name] = convert_column(
            values, infer_kind(values) if is_numeric else "category", name
        )
    return columns


def _compute_mean_count(data: Dataset) -> float:
    return max(float(data.weights.mean()), 1.0) if data.weight_type == "frequency" else 1.0


def _find_exclusions(data: Dataset, keep: Collection[str]) -> dict[str, str]:
    mean_count = _compute_mean_count(data)
    return find_exclusions(data.schema, data.columns, data.target_column, keep, mean_count)


def _attach_duplicates(data: Dataset) -> Dataset:
    if data.weight_type == "frequency" or len(data.unique_rows.indices) == len(data):
        return data
    features = list(data.features.values())
    originals = find_originals(features, data.feature_hashes, data.outcome_keys)
    if originals is None:
        return data
    return replace(data, duplicates=Groups(pd.factorize(originals)[0])).reweight(data.weights)


def _discount_duplicates_in_schema(data: Dataset, keep: Collection[str]) -> Dataset:
    """Infer the schema again without duplicates, which hide identifiers and rare categories."""
    distinct = data.drop_duplicates()
    counts = np.isin(data.source_indices, distinct.source_indices).astype(float)
    schema = replace(infer_schema(data.table, counts)[0], has_names=data.schema.has_names)
    reasons = _find_exclusions(distinct, keep) | data.schema.exclusions
    return replace(data, schema=apply_exclusions(schema, reasons))


def _attach_groups(data: Dataset) -> Dataset:
    """Return `data` with its groups, declared or from a key column, and their design effects."""
    if data.groups is None:
        keys = _find_group_keys(data)
        if not keys:
            return data
        data = replace(data, groups=_choose_groups(keys, data.target_column))
    distinct = data.drop_duplicates()
    assert distinct.groups is not None
    names = [attribute.name for attribute in data.schema.attributes if not attribute.set_aside]
    features = {name: distinct.columns[name] for name in names}
    design_effects = compute_design_effects(features, distinct.target_column, distinct.groups.codes)
    return replace(data, design_effects=design_effects)


def _find_group_keys(data: Dataset) -> dict[str, Column]:
    """Return the identifiers that repeat, among the excluded and the dropped columns."""
    exclusions = data.schema.exclusions
    keys = {name: data.columns[name] for name in exclusions if exclusions[name] in _KEY_REASONS}
    for name, column in data.dropped_columns.items():
        if find_identifier(name, column, _compute_mean_count(data)) == ExclusionReason.GROUP_KEY:
            keys[name] = column
    return keys


def _choose_groups(keys: Mapping[str, Column], target: Column) -> Groups | None:
    """Return the groups of the one of `keys` that overstates the sample size most."""

    def compute_rank(groups: Groups) -> tuple[float, int]:
        correlation = compute_intraclass_correlation(target, groups.codes)
        return compute_design_effect(groups.codes, correlation), int(groups.codes.max())

    return max((make_groups(name, key) for name, key in keys.items()), key=compute_rank)
