"""Summary statistics for each generation."""

import functools
import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .genomes import Floats, Indices, join_batches, take_rows
from .hypervolume import estimate_hypervolume, make_inverse_rays
from .population import State
from .selection.pareto import compute_front_indices
from .space import Space
from .support.jit import kernel

DIVERSITY_SAMPLE_SIZE = 32
MAX_FLUSH_DELAY_SECONDS = 0.005


class GenerationStatistics(NamedTuple):
    """One generation's statistics, over the scores of feasible individuals.

    Infinite scores count only in `best`. `violation` is the lowest so far. With several objectives,
    `front` is the size of the Pareto front, and `nadir` the worst scores on any front so far.
    """

    generation: int
    evaluations: int
    best_ever: float
    best: float
    mean: float
    worst: float
    std: float
    diversity: float
    violation: float = 0.0
    front: int = 0
    hypervolume: float = 0.0
    nadir: tuple[float, ...] = ()


class IslandSummary(NamedTuple):
    """One island's input to `compute_statistics`. It is cheap to send back from a worker."""

    generation: int
    evaluation_count: int
    best_ever: float
    scores: Floats
    sampled_genomes: Any
    violation: float
    front: Floats | None


class History(Sequence[GenerationStatistics]):
    """The statistics of every generation in `space`, starting with `records`.

    They are computed lazily, when one is read or after `MAX_FLUSH_DELAY_SECONDS`. For fast
    generations, computing several consecutively takes a third of the time.
    """

    def __init__(self, space: Space, records: Sequence[GenerationStatistics]) -> None:
        self._space = space
        self._entries: list[Any] = list(records)  # Statistics, then pending island summaries.
        self._computed_count = len(records)
        self._next_flush_time = 0.0

    def append(self, summaries: Sequence[IslandSummary]) -> None:
        """Add a generation, given the `summaries` of all its islands."""
        self._entries.append(summaries)
        if time.monotonic() > self._next_flush_time:
            self._flush()
            self._next_flush_time = time.monotonic() + MAX_FLUSH_DELAY_SECONDS

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(self._entries[key], GenerationStatistics):
            self._flush()
        return self._entries[key]

    def _flush(self) -> None:
        entries = self._entries
        for index in range(self._computed_count, len(entries)):
            # A flush that was interrupted by Ctrl-C has already computed some entries.
            if not isinstance(entries[index], GenerationStatistics):
                entries[index] = compute_statistics(entries[index], self._space, entries[index - 1])
        self._computed_count = len(entries)


def summarize_island(state: State) -> IslandSummary:
    """Return the part of one island's `state` that `compute_statistics` needs."""
    population = state.population
    archive = state.archive
    archive_scores = archive.feasible_scores
    best_ever = float(archive_scores[archive_scores.argmax()])
    front = archive.objectives
    if front is not None and best_ever == -np.inf:
        front = front[:0]
    return IslandSummary(
        state.generation,
        state.evaluation_count,
        best_ever,
        population.feasible_scores,
        take_rows(population.genomes, _get_sample_indices(len(population))),
        0.0 if archive.violations is None else float(archive.violations[0]),
        front,
    )


def compute_statistics(
    summaries: Sequence[IslandSummary], space: Space, previous: GenerationStatistics | None = None
) -> GenerationStatistics:
    """Return the statistics of one generation in `space`, from the `summaries` of its islands.

    `previous` supplies the nadir point and the hypervolume of the generations before.
    """
    summary = summaries[0] if len(summaries) == 1 else _merge_summaries(summaries)
    generation, evaluation_count, best_ever, scores, sample, violation, front = summary
    distances = space.distance(sample, take_rows(sample, _get_partner_indices(len(sample))))
    diversity = sum(distances.tolist()) / len(sample)
    best, mean, worst, std = _summarize_scores(scores)
    columns = (generation, evaluation_count, best_ever, best, mean, worst, std, diversity)
    if front is None:
        return GenerationStatistics(*columns, violation)

    # The nadir point never improves, so a front also gains volume by widening.
    nadir = np.array(previous.nadir if previous and previous.nadir else [np.inf] * front.shape[1])
    volume = estimate_hypervolume(front, nadir, make_inverse_rays(len(nadir)))
    if previous:
        volume = max(volume, previous.hypervolume)
    return GenerationStatistics(*columns, violation, len(front), volume, tuple(nadir.tolist()))


def _merge_summaries(summaries: Sequence[IslandSummary]) -> IslandSummary:
    generations, counts, best_scores, scores, samples, violations, island_fronts = zip(
        *summaries, strict=True
    )
    front = None if island_fronts[0] is None else join_batches(island_fronts)
    if front is not None and len(front):
        front = front[compute_front_indices(front) == 0]
    return IslandSummary(
        generations[0],
        sum(counts),
        max(best_scores),
        join_batches(scores),
        join_batches(samples),
        min(violations),
        front,
    )


@kernel
def _summarize_scores(scores: Floats) -> tuple[float, float, float, float]:
    """Return the maximum score, and the mean, minimum and standard deviation of the finite ones."""
    best = -np.inf
    worst = np.inf
    max_magnitude = 1e-300
    finite_count = 0
    for score in scores:
        best = score if score > best else best
        if -np.inf < score < np.inf:
            worst = score if score < worst else worst
            max_magnitude = abs(score) if abs(score) > max_magnitude else max_magnitude
            finite_count += 1
    # Scaling by a power of two is exact, and keeps a penalty of 1e308 from overflowing the sums.
    scale = math.ldexp(1.0, -math.frexp(max_magnitude)[1] + 2)
    scaled_sum = 0.0
    for score in scores:
        scaled_sum += score * scale if -np.inf < score < np.inf else 0.0
    scaled_mean = scaled_sum / finite_count
    sum_of_squares = 0.0
    for score in scores:
        sum_of_squares += (score * scale - scaled_mean) ** 2 if -np.inf < score < np.inf else 0.0
    std = math.sqrt(sum_of_squares / finite_count) / scale
    return best, scaled_mean / scale, worst if finite_count else np.nan, std


def _make_fixed_permutation(count: int) -> Indices:
    """Return a constant order that is independent of fitness and of parentage."""
    return np.random.default_rng(0).permutation(count)


@functools.lru_cache(maxsize=16)
def _get_sample_indices(count: int) -> Indices:
    return _make_fixed_permutation(count)[:DIVERSITY_SAMPLE_SIZE].copy()


@functools.lru_cache(maxsize=16)
def _get_partner_indices(count: int) -> Indices:
    """Return, for each of `count` individuals, the index of another to compare it with."""
    order = _make_fixed_permutation(count)
    return np.roll(order, 1)[np.argsort(order)]
