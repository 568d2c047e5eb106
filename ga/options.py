"""The options of a search, and the set-up of a run from them and the space's defaults."""

import difflib
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from typing import Any, TypedDict

import numpy as np

from .algorithm import Algorithm, Scaling, Survival
from .checkpoint.resuming import RunConfig
from .checkpoint.saving import Checkpoint
from .checkpoint.schema import is_built_in
from .custom import PerGenome, as_crossover, as_mutation, check_callable
from .defaults import merge_defaults
from .fitness import Objective
from .genomes import as_bytes
from .learning import Learning
from .models.model import SearchModel
from .operators import Exactly, Operator
from .parallel.grid import Grid
from .parallel.islands import Islands
from .parallel.workers import SeededLocalSearch, start_workers
from .running.cache import FitnessCache
from .running.run import Observer, Run
from .selection.mating import Mating, Selection
from .space import Space
from .stopping import Patience, StoppingCriteria
from .support.checks import check_count

Function = Callable[..., Any]
Seed = int | np.random.Generator | np.random.RandomState | None

MAX_INDIVIDUALS = 10_000_000
# Limits on one generation, for spaces with and without a `length`. A search then fits in 8 GB.
MAX_GENES = 250_000_000
MAX_BYTES = 500_000_000
MAX_UNMEASURED_INDIVIDUALS = 10_000  # Up to this count, MAX_BYTES is not checked.
SIZE_SAMPLE_COUNT = 8
MAX_SMALL_BUDGET = 10_000  # An evaluation budget this small suggests an expensive fitness.
DEFAULT_KEEP_WITH_CACHE = 10


class Options(TypedDict, total=False):
    """The options of a search. `maximize` documents them."""

    vectorized: bool
    noisy: bool | None
    cache: bool
    objectives: int
    constraints: Function | None
    keep: int
    seed: Seed
    population: int | None
    initial: Iterable[Any] | None
    scale: Scaling | None
    select: Selection
    mate: Mating
    crossover: Function | None
    crossover_rate: float | Exactly
    mutate: Function | Sequence[Function] | None
    repair: Function | None
    learning: Learning | None
    offspring: int | None
    survive: Survival
    elite: int
    model: SearchModel | None
    generations: int | None
    evaluations: int | None
    target: float | None
    patience: Patience | None
    min_gain: float | None
    seconds: float | None
    callback: Observer | None
    progress: bool
    islands: int | Islands
    grid: int | tuple[int, int] | Grid | None
    n_jobs: int | None
    checkpoint: str | os.PathLike[str] | Checkpoint | None


@contextmanager
def open_run(
    fitness: Function | None, space: Space, sign: int, explicit_options: dict[str, Any]
) -> Iterator[Run]:
    """Set up a run, and release its workers, checkpoint and progress bar on exit.

    Parameters
    ----------
    fitness : callable or None
        None in an ask-and-tell search.
    space : Space
    sign : {1, -1}
        1 to maximise, -1 to minimise.
    explicit_options : dict
        The `Options` that the user passed.

    Yields
    ------
    Run
    """
    check_option_names(explicit_options)
    options, explicit_names = merge_defaults(space, explicit_options)
    algorithm = _build_algorithm(fitness, space, sign, options)
    criteria = _build_criteria(options, sign)
    islands = options["islands"]
    initial = _list_initial_genomes(options.get("initial"))
    population_size = options["population"]
    if "population" not in explicit_names:
        population_size = max(population_size, len(initial))
    check_count(max(1, len(initial)), population=population_size)
    offspring_count = (algorithm.offspring or 0) * islands.count
    _check_memory_limits(space, population=population_size, offspring=offspring_count)
    initial_genomes = space.encode(initial) if initial else None
    seed = _resolve_seed(options.get("seed"))
    explicit_seed = None if options.get("seed") is None else seed
    config = RunConfig(
        algorithm, islands, population_size, explicit_names, explicit_seed, initial_genomes
    )

    with ExitStack() as stack:
        saved_run = None
        checkpoint = options.get("checkpoint")
        if checkpoint is not None:
            if not isinstance(checkpoint, Checkpoint):
                checkpoint = Checkpoint(checkpoint)
            saved_run = stack.enter_context(checkpoint.acquire())
        detects_noise = _should_detect_noise(fitness, options)
        if saved_run:
            if detects_noise and saved_run.has_detected_noise:
                config = _make_noisy(config, explicit_options)
            config = saved_run.restore_defaults(config)
        algorithm = config.algorithm
        island_sizes = islands.split_population(config.population_size)
        if algorithm.elite > min(island_sizes):
            raise ValueError(
                f"elite is {algorithm.elite}, but the population is only {min(island_sizes)}."
            )

        workers = stack.enter_context(start_workers(algorithm, options.get("n_jobs", 1)))
        run = Run(workers, criteria, islands, island_sizes, initial_genomes, seed)
        run.callback = options.get("callback")
        if saved_run:
            run.result = saved_run.resume(config, workers)
        if _should_cache(algorithm.objective, options) and not algorithm.noisy:
            run.cache = FitnessCache(run.result.cache if run.result else None)
        writer = None
        if checkpoint is not None:
            writer = stack.enter_context(checkpoint.open_writer(config, saved_run))
            run.observers.append(writer)

        def enable_noisy() -> None:
            noisy_config = _make_noisy(config, explicit_options)
            workers.set_algorithm(noisy_config.algorithm)
            if writer:
                writer.set_config(noisy_config)

        if detects_noise and not algorithm.noisy:
            run.enable_noisy = enable_noisy
        if options.get("progress"):
            from .running.progress import show_progress  # Imported lazily: rich is slow to load.

            run.observers.append(stack.enter_context(show_progress(criteria.generations)))
        yield run


