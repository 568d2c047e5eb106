"""Evaluate the user's fitness function, and convert its results to scores that are maximised."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .custom import get_callable_name
from .genomes import Floats
from .population import Population
from .space import Space

Function = Callable[[Any], Any]

# Small enough that decoded genomes are still in the CPU cache when the fitness function reads them.
DECODE_BATCH_SIZE = 64
# Under a deadline, a batch is at most this multiple of the genomes evaluated before it.
MAX_BATCH_GROWTH = 16


class EvaluationInterrupted(KeyboardInterrupt):
    """Ctrl-C in the middle of a batch. `values` is NaN for the genomes not yet evaluated."""

    def __init__(self, values: Floats) -> None:
        super().__init__()
        self.values = values


@dataclass(frozen=True)
class Objective:
    """Maps a batch of encoded genomes to an array of fitness values.

    The array has shape (n_genomes,), or (n_genomes, n_columns) with one column per objective or
    test case, plus a last column for the constraint violation if there are constraints. Higher
    scores are better. An invalid fitness becomes -inf, and NaN means "not evaluated".

    Attributes
    ----------
    fitness : callable or None
        None in an ask-and-tell search.
    space : Space
    sign : {1, -1}
        1 to maximise, -1 to minimise.
    vectorized : bool
        Whether `fitness` and `constraints` take a batch of genomes.
    by_case : bool
        Whether `fitness` returns one score per test case, as lexicase selection requires.
    objective_count : int
    constraints : callable or None
    """

    fitness: Function | None
    space: Space
    sign: int
    vectorized: bool = False
    by_case: bool = False
    objective_count: int = 1
    constraints: Function | None = None

    def __call__(
        self, genomes: Any, deadline: float | None = None, completed: list[Any] | None = None
    ) -> Floats:
        """Return the fitness values of `genomes`.

        No evaluation starts after `deadline`, a `time.time` timestamp. The empty list `completed`
        receives each result as it arrives, so the caller still has those after an exception.
        """
        assert self.fitness is not None
        violations = self.compute_violations(genomes)
        genome_count = len(genomes)
        completed = [] if completed is None else completed
        try:
            results = self._call_function(self.fitness, "fitness", genomes, completed, deadline)
        except KeyboardInterrupt:
            if not completed:
                raise
            values = self.convert_results(completed, len(completed), violations)
            raise EvaluationInterrupted(pad_values(values, genome_count)) from None
        values = self.convert_results(results, len(completed) or genome_count, violations)
        return pad_values(values, genome_count)

    def compute_violations(self, genomes: Any) -> Floats | None:
        """Return the total constraint violation of each of `genomes`, or None if unconstrained."""
        if self.constraints is None:
            return None
        results = self._call_function(self.constraints, "constraints", genomes, [], None)
        name = get_callable_name(self.constraints)
        requirement = f"The function {name} must return a number per constraint"
        array = _as_numeric_array(results, requirement)
        # In a tuple with a number, True would be converted to 1, which means "violated".
        first_result = results[0] if isinstance(results, list) and results else ()
        first_items = first_result if isinstance(first_result, tuple | list) else ()
        if array.dtype == bool or any(isinstance(item, bool | np.bool_) for item in first_items):
            raise ValueError(f"{requirement}, at most 0 if satisfied, and not True or False.")
        if array.ndim not in (1, 2) or len(array) != len(genomes):
            actual = self._describe_shape(array, len(genomes), self.constraints)
            raise ValueError(f"{requirement}. {actual}")
        violations = np.maximum(array.astype(float), 0).reshape(len(array), -1).sum(axis=1)
        return np.asarray(np.fmin(violations, np.inf))  # NaN becomes inf.

    def convert_results(self, results: Any, count: int, violations: Floats | None) -> Floats:
        """Validate the fitness function's `results` for `count` genomes, and return their values.

        `violations` is the result of `compute_violations` for the same genomes.
        """
        scores: Floats = self._check_results(results, count) * float(self.sign)
        np.fmax(scores, -np.inf, out=scores)  # NaN becomes -inf.
        return scores if violations is None else np.column_stack([scores, violations[:count]])

    def make_population(self, genomes: Any, values: Floats, learned: Any = None) -> Population:
        """Return a population of age 0 from `genomes` and their fitness `values`.

        `learned` holds the genomes after Baldwinian local search.
        """
        ages = np.zeros(len(values), np.int64)
        if values.ndim == 1:
            return Population(genomes, values, ages, None, learned)
        score_matrix = values if self.constraints is None else np.ascontiguousarray(values[:, :-1])
        cases = score_matrix if self.by_case else None
        objectives = score_matrix if self.objective_count > 1 else None
        scores = _sum_cases(score_matrix) if self.by_case else score_matrix[:, 0].copy()
        if objectives is not None and objectives.item(objectives.argmin()) == -np.inf:
            scores[objectives.min(axis=1) == -np.inf] = -np.inf
        violations = None
        if self.constraints is not None:
            # A genome with an invalid fitness must not count as a feasible solution.
            is_invalid = (scores == -np.inf) & (values[:, -1] == 0)
            violations = np.where(is_invalid, np.inf, values[:, -1])
        return Population(genomes, scores, ages, cases, learned, objectives, violations)

    def is_vectorized(self, function: Function | None) -> bool:
        """Return whether `function` takes a batch, by option or by its attribute ``vectorized``."""
        return self.vectorized or getattr(function, "vectorized", False) is True

    def _call_function(
        self,
        function: Function,
        role: str,
        genomes: Any,
        completed: list[Any],
        deadline: float | None,
    ) -> Any:
        """Return the results of `function`. Unless one call suffices, collect them in `completed`.

        The caller still has that list after a `KeyboardInterrupt`.
        """
        is_vectorized = self.is_vectorized(function)
        decode = self.space.decode
        try:
            if self.vectorized or (is_vectorized and not deadline):
                return function(decode(genomes))
            if is_vectorized and deadline:
                for batch in _generate_batch_slices(len(genomes), deadline):
                    completed.extend(function(decode(genomes[batch])))
                return completed
            for start in range(0, len(genomes), DECODE_BATCH_SIZE):
                for individual in decode(genomes[start : start + DECODE_BATCH_SIZE]):
                    completed.append(function(individual))
                    if deadline and time.time() > deadline:
                        return completed
        except Exception as error:
            argument = "the population" if is_vectorized else "one genome"
            error.add_note(f"Raised by the {role} function, which was given {argument}.")
            raise
        return completed

    def _check_results(self, results: Any, count: int) -> Floats:
        array = results
        if type(array) is not np.ndarray or array.dtype.kind not in "biuf":
            array = _as_numeric_array(results, self._requirement)
        expected_ndim = 2 if self.by_case or self.objective_count > 1 else 1
        if expected_ndim == 1 and array.shape == (count, 1):
            array = array[:, 0]
        is_valid = array.ndim == expected_ndim and len(array) == count and array.size > 0
        if not is_valid or (self.objective_count > 1 and array.shape[1] != self.objective_count):
            actual = self._describe_shape(array, count, self.fitness)
            raise ValueError(f"{self._requirement}. {actual}")
        return np.ascontiguousarray(array, np.float64)

    def _describe_shape(self, array: Any, count: int, function: Function | None) -> str:
        if function is None or self.is_vectorized(function):
            is_transposed = array.shape[1:] == (count,)
            hint = " Use np.column_stack for one row per genome." if is_transposed else ""
            return f"For {count} genomes it returned the shape {array.shape}.{hint}"
        return f"For one genome it returned the shape {array.shape[1:]}."

    @property
    def _requirement(self) -> str:
        """The start of an error message about the fitness function's result."""
        if self.by_case:
            expected = "a row of numbers, one for each case,"
        elif self.objective_count > 1:
            expected = f"{self.objective_count} objectives"
        else:
            expected = "one number"
        if self.fitness is None:
            return f"The fitness given to tell must be {expected} per genome"
        name = get_callable_name(self.fitness)
        return f"The fitness function {name} must return {expected} per genome"


