"""Surrogate-assisted evolution: breed many children, and evaluate only the most promising."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..custom import as_mutation
from ..genomes import Floats, Indices, hash_genomes
from ..population import ModelState, Population
from ..support.checks import check_count
from .gaussian_process import GaussianProcess, fit_hyperparameters, make_prior_hyperparameters
from .model import SearchModel, Variation

HYPERPARAMETERS_KEY = "kernel"
"""The key of the Gaussian process's hyperparameters in the model state."""

INITIAL_POPULATION = 10
MAX_POPULATION = 300
MAX_BATCH_SIZE = 100
MAX_FEATURES = 500
# The limits within which this model is a space's default.
MAX_DEFAULT_EVALUATIONS = 200
MAX_DEFAULT_FEATURES = 40
# The candidates of one generation: children, and random genomes.
CHILD_COUNT = 256
RANDOM_COUNT = 128
# In each round of refinement, each of the best candidates gets several mutated copies.
REFINEMENT_ROUNDS = 3
REFINED_COUNT = 8
COPY_COUNT = 12


@dataclass(frozen=True)
class Surrogate(SearchModel):
    """Screens children with a Gaussian process, for a fitness function that is expensive.

    The population starts with 10 genomes, and grows to hold the best 300 evaluated. A Gaussian
    process is fitted to their ranks. Of several hundred candidates, only those with the highest
    expected improvement are evaluated, as in Bayesian optimisation.

    Parameters
    ----------
    batch_size : int
        The number of evaluations per generation, at most 100. Raise it to the number of workers.

    Examples
    --------
    >>> from evolvent import ga
    >>> space = ga.Integers(0, 30, 2)
    >>> result = ga.minimize(
    ...     lambda x: sum((x - 7) ** 2), space, model=ga.Surrogate(4), evaluations=60, seed=0
    ... )
    >>> result.best
    array([7, 7])
    """

    batch_size: int = 2
    suits = ("reals", "integers", "categories", "bits", "mixed")
    implies: ClassVar = {"population": INITIAL_POPULATION}

    def __post_init__(self) -> None:
        check_count(1, batch_size=self.batch_size)
        if self.batch_size > MAX_BATCH_SIZE:
            raise ValueError(f"batch_size must be at most {MAX_BATCH_SIZE}, not {self.batch_size}.")

    def check(self, space: Any) -> None:
        super().check(space)
        if space.kind == "mixed":
            for part in space.parts.values():
                super().check(part.space)
        if _count_features(space) > MAX_FEATURES:
            raise ValueError(
                f"Surrogate supports at most {MAX_FEATURES} genes, counting a categorical gene "
                f"once for each item, not {_count_features(space):,}."
            )

    def initialize_state(self, population: Population, space: Any) -> ModelState:
        return {HYPERPARAMETERS_KEY: make_prior_hyperparameters(_count_features(space))}

    def generate_offspring(
        self,
        model_state: ModelState,
        parents: Population,
        vary: Variation,
        space: Any,
        rng: np.random.Generator,
    ) -> tuple[Any, Indices, ModelState]:
        candidates = np.concatenate([vary(CHILD_COUNT)[0], space.sample(RANDOM_COUNT, rng)])
        genomes = parents.genomes
        if np.isin(hash_genomes(candidates), hash_genomes(genomes)).all():
            return *vary(self.batch_size), model_state  # The space is exhausted.

        features = _compute_features(genomes, space)
        targets = _compute_normal_scores(parents.scalarize().scores)
        hyperparameters = fit_hyperparameters(features, targets, model_state[HYPERPARAMETERS_KEY])
        for _ in range(self.batch_size):
            process = GaussianProcess(features, targets, hyperparameters)
            child = _maximize_improvement(process, candidates, genomes, space, rng)
            # Assuming that the prediction is right moves the next child elsewhere.
            genomes = np.concatenate([genomes, child])
            features = _compute_features(genomes, space)
            targets = np.append(targets, process.predict(features[-1:])[0])
        parent_indices = np.zeros(self.batch_size, np.int64)
        return genomes[len(parents) :], parent_indices, {HYPERPARAMETERS_KEY: hyperparameters}

    def update_state(
        self,
        model_state: ModelState,
        pool: Population,
        survivors: Indices,
        space: Any,
        rng: np.random.Generator,
    ) -> tuple[Indices, ModelState]:
        _, distinct_indices = np.unique(hash_genomes(pool.genomes), return_index=True)
        order = pool[distinct_indices].ranking()
        return distinct_indices[order[:MAX_POPULATION]], model_state


def get_surrogate_defaults(
    space: Any, evaluations: int | None, constrained: bool
) -> dict[str, Any]:
    """Return the options for a `Surrogate`, or none unless `space` and `evaluations` are small."""
    if constrained or evaluations is None:
        return {}
    if evaluations > MAX_DEFAULT_EVALUATIONS or _count_features(space) > MAX_DEFAULT_FEATURES:
        return {}
    return {"model": Surrogate(), "population": INITIAL_POPULATION}


def _maximize_improvement(
    process: GaussianProcess, candidates: Any, known: Any, space: Any, rng: np.random.Generator
) -> Any:
    """Return a batch of one: the best of `candidates` and their mutants that is not `known`."""
    from scipy.special import ndtr

    known_hashes = hash_genomes(known)
    best_mean = process.predict(_compute_features(known, space))[0].max()
    mutate = as_mutation(space.defaults().get("mutate"))

    def select_best(genomes: Any) -> Any:
        means, stds = process.predict(_compute_features(genomes, space))
        z = (means - best_mean) / stds
        improvements = stds * (z * ndtr(z) + np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi))
        improvements[np.isin(hash_genomes(genomes), known_hashes)] = -np.inf
        return genomes[(-improvements).argsort(kind="stable")[:REFINED_COUNT]]

    best = select_best(candidates)
    for _ in range(REFINEMENT_ROUNDS):
        mutants = mutate(best.repeat(COPY_COUNT, axis=0), space, rng)
        best = select_best(np.concatenate([best, mutants]))
    return best[:1]


def _compute_normal_scores(scores: Floats) -> Floats:
    """Return the standard normal quantile of each score's rank, which outliers cannot distort."""
    from scipy.special import ndtri

    sorted_scores = np.sort(scores)
    ranks = (sorted_scores.searchsorted(scores) + sorted_scores.searchsorted(scores, "right")) / 2
    return np.asarray(ndtri(ranks / len(scores)))


def _count_features(space: Any) -> int:
    if space.kind == "mixed":
        return sum(_count_features(part.space) for part in space.parts.values())
    return int(space.length * (len(space.items) if space.kind == "categories" else 1))


def _compute_features(genomes: Any, space: Any) -> Floats:
    """Return a row of numbers from 0 to 1 for each of `genomes`. Categories are one-hot."""
    if space.kind == "mixed":
        parts = space.parts.values()
        return np.hstack([_compute_features(part.extract(genomes), part.space) for part in parts])
    if space.kind == "categories":
        return np.asarray(np.eye(len(space.items))[genomes].reshape(len(genomes), -1))
    if space.kind == "integers":
        return _compute_features(space.relax(genomes), space.relaxation)
    low, high = space.limits
    return np.asarray((genomes - low) / np.where(high > low, high - low, 1))
