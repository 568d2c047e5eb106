"""Serialise a run as plain arrays, and validate those arrays when deserialising."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..algorithm import Algorithm
from ..genomes import Floats, Ragged, compute_offsets
from ..history import GenerationStatistics
from ..population import ModelState, Population, State
from ..result import Result
from ..space import Space
from . import schema
from .npz import Arrays
from .schema import ArrayKey

type Shape = tuple[int | None, ...]
"""An expected shape, in which None matches any length above zero."""


def merge_individuals(result: Result) -> Population:
    """Return the population of every island in `result`, followed by every island's archive."""
    return Population.concatenate(_list_groups(result))


def replace_individuals(result: Result, individuals: Population) -> Result:
    """Return `result` with new `individuals`, which are in the order of `merge_individuals`."""
    groups = _split_by_island(individuals, list(map(len, _list_groups(result))))
    states = tuple(
        replace(state, population=population, archive=archive)
        for state, (population, archive) in zip(result.states, groups, strict=True)
    )
    return replace(result, states=states)


def serialize_run(result: Result, includes_cases: bool) -> Arrays:
    """Return `result` as arrays by stored name, with per-case scores only if `includes_cases`."""
    individuals = merge_individuals(result)
    records = result.records[: result.generations + 1]
    is_basic = individuals.objectives is None and individuals.violations is None
    history_columns = schema.BASIC_HISTORY_COLUMNS if is_basic else schema.HISTORY_COLUMNS
    history_rows = map(attrgetter(*history_columns), records)
    history = np.fromiter(chain.from_iterable(history_rows), np.float64)
    evaluation_counts = [state.evaluation_count for state in result.states]
    arrays = {
        ArrayKey.GROUP_SIZES: np.array(list(map(len, _list_groups(result))), np.int64),
        ArrayKey.EVALUATION_COUNTS: np.array(evaluation_counts, np.int64),
        ArrayKey.WORST_SCORES: np.array(
            [state.worst_scores for state in result.states], np.float64
        ),
        ArrayKey.HISTORY: history.reshape(-1, len(history_columns)),
    }
    if not includes_cases:
        individuals = replace(individuals, cases=None)
    for key, attribute in schema.POPULATION_COLUMNS.items():
        column = getattr(individuals, attribute)
        if isinstance(column, Ragged):
            arrays[key] = column.data
            arrays[ArrayKey.OFFSETS.format(column=key)] = column.offsets
        elif column is not None:
            arrays[key] = column
    if records[-1].nadir:
        arrays[ArrayKey.NADIR] = np.array(records[-1].nadir)
    if result.cache is not None:
        arrays[ArrayKey.CACHE_KEYS], arrays[ArrayKey.CACHE_VALUES] = result.cache
    for state in result.states:
        island_index = state.island_index
        for name, array in (state.model_state or {}).items():
            arrays[_format_model_key(island_index, name)] = array
        if state.survival_scores is not None:
            arrays[ArrayKey.SURVIVAL_SCORES.format(island=island_index)] = state.survival_scores
    return arrays


