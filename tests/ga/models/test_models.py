import json

import numpy as np
import pytest
from searches import assert_same_result

from evolvent import ga, problems
from evolvent.ga.models.box import transform_from_box, transform_to_box
from evolvent.ga.models.linkage import build_linkage_tree, compute_dependence_matrix


def test_default_cma_on_rotated_ellipsoid():
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]

    def compute_ellipsoid(x):
        return ((x - 1) @ rotation) ** 2 @ np.logspace(0, 6, 6)

    options = {"vectorized": True, "evaluations": 4000, "target": 1e-8, "seed": 0}
    assert ga.minimize(compute_ellipsoid, ga.Reals(-5, 5, 6), **options).stopped_by == "target"
    assert ga.minimize(compute_ellipsoid, ga.Reals(-5, 5, 6), model=None, **options).fitness > 1e-3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "fitness",
    [
        lambda x: 0,
        sum,
        lambda x: np.nan if x[0] > 0.1 else -1e308,
        lambda x: np.inf * -1 if x[0] > 0.9 else 1,
    ],
)
@pytest.mark.parametrize("diagonal", [False, True])
def test_cma_on_plateaus_bounds_and_extreme_values(fitness, diagonal):
    space = ga.Reals([0, 2, -1e-9], [1, 2, 1e9])
    result = ga.minimize(fitness, space, model=ga.CMA(diagonal=diagonal), generations=150, seed=0)
    assert result.fitness == fitness(result.best) and len(space.encode(result.population)) == 40


def test_default_diagonal_cma_on_ellipsoid_with_many_genes():
    def compute_ellipsoid(x):
        return (x - 1) ** 2 @ np.logspace(0, 2, 150)

    options = {"vectorized": True, "evaluations": 12_000, "seed": 0}
    assert ga.minimize(compute_ellipsoid, ga.Reals(-5, 5, 150), **options).fitness < 1e-3
    assert ga.minimize(compute_ellipsoid, ga.Reals(-5, 5, 150), model=None, **options).fitness > 1


@pytest.mark.parametrize("options", [{}, {"model": None}], ids=["diagonal", "earlier default"])
def test_resumed_search_with_many_genes(options, tmp_path):
    space = ga.Reals(-5, 5, 101)
    path = tmp_path / "run.npz"
    ga.minimize(problems.rastrigin, space, generations=4, checkpoint=path, seed=0, **options)
    if options:  # Release 0.2 had no model for this length, and stored that as a default.
        with np.load(path) as file:
            arrays = dict(file)
        header = json.loads(arrays["header"].item()) | {"given": []}
        np.savez(path, **arrays | {"header": np.array(json.dumps(header))})
    resumed = ga.minimize(problems.rastrigin, space, generations=8, checkpoint=path, seed=0)
    unbroken = ga.minimize(problems.rastrigin, space, generations=8, seed=0, **options)
    assert_same_result(resumed, unbroken)


@pytest.mark.parametrize("seed", range(2))
def test_weights_with_equality_constraint(seed):
    variances = np.linspace(1, 9, 15)
    optimum = 1 / (1 / variances).sum()  # Each weight is inversely proportional to its variance.
    result = ga.minimize(
        lambda weights: weights**2 @ variances,
        ga.Reals(0, 1, 15),
        constraints=lambda weights: abs(weights.sum(axis=1) - 1) - 1e-4,
        vectorized=True,
        evaluations=8000,
        target=1.01 * optimum,
        seed=seed,
    )
    assert result.stopped_by == "target"


def test_cma_length_limits():
    with pytest.raises(ValueError, match="at most 1,000 genes, or 10,000 with diagonal=True"):
        ga.minimize(sum, ga.Reals(0, 1, 1001), model=ga.CMA())
    assert ga.Reals(0, 1, 10_001).defaults()["model"] is None


def test_explicit_option_disables_default_model():
    result = ga.minimize(sum, ga.Reals(0, 1, 3), population=40, generations=3)
    assert result.states[0].model_state is None


def test_linkage_tree_recovery_of_shuffled_blocks():
    rng = np.random.default_rng(0)
    blocks = rng.permutation(np.arange(20) // 4)
    gene_order, group_ranges = build_linkage_tree(
        compute_dependence_matrix(rng.integers(3, size=(60, 5))[:, blocks])
    )
    learned_groups = {frozenset(gene_order[start:end]) for start, end in group_ranges}
    assert {frozenset(np.flatnonzero(blocks == block)) for block in range(5)} <= learned_groups


def test_adjacent_linkage_from_small_population():
    flips = np.random.default_rng(0).random((12, 200)) < 0.35
    gene_order, group_ranges = build_linkage_tree(
        compute_dependence_matrix(flips.cumsum(axis=1) % 2)
    )
    offsets = [
        abs(gene_order[start] - gene_order[start + 1])
        for start, end in group_ranges
        if end - start == 2
    ]
    assert np.mean(np.equal(offsets, 1)) > 0.3  # It is 0.03 without pooling by offset.


@pytest.mark.parametrize(
    ("space", "to_bits"),
    [
        (ga.Bits(60), lambda x: x),
        (ga.Integers(3, 4, 60), lambda x: x - 3),
        (ga.Categories("ab", 60), lambda x: 1 * (x == "b")),
    ],
)
def test_gomea_on_shuffled_traps(space, to_bits):
    order = np.random.default_rng(0).permutation(60)
    options = {"vectorized": True, "target": 60, "evaluations": 99_000, "seed": 0}
    result = ga.gomea(lambda x: problems.trap(to_bits(x[:, order]), 5), space, **options)
    assert result.fitness == 60 and len(result.population) > 16


@pytest.mark.parametrize(
    "space", [ga.Integers(-999, 999, 4), ga.Integers(7, 7, 1), ga.Integers(0, 9)]
)
def test_gomea_hill_climbing_on_wide_and_narrow_ranges(space):
    assert ga.gomea(lambda x: -np.sum((x - 7) ** 2), space, target=0, seed=0).fitness == 0


def test_gomea_population_cap_for_short_genomes():
    assert len(ga.gomea(sum, ga.Bits(2), generations=300, seed=0).population) < 40


def test_gomea_with_noisy_fitness():
    assert ga.gomea(sum, ga.Bits(30), noisy=True, evaluations=1000, seed=0).fitness == 30


def test_model_rejects_unsupported_space():
    with pytest.raises(ValueError, match="not on reals"):
        ga.gomea(sum, ga.Reals(0, 1, 3))


def test_cma_sample_count_doubles_after_each_global_restart():
    batch_sizes = []

    def record_batch_size(genomes):
        batch_sizes.append(len(genomes))
        return np.zeros(len(genomes))  # A plateau forces a restart every five generations.

    options = {"model": ga.CMA(share=1), "vectorized": True, "generations": 15, "seed": 0}
    ga.minimize(record_batch_size, ga.Reals(0, 1, 2), noisy=False, **options)
    assert batch_sizes[1:] == [6] * 5 + [12] * 5 + [24] * 5


def test_cma_box_transform_round_trip():
    space = ga.Reals(-2, 8, 101)
    genome = np.linspace(-2, 8, 101)
    point = transform_from_box(genome, space)
    np.testing.assert_allclose(transform_to_box(point[None], space)[0], genome, atol=1e-12)
