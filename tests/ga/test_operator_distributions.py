"""Compare random operators with their documented distributions and with naive implementations."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from evolvent import ga
from evolvent.ga import by_hand

SAMPLE_COUNT = 6000
SIGNIFICANCE_LEVEL = 1e-3


def sample_mutants(mutation, space, genome):
    return mutation(space.encode([genome]).repeat(SAMPLE_COUNT, 0), space, np.random.default_rng(0))


def sample_children(crossover, space, *genomes):
    parents = [space.encode([genome]).repeat(SAMPLE_COUNT, 0) for genome in genomes]
    return crossover(parents, space, np.random.default_rng(0))


def assert_distribution(outcomes, weights):
    counts = Counter(map(tuple, outcomes.tolist()) if outcomes.ndim > 1 else outcomes.tolist())
    assert counts.keys() == weights.keys()
    expected = np.array(list(weights.values())) * len(outcomes) / sum(weights.values())
    assert stats.chisquare([counts[key] for key in weights], expected).pvalue > SIGNIFICANCE_LEVEL


def compute_bernoulli_probabilities(p, length):
    return {
        bits: p ** sum(bits) * (1 - p) ** (length - sum(bits)) for bits in np.ndindex(*[2] * length)
    }


@pytest.mark.parametrize(
    ("crossover", "points"),
    [(ga.OnePointCrossover(), 1), (ga.TwoPointCrossover(), 2), (ga.NPointCrossover(4), 4)],
)
def test_uniform_cut_points(crossover, points):
    first_children, second_children = sample_children(crossover, ga.Bits(7), "0000000", "1111111")
    assert_array_equal(first_children, 1 - second_children)
    assert not first_children[:, 0].any()
    cuts = np.diff(first_children).nonzero()[1].reshape(SAMPLE_COUNT, points)
    assert_distribution(cuts, dict.fromkeys(combinations(range(6), points), 1))


@pytest.mark.parametrize("swap", [0.5, 0.3])
def test_uniform_crossover(swap):
    first_children, _ = sample_children(ga.UniformCrossover(swap), ga.Bits(4), "0000", "1111")
    assert_distribution(first_children, compute_bernoulli_probabilities(swap, 4))


@pytest.mark.parametrize(("rate", "p"), [(None, 0.25), (0.6, 0.6)])
def test_independent_bit_flips(rate, p):
    assert_distribution(
        sample_mutants(ga.BitFlip(rate), ga.Bits(4), "0000"), compute_bernoulli_probabilities(p, 4)
    )


def test_tiny_rates():
    assert not sample_mutants(ga.BitFlip(1e-320), ga.Bits(4), "0000").any()


def test_one_bit_flip_exact_fraction():
    genomes = sample_mutants(ga.OneBitFlip(ga.Exactly(0.25)), ga.Bits(5), "00000")
    assert np.bincount(genomes.sum(axis=1, dtype=int)).tolist() == [
        0.75 * SAMPLE_COUNT,
        0.25 * SAMPLE_COUNT,
    ]
    assert_distribution(genomes.nonzero()[1], dict.fromkeys(range(5), 1))


def test_integer_mutations():
    space = ga.Integers(0, 9, 1)
    assert_distribution(
        sample_mutants(ga.RandomReset(), space, [5])[:, 0], dict.fromkeys(range(10), 1)
    )
    assert_distribution(sample_mutants(ga.Creep(0.5), space, [5])[:, 0], {4: 1, 5: 2, 6: 1})
    moves = {5 + move: np.log(1 + 1 / abs(move)) for move in (-3, -2, -1, 1, 2, 3)}
    assert_distribution(sample_mutants(ga.Creep(step=3), space, [5])[:, 0], moves)


@pytest.mark.parametrize(
    ("mutation", "cdf"),
    [
        (ga.UniformMutation(), stats.uniform(-10, 20).cdf),
        (ga.Gaussian(sigma=0.05), stats.norm(0, 1).cdf),
        (ga.Gaussian(sigma=0.05, half_life=10).at(20), stats.norm(0, 0.25).cdf),
        (ga.MultiscaleMutation(power=4), lambda x: 0.5 + np.sign(x) * abs(x / 20) ** 0.25 / 2),
        (ga.PolynomialMutation(), lambda x: 0.5 + np.sign(x) * (1 - (1 - abs(x) / 20) ** 21) / 2),
    ],
)
def test_real_mutations(mutation, cdf):
    genes = sample_mutants(mutation, ga.Reals(-10, 10, 1), [0])
    edges = np.array([-0.5, -0.1, 0, 0.01, 0.3])
    probabilities = np.diff([0, *cdf(edges), 1])
    assert_distribution(edges.searchsorted(genes[:, 0]), dict(enumerate(probabilities)))


def test_simulated_binary_crossover():
    first_children, second_children = sample_children(
        ga.SimulatedBinaryCrossover(2), ga.Reals(-1e6, 1e6, 1), [-1], [1]
    )
    assert_allclose(first_children, -second_children)
    assert_distribution(first_children[:, 0] == -1, {True: 1, False: 1})
    moved = first_children[first_children != -1]
    assert_distribution(moved > 0, {True: 1, False: 1})
    ks_result = stats.kstest(abs(moved), lambda b: np.where(b < 1, b**3 / 2, 1 - b**-3 / 2))
    assert ks_result.pvalue > SIGNIFICANCE_LEVEL


def test_differential_crossover():
    parents = ga.Reals(0, 2000, 2), [0, 0], [1000, 1000], [3, 3], [2, 2]
    child = sample_children(ga.DifferentialCrossover(whole=0.4), *parents)[0]
    starts = child // 500 * 500
    steps = child - starts
    assert_distribution(starts / 500, {(1, 1): 40, (0, 0): 15, (0, 2): 15, (2, 0): 15, (2, 2): 15})
    assert_distribution(steps > 0, {(True, True): 4, (True, False): 3, (False, True): 3})
    assert (
        stats.kstest(steps.max(axis=1), stats.pareto(2, scale=0.35).cdf).pvalue > SIGNIFICANCE_LEVEL
    )


def test_arithmetic_crossovers():
    parents = ga.Reals(0, 2, 3), [0, 0, 0], [2, 2, 2]
    single_children, _ = sample_children(ga.SingleArithmeticCrossover(), *parents)
    assert_distribution(single_children, {(1, 0, 0): 1, (0, 1, 0): 1, (0, 0, 1): 1})
    assert_distribution(
        sample_children(ga.SimpleArithmeticCrossover(), *parents)[0], {(0, 1, 1): 1, (0, 0, 1): 1}
    )
    whole_children, _ = sample_children(ga.WholeArithmeticCrossover(None), *parents)
    assert not np.ptp(whole_children, axis=1).any()
    assert stats.kstest(whole_children[:, 0], stats.uniform(0, 2).cdf).pvalue > SIGNIFICANCE_LEVEL


def test_multi_parent_crossovers():
    genomes = [1, 4, 0], [1, 5, 3], [2, 6, 3]
    (child,) = sample_children(ga.VotingCrossover(3), ga.Integers(0, 9, 3), *genomes)
    assert_distribution(child, {(1, 4, 3): 1, (1, 5, 3): 1, (1, 6, 3): 1})
    (child,) = sample_children(ga.CenterOfMassCrossover(3), ga.Reals(0, 9, 3), *genomes)
    assert_allclose(child[0], [4 / 3, 5, 2])
    first, *_ = sample_children(
        ga.DiagonalCrossover(3), ga.Integers(0, 2, 4), [0] * 4, [1] * 4, [2] * 4
    )
    assert_distribution(first, {(0, 1, 2, 2): 1, (0, 1, 1, 2): 1, (0, 0, 1, 2): 1})


@pytest.mark.parametrize(
    ("mutation", "step"),
    [(ga.Swap(), by_hand.swap), (ga.Inversion(), by_hand.inversion), (ga.Insert(), by_hand.insert)],
)
def test_uniform_position_pairs(mutation, step):
    position_pairs = [(i, j) for i in range(1, 6) for j in range(1, 6) if i != j]
    outcomes = Counter(tuple(step(range(5), *pair)) for pair in position_pairs)
    assert_distribution(sample_mutants(mutation, ga.Permutations(5), range(5)), outcomes)


def test_uniform_segments():
    parents = [0, 1, 2, 3, 4], [3, 0, 4, 2, 1]
    segments = [(i, j) for i in range(1, 6) for j in range(i, 6)]
    outcomes = Counter(tuple(by_hand.order_crossover(*parents, *ends)[0]) for ends in segments)
    assert_distribution(
        sample_children(ga.OrderCrossover(), ga.Permutations(5), *parents)[0], outcomes
    )


PERMUTATIONS = st.permutations(range(9))
POSITIONS = st.integers(1, 9)


@given(PERMUTATIONS, PERMUTATIONS, POSITIONS, POSITIONS)
def test_order_and_pmx_match_reference(first, second, i, j):
    start = min(i, j) - 1
    end = max(i, j)
    kept = first[start:end]
    rest = [item for item in second[end:] + second[:end] if item not in kept]
    assert (
        by_hand.order_crossover(first, second, i, j)[0] == rest[9 - end :] + kept + rest[: 9 - end]
    )

    def map_item(item):
        return map_item(second[first.index(item)]) if item in kept else item

    expected = [*map(map_item, second[:start]), *kept, *map(map_item, second[end:])]
    assert by_hand.partially_mapped_crossover(first, second, i, j)[0] == expected


def list_valid_edge_children(parents, child):
    """Return every completion of the partial `child` that edge recombination allows."""

    def list_unused_neighbours(item):
        adjacent = [tour[(tour.index(item) + side) % 9] for tour in parents for side in (-1, 1)]
        return [other for other in adjacent if other not in child]

    if len(child) == 9:
        return [child]
    if not list_unused_neighbours(child[-1]) and list_unused_neighbours(child[0]):
        child = child[::-1]
    candidates = list_unused_neighbours(child[-1])
    min_degree = min((len(set(list_unused_neighbours(item))) for item in candidates), default=0)
    choices = (
        {item for item in candidates if candidates.count(item) == 2}
        or {item for item in candidates if len(set(list_unused_neighbours(item))) == min_degree}
        or set(range(9)) - set(child)
    )
    return [
        complete_child
        for item in choices
        for complete_child in list_valid_edge_children(parents, [*child, item])
    ]


@given(PERMUTATIONS, PERMUTATIONS)
def test_edge_crossover_matches_reference(first, second):
    allowed = list_valid_edge_children([first, second], [0])
    for seed in range(8):
        assert by_hand.edge_crossover(first, second, 0, seed) in allowed


def test_one_of_weights():
    def make_adder(increment):
        return lambda genomes, space, rng: genomes + increment

    mutation = ga.OneOf([make_adder(1), make_adder(2), None], weights=[3, 1, 4], rate=0.5)
    assert_distribution(
        sample_mutants(mutation, ga.Integers(0, 2, 1), [0])[:, 0], {0: 12, 1: 3, 2: 1}
    )


def test_one_of_preserves_ragged_genome_order():
    class Double(ga.Mutation):
        def __call__(self, genomes, space, rng):
            return ga.Ragged.from_arrays(np.tile(genome, 2) for genome in genomes)

    genomes = ga.Ragged.from_arrays(np.full(i + 1, i) for i in range(30))
    changed = ga.OneOf([Double(), None])(genomes, None, np.random.default_rng(0))
    assert [set(genome) for genome in changed] == [{i} for i in range(30)]
    assert set(changed.lengths / genomes.lengths) == {1, 2}
