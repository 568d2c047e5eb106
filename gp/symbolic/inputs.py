"""Convert a `Dataset` to the features, the rows and the known errors that a search fits."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.reader.names import require_name
from evolvent.ga.genomes import Floats

from .formula.features import Feature, build_feature_matrix, make_features
from .formula.symbols import MAX_FEATURES
from .search.noise import FLOAT64_SCALE_RATIO
from .search.regression_data import RegressionData
from .units.parsing import parse_unit_system


class Inputs(NamedTuple):
    """The `features`, the `rows` with a column for each, and each target's known error, if any."""

    features: list[Feature]
    rows: RegressionData
    sigmas: Floats | None


def read_inputs(
    data: Dataset,
    sigma_column: str | None,
    units: Mapping[str, str] | None,
    target_unit: str | None,
) -> Inputs:
    """Return the inputs in `data`. `SymbolicRegressor` documents the other parameters.

    Raises
    ------
    ValueError
        If there are too many features, or a standard deviation or a unit is invalid.
    """
    column_names = list(data.schema.columns)
    features = make_features(data)
    sigmas = None
    if sigma_column is not None:
        name = require_name(str(sigma_column), column_names, "sigma_column")
        sigmas = _read_sigmas(data, name)
        features = [feature for feature in features if feature.name != name]
    if len(features) > MAX_FEATURES:
        raise ValueError(
            f"A formula can choose among {MAX_FEATURES:,} columns and values of categories, "
            f"but the table has {len(features):,}."
        )
    # With nothing to read, a column of zeros leaves the search to find the best constant.
    X = np.zeros((len(data), 1))
    if features:
        X = build_feature_matrix(features, data.columns, len(data))
    unit_system = None
    if units is not None:
        columns = features or [Feature("", "missing")]
        unit_system = parse_unit_system(units, target_unit, columns, column_names)
    weights = data.weights / data.weights.sum()
    rows = RegressionData(X, data.y, weights, data.effective_sample_size, units=unit_system)
    return Inputs(features, rows, sigmas)


def _read_sigmas(data: Dataset, name: str) -> Floats:
    description = f"The standard deviations in {name!r} (sigma_column=)"
    if data.schema[name].kind != "number":
        raise ValueError(f"{description} must be numbers, not of kind {data.schema[name].kind!r}.")
    sigmas = np.asarray(data.columns[name], np.float64)
    invalid = sigmas[~((sigmas > 0) & (sigmas < np.inf))]
    if len(invalid):
        raise ValueError(f"{description} must be positive and finite, not {invalid[0]}.")
    if sigmas.max() / FLOAT64_SCALE_RATIO > sigmas.min():
        raise ValueError(f"{description} differ by a factor of more than {FLOAT64_SCALE_RATIO:g}.")
    return sigmas
