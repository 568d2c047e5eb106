"""Simulated annealing over permutations and bits."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp
from searches import assert_same_result

from evolvent import ga
from evolvent.ga.models import bit_moves, permutation_moves
from evolvent.ga.models.bit_moves import CLEAR, EXCHANGE, NO_BIT, SET
from evolvent.ga.models.metropolis import NO_MOVE, adapt_temperature, advance_chains
from evolvent.ga.models.permutation_moves import INSERTION, INVERSION, SWAP


def make_first_child(module, parent, moves):
    deferred = np.array([[(*move, 0, 0) for move in [*moves, (NO_MOVE, 0, 0)]]])
    credit = np.zeros((2, module.count_classes(len(parent))))
    changes = np.zeros(7, np.float32)
    children = np.tile(parent, (1, 3, 1))
    random_moves = np.zeros((1, 3, 5), np.int64)
    module.apply_random_moves(children, deferred, credit, changes, np.ones(1, "u8"), random_moves)
    return children[0, 0].tolist()


@pytest.mark.parametrize(
    ("moves", "expected"),
    [
        ([(SWAP, 1, 4)], [0, 4, 2, 3, 1, 5]),
        ([(INSERTION, 1, 4)], [0, 2, 3, 4, 1, 5]),
        ([(INSERTION, 4, 1)], [0, 4, 1, 2, 3, 5]),
        ([(INVERSION, 1, 4)], [0, 1, 4, 3, 2, 5]),
        ([(INVERSION, 4, 1)], [0, 3, 2, 1, 4, 5]),
        ([(SWAP, 0, 5), (INSERTION, 0, 2)], [5, 1, 0, 2, 3, 4]),
    ],
)
def test_deferred_permutation_moves(moves, expected):
    parent = np.arange(6, dtype=np.int32)
    assert make_first_child(permutation_moves, parent, moves) == expected


def test_deferred_bit_moves():
    parent = np.array([1, 1, 0, 0, 0], np.uint8)
    moves = [(CLEAR, 0, NO_BIT), (SET, NO_BIT, 2), (EXCHANGE, 1, 4)]
    assert make_first_child(bit_moves, parent, moves) == [0, 0, 1, 0, 1]


@pytest.mark.parametrize(
    ("scores", "expected_survivor", "expected_deferred"),
    [
        ([0, 1, 0, 3, 2], 3, [3]),  # The base is accepted, and so are two moves from it.
        ([0, 1, 0, 0, 0], 1, []),
        ([0, -5, -4, 3, 2], 3, []),  # The base is rejected.
        ([0, -np.inf, -4, -1, -np.inf], 0, []),
    ],
)
def test_survivor_and_deferred_moves(scores, expected_survivor, expected_deferred):
    chain_moves = [(NO_MOVE, 0, 0, 0, 0), *[(SET, NO_BIT, bit, bit, bit) for bit in (1, 2, 3)]]
    moves = np.array([chain_moves, chain_moves])
    deferred = np.full_like(moves, NO_MOVE)
    tables = np.zeros((2, 3)), np.zeros(4, np.float32), np.zeros(9), deferred
    # The case is the second chain. The first is better, and rejects all its children.
    pool_scores = np.array([9, scores[0], 8, 7, 6, 5, *scores[1:]], float)
    survivors = advance_chains(pool_scores, 0.0, moves, np.ones(1, "u8"), *tables)
    assert survivors.tolist() == [0, [1, 6, 7, 8, 9][expected_survivor]]
    assert deferred[deferred[..., 0] != NO_MOVE, 2].tolist() == expected_deferred


def test_chains_reduced_to_one():
    sizes = []
    ga.minimize(
        np.argmax,
        ga.Permutations(10),
        evaluations=4000,
        callback=lambda result: sizes.append(len(result.population)),
        seed=0,
    )
    assert list(dict.fromkeys(sizes)) == [50, 4, 3, 2, 1]


@pytest.mark.parametrize("penalty", [1e3, 1e300])
def test_sorting_despite_huge_penalty(penalty):
    def compute_cost(orders):
        return abs(orders - np.arange(30)).sum(axis=1) + penalty * (orders[:, :15].max(axis=1) > 25)

    result = ga.minimize(
        compute_cost, ga.Permutations(30), vectorized=True, evaluations=6000, seed=0
    )
    assert result.fitness <= 20  # A random order costs about 300.


@pytest.mark.parametrize("uphill_rate", [0.002, 0.05, 0.45])
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_temperature_for_uphill_rate(uphill_rate, unit):
    losses = np.random.default_rng(0).lognormal(0, 2, 100) * unit
    temperature = 0.0
    for _ in range(100):
        temperature = adapt_temperature(temperature, np.append(losses, 0), uphill_rate)
    assert np.exp(-losses / temperature).mean() == pytest.approx(uphill_rate)


def test_starts_with_evenly_spread_items():
    space = ga.Permutations("aaabbbccc")
    starts = space.decode(permutation_moves.sample_starts(20, space, np.random.default_rng(0)))
    assert {"".join(sorted(row)) for row in starts.reshape(-1, 3)} == {"abc"}


@pytest.mark.parametrize("uses_constraints", [False, True])
def test_set_cover_by_default(uses_constraints):
    rng = np.random.default_rng(0)
    costs = rng.integers(1, 101, 500)
    covers = 1.0 * (rng.random((500, 100)) < 0.03)
    cover_constraint = LinearConstraint(covers.T, lb=1)
    optimum = milp(costs, constraints=cover_constraint, integrality=1, bounds=(0, 1)).fun

    def count_uncovered(bits):
        return (bits @ covers == 0).sum(axis=1)

    def compute_cost(bits):
        return bits @ costs + (0 if uses_constraints else 101 * count_uncovered(bits))

    options = {"constraints": count_uncovered, "evaluations": 15_000} if uses_constraints else {}
    result = ga.minimize(compute_cost, ga.Bits(500), vectorized=True, seed=0, **options)
    assert result.feasible
    assert result.fitness < 1.5 * optimum


@pytest.mark.parametrize("length", [1, 2, 3, 8, 9])
@pytest.mark.parametrize("space_type", [ga.Permutations, ga.Bits])
def test_optimum_and_valid_genomes_in_tiny_spaces(space_type, length):
    space = space_type(length)
    weights = np.arange(1, length + 1)

    def compute_fitness(genome):
        space.encode([genome])
        return weights @ genome if genome[-1] or length == 1 else np.nan

    options = {"model": ga.Annealing(500), "population": 9, "generations": 60, "seed": 0}
    result = ga.maximize(compute_fitness, space, **options)
    assert result.fitness == (weights.sum() if space_type is ga.Bits else weights @ (weights - 1))


@pytest.mark.parametrize("space", [ga.Permutations(12), ga.Bits(200)], ids=str)
def test_resumed_annealing_matches_unbroken_run(space, tmp_path):
    fitness = np.random.default_rng(0).normal(size=space.length).dot
    options = {"evaluations": 2000, "seed": 0}
    ga.minimize(fitness, space, generations=9, checkpoint=tmp_path / "run.npz", **options)
    resumed = ga.minimize(fitness, space, checkpoint=tmp_path / "run.npz", **options)
    assert_same_result(resumed, ga.minimize(fitness, space, **options))


@pytest.mark.parametrize("seed", range(3))
def test_sparse_subset_by_default(seed):
    costs = np.where(np.arange(200) < 8, -10, 1)
    result = ga.minimize(costs.dot, ga.Bits(200), evaluations=2000, target=-80, seed=seed)
    assert result.best.nonzero()[0].tolist() == list(range(8))


@pytest.mark.parametrize("options", [{"mutate": ga.Swap()}, {"noisy": True}, {"model": None}])
def test_plain_search_with_explicit_options(options):
    result = ga.minimize(np.argmax, ga.Permutations(20), evaluations=300, seed=0, **options)
    assert len(result.population) == 50
