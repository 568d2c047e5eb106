"""The population stability index (PSI): how far each feature has moved since training."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evolvent.datasets.inference.columns import Indices
from evolvent.datasets.inference.frames import Frame, as_table
from evolvent.datasets.inference.weights import (
    WeightType,
    compute_observation_weight,
    validate_weights,
)

from ..metrics.sample import WeightedSample
from ..model import Model
from .arguments import get_fitted_model, unwrap_pipeline
from .drift import compute_drift

_PSEUDO_COUNT = 0.5
"""The observations that an empty bin is taken to have, so that the PSI is finite."""
_SIGNIFICANCE = 0.0005
"""That of 3.5 standard errors, as in the drift of rules."""
_MIN_PSI = 0.01
"""That of a normal feature whose mean moves by a tenth of its standard deviation."""


class PopulationShift(NamedTuple):
    """What can be said of a table with no target. The fields are those of an `Evaluation`."""

    rows: float
    drift: pd.DataFrame | None
    psi: pd.DataFrame | None


def compute_psi(model: Any, X: Any, *, sample_weight: Any = None) -> pd.Series[float]:
    """Return the population stability index of each feature that a model reads.

    It is the sum over bins of ``(share - training_share) * log(share / training_share)``. By
    convention, under 0.1 is a small shift, and over 0.25 a large one.

    Parameters
    ----------
    model : model, fitted estimator or fitted Pipeline
    X : DataFrame or array-like of shape (n_samples, n_features)
        The new rows. They need no target.
    sample_weight : array-like of shape (n_samples,), optional

    Returns
    -------
    pandas.Series
        By feature, against the training table.

    Raises
    ------
    ValueError
        If the model has no histograms: it was parsed from text, or saved before version 0.3.

    Examples
    --------
    >>> from evolvent.datasets import loans
    >>> from evolvent.gabil import GabilClassifier
    >>> X, y = loans()
    >>> model = GabilClassifier(random_state=0).fit(X.drop(columns="id"), y)
    >>> psi = compute_psi(model, X.assign(months=X["months"] + 24))
    >>> psi.index[psi > 0.25].tolist()
    ['months']
    """
    model, X = unwrap_pipeline(model, X)
    model = get_fitted_model(model)
    table = as_table(X)
    shifts = compute_feature_shifts(model, table, _make_sample(table, sample_weight))
    if shifts is not None:
        return shifts["psi"]
    if model.attribute_names:
        raise ValueError(
            "The model has no histograms of its training table, since it was parsed from text or "
            "saved before version 0.3. Fit it to that table again, or use from_rules(rules, X, y)."
        )
    return pd.Series(np.zeros(0), pd.Index([], name="feature"), name="psi")


def compare_population(
    model: Model, table: Frame, sample_weight: Any, weight_type: WeightType, groups: Any
) -> PopulationShift:
    """Return how the rules' coverage and the features differ between training and `table`.

    `groups` is None, or has a value for each row. Rows with equal values are not independent.
    """
    clusters = None if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]
    sample = _make_sample(table, sample_weight, weight_type, clusters)
    psi = compute_feature_shifts(model, table, sample)
    if psi is None and not model.training_weight:
        raise ValueError(
            f"The table has no target column {model.target!r}, and the model has no training "
            "statistics to compare it with. Name the true values in target=."
        )
    drift = compute_drift(model, table, sample, has_target=False)
    return PopulationShift(float(sample.weights.sum()), drift, psi)


def compute_feature_shifts(
    model: Model, table: Frame, sample: WeightedSample
) -> pd.DataFrame | None:
    """Return each feature's PSI and its most changed bin, or None if there are no histograms.

    `sample` has the weights of `table`. Its target is not read.
    """
    names = [name for name in model.attribute_names if model.schema[name].histogram is not None]
    if not names:
        return None
    size = sample.size
    if sample.clusters is not None:  # At worst, the rows of a cluster are all alike.
        cluster_weights = np.bincount(sample.clusters, sample.weights)
        size = min(size, float(cluster_weights.sum() ** 2 / (cluster_weights @ cluster_weights)))
    records = []
    for name, column in model.schema.read_columns(table, names).items():
        histogram = model.schema[name].histogram
        assert histogram is not None
        training_weights = np.array(histogram.weights, float)
        weights = np.bincount(histogram.assign_bins(column), sample.weights, len(training_weights))
        shares = weights / weights.sum()
        training_shares = training_weights / training_weights.sum()
        # The smaller table sets one floor for both, so a bin that is empty in both adds nothing.
        min_share = _PSEUDO_COUNT / max(min(sample.size, training_weights.sum()), 1)
        log_ratios = np.log(shares.clip(min_share) / training_shares.clip(min_share))
        terms = (shares - training_shares) * log_ratios
        bin_count = int(np.count_nonzero(shares + training_shares))
        chance_psi = _compute_chance_psi(bin_count, size, training_weights.sum())
        bin_index = terms.argmax()
        records.append(
            {
                "psi": terms.sum(),
                "has_shifted": bool(terms.sum() > max(chance_psi, _MIN_PSI)),
                "bin": histogram.format_bins(model.schema[name])[bin_index],
                "share": shares[bin_index],
                "training_share": training_shares[bin_index],
            }
        )
    return pd.DataFrame(records, pd.Index(names, name="feature"))


def _make_sample(
    table: Frame,
    sample_weight: Any,
    weight_type: WeightType = "importance",
    clusters: Indices | None = None,
) -> WeightedSample:
    """Return the sample of the rows of `table`, whose target is unknown."""
    if not len(table):
        raise ValueError("X has no rows.")
    weights = validate_weights(sample_weight, weight_type, len(table))
    observation_weight = compute_observation_weight(weights, weight_type)
    return WeightedSample(np.full(len(table), np.nan), weights, observation_weight, clusters)


def _compute_chance_psi(bin_count: int, size: float, training_size: float) -> float:
    """Return the PSI that two samples of one population rarely exceed: a scaled chi-square."""
    from scipy.special import chdtri  # Imported here, since applying a model needs no SciPy.

    return float(chdtri(max(bin_count - 1, 1), _SIGNIFICANCE) * (1 / size + 1 / training_size))
