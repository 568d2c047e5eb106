import numpy as np
import pytest

from evolvent import ga

SPACE = ga.Mixed(
    depth=ga.Integers(1, 20),
    rate=ga.Reals(1e-6, 1, log=True),
    kind=ga.Categories(["p", None, (1, 2)]),
    order=ga.Permutations("abcde"),
    mask=ga.Bits(3),
    pair=ga.Reals(0, 1, 2),
    coded=ga.Gray(ga.Integers(0, 7)),
)


def compute_cost(genes):
    assert (type(genes["depth"]), type(genes["rate"])) == (int, float)
    assert sorted(genes["order"]) == list("abcde") and 1e-6 <= genes["rate"] <= 1
    error = abs(genes["depth"] - 7) + abs(np.log10(genes["rate"]) + 4) + (genes["kind"] is not None)
    error += sum(genes["order"] != list("edcba")) + sum(genes["mask"]) + sum(genes["pair"])
    return error + abs(genes["coded"] - 5)


def test_optimization_of_every_gene_type():
    assert (
        ga.minimize(compute_cost, SPACE, target=0.05, evaluations=9000, seed=0).stopped_by
        == "target"
    )


def test_encode_decode_round_trip():
    genomes = SPACE.sample(9, np.random.default_rng(0))
    assert np.allclose(SPACE.encode(SPACE.decode(genomes)), genomes)
    assert SPACE.decode(genomes)["order"].shape == (9, 5)
    with pytest.raises(ValueError, match="In depth"):
        SPACE.encode([SPACE.decode(genomes)[0] | {"depth": 0}])
    with pytest.raises(ValueError, match="keys"):
        SPACE.encode([{"depth": 1}])


def test_log_uniform_sampling():
    space = ga.Reals(1e-4, 1, log=True)
    numbers = space.decode(space.sample(4000, np.random.default_rng(0)))
    assert np.histogram(np.log10(numbers), 4, (-4, 0))[0] == pytest.approx([1000] * 4, rel=0.1)


@pytest.mark.parametrize("genes", [{}, {"depth": [1, 2]}, {"inner": SPACE}])
def test_invalid_genes(genes):
    with pytest.raises(ValueError):
        ga.Mixed(**genes)


def test_crossover_children_within_space():
    rng = np.random.default_rng(0)
    parents = [SPACE.sample(20, rng) for _ in range(4)]
    for children in SPACE.defaults()["crossover"](parents, SPACE, rng):
        np.testing.assert_array_equal(SPACE.restore(children), children)


ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]


def evaluate_rotated_ellipsoid(points):
    return ((points - 1) @ ROTATION) ** 2 @ np.logspace(0, 6, 6)


@pytest.mark.parametrize(
    "options", [{}, {"constraints": lambda _: -1}, {"objectives": 2}], ids="-".join
)
def test_named_reals_match_unnamed_reals(options):
    def compute_cost(point):
        cost = evaluate_rotated_ellipsoid(point)
        return (cost, point[0]) if "objectives" in options else cost

    options = options | {"evaluations": 600, "seed": 0}
    space = ga.Mixed(a=ga.Reals(-5, 5), b=ga.Reals(-5, 5, 5))
    named = ga.minimize(lambda genes: compute_cost(np.r_[genes["a"], genes["b"]]), space, **options)
    unnamed = ga.minimize(compute_cost, ga.Reals(-5, 5, 6), **options)
    np.testing.assert_array_equal(named.fitnesses, unnamed.fitnesses)


@pytest.mark.parametrize("seed", range(3))
def test_correlated_reals_beside_discrete_genes(seed):
    def compute_cost(genes):
        penalty = abs(genes["count"] - 7) + (genes["kind"] != "q")
        return evaluate_rotated_ellipsoid(genes["x"]) + penalty

    space = ga.Mixed(count=ga.Integers(0, 20), x=ga.Reals(-5, 5, 6), kind=ga.Categories("pqr"))
    options = {"vectorized": True, "evaluations": 10_000, "target": 1e-8, "seed": seed}
    assert ga.minimize(compute_cost, space, **options).stopped_by == "target"


def test_log_integer_distribution():
    values = ga.Integers(1, 999, log=True).sample(20_000, np.random.default_rng(0))
    fractions = np.histogram(values, [1, 10, 100, 1000])[0] / len(values)
    expected = np.diff(np.log([0.5, 9.5, 99.5, 999.5])) / np.log(999.5 / 0.5)
    np.testing.assert_allclose(fractions, expected, atol=0.01)
    with pytest.raises(ValueError, match="low must be at least 1, not 0"):
        ga.Integers(0, 9, log=True)


@pytest.mark.parametrize("is_named", [False, True])
def test_log_integer_crossover_at_geometric_mean(is_named):
    space = ga.Integers(1, 10**6, log=True)
    crossover = ga.DifferentialCrossover(1)
    if is_named:
        space = ga.Mixed(size=space)
        crossover = type(space.defaults()["crossover"])(1)
    dtype = float if is_named else np.int64
    parents = [np.array([[value]], dtype) for value in (10, 1000, 7, 7)]
    assert crossover(parents, space, np.random.default_rng(0))[0].item() == 100
