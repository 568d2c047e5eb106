"""CMA-ES with restarts, which shares the evaluation budget with the genetic operators."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..genomes import Floats, Indices, join_batches
from ..population import ModelState, Population
from ..support.checks import check_probability
from . import diagonal, gaussian
from .box import transform_from_box, transform_to_box
from .gaussian import GaussianKeys, is_degenerate
from .model import SearchModel, Variation

MAX_LENGTH = 1000
MAX_DIAGONAL_LENGTH = 10_000


class CMAKeys:
    """The keys of CMA's own arrays in the model state. Checkpoints store these strings."""

    IMPROVEMENTS = "gains"
    """Exponentially decayed improvements of the best score: the Gaussian's, then the operators'."""
    EVALUATION_COUNTS = "spent"
    """Exponentially decayed evaluation counts, in the same order."""
    EVALUATIONS_SINCE_IMPROVEMENT = "idle"
    STAGNANT_GENERATIONS = "flat"
    IS_BEST_FROM_OPERATORS = "overtaken"
    POPULATION_DOUBLINGS = "restarts"
    """The doublings of the sample count: the current number, then the number of global restarts."""
    NORMAL_DRAWS = "draws"
    """The draws of the samples that await evaluation. It is never stored."""


class Hyperparameters(NamedTuple):
    """Empirically tuned constants. Step sizes are fractions of each gene's range."""

    global_step_size: float = 0.2
    local_step_size: float = 0.02
    min_fraction: float = 0.1
    """The minimum fraction of the evaluations that goes to the Gaussian."""
    initial_min_fraction: float = 0.3
    """The same before the first global restart, so that there is time to learn the covariance."""
    axis_ratio_threshold: float = 4.0
    """Above this axis ratio, the problem is too ill-conditioned for the genetic operators."""
    min_operator_batch: int = 8
    """The minimum number of children for which the operators are called, to limit overhead."""
    credit_window: int = 40
    """The time constant of the credit's decay, in evaluations per gene."""
    stagnation_tolerance: float = 1e-2
    """A generation is stagnant if its score range is below this fraction of its gap to the best."""
    max_stagnant_generations: int = 5
    max_doublings: int = 6
    constrained_sample_factor: int = 2
    """Multiplies the sample count under constraints, against premature convergence."""
    violation_weight: float = 1.25
    """The weight of a sample's rank by constraint violation, relative to its rank by fitness."""
    diagonal_credit_factor: float = 3.0
    """Multiplies a diagonal Gaussian's gains. Crossover gains by just averaging its samples."""


HYPERPARAMETERS = Hyperparameters()


