from itertools import permutations, product
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from evolvent import ga, problems
from evolvent.ga.population import Population, State

SAMPLE_COUNT = 20_000
SCORES = np.array([3.0, 1, 5, 2, 4])
RANKS = (SCORES - 1).astype(int)
PROBABILITY_SCHEMES = [
    ga.Roulette(),
    ga.StochasticUniversal(),
    ga.LinearRanking(),
    ga.ExponentialRanking(0.5),
]
ANY_SCORES = st.lists(
    st.floats(allow_nan=False) | st.sampled_from([0.0, -1.0, 1.0]), min_size=1, max_size=9
).map(np.array)


def assert_selection_distribution(select, scores, probabilities):
    counts = np.bincount(
        select(scores, SAMPLE_COUNT, np.random.default_rng(0)), minlength=len(scores)
    )
    probabilities = np.array(probabilities) / np.sum(probabilities)
    assert not counts[probabilities == 0].any()
    if (probabilities > 0).sum() > 1:
        assert (
            stats.chisquare(
                counts[probabilities > 0], SAMPLE_COUNT * probabilities[probabilities > 0]
            ).pvalue
            > 1e-4
        )


def make_state(scores, genomes=None, worst=()):
    population = Population(genomes, np.array(scores, float), np.zeros(len(scores), int))
    return State(population, population, 0, 0, 0, 0, worst)


@pytest.mark.parametrize(
    ("select", "probabilities"),
    [
        (ga.Roulette(), SCORES),
        (ga.LinearRanking(1.8), 0.2 / 5 + 2 * RANKS * 0.8 / 20),
        (ga.ExponentialRanking(0.5), 2.0**RANKS),
        (ga.Tournament(1), np.ones(5)),
        (ga.Tournament(3), (RANKS + 1) ** 3 - RANKS**3),
        (ga.Tournament(3, replacement=False), [comb(rank, 2) for rank in RANKS]),
        (ga.Tournament(9, replacement=False), RANKS == 4),
        (ga.Tournament(2, replacement=False, p=0.7), 0.7 * RANKS + 0.3 * (4 - RANKS)),
        (ga.Tournament(2, p=0.7), 1 + 2 * (0.7 * RANKS + 0.3 * (4 - RANKS))),
    ],
)
def test_selection_probabilities(select, probabilities):
    assert_selection_distribution(select, SCORES, probabilities)


@pytest.mark.parametrize(
    "select", [*PROBABILITY_SCHEMES, ga.Tournament(3), ga.Tournament(3, False)]
)
@pytest.mark.parametrize("score", [0, -3, 7, -np.inf])
def test_uniform_selection_among_ties(select, score):
    assert_selection_distribution(select, np.full(5, float(score)), np.ones(5))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("select", PROBABILITY_SCHEMES)
@given(ANY_SCORES, st.integers(1, 12))
def test_probabilities_monotonic_in_score(select, scores, count):
    probabilities = select.probabilities(scores)
    assert probabilities.sum() == pytest.approx(1)
    assert (np.diff(probabilities[scores.argsort()]) > -1e-15).all()
    selected = select(scores, count, np.random.default_rng(0))
    assert len(selected) == count
    assert probabilities[selected].all()


@given(st.integers(0, 999))
def test_universal_sampling_counts_within_one_of_expectation(seed):
    selected = ga.StochasticUniversal()(SCORES, 11, np.random.default_rng(seed))
    assert (abs(np.bincount(selected, minlength=5) - 11 * SCORES / 15) < 1).all()


def test_universal_sampling_random_order():
    selected = ga.StochasticUniversal()(SCORES, 1000, np.random.default_rng(0))
    assert abs(stats.spearmanr(selected, range(1000)).statistic) < 0.1


def test_exponential_ranking_pressure_above_two():
    assert 100 * ga.ExponentialRanking().probabilities(range(100)).max() > 4


def test_windowing_and_sigma_scaling():
    state = make_state([4, 6, 8, -np.inf], worst=(0, 1, 3, 4))
    assert ga.Windowing()(state, None).tolist() == [0, 2, 4, -np.inf]
    assert ga.Windowing(3)(state, None).tolist() == [3, 5, 7, -np.inf]
    assert_allclose(ga.SigmaScaling(1)(state, None), [0, 1.633, 3.633, -np.inf], atol=1e-3)


