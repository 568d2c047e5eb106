"""Short independent searches on transformed problems, whose best formulas join the main search.

A population soon converges to refinements of one approximation, which a restart escapes.
"""

import operator
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from evolvent.ga.genomes import Ragged, join_batches
from evolvent.ga.operators import Mutation
from evolvent.ga.result import Result

from ...primitives import Primitive
from ...program import Program
from ...trees import Trees
from ..formula.symbols import evaluate, make_grammar
from .description_length import count_excess_nodes, scale_patience
from .evolution import FormulaEvolution
from .exact_fit import ExactFitDetector
from .hyperparameters import HYPERPARAMETERS
from .power_law import PowerLaw, format_monomial
from .regression_data import RegressionData
from .scoring import EXACT_FITNESS
from .symmetries import Reduction, SymmetryDetector
from .transforms import INVERSE_TEMPLATES, ProblemTransform

FUNCTION_GROUPS = (
    ("exp", "log", "pow"),
    ("sin", "cos"),
    ("min", "max", "abs", "tanh", "tan", "asin", "acos", "atan"),
)
"""A restart may omit any of these groups. It always has arithmetic and the user functions."""

type _RestartResult = tuple[list[str], int]
"""The front of a restart as prefix formulas for y, and its evaluation count."""


class RestartConfig(NamedTuple):
    """The settings of one round of restarts."""

    population: int
    n_jobs: int | None
    deadline: float
    """The value of `time.time` at which every restart stops."""
    generations: int = HYPERPARAMETERS.restart_generations
    target_exponents: Sequence[float] = tuple(INVERSE_TEMPLATES)
    """There is one restart for each of these exponents of a `ProblemTransform`."""


class Restarter:
    """Runs the restarts of the main `evolution`, and counts their fitness `evaluations`."""

    def __init__(self, evolution: FormulaEvolution) -> None:
        self.evolution = evolution
        self.evaluations = 0
        self._symmetries = SymmetryDetector(evolution.data)
        self._grammar = make_grammar(evolution.primitives, evolution.data.X.shape[1])

    @cached_property
    def power_law(self) -> PowerLaw | None:
        """The power law of a target with a wide range, or else None."""
        data = self.evolution.data
        return PowerLaw.from_data(data) if data.has_wide_range else None

    def run(
        self, best: Program, error: float, config: RestartConfig, rng: np.random.Generator
    ) -> Iterator[list[Program]]:
        """Yield the front of each restart, fittest first, as programs of the main search.

        Parameters
        ----------
        best : Program
            The most accurate formula so far.
        error : float
            Its error, as a fraction of the target's variance.
        config : RestartConfig
        rng : Generator
        """
        self._symmetries.update(partial(evaluate, best), rng)
        tasks = [
            self._make_task(best, error, exponent, config, rng)
            for exponent in config.target_exponents
        ]
        # In one process, a restart runs only when the caller asks for its front.
        results: Iterable[_RestartResult] = map(operator.call, tasks)
        if effective_n_jobs(config.n_jobs) > 1:
            results = Parallel(config.n_jobs)(delayed(task)() for task in tasks)
        for texts, evaluation_count in results:
            self.evaluations += evaluation_count
            yield self.evolution.parse_programs(texts)

    def _make_task(
        self,
        best: Program,
        error: float,
        exponent: float,
        config: RestartConfig,
        rng: np.random.Generator,
    ) -> Callable[[], _RestartResult]:
        """Return a restart with a random transform, function set and size limit."""
        transform, data = self._draw_transform(error, exponent, rng)
        # The functions of a long formula may serve only to approximate, so they are favored less.
        is_favored = count_excess_nodes(best) < HYPERPARAMETERS.full_patience_excess or (
            error < HYPERPARAMETERS.near_exact_error and rng.random() < 0.5
        )
        favored_names = best.labels if is_favored else []
        primitives = _draw_primitives(self.evolution.primitives, favored_names, rng)
        base_size = int(rng.uniform(*HYPERPARAMETERS.restart_size_range))
        max_size = min(base_size + 4 * len(transform.variables), self.evolution.max_size)
        seed = int(rng.integers(2**63))
        return partial(_run_restart, transform, data, primitives, max_size, config, seed)

    def _draw_transform(
        self, error: float, exponent: float, rng: np.random.Generator
    ) -> tuple[ProblemTransform, RegressionData]:
        """Return a transform and a transformed batch. The fallback is the identity transform."""
        is_near_exact = error < HYPERPARAMETERS.near_exact_error
        batch = self.evolution.data.subsample(
            HYPERPARAMETERS.batch_size if is_near_exact else HYPERPARAMETERS.noisy_batch_size
        )
        noise_std = batch.y_std * np.sqrt(error * batch.weights.mean() / batch.weights)
        reduction = self._draw_reduction(error, rng)
        for power in (exponent, 1) if self.power_law or batch.units else (exponent,):
            inverse = INVERSE_TEMPLATES[power].format(reduction.factor, 1)
            if self.evolution.parse_programs([inverse]):  # The main search must express it.
                transform = ProblemTransform(reduction.factor, reduction.variables, power)
                rows = self._soften_weights(batch, transform, rng)
                transformed = transform.apply(rows, self._grammar, noise_std)
                if transformed is not None:
                    return transform, transformed
        return ProblemTransform("1", self._symmetries.reductions[0].variables, 1), batch

    def _draw_reduction(self, error: float, rng: np.random.Generator) -> Reduction:
        """Return a reduction from the units, from the power law, or from symmetries."""
        units = self.evolution.data.units
        if units is not None and rng.random() < HYPERPARAMETERS.dimensionless_group_rate:
            exponents = units.draw_dimensionless_groups(rng)
            if exponents is not None and len(exponents) > 1:
                factor, *groups = map(format_monomial, exponents)
                return Reduction(0, factor, groups)
        if self.power_law is not None:
            identity = self._symmetries.reductions[0]
            if rng.random() < HYPERPARAMETERS.power_law_rate:
                jitter = rng.uniform(0, HYPERPARAMETERS.exponent_jitter)
                offsets = rng.normal(0, jitter, len(identity.variables))
                return identity._replace(factor=self.power_law.format_rounded(offsets))
            if error > HYPERPARAMETERS.close_fit_error:
                return identity  # The symmetries of a poor formula would only reproduce it.
        return self._symmetries.draw_reduction(rng)

    def _soften_weights(
        self, batch: RegressionData, transform: ProblemTransform, rng: np.random.Generator
    ) -> RegressionData:
        """Return `batch` with less weight where a wide-ranging transformed target is small.

        Otherwise a partial solution would shrink to 0, since it is far too large on some such rows.
        """
        if self.power_law is None:
            return batch
        magnitudes = np.abs(batch.y)
        if transform.factor == "1":
            references = np.quantile(magnitudes, rng.uniform(0.3, 0.9))
        else:
            references = self.power_law.compute_magnitudes(batch.X)
        ratios = (magnitudes / references) ** (2 * transform.exponent)
        return batch.reweight(np.clip(ratios, 1e-100, 1))


