"""The small tables around a model, as a header row and rows of text."""

import math
from collections.abc import Callable, Sequence

import pandas as pd

from ..formatting import (
    format_count,
    format_list,
    format_number,
    format_percent,
    format_probability,
    format_row_count,
)
from ..model import Model
from .scores import Evaluation

type TextTable = list[list[str]]

_METRIC_TITLES = {"r2": "R²", "d2": "D²", "log_loss": "log loss"}
_MAX_LOG_MULTIPLIER = 700
_PSI_GRADES = (0.25, "large"), (0.1, "moderate"), (0.0, "small")
"""The conventional name of a shift whose PSI is at least each limit."""


def make_class_table(scores: Evaluation) -> TextTable:
    """Return each class's rows, recall and precision in `scores`."""
    table = [["class", "rows", "recall", "precision"]]
    for label, metrics in zip(scores.classes, scores.per_class.to_numpy().tolist(), strict=True):
        weight, recall, precision = metrics
        fractions = format_percent(recall, 1), format_percent(precision, 1)
        table.append([repr(label), format_row_count(weight), *fractions])
    return table


def make_front_table(front: Sequence[Model]) -> TextTable:
    """Return the size and training scores of each model of `front`."""
    titles = [f"training {_METRIC_TITLES.get(name, name)}" for name in front[0].training_scores]
    table = [[front[0].size_name, *titles]]
    for model in front:
        cells = [
            format_percent(score, 1) if name == "accuracy" else f"{score:#.4g}"
            for name, score in model.training_scores.items()
        ]
        table.append([str(model.size), *cells])
    return table


def make_drift_table(model: Model, drift: pd.DataFrame) -> TextTable:
    """Return each rule's output, coverage and rate in `drift`, beside those in training."""
    rules = model.describe_rules()
    columns = [[rules.output_title, *rules.outputs]]
    for name, title, format_cell in (
        ("share", "rows", format_probability),
        ("rate", rules.rate_title, get_rate_formatter(model)),
    ):
        if name not in drift:
            continue
        columns.append([title, *map(format_cell, drift[name])])
        if model.training_weight:
            columns.append(["was", *map(format_cell, drift[f"training_{name}"])])
    columns.append(["", *("*" if has_drifted else "" for has_drifted in drift["has_drifted"])])
    return _transpose(columns)


def format_drift_note(model: Model, drift: pd.DataFrame) -> list[str]:
    """Return the sentence that explains `make_drift_table`, if `model` has training statistics."""
    if not model.training_weight:
        return []
    if count := int(drift["has_drifted"].sum()):
        rules = format_count(count, "rule")
        return [f"* Drift: {rules} changed since training, by more than chance."]
    return ["No rule has clearly changed from what it was in training."]


def make_psi_table(psi: pd.DataFrame) -> TextTable:
    """Return each feature's PSI and its most changed bin, from the largest PSI."""
    table = [["feature", "PSI", "most changed bin", "rows", "was", "shift"]]
    for name, row in psi.sort_values("psi", ascending=False, kind="stable").iterrows():
        grade = next(grade for limit, grade in _PSI_GRADES if row["psi"] >= limit)
        shares = format_probability(row["share"]), format_probability(row["training_share"])
        shift = grade if row["has_shifted"] else ""
        table.append([str(name), f"{row['psi']:.3f}", row["bin"], *shares, shift])
    return table


def format_psi_note(psi: pd.DataFrame) -> str:
    """Return the sentence that explains `make_psi_table`."""
    if names := psi.index[psi["has_shifted"]].tolist():
        return f"Population shift, by more than chance, in {format_list(names)}."
    return "No feature's distribution has clearly changed since training."


def make_interval_table(model: Model, intervals: pd.DataFrame) -> TextTable:
    """Return each rule's rate and any points in `intervals`, with their 95% intervals."""
    rules = model.describe_rules()
    columns = [["rows", *map(format_row_count, intervals["rows"])]]
    for name, title, format_cell in (
        ("rate", rules.rate_title, get_rate_formatter(model)),
        ("points", rules.output_title, get_points_formatter(model)),
    ):
        if name in intervals:
            bounds = zip(intervals[f"{name}_low"], intervals[f"{name}_high"], strict=True)
            cells = [_format_interval(low, high, format_cell) for low, high in bounds]
            columns.append([title, *map(format_cell, intervals[name])])
            columns.append(["95% interval", *cells])
    return _transpose(columns)


