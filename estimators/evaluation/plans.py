"""Choose how to split a table. Where a column's role is in doubt, both readings are tested."""

from typing import NamedTuple

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.groups import Groups, find_group_candidate, make_groups
from evolvent.datasets.inference.time_axis import TimeAxis

from ..model import Model
from .splits import SplitPlan, find_latest_rows

_MIN_DATED_FRACTION = 0.5
"""A date that most rows lack is a feature of some cases, and not the table's time axis."""


class SplitPlans(NamedTuple):
    """The plan of the leading estimate, that of a second one, and a date that could not be used."""

    primary: SplitPlan
    alternative: SplitPlan | None
    unused_time_axis: str | None


def choose_split_plans(
    model: Model, data: Dataset, fold_count: int, infers_time: bool
) -> SplitPlans:
    """Return the plans by which to estimate the performance of `model`, fitted to all of `data`.

    The declared plan uses only what is known. The cautious plan also holds out unseen values of a
    column on which the target is clustered and, if it `infers_time`, the latest rows by a date that
    the model tests. It leads, unless that column is more likely a feature than a group key.
    """
    declared = SplitPlan(data.clusters, data.time_axis)
    cautious = declared
    is_cautious_primary = False
    unused_time_axis = None
    if model.size and (candidate := _find_candidate_groups(data, fold_count)):
        candidate_clusters, is_cautious_primary = candidate
        cautious = cautious._replace(clusters=candidate_clusters)
    if infers_time and data.time_axis is None and (time_axis := _find_tested_date(model, data)):
        if find_latest_rows(data, time_axis, 1 / fold_count) is None:
            unused_time_axis = time_axis.name
        else:
            clusters = cautious.clusters if is_cautious_primary else declared.clusters
            cautious = SplitPlan(clusters, time_axis)
            is_cautious_primary = True
    if cautious is declared:
        return SplitPlans(declared, None, unused_time_axis)
    if is_cautious_primary:
        return SplitPlans(cautious, declared, unused_time_axis)
    return SplitPlans(declared, cautious, unused_time_axis)


def _find_candidate_groups(data: Dataset, fold_count: int) -> tuple[Groups, bool] | None:
    """Return the clusters if a suspected column is a group key, and whether that is likely."""
    distinct = data.drop_duplicates()
    known_keys = () if data.groups is None else data.groups.names
    columns = {
        name: column
        for name, column in (distinct.features | dict(distinct.dropped_columns)).items()
        if name not in known_keys
    }
    candidate = find_group_candidate(columns, distinct.target_column)
    if candidate is None:
        return None
    key = (data.features | dict(data.dropped_columns))[candidate.name]
    clusters = make_groups(candidate.name, key).join(data.clusters)
    sizes = np.bincount(clusters.codes)
    is_new = data.clusters is None or len(sizes) <= data.clusters.codes.max()
    # Crossed with a known key, the column may connect too many rows to leave any folds.
    is_divisible = sizes.max() <= len(data) / fold_count
    return (clusters, candidate.is_likely) if is_new and is_divisible else None


def _find_tested_date(model: Model, data: Dataset) -> TimeAxis | None:
    """Return the first date that `model` tests, other than by its weekday or hour."""
    for name in model.attribute_names:
        attribute = model.schema[name]
        is_time_of_day = attribute.notation is not None and attribute.notation.is_time_of_day
        is_month = attribute.source is not None and attribute.source[1] == "month"
        if (attribute.kind == "date" and not is_time_of_day) or is_month:
            column_name = attribute.source_column
            values = np.asarray(model.schema.read_columns(data.table, [column_name])[column_name])
            if np.mean(~np.isnan(values)) >= _MIN_DATED_FRACTION:
                return TimeAxis(column_name, values)
    return None