def deserialize_run(
    arrays: Arrays, algorithm: Algorithm, island_sizes: Sequence[int], seed: int, revision: int
) -> Result:
    """Return the run that `serialize_run` stored. Raise `ValueError` if it is not valid.

    Parameters
    ----------
    arrays : dict of arrays
    algorithm : Algorithm
        The algorithm that will continue the run.
    island_sizes : sequence of int
        The population size of each of its islands.
    seed, revision : int
        From the header. A run from an older revision of the space is resized to `island_sizes`,
        and loses its cache and model state.
    """
    is_older = revision < algorithm.space.revision
    individuals = _read_individuals(arrays, algorithm, revision)
    records = _read_history(arrays, algorithm)
    counts = _read_array(arrays, ArrayKey.EVALUATION_COUNTS, np.int64, (None,)).tolist()
    worst = _read_array(arrays, ArrayKey.WORST_SCORES, np.float64, (len(counts), None)).tolist()

    island_count = len(island_sizes)
    default_sizes = [*island_sizes, *[1] * island_count]  # In version 1, archives have one member.
    sizes = default_sizes
    if ArrayKey.GROUP_SIZES in arrays:
        sizes = _read_array(arrays, ArrayKey.GROUP_SIZES, np.int64, (None,)).tolist()
    has_every_island = len(counts) == island_count and len(sizes) == 2 * island_count
    is_consistent = has_every_island and sum(sizes) == len(individuals)
    has_same_sizes = sizes[:island_count] == list(island_sizes)
    if is_older and not (is_consistent and has_same_sizes):
        individuals = _resize_islands(individuals, island_sizes)
        sizes = default_sizes
        counts = [sum(counts)] + [0] * (island_count - 1)
        worst = worst[:1] * island_count
    elif not (is_consistent and (has_same_sizes or algorithm.model)):  # A model may resize them.
        raise ValueError(
            f"its array {ArrayKey.GROUP_SIZES!r} does not describe {len(individuals)} genomes "
            f"on {island_count} islands with a population of {sum(island_sizes)}"
        )
    if min(sizes) < 1 or min(counts) < 0 or individuals.ages.min() < 0:
        raise ValueError("it has an empty population, or a negative evaluation count or age")

    states = []
    generation = len(records) - 1
    for index, (population, archive) in enumerate(_split_by_island(individuals, sizes)):
        model_state = None
        if algorithm.model:
            model_state = algorithm.model.initialize_state(population, algorithm.space)
        if model_state and not is_older:
            model_state = _read_model_state(arrays, index, model_state)
        survival_scores = None
        key = ArrayKey.SURVIVAL_SCORES.format(island=index)
        if key in arrays and not is_older:
            survival_scores = _read_scores(arrays, key, (len(population),))
        state = State(
            population,
            archive,
            generation,
            counts[index],
            seed,
            index,
            tuple(worst[index]),
            model_state,
            survival_scores,
        )
        states.append(state)
    cache = None if is_older else _read_cache(arrays, algorithm)
    return Result(algorithm.space, algorithm.objective.sign, tuple(states), records, cache=cache)


def _read_individuals(arrays: Arrays, algorithm: Algorithm, revision: int) -> Population:
    space = algorithm.space
    objective = algorithm.objective
    scores = _read_scores(arrays, "scores", (None,))
    count = len(scores)
    columns = {  # By stored name.
        "scores": scores,
        "genomes": _read_genomes(arrays, "genomes", count, space, revision),
        "ages": _read_array(arrays, "ages", np.int64, (count,)),
    }
    if algorithm.learning and not algorithm.learning.inherited:
        columns["learned"] = _read_genomes(arrays, "learned", count, space, revision)
    if revision == space.revision:  # For an older revision, re-evaluation supplies these.
        if objective.objective_count > 1:
            shape = (count, objective.objective_count)
            columns["objectives"] = _read_scores(arrays, "objectives", shape)
        if objective.constraints:
            columns["violations"] = _read_scores(arrays, "violations", (count,))
    if objective.by_case and objective.fitness is None:
        columns["cases"] = _read_scores(arrays, "cases", (count, None))
    return Population(**{schema.POPULATION_COLUMNS[key]: array for key, array in columns.items()})


def _read_history(arrays: Arrays, algorithm: Algorithm) -> list[GenerationStatistics]:
    history = _read_array(arrays, ArrayKey.HISTORY, np.float64, (None, None))
    column_count = history.shape[1]
    if column_count not in (len(schema.BASIC_HISTORY_COLUMNS), len(schema.HISTORY_COLUMNS)):
        raise ValueError(f"its history has {column_count} columns")
    columns = dict(zip(schema.HISTORY_COLUMNS[:column_count], history.T, strict=True))
    if not np.array_equal(columns["generation"], np.arange(len(history))):
        raise ValueError("the generations in its history are not consecutive")
    if np.isnan(columns["best_ever"]).any():
        raise ValueError("the column 'best_ever' of its history contains NaN")

    values = {name: column.tolist() for name, column in columns.items()}
    for name in columns.keys() & {"generation", "evaluations", "front"}:
        if not np.isfinite(columns[name]).all():
            raise ValueError(f"the column {name!r} of its history is not finite")
        values[name] = list(map(int, values[name]))
    if ArrayKey.NADIR in arrays:
        nadir = _read_scores(arrays, ArrayKey.NADIR, (algorithm.objective.objective_count,))
        values["nadir"] = [tuple(nadir.tolist())] * len(history)
    rows = zip(*values.values(), strict=True)
    return [GenerationStatistics(**dict(zip(values, row, strict=True))) for row in rows]


def _read_model_state(arrays: Arrays, island_index: int, template: ModelState) -> ModelState:
    """Read one array for each array in `template`, with the same dtype and shape."""
    return {
        name: _read_array(arrays, _format_model_key(island_index, name), array.dtype, array.shape)
        for name, array in template.items()
    }


