from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from evolvent import ga, problems

KNAPSACK = problems.Knapsack.random(12, seed=0)


@pytest.mark.parametrize(
    ("fitness", "space"),
    [
        (problems.one_max, ga.Bits(8)),
        (problems.x_squared, ga.Bits(70)),
        (problems.trap, ga.Bits(8)),
        (KNAPSACK, KNAPSACK.space),
        (problems.queen_attacks, ga.Permutations(6)),
        (problems.ackley, ga.Reals(-5, 5, 3)),
        (problems.rastrigin, ga.Reals(-5, 5, 3)),
        (problems.five_peaks, ga.Reals(0, 1, 1)),
    ],
)
def test_single_and_batched_genomes(fitness, space):
    genomes = space.decode(space.sample(5, np.random.default_rng(0)))
    assert_allclose(fitness(genomes), [float(fitness(genome)) for genome in genomes], strict=False)


def test_known_values():
    assert_allclose(problems.rastrigin([[0, 0], [1, 0.5]]), [0, 21.25])
    assert_allclose(problems.ackley([[0, 0], [1, 1]]), [0, 3.6253849384])
    assert_allclose(problems.five_peaks([[0.1], [0.9], [0.05]]), [1, 1, 1 / 8])
    assert problems.trap([1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 1, 0], size=3) == 3 + 2 + 1 + 0


@given(st.permutations(range(7)))
def test_queen_attacks(rows):
    attacks = sum(abs(rows[i] - rows[j]) == j - i for i, j in combinations(range(7), 2))
    assert problems.queen_attacks(rows) == attacks


@pytest.mark.parametrize("repair", [None, KNAPSACK.repair])
def test_knapsack_reaches_optimum(repair):
    subsets = np.array(list(np.ndindex(*[2] * 12)))
    best = (subsets[subsets @ KNAPSACK.weights <= KNAPSACK.capacity] @ KNAPSACK.values).max()
    result = ga.maximize(
        KNAPSACK, KNAPSACK.space, repair=repair, vectorized=True, generations=40, seed=0
    )
    assert result.fitness == best
    assert (result.history["worst"].min() >= 0) == bool(repair)


def test_baldwin_effect():
    runs = [problems.hinton_nowlan(seed=seed) for seed in range(5)]
    assert_allclose(runs[0].iloc[0, :3], [0.25, 0.25, 0.5], atol=0.02)
    last = sum(run.loc[50] for run in runs) / 5
    assert last["wrong"] < 0.005
    assert 0.55 < last["right"] < 0.85
    assert last["fitness"] > 10


def test_stagnation_without_learning():
    last = problems.hinton_nowlan(learning=False, seed=0).loc[50]
    assert last["right"] == pytest.approx(0.5, abs=0.1)
    assert last["fitness"] < 1.1
