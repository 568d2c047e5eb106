"""The metrics of a survival analysis. A sample's `y_true` is 1 for an event, and 0 if censored."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolvent.datasets.inference.columns import Floats, Indices

from .calibration import assign_bins
from .classification import ScoringContext
from .sample import Metrics, RowPredictions, WeightedSample

_MAX_BANDS = 5
_MIN_EVENTS_PER_BAND = 15
_CURVE_TIME_COUNT = 101
_Z_MISCALIBRATION = 3.5


class SurvivalCurve(NamedTuple):
    """A step function of time. Each array has the shape (time_count,), and `times` ascend."""

    times: Floats
    survival: Floats
    standard_errors: Floats

    def evaluate(self, times: Any) -> tuple[Floats, Floats]:
        """Return the survival at `times` and its standard error, or NaN beyond follow-up."""
        indices = self.times.searchsorted(times, "right")
        is_unknown = (times > self.times[-1]) & (self.survival[-1] > 0)
        survival = np.where(is_unknown, np.nan, np.append(1, self.survival)[indices])
        return survival, np.where(is_unknown, np.nan, np.append(0, self.standard_errors)[indices])


def compute_survival_metrics(
    sample: WeightedSample, predictions: RowPredictions, context: ScoringContext
) -> Metrics:
    """Return Harrell's C and, given a horizon, the calibration and the curves of score bands.

    `predictions` ranks the rows by `y_pred`, and has the risk by the horizon in `y_score`.
    """
    durations = sample.exposure
    assert durations is not None
    concordance, error = compute_concordance(
        sample, durations, predictions.y_pred, context.fold_indices
    )
    metrics: Metrics = {
        "events": float(sample.weights @ sample.y_true),
        "concordance": concordance,
        "concordance_error": error,
        "beats_baseline": sample.is_significant(concordance - 0.5, error),
    }
    if context.horizon is None:
        return metrics
    overall = _compare_risks(sample, predictions.y_score, context.horizon)
    risks = overall["predicted"], overall["observed"]
    is_miscalibrated = abs(risks[0] - risks[1]) > _Z_MISCALIBRATION * overall["standard_error"] > 0
    return metrics | {
        "horizon": context.horizon,
        "predicted_risk": overall["predicted"],
        "observed_risk": overall["observed"],
        "miscalibration": risks if is_miscalibrated else None,
        **_tabulate_bands(sample, predictions.y_score, context.horizon),
    }


def sum_at_risk(time_indices: Indices, weights: NDArray[Any]) -> Floats:
    """Return, for each time, the sum of `weights` over the rows whose duration is not shorter.

    `time_indices`, of shape (row_count,), has each row's index into the sorted distinct durations.
    """
    return np.asarray(np.bincount(time_indices, weights)[::-1].cumsum()[::-1], float)


def estimate_kaplan_meier(sample: WeightedSample, durations: Floats) -> SurvivalCurve:
    """Return the Kaplan-Meier curve of `sample`, with Greenwood's standard errors."""
    times, time_indices = np.unique(durations, return_inverse=True)
    counts = sample.weights / sample.observation_weight
    at_risk = sum_at_risk(time_indices, counts)
    events = np.bincount(time_indices, counts * sample.y_true)
    survivors = np.maximum(at_risk - events, 0)
    survival = (survivors / at_risk).cumprod()
    variances = events / at_risk / np.where(survivors > 0, survivors, np.inf)
    return SurvivalCurve(times, survival, survival * np.sqrt(variances.cumsum()))


def compute_concordance(
    sample: WeightedSample, durations: Floats, scores: Floats, fold_indices: Indices | None = None
) -> tuple[float, float]:
    """Return Harrell's C and its standard error, in O(n log n) time, or NaN if no pair compares.

    A pair is comparable if one row has its event while the other is still at risk, or is censored
    at that time. It is concordant if that row has the higher score, and a tie counts as half.

    Parameters
    ----------
    sample : WeightedSample
    durations, scores : ndarray of shape (row_count,)
    fold_indices : ndarray of shape (row_count,), optional
        Only rows of the same fold are compared.
    """
    if fold_indices is None:
        fold_indices = np.zeros(len(scores), np.int64)
    pair_weights = np.zeros(len(scores))
    margins = np.zeros(len(scores))
    for fold_index in np.unique(fold_indices):
        rows = np.flatnonzero(fold_indices == fold_index)
        fold = sample.take_rows(rows)
        pair_weights[rows], margins[rows] = _compare_pairs(fold, durations[rows], scores[rows])
    mean_pair_weight = sample.compute_mean(pair_weights)
    if not mean_pair_weight > 0:
        return math.nan, math.nan
    somers_d = sample.compute_mean(margins) / mean_pair_weight
    # The influence function of a ratio of U-statistics, halved since C is (D + 1) / 2.
    influence = (margins - somers_d * pair_weights) / mean_pair_weight
    return round((somers_d + 1) / 2, 12), sample.compute_standard_error(influence)