@pytest.mark.parametrize(("count", "tolerance"), [(1, 0), (2, 0), (7, 0), (100, 0), (1500, 0.25)])
def test_niche_counts(count, tolerance):
    space = ga.Reals(0, 10, 1)
    genomes = space.sample(count, np.random.default_rng(1))
    expected = np.maximum(1 - (abs(genomes - genomes.T) / 2) ** 2, 0).sum(axis=1)
    assert_allclose(
        ga.Sharing(0.2, alpha=2).compute_niche_counts(genomes, space), expected, tolerance + 1e-9
    )


def count_occupied_peaks(search, sign, **options):
    result = search(
        lambda x: sign * problems.five_peaks(x),
        ga.Reals(0, 1, 1),
        vectorized=True,
        population=100,
        generations=100,
        **options,
    )
    peak_genes = result.population[sign * result.fitnesses > 0.8, 0]
    return (np.bincount((peak_genes * 5).astype(int)) >= 3).sum()


@pytest.mark.parametrize("seed", range(3))
def test_sharing_preserves_all_peaks(seed):
    assert count_occupied_peaks(ga.maximize, 1, scale=ga.Sharing(0.1), seed=seed) == 5
    assert count_occupied_peaks(ga.minimize, -1, scale=ga.Sharing(0.1), seed=seed) == 5
    assert (
        count_occupied_peaks(
            ga.maximize, 1, select=ga.Tournament(), survive=ga.Truncation(), seed=seed
        )
        <= 2
    )


def test_restricted_mating_within_niches():
    rng = np.random.default_rng(0)
    genomes = rng.random((60, 1)) + 9 * (np.arange(60)[:, None] % 2)
    population = make_state(np.ones(60), genomes).population
    mate = ga.RestrictedMating(20)
    matings = mate(population, ga.Tournament(), (200, 3), ga.Reals(0, 10, 1), rng)
    assert not np.ptp(matings % 2, axis=1).any()
    assert (matings[:, 1:] != matings[:, :1]).all()


def compute_lexicase_probabilities(scores, tolerances):
    probabilities = np.zeros(len(scores))
    for order in permutations(range(scores.shape[1])):
        pool = np.arange(len(scores))
        for case in order:
            pool = pool[scores[pool, case] >= scores[pool, case].max() - tolerances[case]]
        probabilities[pool] += 1 / len(pool)
    return probabilities


@pytest.mark.parametrize(("seed", "levels"), list(product(range(4), (2, 6))))
def test_lexicase(seed, levels):
    scores = np.random.default_rng(seed).integers(levels, size=(12, 4)).astype(float)
    scores[:3] = scores[3]
    scores[-1, 0] = -np.inf
    assert_selection_distribution(
        ga.Lexicase(), scores, compute_lexicase_probabilities(scores, np.zeros(4))
    )
    assert_selection_distribution(
        ga.EpsilonLexicase(1), scores, compute_lexicase_probabilities(scores, np.ones(4))
    )
    deviations = np.median(abs(scores - np.median(scores, axis=0)), axis=0)
    assert_selection_distribution(
        ga.EpsilonLexicase(), scores, compute_lexicase_probabilities(scores, deviations)
    )


@pytest.mark.filterwarnings("error")
def test_epsilon_lexicase_with_mostly_infinite_scores():
    scores = np.array([[-np.inf], [-np.inf], [-np.inf], [1], [0]])
    assert_selection_distribution(ga.EpsilonLexicase(), scores, [0, 0, 0, 1, 0])


def test_lexicase_end_to_end():
    options = {"select": ga.Lexicase(), "seed": 0}
    result = ga.minimize(lambda bits: bits, ga.Bits(30), target=0, **options)
    assert result.best.tolist() == [0] * 30
    with pytest.raises(ValueError, match="one for each case"):
        ga.minimize(sum, ga.Bits(30), **options)
    with pytest.raises(ValueError, match="scale"):
        ga.minimize(abs, ga.Bits(30), scale=ga.Windowing(), **options)


@pytest.mark.parametrize(
    "select", [ga.Roulette(), ga.StochasticUniversal(), ga.LinearRanking(), ga.ExponentialRanking()]
)
def test_batched_selection_matches_row_wise(select):
    """A grid passes the neighbours of all its cells at once."""
    rng = np.random.default_rng(0)
    rows = rng.choice([-np.inf, -2, 0, 0, 1, 5, np.inf], (60, 4))
    probabilities = np.array([select.probabilities(row) for row in rows])
    assert_allclose(select.probabilities(rows), probabilities)
    frequencies = [np.bincount(drawn, minlength=4) / 4000 for drawn in select(rows, 4000, rng)]
    assert_allclose(frequencies, probabilities, atol=0.04)
