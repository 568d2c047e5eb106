import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolvent import ga
from evolvent.ga.genomes import hash_genomes
from evolvent.ga.population import Population

# Four parents, then two children, of parents 0 and 3.
POOL = Population(
    np.arange(6)[:, None], np.array([5.0, 1, 7, 3, 0, 4]), np.array([3, 1, 2, 1, 0, 0])
)
PARENT_INDICES = np.array([0, 3])


@pytest.mark.parametrize(
    ("survive", "survivors"),
    [
        (ga.Generational(), [1, 3, 4, 5]),
        (ga.ReplaceOldest(), [1, 3, 4, 5]),
        (ga.ReplaceWorst(), [0, 2, 4, 5]),
        (ga.ReplaceParent(), [0, 1, 2, 5]),
        (ga.Truncation(), [0, 2, 3, 5]),
    ],
)
def test_survivor_indices(survive, survivors):
    assert sorted(survive(POOL, PARENT_INDICES, np.random.default_rng(0))) == survivors


def test_renew_replaces_worst_with_better_rejected_child():
    pool = Population(POOL.genomes, np.array([5.0, 1, 7, 3, 2, 0]), POOL.ages)
    rng = np.random.default_rng(0)
    outcomes = {tuple(ga.ReplaceParent(renew=True)(pool, PARENT_INDICES, rng)) for _ in range(20)}
    assert outcomes == {(0, 4, 2, 3), (0, 1, 2, 3)}


def test_random_replacement_uniformity():
    rng = np.random.default_rng(0)
    counts = np.bincount(
        np.ravel([ga.ReplaceRandom()(POOL, PARENT_INDICES, rng) for _ in range(1000)])
    )
    np.testing.assert_allclose(counts, [500] * 4 + [1000] * 2, rtol=0.1)


@given(st.lists(st.lists(st.integers(0, 1), max_size=3), min_size=2, max_size=20), st.data())
def test_truncation_priority_of_unique_genomes_and_children(genomes, data):
    size = data.draw(st.integers(1, len(genomes) - 1))
    scores = np.array([sum(genome) for genome in genomes], float)
    pool = Population(
        ga.Ragged.from_arrays(np.array(genome, np.int32) for genome in genomes), scores, scores
    )
    ranked = sorted(
        range(len(pool)), key=lambda i: (genomes[i] in genomes[i + 1 :], -scores[i], -i)
    )
    assert sorted(ga.Truncation()(pool, np.zeros(len(pool) - size), None)) == sorted(ranked[:size])


def test_hashes_distinguish_near_duplicates():
    rows = np.eye(203, dtype=np.uint8)
    pairs = (rows[:, None] | rows).reshape(-1, 203)
    assert len(set(hash_genomes(pairs))) == 203 * 204 // 2


@pytest.mark.parametrize("offspring", [1, 2, 5, 9, 30])
@pytest.mark.parametrize(
    "survive",
    [
        ga.Generational(),
        ga.ReplaceOldest(),
        ga.ReplaceRandom(),
        ga.ReplaceWorst(),
        ga.ReplaceParent(),
        ga.Truncation(),
    ],
)
def test_population_size_and_elitism_for_any_offspring_count(survive, offspring):
    options = {
        "survive": survive,
        "offspring": offspring,
        "mutate": ga.BitFlip(0.5),
        "noisy": False,
    }
    result = ga.maximize(sum, ga.Bits(60), population=9, elite=1, generations=15, seed=0, **options)
    assert len(result.population) == 9
    assert result.evaluations == 9 + 15 * offspring
    assert result.history["best"].is_monotonic_increasing