def check_option_names(options: dict[str, Any]) -> None:
    """Raise `TypeError` if a key of `options` is not an option of a search."""
    for name in options.keys() - Options.__optional_keys__:
        suggestions = difflib.get_close_matches(name, Options.__optional_keys__, 1)
        hint = f" Did you mean {suggestions[0]!r}?" if suggestions else ""
        raise TypeError(f"{name!r} is not an option of a search.{hint}")


def _build_algorithm(
    fitness: Function | None, space: Space, sign: int, options: dict[str, Any]
) -> Algorithm:
    by_case = getattr(options.get("select"), "by_case", False)
    objective_count = options.get("objectives", 1)
    if by_case and objective_count > 1:
        raise ValueError(
            f"select={options['select']!r} treats each returned number as a test case. "
            f"Omit objectives={objective_count}."
        )
    constraints = options.get("constraints")
    if not (constraints is None or callable(constraints)):
        raise ValueError(
            "constraints must be one function that returns a number per constraint, "
            f"not {constraints!r}."
        )
    vectorized = options.get("vectorized", False)
    objective = Objective(fitness, space, sign, vectorized, by_case, objective_count, constraints)

    settings = _select_fields(Algorithm, options)
    is_cached = _should_cache(objective, options)
    settings.setdefault("keep", DEFAULT_KEEP_WITH_CACHE if is_cached else 1)
    settings["crossover"] = as_crossover(options.get("crossover"))
    settings["mutate"] = as_mutation(options.get("mutate"))
    settings["repair"] = as_mutation(options.get("repair"), PerGenome)
    learning = options.get("learning")
    if isinstance(learning, Learning) and not isinstance(learning.search, Operator | list | tuple):
        local_search = SeededLocalSearch(check_callable(learning.search))
        settings["learning"] = replace(learning, search=local_search)
    return Algorithm(space, objective, **settings)


def _should_detect_noise(fitness: Function | None, options: dict[str, Any]) -> bool:
    """Return whether it is unknown if `fitness` is stochastic. Evolvent's own never are."""
    is_declared = "noisy" in options or options.get("cache")
    return not (is_declared or is_built_in(getattr(fitness, "func", fitness)))


def _make_noisy(config: RunConfig, explicit_options: dict[str, Any]) -> RunConfig:
    """Return `config` with the algorithm that `explicit_options` give under ``noisy=True``."""
    objective = config.algorithm.objective
    options, explicit_names = merge_defaults(objective.space, explicit_options | {"noisy": True})
    algorithm = _build_algorithm(objective.fitness, objective.space, objective.sign, options)
    return replace(config, algorithm=algorithm, explicit_options=explicit_names - {"noisy"})


def _should_cache(objective: Objective, options: dict[str, Any]) -> bool:
    """Return whether to cache fitness values.

    A vectorised function is assumed to be cheaper than a lookup, unless its budget is small.
    """
    if options.get("noisy"):
        if options.get("cache"):
            raise ValueError("noisy=True evaluates every genome again each time. Omit cache=.")
        return False
    budget = options.get("evaluations")
    has_small_budget = isinstance(budget, int | np.integer) and budget <= MAX_SMALL_BUDGET
    default = has_small_budget or not objective.is_vectorized(objective.fitness)
    return bool(options.get("cache", default))


def _check_memory_limits(space: Space, **counts: int) -> None:
    for name, count in counts.items():
        if count > MAX_INDIVIDUALS:
            raise ValueError(f"{name} must be at most {MAX_INDIVIDUALS:,}, not {count:,}.")
        gene_count = int(getattr(space, "length", 1))
        if int(count) * gene_count > MAX_GENES:
            raise ValueError(
                f"A generation holds at most {MAX_GENES:,} genes, "
                f"but {name}={count} of {gene_count:,} genes each is more."
            )
        if count > MAX_UNMEASURED_INDIVIDUALS and not hasattr(space, "length"):
            sample_bytes, _ = as_bytes(space.sample(SIZE_SAMPLE_COUNT, np.random.default_rng(0)))
            bytes_per_genome = len(sample_bytes) // SIZE_SAMPLE_COUNT
            if count * bytes_per_genome > MAX_BYTES:
                raise ValueError(
                    f"A generation holds at most {MAX_BYTES:,} bytes, "
                    f"but {name}={count} of about {bytes_per_genome:,} bytes each is more."
                )


def _build_criteria(options: dict[str, Any], sign: int) -> StoppingCriteria:
    criteria = _select_fields(StoppingCriteria, options)
    target = criteria.get("target")
    if target is not None:
        if options.get("objectives", 1) > 1:
            raise ValueError(
                f"target is for one objective, but objectives={options['objectives']}. "
                "Use patience or a callback."
            )
        if isinstance(target, str) or math.isnan(target):
            raise ValueError(f"target must be a number, not {target!r}.")
        criteria["target"] = target * sign
    return StoppingCriteria(**criteria)


def _list_initial_genomes(initial: Any) -> list[Any]:
    if initial is None:
        return []
    if isinstance(initial, str) or not np.iterable(initial):
        raise ValueError(f"initial must be a list of genomes, such as [{initial!r}].")
    return list(initial)


def _select_fields(dataclass_type: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Return the `options` that are fields of `dataclass_type`."""
    names = [field.name for field in fields(dataclass_type)]
    return {name: options[name] for name in names if name in options}


def _resolve_seed(seed: Seed) -> int:
    """Return `seed` as an integer, drawing one if it is a generator or None."""
    if isinstance(seed, np.random.RandomState):  # scikit-learn's `random_state` may be one.
        return int(seed.randint(2**31))
    if seed is None or isinstance(seed, np.random.Generator):
        return int(np.random.default_rng(seed).integers(2**63))
    check_count(0, seed=seed)
    return int(seed)
