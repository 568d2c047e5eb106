"""The table of each feature's bins, with their rows, event rates and points."""

from collections.abc import Mapping
from itertools import groupby

import numpy as np
import pandas as pd

from evolvent.datasets.inference.columns import Floats
from evolvent.datasets.inference.histograms import Histogram, format_interval
from evolvent.datasets.inference.schema import Attribute, TableSchema

_COLUMNS = ["feature", "bin", "rows", "rate", "points"]


def tabulate_bins(schema: TableSchema, points_by_name: Mapping[str, Floats | None]) -> pd.DataFrame:
    """Return a row for each bin of the attributes of `schema` that `points_by_name` has.

    Each attribute maps to the points of its histogram's bins, or to None. Bins with equal points
    are merged, if they are adjacent intervals or categories. Empty bins are left out, unless they
    hold the missing values and have points.
    """
    records = []
    for name, points in points_by_name.items():
        attribute = schema[name]
        histogram = attribute.histogram
        if histogram is None:
            continue
        weights = np.array(histogram.weights)
        means = np.array(histogram.means, float)
        for label, indices in _merge_bins(attribute, histogram, points):
            weight = weights[indices].sum()
            bin_points = np.nan if points is None else points[indices[0]]
            is_scored_missing = indices == [histogram.bin_count - 1] and points is not None
            if weight or is_scored_missing:
                filled = [index for index in indices if not np.isnan(means[index])]
                rate = np.average(means[filled], weights=weights[filled]) if filled else np.nan
                records.append((name, label, weight, rate, bin_points))
    return pd.DataFrame(records, columns=_COLUMNS)


def _merge_bins(
    attribute: Attribute, histogram: Histogram, points: Floats | None
) -> list[tuple[str, list[int]]]:
    """Return the label of each merged bin, and the indices of the bins in it."""
    labels = histogram.format_bins(attribute)
    if points is None:
        return [(label, [index]) for index, label in enumerate(labels)]
    merged = []
    if histogram.categories is None:
        mergeable_count = len(histogram.edges) + 1
        bounds = [None, *histogram.edges, None]
        for _, run in groupby(range(mergeable_count), key=points.__getitem__):
            indices = list(run)
            label = format_interval(bounds[indices[0]], bounds[indices[-1] + 1], attribute.kind)
            merged.append((label, indices))
    else:
        mergeable_count = histogram.bin_count - 1
        filled = [index for index in range(mergeable_count) if histogram.weights[index]]
        for value in dict.fromkeys(points[filled]):
            indices = [index for index in filled if points[index] == value]
            merged.append((", ".join(labels[index] for index in indices), indices))
    return merged + [(labels[index], [index]) for index in range(mergeable_count, len(labels))]
