"""Hinton and Nowlan's experiment (1987), in which learning guides evolution."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from evolvent import ga
from evolvent.ga.support.checks import check_count

if TYPE_CHECKING:
    import pandas as pd

ALLELES = RIGHT, WRONG, LEARNABLE = range(3)


def hinton_nowlan(
    learning: bool = True,
    generations: int = 50,
    population: int = 1000,
    genes: int = 20,
    guesses: int = 1000,
    seed: int | None = None,
) -> pd.DataFrame:
    """Evolve on a needle-in-a-haystack landscape: one optimal genome, with no gradient to it.

    A gene is right, wrong or learnable, initially with probability ¼, ¼ and ½. An individual
    guesses at its learnable genes until all of its genes are right. With n guesses left it then
    scores 1 + 19n/1000, and otherwise 1. Nothing learned is inherited. Selection is by roulette,
    crossover is one-point, and there is no mutation.

    Parameters
    ----------
    learning : bool
        If false, no gene is learnable, and each is initially right with probability ½.
    generations, population : int
    genes : int
        The genome length.
    guesses : int
        The number of learning trials per individual.
    seed : int, optional

    Returns
    -------
    DataFrame
        By generation, the fractions of right, wrong and learnable genes, and the mean fitness.

    Examples
    --------
    >>> from evolvent.problems import hinton_nowlan
    >>> hinton_nowlan(seed=0).columns.tolist()
    ['right', 'wrong', 'learnable', 'fitness']
    """
    import pandas as pd  # Imported here because it is slow to load.

    check_count(1, population=population, genes=genes, guesses=guesses)
    rng = np.random.default_rng(seed)
    history = []

    def compute_fitness(genomes: NDArray[np.int64]) -> NDArray[np.float64]:
        learnable_counts = (genomes == LEARNABLE).sum(axis=1)
        success_probabilities = np.maximum(0.5**learnable_counts, 1e-300)
        # The number of guesses up to the first right one is geometric, so it takes one draw.
        guesses_needed = np.where(learnable_counts, rng.geometric(success_probabilities), 0)
        has_wrong_gene = (genomes == WRONG).any(axis=1)
        guesses_left = np.where(has_wrong_gene, 0, np.maximum(guesses - guesses_needed, 0))
        return np.asarray(1 + 19 * guesses_left / guesses)

    def record_generation(result: ga.Result) -> None:
        counts = np.bincount(result.population.ravel(), minlength=len(ALLELES))
        history.append([*(counts / counts.sum()), result.fitnesses.mean()])

    allele_probabilities = [0.25, 0.25, 0.5] if learning else [0.5, 0.5, 0]
    ga.simple_ga(
        compute_fitness,
        ga.Categories(ALLELES, genes),
        pc=1,
        mutate=None,
        initial=rng.choice(ALLELES, (population, genes), p=allele_probabilities),
        population=population,
        generations=generations,
        vectorized=True,
        noisy=True,
        callback=record_generation,
        seed=rng,
    )
    columns = ["right", "wrong", "learnable", "fitness"]
    return pd.DataFrame(history, columns=columns).rename_axis("generation")