def get_fitness_values(population: Population) -> Floats:
    """Return the fitness values of `population`: the inverse of `Objective.make_population`."""
    if population.cases is not None:
        scores = population.cases
    elif population.objectives is not None:
        scores = population.objectives
    else:
        scores = population.scores
    if population.violations is None:
        return scores
    return np.column_stack([scores, population.violations])


def pad_values(values: Floats, count: int) -> Floats:
    """Return `values` extended to `count` rows with NaN, which marks unevaluated genomes."""
    if len(values) == count:
        return values
    padding = np.full((count - len(values), *values.shape[1:]), np.nan)
    return np.concatenate([values, padding])


def is_evaluated(values: Floats) -> NDArray[np.bool_]:
    """Return a mask of shape (n_genomes,) that is False where `values` is padding."""
    first_column = values if values.ndim == 1 else values[:, 0]
    return ~np.isnan(first_column)


def _generate_batch_slices(count: int, deadline: float) -> Iterator[slice]:
    """Yield growing slices of `count` genomes, sized by the throughput to end by `deadline`."""
    start_time = time.time()
    completed_count = 0
    batch_size = 1
    while batch_size > 0 and completed_count < count:
        yield slice(completed_count, completed_count + batch_size)
        completed_count += batch_size
        now = time.time()
        expected_capacity = completed_count * (deadline - now) / max(now - start_time, 1e-9)
        batch_size = math.ceil(min(MAX_BATCH_GROWTH * completed_count, expected_capacity / 2))


def _sum_cases(cases: Floats) -> Floats:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(np.fmax(cases.sum(axis=1), -np.inf))


def _as_numeric_array(results: Any, requirement: str) -> Any:
    """Return `results` as an array, or raise a `ValueError` that starts with `requirement`."""
    if hasattr(results, "filled"):  # A masked array: masked entries become NaN.
        results = results.astype(float).filled(np.nan)
    try:
        array = np.asarray(results)
    except ValueError:
        raise ValueError(f"{requirement}, but its results differ in shape.") from None
    if array.dtype.kind not in "biuf":
        for value in array.flat:
            if not hasattr(value, "__float__") or isinstance(value, str | complex):
                raise ValueError(f"{requirement}, not {value!r}.")
    return array
