"""Compare mean predictions with mean outcomes, overall and in bins."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolvent.datasets.inference.columns import Floats, Indices

from .sample import Metrics, WeightedSample

_MAX_BINS = 10
_MIN_BIN_SIZE = 20


def compute_calibration(sample: WeightedSample, y_score: Floats, outcomes: NDArray[Any]) -> Metrics:
    """Return the calibration table, the score bands, and the two overall means if they differ.

    `y_score` has each row's expected outcome, and `outcomes` its value or a Boolean.
    """
    predicted_mean = sample.compute_mean(y_score)
    masses = sample.weights
    if outcomes.dtype == bool:  # The few high-risk rows of a rare outcome need several bins.
        masses = masses * (1 + y_score / (predicted_mean or 1))
    bins = _tabulate_bins(sample, y_score, outcomes, masses)
    means = predicted_mean, sample.compute_mean(outcomes)
    return {
        "calibration": bins[["share", "predicted", "observed", "standard_error"]],
        "bands": _compute_bands(sample, y_score, outcomes),
        "miscalibration": means if sample.has_shifted(outcomes, predicted_mean) else None,
    }


def assign_bins(y_score: Floats, masses: Floats, bin_count: float) -> Indices:
    """Return each row's bin by ascending `y_score`, with about equal sums of `masses` in each."""
    level_indices = pd.factorize(y_score, sort=True)[0]
    level_masses = np.bincount(level_indices, masses)
    level_quantiles = (level_masses.cumsum() - level_masses / 2) / level_masses.sum()
    return np.asarray((level_quantiles * max(bin_count, 1)).astype(np.int64)[level_indices])


def _compute_bands(sample: WeightedSample, y_score: Floats, outcomes: NDArray[Any]) -> pd.DataFrame:
    """Return bins of about equal weight, numbered from the highest scores."""
    bins = _tabulate_bins(sample, y_score, outcomes, sample.weights)[::-1]
    bands = bins[["low", "high", "rows", "predicted", "observed"]]
    if outcomes.dtype == bool:
        positive_weights = bands["rows"] * bands["observed"]
        bands["captured"] = positive_weights.cumsum() / (positive_weights.sum() or np.nan)
    return bands.set_axis(pd.RangeIndex(1, len(bands) + 1, name="band"))


def _tabulate_bins(
    sample: WeightedSample, y_score: Floats, outcomes: NDArray[Any], masses: Floats
) -> pd.DataFrame:
    """Return ascending bins of `y_score` with about equal sums of `masses`. Ties share a bin."""
    bin_indices = assign_bins(y_score, masses, min(sample.size // _MIN_BIN_SIZE, _MAX_BINS))
    bins = []
    for bin_index in np.unique(bin_indices):
        row_indices = np.flatnonzero(bin_indices == bin_index)
        subset = sample.take_rows(row_indices)
        bins.append(
            {
                "low": y_score[row_indices].min(),
                "high": y_score[row_indices].max(),
                "rows": subset.weights.sum(),
                "share": subset.size / sample.size,
                "predicted": subset.compute_mean(y_score[row_indices]),
                "observed": subset.compute_mean(outcomes[row_indices]),
                "standard_error": subset.compute_standard_error(outcomes[row_indices]),
            }
        )
    return pd.DataFrame(bins)
