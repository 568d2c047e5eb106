"""What a model records of its training: the features' histograms, and its provenance."""

import functools
import importlib.metadata
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import CategoricalColumn
from evolvent.datasets.inference.histograms import Histogram, make_numeric_bins
from evolvent.datasets.inference.schema import Attribute, TableSchema


def attach_histograms(
    schema: TableSchema,
    data: Dataset,
    positive: int | None,
    thresholds: Mapping[str, Collection[float]],
    special_values: Mapping[str, Collection[float]],
) -> TableSchema:
    """Return `schema` with a histogram on `data` for each attribute that a model reads.

    Parameters
    ----------
    schema : TableSchema
        The model's schema. Only the categories that it still holds get a bin.
    data : Dataset
    positive : int or None
        The class whose rate is recorded. A regression records the mean target.
    thresholds : mapping
        For each attribute that the model reads, the values at which it splits that attribute.
    special_values : mapping
        For some attributes, the values that get a bin each.
    """
    outcomes = data.target_values if positive is None else data.labels == positive

    def attach_histogram(attribute: Attribute) -> Attribute:
        name = attribute.name
        if name not in thresholds:
            return attribute
        column = data.columns[name]
        if isinstance(column, CategoricalColumn):
            bins = Histogram(categories=attribute.values)
        else:
            codes = sorted(special_values.get(name, ()))
            bins = make_numeric_bins(column, data.weights, attribute.kind, thresholds[name], codes)
        histogram = bins.count_rows(column, data.weights, outcomes, data.weight_type == "frequency")
        return replace(attribute, histogram=histogram)

    return replace(schema, attributes=tuple(map(attach_histogram, schema.attributes)))


def make_provenance(data: Dataset, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return what reproduces a fit to `data` with `settings`, which must be values of JSON.

    The fingerprint changes with any feature, target or weight, but not with the order of the rows.
    """
    row_hashes = pd.util.hash_array(data.row_hashes + data.weights.view(np.uint64))
    return {
        "version": get_version(),
        "seed": settings.get("random_state"),
        "settings": {name: value for name, value in settings.items() if name != "random_state"},
        "fingerprint": f"{int(row_hashes.sum()):016x}",
    }


@functools.cache
def get_version() -> str:
    """Return the installed version of Evolvent."""
    return importlib.metadata.version("evolvent")