def _format_model_key(island_index: int, name: str) -> str:
    stored_name = schema.get_stored_name(schema.MODEL_ARRAYS, name)
    return ArrayKey.MODEL_ARRAY.format(island=island_index, name=stored_name)


def _read_cache(arrays: Arrays, algorithm: Algorithm) -> tuple[Any, Floats] | None:
    if ArrayKey.CACHE_KEYS not in arrays:
        return None
    hashes = _read_array(arrays, ArrayKey.CACHE_KEYS, np.uint64, (None,))
    if len(np.unique(hashes)) < len(hashes):
        raise ValueError(f"its array {ArrayKey.CACHE_KEYS!r} contains duplicates")
    objective = algorithm.objective
    column_count = None
    if not objective.by_case:
        column_count = objective.objective_count + (1 if objective.constraints else 0)
    shape = (len(hashes),) if column_count == 1 else (len(hashes), column_count)
    return hashes, _read_scores(arrays, ArrayKey.CACHE_VALUES, shape)


def _list_groups(result: Result) -> list[Population]:
    populations = [state.population for state in result.states]
    archives = [state.archive for state in result.states]
    return populations + archives


def _resize_islands(individuals: Population, island_sizes: Sequence[int]) -> Population:
    """Fill the islands, then one archive each, from the best `individuals` in round-robin order.

    Individuals are repeated if there are too few.
    """
    island_count = len(island_sizes)
    population_ranks = [
        np.arange(size) * island_count + index for index, size in enumerate(island_sizes)
    ]
    ranks = np.concatenate([*population_ranks, np.arange(island_count)]) % len(individuals)
    return individuals[individuals.ranking()[ranks]]


def _split_by_island(
    individuals: Population, group_sizes: Sequence[int]
) -> list[tuple[Population, Population]]:
    """Return each island's population and archive: the inverse of `merge_individuals`."""
    bounds = pairwise(compute_offsets(group_sizes))
    groups = [individuals[np.arange(start, end)] for start, end in bounds]
    island_count = len(groups) // 2
    return list(zip(groups[:island_count], groups[island_count:], strict=True))


def _read_scores(arrays: Arrays, key: str, shape: Shape) -> Floats:
    scores = _read_array(arrays, key, np.float64, shape)
    if np.isnan(scores).any():
        raise ValueError(f"its array {key!r} contains NaN")
    return scores


def _read_array(arrays: Arrays, key: str, dtype: Any, shape: Shape) -> NDArray[Any]:
    """Return ``arrays[key]``, or raise `ValueError` unless it has this `dtype` and `shape`."""
    array = arrays.get(key)
    if array is None:
        raise ValueError(f"its array {key!r} is missing")
    if array.dtype != dtype:
        raise ValueError(f"its array {key!r} has dtype {array.dtype}, not {np.dtype(dtype)}")
    has_shape = array.ndim == len(shape) and all(
        length > 0 if expected is None else length == expected
        for length, expected in zip(array.shape, shape, strict=True)
    )
    if not has_shape:
        raise ValueError(f"its array {key!r} has shape {array.shape}, not {shape}")
    # The file does not record whether a structured dtype is aligned, which numba distinguishes.
    return np.asarray(array.view(dtype))


def _read_genomes(arrays: Arrays, key: str, count: int, space: Space, revision: int) -> Any:
    if revision < space.revision and key in arrays:
        arrays = arrays | {key: space.upgrade(arrays[key], revision)}
    template = space.sample(1, np.random.default_rng(0))
    genomes: Any
    if isinstance(template, Ragged):
        data = _read_array(arrays, key, template.data.dtype, (None, *template.data.shape[1:]))
        offsets = _read_array(arrays, ArrayKey.OFFSETS.format(column=key), np.int64, (count + 1,))
        if offsets[0] != 0 or offsets[-1] != len(data) or (offsets[1:] < offsets[:-1]).any():
            raise ValueError(f"the offsets of its array {key!r} do not rise from 0 to {len(data)}")
        genomes = Ragged(data, offsets)
    else:
        genomes = _read_array(arrays, key, template.dtype, (count, *template.shape[1:]))
    # Kernels do no bounds checking, so stored genomes get the same validation as user input.
    try:
        return space.restore(genomes)
    except (ValueError, LookupError) as error:
        raise ValueError(f"it contains a genome that is not in the space ({error})") from error
