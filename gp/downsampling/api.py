"""`minimize_downsampled`: run rounds until a program has no error on any case."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from evolvent import ga
from evolvent.ga.fitness import Objective
from evolvent.ga.genomes import Indices
from evolvent.ga.support.checks import check_count

from ..program import Program
from ..trees import Trees
from .rounds import (
    ROUND_GENERATIONS,
    SAMPLE_SIZE,
    Progress,
    Rounds,
    SampleFitness,
    check_round_options,
)

DEFAULT_GENERATIONS = 300
_MAX_ERROR = 1e290
"""Replaces an infinite error, which the JSON of a checkpoint cannot hold."""


class _ProgressWithBest(Progress):
    best_text: str = ""
    best_error: float | None = None
    best_size: int = 0


@dataclass(frozen=True)
class DownsampledResult:
    """The result of `minimize_downsampled`.

    Attributes
    ----------
    best : Program
        Of the rounds' best programs, that with the lowest `fitness`, and then the fewest nodes.
    fitness : float
        The sum of its errors on all cases.
    generations, evaluations : int
        The totals over all rounds.
    executions : int
        The number of times that the rounds ran a program on a case.
    """

    best: Program
    fitness: float
    generations: int
    evaluations: int
    executions: int


def minimize_downsampled(
    compute_errors: Callable[[Any, Indices], Any],
    space: Trees,
    case_count: int,
    *,
    sample_size: int = SAMPLE_SIZE,
    round_generations: int = ROUND_GENERATIONS,
    **options: Any,
) -> DownsampledResult:
    """Evolve a program with no error on any case, while evaluating each on only a few of them.

    Parameters
    ----------
    compute_errors : callable
        ``compute_errors(program, case_indices)`` returns an error of at least 0 for each index. It
        may be `compiled`, or with ``vectorized=True`` return a row for each of a batch of programs.
    space : Trees
    case_count : int
    sample_size : int
        The number of cases on which each program is evaluated.
    round_generations : int
        The number of generations for which a sample is kept.
    **options
        Those of `evolvent.ga.minimize`, with `Lexicase` as the default selection. ``generations``,
        ``evaluations`` and ``seconds`` count over all rounds. The default is 300 generations.

    Returns
    -------
    DownsampledResult

    Raises
    ------
    evolvent.ga.Interrupted
        On Ctrl-C. Its ``result`` is the `DownsampledResult` so far.

    Examples
    --------
    >>> from operator import add, mul
    >>> def compute_errors(program, case_indices):
    ...     return [abs(program(x) - x * (x + 1)) for x in case_indices.tolist()]
    >>> result = minimize_downsampled(compute_errors, Trees([add, mul, "x"]), 1000, seed=0)
    >>> result.fitness, result.best(2000)
    (0.0, 4002000)
    """
    if not (callable(compute_errors) and isinstance(space, Trees)):
        raise TypeError(
            "Pass a function of a program and case indices, then Trees, "
            f"not {type(compute_errors).__name__} and {type(space).__name__}."
        )
    check_count(1, case_count=case_count, sample_size=sample_size)
    check_count(1, round_generations=round_generations)
    options = check_round_options(options, {"generations": DEFAULT_GENERATIONS})
    chain = {"problem": "downsampled", "cases": int(case_count), "sample": int(sample_size)}
    rounds = Rounds(_ProgressWithBest, chain, options, sample_size, round_generations)
    progress = rounds.progress
    case_indices = np.arange(case_count)
    fitness = SampleFitness(compute_errors, case_indices, by_case=True)
    objective = Objective(fitness, space, -1, options.get("vectorized", False), by_case=True)

    def run_round() -> None:
        program = rounds.run_round(compute_errors, space, case_indices)
        errors = abs(objective(space.encode([program]))[0]).clip(max=_MAX_ERROR)
        error = float(errors.sum())
        best_key = (progress.best_error, progress.best_size)
        if progress.best_error is None or (error, len(program)) < best_key:
            progress.best_text = str(program)
            progress.best_error = error
            progress.best_size = len(program)
        if error:
            rounds.add_counterexample(case_indices[errors > 0])

    while progress.best_error is None or (progress.best_error and not rounds.is_over()):
        rounds.catch_interrupt(run_round)
    result = DownsampledResult(
        space.parse(progress.best_text),
        progress.best_error if progress.best_error < _MAX_ERROR else math.inf,
        progress.generations,
        progress.evaluations,
        progress.executions,
    )
    if rounds.is_interrupted:
        raise ga.Interrupted(result)  # type: ignore[arg-type]
    return result
