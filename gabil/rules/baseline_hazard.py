"""The baseline hazard of a survival scorecard, which turns a hazard ratio into risks over time."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.estimators.metrics.survival import sum_at_risk
from evolvent.ga.genomes import Floats

_QUANTILE_COUNT = 100
"""Of more event times than this, the hazard is stored only at so many quantiles."""
_MAX_EVENT_FRACTION = 0.95
"""Where the last rows at risk all have their event, the hazard would be infinite."""
_LAST_HORIZON_QUANTILE = 0.9
"""A horizon is at most this quantile of the durations, so that enough rows are followed to it."""
_HORIZON_MULTIPLES = 1, 2, 3, 5
_HORIZON_COUNT = 3


@dataclass(frozen=True)
class BaselineHazard:
    """The cumulative hazard at a total of 0 points. It is linear between `times`.

    Attributes
    ----------
    times, cumulative_hazards : tuple of float
    horizons : tuple of float
        The round `times` at which a scorecard prints its risks.
    """

    times: tuple[float, ...]
    cumulative_hazards: tuple[float, ...]
    horizons: tuple[float, ...]

    def __post_init__(self) -> None:
        if not (self.horizons and self.times) or len(self.times) != len(self.cumulative_hazards):
            raise ValueError("a baseline needs a horizon, and a cumulative hazard for each time")
        if self.times[0] < 0 or not all(early < late for early, late in pairwise(self.times)):
            raise ValueError(f"the times must be at least 0 and increase: {self.times[:9]}")
        if not all(low <= high for low, high in pairwise((0, *self.cumulative_hazards))):
            raise ValueError(
                f"a cumulative hazard must be at least 0 and never fall: "
                f"{self.cumulative_hazards[:9]}"
            )

    @property
    def main_horizon(self) -> float:
        """The horizon for a single risk: the middle one."""
        return self.horizons[len(self.horizons) // 2]

    def evaluate(self, times: Any) -> Floats:
        """Return the cumulative hazard at `times`. After the last known time it is constant."""
        knots = (self.times, self.cumulative_hazards)
        if self.times[0] > 0:
            knots = (0, *self.times), (0, *self.cumulative_hazards)
        return np.asarray(np.interp(times, *knots, left=0))


class BaselineEstimator:
    """Estimates the baseline hazards of several models on one survival dataset."""

    def __init__(self, data: Dataset) -> None:
        assert data.exposure is not None
        durations = data.exposure.values
        self._data = data
        self._horizons = _choose_horizons(data)
        all_times, self._time_indices = np.unique(durations, return_inverse=True)
        self._event_weights = np.bincount(self._time_indices, data.weights * data.y)
        event_times = all_times[self._event_weights > 0]
        if len(event_times) > _QUANTILE_COUNT:
            levels = np.linspace(0, 1, _QUANTILE_COUNT + 1)
            event_times = _compute_quantiles(durations, levels, data.weights * data.y)
        times = np.unique([*_round_digits(event_times), *self._horizons, durations.max()])
        self._times = tuple(times.tolist())
        self._elapsed_counts = all_times.searchsorted(times, "right")

    def estimate_baseline(self, hazard_ratios: Floats) -> BaselineHazard:
        """Return the baseline of a model that gives the rows `hazard_ratios` (row_count,).

        Tied events leave the risk set gradually, as in Efron's method. With equal ratios, the
        survival is then the Kaplan-Meier estimate, however many durations are tied.
        """
        hazards = self._data.weights * hazard_ratios
        hazards_at_risk = sum_at_risk(self._time_indices, hazards)
        event_fractions = np.bincount(self._time_indices, hazards * self._data.y) / hazards_at_risk
        event_fractions = event_fractions.clip(1e-12, _MAX_EVENT_FRACTION)
        tie_factors = -np.log1p(-event_fractions) / event_fractions
        increments = self._event_weights / hazards_at_risk * tie_factors
        cumulative_hazards = np.append(0, increments.cumsum())[self._elapsed_counts]
        return BaselineHazard(self._times, _round_digits(cumulative_hazards), self._horizons)


def _choose_horizons(data: Dataset) -> tuple[float, ...]:
    """Return the latest round times to which the rows of `data` are followed."""
    assert data.exposure is not None
    durations = data.exposure.values
    limit = _compute_quantiles(durations, _LAST_HORIZON_QUANTILE, data.weights)
    limit = float(limit or durations.max() or 1)
    exponent = int(np.floor(np.log10(limit)))
    powers = exponent - 1, exponent
    times = [float(f"{multiple}e{power}") for power in powers for multiple in _HORIZON_MULTIPLES]
    horizons = [time for time in times if time <= limit][-_HORIZON_COUNT:]
    first_event = durations[data.y > 0].min()
    return tuple(time for time in horizons if time >= first_event) or (float(durations.max()),)


def _compute_quantiles(values: Floats, levels: Any, weights: Floats) -> Any:
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")


def _round_digits(values: Floats) -> tuple[float, ...]:
    return tuple(float(f"{value:.4g}") for value in values.tolist())
