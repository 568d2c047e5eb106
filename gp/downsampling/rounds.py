"""Rounds of `ga.minimize`, each on a small sample of the cases.

After a round, its best program runs on every case, and one that it fails joins the next samples.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import msgspec
import numpy as np

from evolvent import ga
from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.options import check_option_names
from evolvent.ga.stopping import StoppingCriteria
from evolvent.ga.support.checks import check_count

from ..parsimony import mate_smallest
from ..program import Program
from ..trees import Trees

SAMPLE_SIZE = 16
ROUND_GENERATIONS = 15
COUNTEREXAMPLE_FRACTION = 0.25
"""At most this fraction of a sample consists of recent counterexamples. The rest is random."""

_BUDGETS = ("generations", "evaluations", "seconds")
_UNSUPPORTED_OPTIONS = {"noisy", "objectives", "constraints", "initial", "model", "target"}
_UNSUPPORTED_OPTIONS |= {"patience", "min_gain", "progress"}


class Progress(msgspec.Struct):
    """The state of a search at the start of a round. A checkpoint stores these field names."""

    seed: int
    stage: int = 0
    generations: int = 0
    evaluations: int = 0
    executions: int = 0
    counterexamples: list[int] = []


def check_round_options(options: dict[str, Any], default_budget: dict[str, Any]) -> dict[str, Any]:
    """Return the validated `options` for `Rounds`, with `default_budget` if they have no budget."""
    check_option_names(options)
    if unsupported := sorted(_UNSUPPORTED_OPTIONS & options.keys()):
        raise TypeError(f"A down-sampled search does not take the option {unsupported[0]!r}.")
    budgets: dict[str, Any] = {name: options.get(name) for name in _BUDGETS}
    StoppingCriteria(**budgets)
    has_budget = any(limit is not None for limit in budgets.values())
    return options if has_budget else options | default_budget


@dataclass(frozen=True)
class SampleFitness:
    """A fitness function: the errors on `case_indices`, or without `by_case` their sum."""

    compute_errors: Callable[[Any, Indices], Any]
    case_indices: Indices
    by_case: bool

    @property
    def vectorized(self) -> bool:
        """Whether `compute_errors` declares that it takes a batch of programs."""
        return getattr(self.compute_errors, "vectorized", False)

    def __call__(self, programs: Any) -> Floats:
        errors = np.asarray(self.compute_errors(programs, self.case_indices), float)
        if errors.shape[-1:] != self.case_indices.shape or (errors < 0).any():
            raise ValueError(
                f"compute_errors must return an error of at least 0 for each of the "
                f"{len(self.case_indices)} case_indices, not {errors!r:.60}."
            )
        return errors if self.by_case else errors.sum(axis=-1)


class Rounds[P: Progress]:
    """Runs rounds that share a population, a budget and a checkpoint.

    Parameters
    ----------
    progress_class : type
        `Progress`, or a subclass with the caller's state, which the checkpoint then stores too.
    chain : JSON value
        Identifies the problem in a checkpoint.
    options : dict
        The result of `check_round_options`.
    sample_size, round_generations : int

    Attributes
    ----------
    progress : Progress
    is_interrupted : bool
    """

    def __init__(
        self,
        progress_class: type[P],
        chain: Any,
        options: dict[str, Any],
        sample_size: int = SAMPLE_SIZE,
        round_generations: int = ROUND_GENERATIONS,
    ) -> None:
        self._options: dict[str, Any] = {"select": ga.Lexicase()} | options
        self._sample_size = sample_size
        self._round_generations = round_generations
        self._checkpoint = _open_checkpoint(self._options.pop("checkpoint", None), chain)
        seed = self._options.pop("seed", None)
        self.progress = _load_progress(progress_class, self._checkpoint, seed)
        self.is_interrupted = False
        self._is_stopped = False
        self._start_time = monotonic()
        self._population: list[Program] | None = None
        self._rng = np.random.default_rng(self.progress.seed)

    @property
    def remaining_seconds(self) -> float:
        """The time until the timeout, which is negative after it."""
        used, limit = self._get_budgets().get("seconds", (0, math.inf))
        return limit - used

    def run_round(
        self,
        compute_errors: Callable[[Any, Indices], Any],
        space: Trees,
        case_indices: Indices,
        weights: Floats | None = None,
    ) -> Program:
        """Evolve the population on a new sample of `case_indices`, and return its best program.

        `weights` holds the positive relative probability of each. By default they are equal.
        """
        progress = self.progress
        seeds = np.random.SeedSequence(progress.seed, spawn_key=[progress.stage])
        self._rng = np.random.default_rng(seeds)
        sample = self._draw_sample(case_indices, weights)
        by_case = getattr(self._options["select"], "by_case", False)
        fitness = SampleFitness(compute_errors, sample, by_case)
        result = ga.minimize(fitness, space, **self._make_options(fitness))
        self._is_stopped |= result.stopped_by == "callback"
        self._population = self._select_survivors(result)
        progress.stage += 1
        progress.generations += max(result.generations, 1)
        progress.evaluations += result.evaluations
        progress.executions += result.evaluations * len(sample)
        best: Program = result.best
        return best

    def add_counterexample(self, failed_indices: Indices) -> None:
        """Include a random one of the cases `failed_indices` in the next samples."""
        counterexamples = self.progress.counterexamples
        counterexamples.insert(0, int(self._rng.choice(failed_indices)))
        del counterexamples[round(COUNTEREXAMPLE_FRACTION * self._sample_size) :]

    def clear_population(self) -> None:
        """Start the next round from random programs."""
        self._population = None

    def is_over(self, budget_fraction: float = 1) -> bool:
        """Return whether the search was stopped, or has used `budget_fraction` of some budget."""
        budgets = self._get_budgets().values()
        return self._is_stopped or any(used >= budget_fraction * limit for used, limit in budgets)

    def catch_interrupt(self, function: Callable[[], None]) -> None:
        """Call `function`. The first Ctrl-C stops the search, and the second propagates."""
        try:
            function()
        except KeyboardInterrupt:
            if self.is_interrupted:
                raise
            self.is_interrupted = True
            self._is_stopped = True

    def _draw_sample(self, case_indices: Indices, weights: Floats | None) -> Indices:
        size = min(self._sample_size, len(case_indices))
        probabilities = None if weights is None else weights / weights.sum()
        random_indices = self._rng.choice(case_indices, size, False, probabilities).tolist()
        candidates = dict.fromkeys([*self.progress.counterexamples, *random_indices])
        return np.array(list(candidates)[:size])

    def _select_survivors(self, result: ga.Result) -> list[Program]:
        """Return the parents that begin the next round. Random programs fill its population."""
        survivors = [result.best]
        select = self._options["select"]
        for state in result.states:
            population = state.population
            shape = (len(population) // 4 + 1, 1)
            parents = mate_smallest(population, select, shape, result.space, self._rng)
            survivors += result.space.decode(population.genomes[np.unique(parents)])
        return survivors[: len(result.fitnesses)]

    def _make_options(self, fitness: SampleFitness) -> dict[str, Any]:
        is_vectorized = fitness.vectorized or self._options.get("vectorized")
        options: dict[str, Any] = {"cache": not is_vectorized} | self._options
        options |= {"noisy": False, "target": 0, "initial": self._population}
        options["seed"] = int(self._rng.integers(2**63))
        remaining = {name: limit - used for name, (used, limit) in self._get_budgets().items()}
        generations = min(remaining.get("generations", math.inf), self._round_generations)
        options["generations"] = 0 if self._is_stopped else max(int(generations), 0)
        if "evaluations" in remaining:
            options["evaluations"] = max(int(remaining["evaluations"]), 1)
        if "seconds" in remaining:
            options["seconds"] = max(remaining["seconds"], 0)
        if self._checkpoint and not self._is_stopped:
            notes = msgspec.to_builtins(self.progress)
            stage = self.progress.stage
            options["checkpoint"] = replace(self._checkpoint, stage=stage, notes=notes)
        return options

    def _get_budgets(self) -> dict[str, tuple[float, float]]:
        """Return the usage and the limit of each budget that is set."""
        usage = {
            "generations": self.progress.generations,
            "evaluations": self.progress.evaluations,
            "seconds": monotonic() - self._start_time,
        }
        limits = {name: self._options.get(name) for name in usage}
        return {name: (usage[name], limit) for name, limit in limits.items() if limit is not None}


def _open_checkpoint(checkpoint: Any, chain: Any) -> ga.Checkpoint | None:
    if checkpoint is None:
        return None
    if not isinstance(checkpoint, ga.Checkpoint):
        checkpoint = ga.Checkpoint(checkpoint)
    latest: ga.Checkpoint = replace(checkpoint, chain=chain).latest()
    return latest


def _load_progress[P: Progress](
    progress_class: type[P], checkpoint: ga.Checkpoint | None, seed: Any
) -> P:
    """Return the state in `checkpoint`, or else that of a new search with `seed`."""
    is_seeded = seed is not None
    if isinstance(seed, np.random.Generator | np.random.RandomState | None):
        seed = int.from_bytes((seed or np.random.default_rng()).bytes(4))
    check_count(0, seed=seed)
    if checkpoint is None or checkpoint.notes is None:
        return progress_class(int(seed))
    try:
        progress = msgspec.convert(checkpoint.notes, progress_class)
    except msgspec.ValidationError:
        cause = "it is from another kind of search"
    else:
        if not is_seeded or seed == progress.seed:
            return progress
        cause = f"its seed was {progress.seed}, not {seed}"
    raise ga.CheckpointMismatchError(
        f"Cannot resume from {checkpoint.path}: {cause}. To start a new search, use another path."
    )