@dataclass(frozen=True)
class Restarts(Mutation):
    """The main search's mutation, which periodically replaces offspring with restart results.

    Checkpoints store the names of this class and of `generation`, so they must not change.
    """

    restarter: Restarter = field(compare=False)
    detector: ExactFitDetector = field(compare=False)
    config: RestartConfig = field(compare=False)
    generation: int = 0
    suits = ("trees",)

    def at(self, generation: int) -> Mutation:
        return replace(self, generation=generation)

    def __call__(self, genomes: Ragged, space: Trees, rng: np.random.Generator) -> Ragged:
        evolution = self.restarter.evolution
        offspring: Ragged = evolution.mutation(genomes, space, rng)
        round_index, remainder = divmod(self.generation, HYPERPARAMETERS.restart_interval)
        if remainder or self.detector.exact_fits:
            return offspring
        errors = evolution.scorer.compute_errors(genomes)
        best = space.decode(genomes)[int(errors.argmin())]
        data = evolution.data
        # If the residuals look like noise, only every third round runs, and a close fit can wait
        # for it. But on a wide range, a poor fit is more likely to be a local optimum.
        is_poor = errors.min() > HYPERPARAMETERS.close_fit_error
        is_due = round_index % 3 == int(is_poor) or (is_poor and self.restarter.power_law)
        if not (is_due or data.has_smooth_residuals(evaluate(best, data.X))):
            return offspring
        # Refining a very accurate approximation cannot make it exact, so restarts get more time.
        is_near_exact = errors.min() < HYPERPARAMETERS.near_exact_error
        restart_count = HYPERPARAMETERS.restart_count * (2 if is_near_exact else 1)
        exponents = rng.choice(HYPERPARAMETERS.target_exponents, restart_count)
        config = self.config._replace(target_exponents=exponents.tolist())
        for front in self.restarter.run(best, float(errors.min()), config, rng):
            if front:
                self.detector.check_programs(front)
                immigrants = Ragged.from_arrays(program.nodes for program in front)
                offspring = join_batches([immigrants, offspring])[: len(genomes)]
            if self.detector.exact_fits:
                break
        return offspring


def _draw_primitives(
    primitives: Sequence[Primitive], favored_names: Sequence[str], rng: np.random.Generator
) -> list[Primitive]:
    """Return `primitives` without some random groups, less often those of `favored_names`."""
    probabilities = HYPERPARAMETERS.function_group_probabilities
    omitted_names: set[str] = set()
    for group, probability in zip(FUNCTION_GROUPS, probabilities, strict=True):
        if any(name in group for name in favored_names):
            probability += 0.3
        if rng.random() > probability:
            omitted_names.update(group)
    return [primitive for primitive in primitives if primitive.name not in omitted_names]


def _run_restart(
    transform: ProblemTransform,
    data: RegressionData,
    primitives: Sequence[Primitive],
    max_size: int,
    config: RestartConfig,
    seed: int,
) -> _RestartResult:
    evolution = FormulaEvolution(data, primitives, max_size)
    result = evolution.run(
        config.population,
        generations=config.generations,
        patience=_compute_patience,
        seconds=max(config.deadline - time.time(), 0),
        seed=seed,
    )
    return list(map(transform.invert, evolution.extract_front(result))), result.evaluations


def _compute_patience(result: Result) -> int:
    patience = HYPERPARAMETERS.restart_patience
    return scale_patience(patience, result.best) if result.fitness < EXACT_FITNESS else patience
