"""`maximize` and `minimize`: run a search with the user's fitness function."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from .fitness import EvaluationInterrupted, pad_values
from .genomes import Floats, join_batches
from .models.mixing import LinkageTree
from .options import Options, open_run
from .result import Interrupted, Result
from .running.run import Run
from .space import Space
from .support.interrupts import is_interrupt

# A generation that takes less than this is completed even after the timeout.
GRACE_SECONDS = 0.1
# The default patience of `gomea`, in generations per gene, for at least `GOMEA_MIN_GENES` genes.
GOMEA_PATIENCE = 60
GOMEA_PATIENCE_WITH_TARGET = 200
GOMEA_MIN_GENES = 25


def maximize(fitness: Callable[[Any], Any], space: Space, **options: Unpack[Options]) -> Result:
    """Evolve the genome of `space` with the highest `fitness`.

    The space supplies a default for every option.

    Parameters
    ----------
    fitness : callable
        Takes one genome, and returns a number. NaN ranks last.
    space : Space
        Such as `Bits`, `Reals`, `Permutations` or `evolvent.gp.Trees`.
    vectorized : bool
        `fitness` takes a batch with one genome per row, and returns a number for each.
    noisy : bool
        `fitness` is stochastic. Every child is evaluated, and the best are re-evaluated at the end.
        By default, two genomes of generation 0 are evaluated twice to find out.
    cache : bool
        Never evaluate a genome twice. It is enabled unless `fitness` is noisy, or is vectorised and
        `evaluations` is not set to 10,000 or fewer.
    objectives : int
        `fitness` returns this many numbers. The result then has a `front`, found by NSGA-II.
    constraints : callable
        Takes the same argument as `fitness`, and returns numbers that must all be at most 0.
    keep : int
        The number of best distinct genomes to keep for `Result.top`: 10 with a cache, else 1.
    seed : int or numpy.random.Generator
        The same seed gives the same result.
    population : int
        The number of individuals, over all islands.
    initial : iterable of genomes
        Genomes for generation 0. Random ones fill the rest of the population.
    scale, select, mate : operators or functions
        Fitness scaling, parent selection, and the pairing of the selected parents.
    crossover, mutate : operators or functions
        None disables the operator. A list of mutations is applied in order.
    crossover_rate : float or Exactly
        The probability that a mating applies crossover, instead of copying its parents.
    repair : callable
        ``repair(genome, rng)`` returns a feasible genome. It is applied to every new one.
    learning : Lamarckian or Baldwinian
        A local search for every new genome.
    offspring : int
        The number of children per generation, by default the population size. Use 1 or 2 for a
        steady-state algorithm.
    survive : operator or function
        Survivor selection: chooses the next population from parents and children.
    elite : int
        Elitism: this many of the best parents always survive.
    model : CMA, Surrogate, Annealing, LinkageTree or None
        Learns from the run, and samples some or all of the children. A space's default model is
        disabled if you set `population` or any of the operators above but `repair` and `learning`.
        Depending on `evaluations`, the default may be `Surrogate` (up to 200) or `Annealing`.
    generations, evaluations, target, patience, seconds
        Stop after this many generations, after this many fitness evaluations, at this fitness,
        after this many generations without improvement, or at this timeout. With none of them,
        patience is 200. With none, or only `target`, a run has at most 10,000 generations.
        `patience` may be a function of the `Result` so far that returns the number, or None.
    min_gain : float
        The run stops unless it has improved by more than this in the last `patience` generations.
    callback : callable
        Receives the `Result` so far after each generation. It stops the run by returning True.
    progress : bool
        Show a progress bar, in a terminal or a notebook.
    islands : int or Islands
        Split the population. `target`, `patience` and the callback then apply between migrations.
    grid : int, (int, int) or Grid
        Put the population on a torus with this side or shape, where only neighbours mate.
    n_jobs : int
        Distribute the islands, or else `fitness` and a local search function, over this many
        joblib workers. -1 uses every core. The result stays the same.
    checkpoint : path or Checkpoint
        Save the run to this file periodically, and resume from the file if it exists.

    Returns
    -------
    Result

    Raises
    ------
    Interrupted
        On Ctrl-C. It is a `KeyboardInterrupt` whose `result` holds the run so far.
    Exception
        Whatever `fitness` raises, with the run so far (or None) as its attribute ``result``.
    CheckpointMismatchError
        If the file `checkpoint` is from another search, or is locked by one.

    Warns
    -----
    NoisyFitnessWarning
        If `noisy` is not set, and `fitness` proves to be stochastic.
    CheckpointWarning
        If a checkpoint cannot be written during the run, which continues.

    Examples
    --------
    >>> from evolvent import ga
    >>> ga.maximize(sum, ga.Bits(100), target=100, seed=0).fitness
    100.0
    """
    return _optimize(fitness, space, 1, dict(options))


def minimize(fitness: Callable[[Any], Any], space: Space, **options: Unpack[Options]) -> Result:
    """Evolve the genome of `space` with the lowest `fitness`. The options are those of `maximize`.

    Examples
    --------
    >>> from evolvent import ga
    >>> ga.minimize(sum, ga.Bits(5), seed=0).best
    array([0, 0, 0, 0, 0])
    """
    return _optimize(fitness, space, -1, dict(options))


def gomea(fitness: Callable[[Any], Any], space: Space, **options: Unpack[Options]) -> Result:
    """Maximise over bits, integers or categories, and learn which genes belong together.

    This is `maximize` with ``model=LinkageTree()``, and takes its options. The population grows
    automatically. Without `generations`, `evaluations`, `patience` or `seconds`, the run ends after
    60 generations per gene without improvement, or 200 if it has a `target`.

    Examples
    --------
    >>> from evolvent import ga, problems
    >>> ga.gomea(problems.trap, ga.Bits(40), vectorized=True, target=40, seed=0).fitness
    40.0
    """
    explicit_options: dict[str, Any] = {"model": LinkageTree(), **options}
    limits = ("generations", "evaluations", "patience", "seconds")
    if all(explicit_options.get(name) is None for name in limits):
        has_target = explicit_options.get("target") is not None
        patience_per_gene = GOMEA_PATIENCE_WITH_TARGET if has_target else GOMEA_PATIENCE
        gene_count = max(getattr(space, "length", 0), GOMEA_MIN_GENES)
        explicit_options["patience"] = patience_per_gene * gene_count
    return _optimize(fitness, space, 1, explicit_options)


def _optimize(fitness: Any, space: Space, sign: int, explicit_options: dict[str, Any]) -> Result:
    if not (callable(fitness) and isinstance(space, Space)):
        raise TypeError(
            "Pass a fitness function, then a space such as Bits(100), "
            f"not {type(fitness).__name__} and {type(space).__name__}."
        )
    with open_run(fitness, space, sign, explicit_options) as run:
        try:
            result = _run_to_completion(run)
        except (KeyboardInterrupt, Exception) as error:
            if not is_interrupt(error):
                _attach_result(error, run.result)
                raise
            if run.result is None:
                raise KeyboardInterrupt from None
            result = run.result
            run.is_interrupted = True
        if run.is_interrupted:
            raise Interrupted(replace(result, stopped_by="interrupt"))
        return result


def _attach_result(error: BaseException, result: Result | None) -> None:
    """Store `result` as ``error.result``, unless the exception has its own use for that name."""
    if isinstance(vars(error).get("result"), Result | None) and not hasattr(type(error), "result"):
        vars(error)["result"] = result and replace(result, stopped_by="error")


def _run_to_completion(run: Run) -> Result:
    """Evaluate every batch that `run` requests, and return its result."""
    batches = run.generate_batches()
    values = None
    while True:
        try:
            genomes = batches.send(values)  # type: ignore[arg-type]
        except StopIteration as stop:
            result: Result = stop.value
            return result
        completed: list[Any] = []
        try:
            values = _evaluate_batch(genomes, run, completed) if len(genomes) else np.empty(0)
        except EvaluationInterrupted as interruption:
            if run.is_reevaluating:
                raise
            values = interruption.values
            run.is_interrupted = True
        except Exception:
            if completed and not run.is_reevaluating:
                # Keep the results before the failure, unless they are invalid too.
                objective = run.algorithm.objective
                run.is_interrupted = True
                with suppress(StopIteration, ValueError):
                    violations = objective.compute_violations(genomes[: len(completed)])
                    values = objective.convert_results(completed, len(completed), violations)
                    batches.send(pad_values(values, len(genomes)))
            raise


def _evaluate_batch(genomes: Any, run: Run, completed: list[Any]) -> Floats:
    workers = run.workers
    objective = run.algorithm.objective
    deadline = None
    if run.criteria.seconds is not None and not run.is_reevaluating:
        deadline = time.time() + max(run.criteria.remaining_seconds, GRACE_SECONDS)
    if run.result or workers.count == 1 or objective.is_vectorized(objective.fitness):
        return workers.evaluate(genomes, deadline, completed)

    # Ctrl-C discards the tasks in progress on workers. Generation 0 has no earlier result to fall
    # back on, so it is sent in chunks of growing size.
    chunk_values: list[Floats] = []
    start = 0
    while start < len(genomes):
        end = 3 * start + workers.count
        try:
            chunk_values.append(workers.evaluate(genomes[start:end], deadline))
        except KeyboardInterrupt:
            if not chunk_values:
                raise
            raise EvaluationInterrupted(
                pad_values(join_batches(chunk_values), len(genomes))
            ) from None
        if deadline and time.time() > deadline:
            break
        start = end
    return pad_values(join_batches(chunk_values), len(genomes))
