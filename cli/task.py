"""Read the table that `learn` or `formula` is to learn from, as a `Dataset`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from evolvent.datasets import Table
from evolvent.datasets.construction import make_dataset
from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.labels import as_class_labels, binarize_target
from evolvent.datasets.inference.targets import MAX_CODED_CLASSES, TargetType, infer_target_type
from evolvent.datasets.inference.weights import validate_weights
from evolvent.datasets.large.training_sample import exclude_row_counters
from evolvent.datasets.reader.names import require_names

from .inputs import Roles, select_role_columns
from .options import ReadOptions
from .output import print_note
from .tables import prefix_errors, read_data

_MAX_OBVIOUS_CLASSES = 4


class Task(NamedTuple):
    """A table to learn from, the class that `--positive` names, and the columns to keep."""

    data: Dataset
    positive: Any
    keep: list[str]


def read_task(
    source: str,
    target: str,
    roles: Roles,
    keep: Sequence[str],
    reading: ReadOptions,
    target_type: TargetType,
) -> Task:
    """Return the task in the whole of the file `source`. `make_task` documents the parameters."""
    reading = retain_role_columns(reading, roles)
    table = read_data(source, target=target, **reading)
    return make_task(table, source, roles, keep, reading, target_type=target_type)


def retain_role_columns(reading: ReadOptions, roles: Roles) -> ReadOptions:
    """Return `reading` without dropping a column that `roles` names, since that must be read."""
    return reading | {"drop": [name for name in reading.get("drop", ()) if name not in roles]}


def make_task(
    table: Table,
    source: str,
    roles: Roles,
    keep: Sequence[str],
    reading: ReadOptions,
    positive: str | None = None,
    target_type: TargetType | None = None,
    sampling_weights: pd.Series[float] | None = None,
) -> Task:
    """Return the task in a table that has a target.

    Parameters
    ----------
    table : Table
    source : str
        The path of its file, or "-".
    roles : Roles
        The columns of weights, groups, times, exposures and durations. They are
        features only if they are in `keep`.
    keep : sequence of str
    reading : ReadOptions
        The options that it was read with. A column whose type they name is kept too.
    positive : str, optional
        The class to tell from the rest, as the user typed it.
    target_type : {"classification", "regression"}, optional
        By default, what the options or else the target's values show.
    sampling_weights : pandas.Series of shape (row_count,), optional
        If `table` is a sample, by row number, how many rows of the file each stands for.
    """
    X = table.frame.drop(columns=table.target)
    y: Any = table.frame[table.target]
    names = list(table.frame.columns)
    numbers = require_names(reading.get("numbers", ()), names, "numbers")
    categories = require_names(reading.get("categories", ()), names, "categories")
    with prefix_errors(source):
        role_columns = select_role_columns(table.frame, table.target, roles)
        weights: Any = role_columns.weights
        weight_type = roles.weight_type
        if sampling_weights is not None:
            weights = validate_weights(weights, weight_type, len(X)) * sampling_weights.to_numpy()
            weight_type = "importance"  # A row is no more evidence for standing for others.
        keep = require_names(keep, list(X.columns), "keep")
        X = X.drop(columns=[name for name in role_columns.names if name not in keep])
        if X.columns.empty:
            raise ValueError(f"There is no column to learn from besides the target {y.name!r}.")
        keep = [name for name in X.columns if name in {*keep, *numbers, *categories}]
        if target_type is None:
            if positive is not None or y.name in categories:
                target_type = "classification"
            else:
                target_type = "regression" if y.name in numbers else _infer_and_note_type(y)
        if target_type == "classification":
            y = as_class_labels(y)
        if roles.duration is not None:
            y = role_columns.make_survival_target(y, positive)
        elif positive is not None and target_type == "regression":
            raise ValueError("positive= needs classes, so it cannot go with loss= or exposure=.")
        elif positive is not None:
            y, positive = binarize_target(y, positive)
        data = make_dataset(
            X,
            y,
            weights,
            is_regression=target_type == "regression",
            is_survival=roles.duration is not None,
            exposure=role_columns.exposure,
            weight_type=weight_type,
            keep=keep,
            groups=role_columns.groups,
            time=role_columns.times,
            dropped=_get_dropped_columns(table) if reading.get("drop") else None,
        )
    if sampling_weights is not None:
        data = exclude_row_counters(data, sampling_weights.index, keep)
    return Task(data, positive, keep)


def _get_dropped_columns(table: Table) -> pd.DataFrame:
    """Return the dropped columns as text, or as numbers where every cell is one."""
    dropped = table.dropped.loc[:, ~table.dropped.columns.duplicated()]
    dropped = dropped.mask(dropped == "")
    numbers = dropped.apply(pd.to_numeric, errors="coerce")
    is_numeric = numbers.count() == dropped.count()
    return pd.DataFrame(
        {name: (numbers if is_numeric[name] else dropped)[name] for name in dropped}
    )


def _infer_and_note_type(y: pd.Series) -> TargetType:
    """Return the type of the target `y`, and say so if the user may see it the other way."""
    target_type = infer_target_type(y)
    if y.dtype.kind in "iuf" and _MAX_OBVIOUS_CLASSES < y.nunique() <= MAX_CODED_CLASSES:
        flag = "--category" if target_type == "regression" else "--number"
        print_note(
            f"Took the {y.nunique()} values of {y.name!r} for a {target_type}. "
            f"If not, name it in {flag}."
        )
    return target_type