def make_band_table(model: Model, bands: pd.DataFrame) -> TextTable:
    """Return each band's range of predictions, its rows, and what was predicted and observed."""
    format_rate = _format_fine_percent if model.classes or model.is_survival else format_number
    columns = [["band", *map(str, bands.index)]]
    for name, title, format_cell in (
        ("low", "from", format_rate),
        ("high", "to", format_rate),
        ("rows", "rows", format_row_count),
        ("predicted", "predicted", format_rate),
        ("observed", "observed", format_rate),
        ("captured", "cases found so far", format_percent),
    ):
        if name in bands:
            columns.append([title, *map(format_cell, bands[name])])
    return _transpose(columns)


def make_subgroup_table(scores: Evaluation) -> TextTable:
    """Return the metrics in each subgroup of `scores`, which must have some."""
    subgroups = scores.subgroups
    assert subgroups is not None
    format_rate = _format_fine_percent if scores.has_probabilities else format_number
    columns = [[str(subgroups.index.name), *subgroups.index]]
    for name, title, format_cell in (
        ("rows", "rows", format_row_count),
        ("observed", "observed", format_rate),
        ("predicted", "predicted", format_rate),
        ("flagged", "flagged", format_percent),
        ("recall", "recall", format_percent),
        ("auc", "AUC", _format_score),
        ("auc_error", "±", _format_score),
        ("accuracy", "accuracy", _format_fine_percent),
        ("concordance", "C", _format_score),
        ("d2", "D²", _format_score),
        ("r2", "R²", _format_score),
        ("rmse", "RMSE", format_number),
    ):
        if name in subgroups:
            columns.append([title, *map(format_cell, subgroups[name])])
    return _transpose(columns)


def make_bin_table(model: Model) -> TextTable:
    """Return the rows, rate and points of each feature's bins, or raise `ValueError`."""
    bins = model.tabulate_bins()
    if bins.empty:
        raise ValueError("The model has no bins. Only one that was fitted to a table has them.")
    format_rate = get_rate_formatter(model)
    format_effect = get_points_formatter(model)
    output_title = model.describe_rules().output_title if bins["points"].notna().any() else ""
    table = [["", "rows", "rate" if model.classes else "mean", output_title]]
    for name, feature_bins in bins.groupby("feature", sort=False):
        table.append([str(name), "", "", ""])
        for _, label, weight, rate, points in feature_bins.itertuples(index=False):
            rate_text = "" if math.isnan(rate) else format_rate(rate)
            points_text = "" if math.isnan(points) else format_effect(points)
            table.append([f"  {label}", format_row_count(weight), rate_text, points_text])
    return table


def get_rate_formatter(model: Model) -> Callable[[float], str]:
    """Return the function that formats a rate of `model`, or its mean target."""
    return format_probability if model.classes else format_number


def get_points_formatter(model: Model) -> Callable[[float], str]:
    """Return the function that formats points of `model`, which may stand for a multiplier."""
    return _format_multiplier if model.is_multiplicative else format_points


def format_points(points: float) -> str:
    """Return `points` with their sign, to about three significant digits."""
    return f"+{format_number(points)}" if points > 0 else format_number(points + 0.0)


def _format_interval(low: float, high: float, format_bound: Callable[[float], str]) -> str:
    """Return the interval, with its bounds rounded to the second digit of its width."""
    if not math.isfinite(high - low):
        return "-"
    decimals = 1 - math.floor(math.log10(high - low or 1))
    return f"{format_bound(round(low, decimals))} to {format_bound(round(high, decimals))}"


def _format_multiplier(points: float) -> str:
    return f"×{format_number(math.exp(min(points, _MAX_LOG_MULTIPLIER)))}"


def _format_fine_percent(fraction: float) -> str:
    return format_percent(fraction, 2 if 0 < fraction < 0.001 else 1)


def _format_score(score: float) -> str:
    return "-" if math.isnan(score) else f"{score:z.3f}"


def _transpose(columns: TextTable) -> TextTable:
    return [list(row) for row in zip(*columns, strict=True)]