def _compare_risks(sample: WeightedSample, risks: Floats, horizon: float) -> dict[str, float]:
    """Return the mean of `risks`, and the Kaplan-Meier risk by `horizon` with its error."""
    assert sample.exposure is not None
    survival, standard_error = estimate_kaplan_meier(sample, sample.exposure).evaluate(horizon)
    return {
        "predicted": sample.compute_mean(risks),
        "observed": float(1 - survival),
        "standard_error": float(standard_error),
    }


def _tabulate_bands(sample: WeightedSample, risks: Floats, horizon: float) -> Metrics:
    """Return the calibration and the survival curve of each band of `risks`, the highest first."""
    assert sample.exposure is not None
    event_count = sample.size * sample.compute_mean(sample.y_true)
    band_count = min(event_count // _MIN_EVENTS_PER_BAND, _MAX_BANDS)
    band_indices = assign_bins(risks, sample.weights, band_count)
    times = np.linspace(0, sample.exposure.max(), _CURVE_TIME_COUNT)
    records = []
    curves = {}
    for number, band_index in enumerate(np.unique(band_indices)[::-1], 1):
        rows = np.flatnonzero(band_indices == band_index)
        band = sample.take_rows(rows)
        record: Metrics = {"low": risks[rows].min(), "high": risks[rows].max()}
        record |= {"rows": band.weights.sum(), "share": band.size / sample.size}
        records.append(record | _compare_risks(band, risks[rows], horizon))
        curves[number] = estimate_kaplan_meier(band, sample.exposure[rows]).evaluate(times)[0]
    bands = pd.DataFrame(records, pd.RangeIndex(1, len(records) + 1, name="band"))
    return {
        "calibration": bands[["share", "predicted", "observed", "standard_error"]],
        "bands": bands[["low", "high", "rows", "predicted", "observed"]],
        "survival_curves": pd.DataFrame(curves, pd.Index(times, name="time")),
    }


def _compare_pairs(
    sample: WeightedSample, durations: Floats, scores: Floats
) -> tuple[Floats, Floats]:
    """Return the weight of each row's comparable rows, and of concordant less discordant ones."""
    is_event = sample.y_true > 0
    event_weights = sample.weights * is_event
    time_keys = 2 * np.unique(durations, return_inverse=True)[1] + ~is_event
    ranks = np.unique(scores, return_inverse=True)[1]
    reversed_ranks = ranks.max() - ranks
    later_weights = sample.weights.sum() - np.bincount(time_keys, sample.weights).cumsum()
    earlier_event_weights = np.append(0, np.bincount(time_keys, event_weights).cumsum())
    pair_weights = is_event * later_weights[time_keys].clip(0) + earlier_event_weights[time_keys]
    later_lower = _sum_dominated(-time_keys, ranks, sample.weights)
    later_higher = _sum_dominated(-time_keys, reversed_ranks, sample.weights)
    earlier_lower = _sum_dominated(time_keys, ranks, event_weights)
    earlier_higher = _sum_dominated(time_keys, reversed_ranks, event_weights)
    return pair_weights, is_event * (later_lower - later_higher) + earlier_higher - earlier_lower


def _sum_dominated(keys: Indices, ranks: Indices, weights: Floats) -> Floats:
    """Return, for each row, the weight of the rows with both a lower key and a lower rank.

    The rows are sorted by key, and then partitioned stably by each bit of the rank, as in a wavelet
    matrix. A pair is counted at the highest bit in which its ranks differ.
    """
    order = np.lexsort((-ranks, keys))
    sums = np.zeros(len(keys))
    for bit in reversed(range(int(ranks.max()).bit_length())):
        prefixes = ranks[order] >> bit
        is_high = (prefixes & 1).astype(bool)
        low_weights = np.append(0, (weights[order] * ~is_high).cumsum()[:-1])
        is_run_start = np.diff(prefixes >> 1, prepend=-1) != 0
        sums[order] += is_high * (low_weights - np.maximum.accumulate(low_weights * is_run_start))
        order = np.concatenate([order[~is_high], order[is_high]])
    return sums
