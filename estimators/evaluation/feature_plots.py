"""A bar chart of each feature's bins, as cells for the report's template.

The template draws the bars in HTML, so the user's names and values are escaped like any other text.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evolvent.datasets.inference.columns import Floats

from ..formatting import format_row_count
from ..model import Model
from .tables import get_points_formatter, get_rate_formatter


class Bar(NamedTuple):
    """A value's text, and its bar from zero. `left` and `width` are fractions of the axis."""

    text: str
    left: float
    width: float
    is_negative: bool


class FeaturePlot(NamedTuple):
    """A feature's bins, each with its label and a bar under each of `titles`."""

    name: str
    titles: list[str]
    bins: list[tuple[str, tuple[Bar, ...]]]


def make_feature_plots(model: Model) -> list[FeaturePlot]:
    """Return a plot for each feature that `model` has a histogram of, the most important first.

    All the plots share their axes, so that features can be compared.
    """
    bins = model.tabulate_bins()
    if bins.empty:
        return []
    bins = bins[bins["rows"] > 0].reset_index(drop=True)
    rate_title = "rate" if model.classes else "mean"
    if model.exposure is not None:
        rate_title = "events per row"
    if model.positive is not None:
        rate_title = f"rate of {model.classes[model.positive]!r}"
    bars = {
        title: _make_bars(bins[name].to_numpy(float), format_cell)
        for name, title, format_cell in (
            ("rows", "rows", format_row_count),
            ("rate", rate_title, get_rate_formatter(model)),
            ("points", model.describe_rules().output_title, get_points_formatter(model)),
        )
        if name in bins and bins[name].notna().any()
    }
    rows = list(zip(bins["bin"], zip(*bars.values(), strict=True), strict=True))
    plots = [
        FeaturePlot(str(name), list(bars), [rows[index] for index in indices])
        for name, indices in bins.groupby("feature", sort=False).indices.items()
    ]
    importances = model.compute_importances()
    return sorted(plots, key=lambda plot: -importances[model.schema[plot.name].source_column])


def _make_bars(values: Floats, format_cell: Callable[[float], str]) -> list[Bar]:
    lengths = np.where(np.isfinite(values), values, 0)
    low = lengths.min(initial=0)
    span = lengths.max(initial=0) - low or 1
    texts = ["" if np.isnan(value) else format_cell(value) for value in values]
    return [
        Bar(text, (min(length, 0) - low) / span, abs(length) / span, length < 0)
        for text, length in zip(texts, lengths, strict=True)
    ]
