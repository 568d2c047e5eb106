"""Several objectives, and constraints."""

from operator import add, mul

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from evolvent import ga, gp
from evolvent.ga.hypervolume import estimate_hypervolume, make_inverse_rays


def count_ones_and_zeros(bits):
    """Leading ones and trailing zeros: the front is every string of ones and then zeros."""
    return bits.cumprod().sum(), (1 - bits[::-1]).cumprod().sum()


LAYOUTS = [{}, {"islands": 2}, {"grid": 8}, {"survive": ga.Generational()}, {"noisy": True}]


@pytest.mark.parametrize("options", LAYOUTS, ids=str)
def test_complete_pareto_front(options):
    result = ga.maximize(
        count_ones_and_zeros, ga.Bits(7), objectives=2, generations=60, seed=0, **options
    )
    if not options.get("noisy"):
        assert result.front_fitnesses.tolist() == [[7 - k, k] for k in range(8)]
    assert_array_equal(result.front_fitnesses, list(map(count_ones_and_zeros, result.front)))
    assert_array_equal(result.fitness, count_ones_and_zeros(result.best))


def test_patience_with_widening_front():
    def count_bits(bits):
        return np.column_stack([bits.sum(axis=1), (1 - bits).sum(axis=1)])

    result = ga.minimize(
        count_bits, ga.Bits(24), vectorized=True, objectives=2, patience=150, seed=0
    )
    assert (result.stopped_by, len(result.front)) == ("patience", 25)
    assert result.history.hypervolume.is_monotonic_increasing
    assert result.history.front.iloc[-1] == 25


def test_hypervolume_accuracy():
    x = np.linspace(0, 1, 200)
    estimate = estimate_hypervolume(
        np.column_stack([x, 1 - x]), np.full(2, np.inf), make_inverse_rays(2)
    )
    assert estimate == pytest.approx(1.1**2 - 0.5, rel=0.05)


def test_duplicate_children_at_bounds():
    def compute_costs(x):
        return np.column_stack([x[:, 0], x.sum(axis=1) - 2 * x[:, 0]])

    options = {"vectorized": True, "objectives": 2, "generations": 80, "seed": 0}
    result = ga.minimize(compute_costs, ga.Reals(0, 1, 10), **options)
    assert result.history.evaluations.diff().tail(20).mean() > 93


def test_tree_error_size_tradeoff():
    def compute_costs(program):
        return abs(program(2.0) - 20), len(program)

    result = ga.minimize(
        compute_costs, gp.Trees([add, mul, "x"]), objectives=2, generations=15, seed=0
    )
    assert result.front_fitnesses[[0, -1]].tolist() == [[0, 9], [18, 1]]


def test_nan_objective_excluded_from_front():
    result = ga.minimize(
        lambda x: (x, np.nan if x < 0.5 else -x), ga.Reals(0, 1), objectives=2, generations=9
    )
    assert result.front.min() >= 0.5 and np.isfinite(result.history).all(axis=None)


@pytest.mark.parametrize(
    "options",
    [{}, {"select": ga.Roulette(), "elite": 1}, {"islands": 2}, {"scale": ga.Windowing(2)}],
    ids=str,
)
def test_feasible_before_infeasible(options):
    result = ga.maximize(
        lambda bits: 1e20 * bits.sum(),
        ga.Bits(30),
        constraints=lambda bits: [1e-9 * (bits.sum() - 4), -1],
        generations=60,
        seed=0,
        **options,
    )
    assert result.feasible and result.best.sum() == 4
    assert np.isnan(result.history.best[0]) and result.history.violation[0] > 0
    assert result.history.best_ever.max() == result.fitness


def test_optimum_on_constraint_boundary():
    options = {"constraints": lambda x: x @ x - 1, "target": 2**0.5 - 1e-6, "seed": 0}
    result = ga.maximize(sum, ga.Reals(-9, 9, 2), evaluations=3000, **options)
    assert result.stopped_by == "target" and result.best @ result.best <= 1


@pytest.mark.parametrize("objectives", [1, 2])
def test_lowest_violation_without_feasible_genome(objectives):
    result = ga.maximize(
        lambda bits: [bits.sum()] * objectives,
        ga.Bits(9),
        objectives=objectives,
        constraints=lambda bits: bits.sum() + 1,
        patience=9,
        seed=0,
    )
    assert (result.feasible, result.violation, result.best.sum()) == (False, 1, 0)
    assert len(result.front) == 0 and "feasible=False" in repr(result)


def test_constrained_front_feasibility():
    options = {"objectives": 2, "constraints": lambda bits: 3 - bits.sum(), "seed": 0}
    result = ga.maximize(count_ones_and_zeros, ga.Bits(7), generations=40, **options)
    assert result.front_fitnesses[:, 0].tolist() == [7, 6, 5, 4, 3]


@pytest.mark.parametrize(
    ("fitness", "options", "message"),
    [
        (sum, {"objectives": 2}, "2 objectives"),
        (lambda x: (1, 2, 3), {"objectives": 2}, r"shape \(3,\)"),
        (lambda x: (x[:, 0], x[:, 1]), {"objectives": 2, "vectorized": True}, "column_stack"),
        (count_ones_and_zeros, {"objectives": 2, "target": 1}, "target is for one"),
        (sum, {"constraints": lambda x: x.sum() < 2}, "not True or False"),
        (sum, {"constraints": lambda x: (x.sum() - 3, x[0] > 0)}, "not True or False"),
        (sum, {"constraints": [sum]}, "one function"),
        (sum, {"constraints": lambda x: np.nan, "generations": 1}, "constraint was NaN"),
    ],
)
def test_invalid_objective_or_constraint_error(fitness, options, message):
    with pytest.raises(ValueError, match=message):
        ga.maximize(fitness, ga.Bits(4), **options)
