"""A model's metrics within each value of a chosen column."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import CategoricalColumn, format_label
from evolvent.datasets.inference.frames import select_column

from ..losses import Loss
from ..metrics.classification import ScoringContext
from ..metrics.sample import RowPredictions, WeightedSample

MAX_SUBGROUPS = 50
_MAX_NUMERIC_LEVELS = 10
_QUARTILES = 0.25, 0.5, 0.75
_MISSING_LABEL = "(missing)"
_METRIC_NAMES = "auc", "auc_error", "accuracy", "concordance", "d2", "r2", "rmse", "mae"


def make_subgroups(data: Dataset, by: Any) -> pd.Series | None:
    """Return each row's subgroup as a named categorical, or None if `by` is None.

    `by` names a column of `data`, which may be a dropped one, or has a value for each row of its
    source table. Numbers and dates with many values are split at their quartiles.
    """
    if by is None:
        return None
    if isinstance(by, str) and by in data.dropped_columns:
        column = data.dropped_columns[by]
        is_categorical = isinstance(column, CategoricalColumn)
        values = pd.Series(
            pd.Categorical.from_codes(*column) if is_categorical else column, name=by
        )
    else:
        values = select_column(data.source_table, "by", by).take(data.source_indices)
    if values.nunique() > _MAX_NUMERIC_LEVELS:
        values = _split_at_quartiles(values)
    codes, levels = pd.factorize(values, sort=True)
    if len(levels) > MAX_SUBGROUPS:
        raise ValueError(
            f"by= has {len(levels):,} values in {values.name!r}. The limit is {MAX_SUBGROUPS}."
        )
    labels = np.array([*map(format_label, levels), _MISSING_LABEL], object)
    return pd.Series(pd.Categorical(labels[codes], pd.unique(labels)), name=values.name)


def score_subgroups(
    subgroups: pd.Series,
    sample: WeightedSample,
    predictions: RowPredictions,
    loss: Loss,
    context: ScoringContext,
) -> pd.DataFrame:
    """Return a row of metrics for each of the `subgroups` that has rows in `sample`."""
    records = {}
    for code, label in enumerate(subgroups.cat.categories):
        row_indices = np.flatnonzero(subgroups.cat.codes == code)
        if not len(row_indices):
            continue
        subset = sample.take_rows(row_indices)
        subset_predictions = RowPredictions(*(field[row_indices] for field in predictions))
        # A subgroup may be too small to rank within each fold.
        metrics = loss.compute_metrics(
            subset, subset_predictions, context._replace(fold_indices=None)
        )
        record = {"rows": float(subset.weights.sum())}
        if (bins := metrics.get("calibration")) is not None:
            record |= {name: bins["share"] @ bins[name] for name in ("observed", "predicted")}
        if metrics.get("positive") is not None:
            record |= _compute_decision_rates(metrics)
        records[label] = record | {name: metrics[name] for name in _METRIC_NAMES if name in metrics}
    return pd.DataFrame.from_dict(records, "index").rename_axis(str(subgroups.name))


def _split_at_quartiles(values: pd.Series) -> pd.Series:
    """Return `values` as ordered ranges, or as they are if they are not numbers or dates."""
    ordered = values
    if values.dtype.kind not in "iufM":
        ordered = pd.to_numeric(values.astype(object), errors="coerce")
        if ordered.count() < values.count():
            return values
    thresholds = ordered.quantile(_QUARTILES, interpolation="lower").drop_duplicates()
    codes = sum((ordered > threshold).fillna(False).to_numpy(int) for threshold in thresholds)
    texts = [format_label(threshold).removesuffix(" 00:00:00") for threshold in thresholds]
    middle_labels = [f"({low}, {high}]" for low, high in pairwise(texts)]
    labels = [f"<= {texts[0]}", *middle_labels, f"> {texts[-1]}"]
    ranges = pd.Categorical.from_codes(np.where(ordered.isna(), -1, codes), pd.Index(labels))
    return pd.Series(ranges, name=values.name)


def _compute_decision_rates(metrics: dict[str, Any]) -> dict[str, float]:
    """Return the fraction of rows that are predicted positive, and the recall and precision."""
    confusion = metrics["confusion"]
    positive = metrics["classes"].index(metrics["positive"])
    flagged_weight = confusion[:, positive].sum()
    return {
        "flagged": flagged_weight / confusion.sum(),
        "recall": confusion[positive, positive] / (confusion[positive].sum() or np.nan),
        "precision": confusion[positive, positive] / (flagged_weight or np.nan),
    }
