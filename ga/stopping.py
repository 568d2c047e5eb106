"""Stopping criteria."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real

from .history import GenerationStatistics
from .result import Result
from .support.checks import check_count

STOPPING_OPTIONS = ("generations", "evaluations", "target", "patience", "min_gain", "seconds")
DEFAULT_PATIENCE = 200
DEFAULT_MAX_GENERATIONS = 10_000
DEFAULT_RELATIVE_TOLERANCE = 1e-9

Patience = int | Callable[[Result], int | None]
"""A number of generations without improvement, or a function that returns one (None: no limit)."""


@dataclass(frozen=True)
class StoppingCriteria:
    """The stopping criteria of a run. The first one that is met ends it.

    The fields are the options that `maximize` documents, except that `target` is a score, so it is
    negated when minimising. `start_time` is the `time.monotonic` from which `seconds` counts.
    """

    generations: int | None = None
    evaluations: int | None = None
    target: float | None = None
    patience: Patience | None = None
    seconds: float | None = None
    min_gain: float | None = field(default=None, compare=False)
    start_time: float = field(default_factory=time.monotonic, compare=False)

    def __post_init__(self) -> None:
        if self.generations is not None:
            check_count(0, generations=self.generations)
        if self.evaluations is not None:
            check_count(1, evaluations=self.evaluations)
        if self.patience is not None and not callable(self.patience):
            check_count(1, patience=self.patience)
        for name, value in (("seconds", self.seconds), ("min_gain", self.min_gain)):
            if value is not None and not (isinstance(value, Real) and float(value) >= 0):
                raise ValueError(f"{name} must be a number that is not negative, not {value!r}.")

    @cached_property
    def max_generations(self) -> float:
        """The generation limit. It is finite unless another criterion guarantees termination."""
        if self.generations is not None:
            return self.generations
        if self.seconds is not None or self.patience is not None:
            return math.inf
        return max(self.evaluations or 0, DEFAULT_MAX_GENERATIONS)

    @property
    def remaining_seconds(self) -> float:
        """The time until the timeout."""
        if self.seconds is None:
            return math.inf
        return self.start_time + self.seconds - time.monotonic()

    def find_stop_reason(self, result: Result) -> str | None:
        """Return the name of a criterion that `result` meets, or None.

        The caller checks `target` and `seconds`.
        """
        generation = result.generations
        evaluation_count = result.evaluations
        if self.evaluations is not None and evaluation_count >= self.evaluations:
            return "evaluations"
        if generation >= self.max_generations:
            return "generations"
        if self.evaluations and self.generations is None and generation >= DEFAULT_PATIENCE:
            earlier = result.records[generation - DEFAULT_PATIENCE]
            if earlier.evaluations == evaluation_count:
                return "exhausted"  # Every recent child was a cache hit or a copy.
        return "patience" if self._has_stagnated(result) else None

    @cached_property
    def _uses_default_patience(self) -> bool:
        return self.patience is None and (self.min_gain is not None or self == StoppingCriteria())

    def _has_stagnated(self, result: Result) -> bool:
        patience = self.patience(result) if callable(self.patience) else self.patience
        if self._uses_default_patience:
            patience = DEFAULT_PATIENCE
        if patience is None or result.generations < patience:
            return False
        earlier = result.records[result.generations - patience]
        latest = result.records[result.generations]
        if earlier.violation > 0:
            return not latest.violation < earlier.violation

        quality = _get_quality(latest)
        tolerance = self.min_gain or 0.0
        if self._uses_default_patience and self.min_gain is None and math.isfinite(quality):
            # Real-valued genes can improve negligibly for thousands of generations.
            total_gain = quality - _get_quality(result.records[0])
            tolerance = DEFAULT_RELATIVE_TOLERANCE * min(max(1, abs(quality)), total_gain)
        return not quality - _get_quality(earlier) > tolerance  # A NaN gain is stagnation too.


def _get_quality(statistics: GenerationStatistics) -> float:
    """Return the measure of progress: the best score, or the hypervolume of a Pareto front."""
    return statistics.hypervolume if statistics.nadir else statistics.best_ever