@dataclass(frozen=True)
class CMA(SearchModel):
    """Covariance matrix adaptation (Hansen, 2016), which learns the scales and correlations.

    Some children are sampled from its Gaussian, and the rest come from the genetic operators.
    The source that has recently improved the best score more gets more of the evaluations, but
    the Gaussian gets most of them while a full covariance is ill-conditioned. Its best sample can
    join the population. It restarts when it has converged. In a `Mixed` space, it samples the real
    genes, and copies the others from the best individual.

    Parameters
    ----------
    share : float
        The maximum fraction of the evaluations that goes to the Gaussian.
    diagonal : bool
        Learn each gene's scale, but no correlations. That takes linear time and memory, and is the
        default for more than 100 genes.

    Examples
    --------
    >>> from evolvent import ga
    >>> def cost(x):
    ...     return (x[0] + x[1] - 1) ** 2 + 1e6 * (x[0] - x[1]) ** 2
    >>> ga.minimize(cost, ga.Reals(-5, 5, 2), model=ga.CMA(), target=1e-12, seed=0).best.round(4)
    array([0.5, 0.5])
    """

    share: float = 0.9
    diagonal: bool = False
    suits = ("reals", "mixed")

    def __post_init__(self) -> None:
        check_probability(share=self.share)

    def check(self, space: Any) -> None:
        super().check(space)
        if space.kind == "mixed" and "reals" not in space.groups:
            raise ValueError("CMA works on reals, but this Mixed space has no Reals. Omit model=.")
        _, reals = _get_real_genes(space)
        if reals.length > (MAX_DIAGONAL_LENGTH if self.diagonal else MAX_LENGTH):
            raise ValueError(
                f"CMA supports at most {MAX_LENGTH:,} genes, or {MAX_DIAGONAL_LENGTH:,} with "
                f"diagonal=True, not {reals.length:,}."
            )

    @property
    def _distribution(self) -> Any:
        """The module that makes, samples and updates the Gaussian."""
        return diagonal if self.diagonal else gaussian

    def initialize_state(self, population: Population, space: Any) -> ModelState:
        elite_count = max(1, len(population) // 8)
        elite = population.genomes[population.ranking()[:elite_count]]
        columns, reals = _get_real_genes(space)
        mean = transform_from_box(elite.mean(axis=0)[columns], reals)
        credit = {
            CMAKeys.IMPROVEMENTS: np.zeros(2),
            CMAKeys.EVALUATION_COUNTS: np.zeros(2),
            CMAKeys.EVALUATIONS_SINCE_IMPROVEMENT: np.zeros(1),
        }
        return credit | self._make_restart_state(mean, HYPERPARAMETERS.global_step_size, 0, 0)

    def generate_offspring(
        self,
        model_state: ModelState,
        parents: Population,
        vary: Variation,
        space: Any,
        rng: np.random.Generator,
    ) -> tuple[Any, Indices, ModelState]:
        doublings = int(model_state[CMAKeys.POPULATION_DOUBLINGS][0])
        doublings = min(max(doublings, 0), HYPERPARAMETERS.max_doublings)
        columns, reals = _get_real_genes(space)
        sample_count = (4 + int(3 * math.log(reals.length))) << doublings
        if parents.violations is not None:
            sample_count *= HYPERPARAMETERS.constrained_sample_factor
        fraction = self._compute_gaussian_fraction(model_state)
        gaussian_count, operator_count = model_state[CMAKeys.EVALUATION_COUNTS].tolist()
        if not gaussian_count < fraction * (gaussian_count + operator_count + 1):
            return *vary(len(parents)), model_state
        points, normal_draws = self._distribution.sample_gaussian(model_state, sample_count, rng)
        samples = transform_to_box(points, reals)
        if reals.length < space.length:
            real_genes = samples
            samples = parents.scalarize().best().genomes.repeat(sample_count, axis=0)
            samples[:, columns] = real_genes
        # All samples compete with parent 0, to preserve the diversity that the operators need.
        batches = [(samples, np.zeros(sample_count, np.int64))]
        deficit = (gaussian_count + sample_count) * (1 - fraction) / fraction - operator_count
        if deficit >= HYPERPARAMETERS.min_operator_batch:
            batches.append(vary(int(min(deficit, len(parents)))))
        genomes, parent_indices = map(join_batches, zip(*batches, strict=True))
        return genomes, parent_indices, model_state | {CMAKeys.NORMAL_DRAWS: normal_draws}

    def _compute_gaussian_fraction(self, model_state: ModelState) -> float:
        """Return the fraction of the evaluations to allocate to the Gaussian."""
        gaussian_gain, operator_gain = model_state[CMAKeys.IMPROVEMENTS].tolist()
        gaussian_count, operator_count = model_state[CMAKeys.EVALUATION_COUNTS].tolist()
        # The gains per evaluation, multiplied by both counts to avoid a division by zero.
        gaussian_rate = gaussian_gain * operator_count
        if self.diagonal:
            gaussian_rate *= HYPERPARAMETERS.diagonal_credit_factor
        operator_rate = operator_gain * gaussian_count
        total_rate = gaussian_rate + operator_rate
        axis_lengths = model_state[GaussianKeys.AXIS_LENGTHS]
        window = HYPERPARAMETERS.credit_window * len(axis_lengths)
        stalled_count = model_state[CMAKeys.EVALUATIONS_SINCE_IMPROVEMENT][0]
        is_stalled = not total_rate > 0 or stalled_count > window
        max_length = HYPERPARAMETERS.axis_ratio_threshold * axis_lengths[0]
        is_elongated = not self.diagonal and axis_lengths[-1] > max_length
        fraction = 1 if is_stalled or is_elongated else gaussian_rate / total_rate
        has_restarted = model_state[CMAKeys.POPULATION_DOUBLINGS][1]
        min_fraction = (
            HYPERPARAMETERS.min_fraction if has_restarted else HYPERPARAMETERS.initial_min_fraction
        )
        return min(max(fraction, min_fraction), self.share)

    def update_state(
        self,
        model_state: ModelState,
        pool: Population,
        survivors: Indices,
        space: Any,
        rng: np.random.Generator,
    ) -> tuple[Indices, ModelState]:
        model_state = dict(model_state)
        normal_draws = model_state.pop(CMAKeys.NORMAL_DRAWS, np.empty(0))
        parent_count = len(survivors)
        samples_end = parent_count + len(normal_draws)
        sample_scores = pool.scores[parent_count:samples_end]
        operator_scores = pool.scores[samples_end:]
        best_parent = pool.scores[:parent_count].argmax()
        best_parent_score = float(pool.scores[best_parent])
        best_sample_score = max(sample_scores.tolist(), default=-math.inf)
        best_operator_score = max(operator_scores.tolist(), default=-math.inf)

        margins = best_sample_score - best_parent_score, best_operator_score - best_parent_score
        counts = len(sample_scores), len(operator_scores)
        model_state |= _update_credit(model_state, margins, counts)
        if max(best_sample_score, best_operator_score) > best_parent_score:
            is_best_from_operators = best_operator_score > best_sample_score
            model_state[CMAKeys.IS_BEST_FROM_OPERATORS] = np.array([is_best_from_operators])
        if not len(normal_draws):
            return survivors, model_state

        order = _sort_samples(pool, slice(parent_count, samples_end))
        model_state |= self._distribution.update_gaussian(model_state, normal_draws, order)
        score_range = best_sample_score - float(np.sort(sample_scores)[(len(order) - 1) // 4])
        gap = best_parent_score - best_sample_score
        tolerance = max(HYPERPARAMETERS.stagnation_tolerance * gap, 1e-14 * abs(best_sample_score))
        if score_range <= tolerance or best_sample_score == -np.inf:
            stagnant_count = model_state[CMAKeys.STAGNANT_GENERATIONS] + 1
        else:
            stagnant_count = np.zeros(1, np.int64)
        model_state[CMAKeys.STAGNANT_GENERATIONS] = stagnant_count
        has_stagnated = stagnant_count[0] >= HYPERPARAMETERS.max_stagnant_generations
        if has_stagnated or is_degenerate(model_state):
            columns, reals = _get_real_genes(space)
            best_genes = pool.genomes[best_parent, columns]
            model_state |= self._restart_gaussian(model_state, best_genes, reals, rng)
        return survivors, model_state

    def _restart_gaussian(
        self, model_state: ModelState, best_genome: Floats, space: Any, rng: np.random.Generator
    ) -> ModelState:
        """Return a restarted Gaussian.

        The restart is local, at `best_genome`, if the operators found it. Otherwise it is global,
        at a random mean and with twice the samples of the previous global restart.
        """
        restart_count = int(model_state[CMAKeys.POPULATION_DOUBLINGS][1])
        if model_state[CMAKeys.IS_BEST_FROM_OPERATORS][0]:
            mean = transform_from_box(best_genome, space)
            return self._make_restart_state(mean, HYPERPARAMETERS.local_step_size, 0, restart_count)
        mean = rng.uniform(0.1, 0.9, space.length)
        restart_count += 1
        step_size = HYPERPARAMETERS.global_step_size
        return self._make_restart_state(mean, step_size, restart_count, restart_count)

    def _make_restart_state(
        self, mean: Floats, step_size: float, doublings: int, global_restart_count: int
    ) -> ModelState:
        distribution: ModelState = self._distribution.make_gaussian(mean, step_size)
        return distribution | {
            CMAKeys.STAGNANT_GENERATIONS: np.zeros(1, np.int64),
            CMAKeys.IS_BEST_FROM_OPERATORS: np.zeros(1, np.bool_),
            CMAKeys.POPULATION_DOUBLINGS: np.array([doublings, global_restart_count], np.int64),
        }


def _get_real_genes(space: Any) -> tuple[Indices | slice, Any]:
    """Return the columns of the real genes in a genome of `space`, and their own space."""
    if space.kind != "mixed":
        return slice(None), space
    part = space.groups["reals"]
    return part.columns, part.space


def _sort_samples(pool: Population, samples: slice) -> Indices:
    """Return the order of the `samples` of `pool`, from best to worst.

    Under constraints, it is by a weighted sum of the ranks by fitness and by violation. If the
    feasible region is thin, as for an equality, ranking by feasibility first would ignore the
    fitness, and the Gaussian would collapse onto the first feasible point.
    """
    if pool.violations is None or pool.raw_scores is None or pool.objectives is not None:
        return (-pool.scores[samples]).argsort(kind="stable")
    violation_ranks = _compute_scaled_ranks(pool.violations[samples])
    fitness_ranks = _compute_scaled_ranks(pool.raw_scores[samples])
    costs = HYPERPARAMETERS.violation_weight * violation_ranks - fitness_ranks
    return np.lexsort((costs, pool.scores[samples] == -np.inf))


def _compute_scaled_ranks(values: Floats) -> Floats:
    """Return the number of `values` below each, scaled to a standard deviation of 1."""
    ranks = np.sort(values).searchsorted(values)
    return np.asarray(ranks / (ranks.std() or 1))


def _update_credit(
    model_state: ModelState, margins: tuple[float, float], counts: tuple[int, int]
) -> ModelState:
    """Return the decayed credit, plus this generation's.

    `margins` (over the best parent's score) and `counts` (of evaluations) hold the Gaussian's
    value, then the operators'.
    """
    window = HYPERPARAMETERS.credit_window * len(model_state[GaussianKeys.MEAN])
    decay = math.exp(-sum(counts) / window)
    gains = [min(margin, 1e200) if margin > 0 else 0.0 for margin in margins]
    if any(gains):
        stalled_count = np.zeros(1)
    else:
        stalled_count = model_state[CMAKeys.EVALUATIONS_SINCE_IMPROVEMENT] + sum(counts)
    return {
        CMAKeys.IMPROVEMENTS: model_state[CMAKeys.IMPROVEMENTS] * decay + gains,
        CMAKeys.EVALUATION_COUNTS: model_state[CMAKeys.EVALUATION_COUNTS] * decay + counts,
        CMAKeys.EVALUATIONS_SINCE_IMPROVEMENT: stalled_count,
    }
