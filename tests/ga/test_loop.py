"""End-to-end searches, including edge cases and invalid input."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from evolvent import ga, problems

SPACES = [ga.Bits(12), ga.Integers(-5, 5, 6), ga.Reals(-5, 5, 6), ga.Permutations(9)]


def compute_weighted_sum(genome):
    return float(genome @ np.arange(len(genome)))


def set_first_zero(bits, rng):
    bits[bits.argmin()] = 1
    return bits


@pytest.mark.parametrize("search", [ga.maximize, ga.minimize])
@pytest.mark.parametrize("space", SPACES, ids=repr)
@pytest.mark.parametrize("options", [{}, {"survive": ga.Generational(), "select": ga.Roulette()}])
def test_best_ever_result_and_stored_fitnesses(search, space, options):
    seen = []

    def record_fitness(genome):
        seen.append(compute_weighted_sum(genome))
        return seen[-1]

    def check_fitnesses(result):
        assert result.fitnesses.tolist() == list(map(compute_weighted_sum, result.population))

    result = search(
        record_fitness,
        space,
        population=11,
        generations=20,
        callback=check_fitnesses,
        seed=0,
        **options,
    )
    assert (
        result.fitness
        == compute_weighted_sum(result.best)
        == (max if search is ga.maximize else min)(seen)
    )
    assert result.evaluations == len(seen)
    assert result.generations == len(result.history) - 1 == 20


@pytest.mark.parametrize(
    ("fitness", "space", "minimum"),
    [
        (lambda x: -problems.one_max(x), ga.Bits(200), -200),
        (lambda x: ((x - 123) ** 2).sum(axis=1), ga.Integers(-1000, 1000, 8), 0),
        (lambda x: (x != "b").sum(axis=1), ga.Categories("abcd", 20), 0),
        (lambda x: problems.rastrigin(x - 1), ga.Reals(-5, 5, 8), 1e-6),
        (lambda x: problems.ackley(x - 7), ga.Reals(-30, 30, 8), 1e-4),
        (
            lambda x: (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1),
            ga.Reals(-5, 5, 3),
            1e-6,
        ),
        (problems.queen_attacks, ga.Permutations(20), 0),
    ],
)
def test_default_options_find_optimum(fitness, space, minimum):
    result = ga.minimize(fitness, space, vectorized=True, target=minimum, generations=1000, seed=0)
    assert result.stopped_by == "target"


@pytest.mark.parametrize(("fitness", "best"), [(sum, 1000), (lambda bits: -bits.sum(), -1000)])
def test_large_sums_without_overflow(fitness, best):
    result = ga.maximize(fitness, ga.Bits(1000), initial=[[1] * 1000], population=1, generations=0)
    assert result.fitness == best


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("search", [ga.maximize, ga.minimize])
@pytest.mark.parametrize("scale", [None, ga.Windowing(3), ga.SigmaScaling(), ga.Sharing(0.3)])
def test_nan_fitness_ranks_last(search, scale):
    options = {"scale": scale, "survive": ga.Generational(), "generations": 10, "seed": 0}
    result = search(lambda bits: np.nan if bits[0] else sum(bits), ga.Bits(8), **options)
    assert result.best[0] == 0
    assert result.population[:, 0].mean() < 0.3
    assert np.isfinite(result.history).all(axis=None)
    with pytest.raises(ValueError, match="NaN"):
        search(lambda bits: np.nan, ga.Bits(8), **options)


def test_history_statistics_match_population():
    result = ga.minimize(compute_weighted_sum, ga.Bits(400), generations=0, seed=0)
    row = result.history.iloc[0]
    values = result.fitnesses
    expected = values.min(), values.mean(), values.max(), values.std()
    assert_allclose(row[["best", "mean", "worst", "std"]], expected)
    assert row["diversity"] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("space", SPACES, ids=repr)
def test_fitness_that_mutates_its_argument(space):
    def evaluate_and_overwrite(genome):
        fitness = compute_weighted_sum(genome)
        genome[:] = 0
        return fitness

    runs = [
        ga.maximize(f, space, generations=5, seed=0)
        for f in (compute_weighted_sum, evaluate_and_overwrite)
    ]
    assert_array_equal(runs[0].population, runs[1].population)


@pytest.mark.parametrize(
    ("fitness", "vectorized", "message"),
    [
        (lambda bits: bits, False, "shape"),
        (lambda bits: bits.sum(), True, "shape"),
        (lambda bits: bits.sum(axis=0), True, "shape"),
        (lambda bits: None, False, "None"),
        (lambda bits: "7", False, "'7'"),
    ],
)
def test_invalid_fitness_result_error(fitness, vectorized, message):
    with pytest.raises(ValueError, match=message):
        ga.maximize(fitness, ga.Bits(5), vectorized=vectorized)


def test_fitness_exception_propagation():
    with pytest.raises(ZeroDivisionError, match="Raised by the fitness function"):
        ga.maximize(lambda bits: 1 / 0, ga.Bits(5))


@pytest.mark.parametrize("space", SPACES, ids=repr)
def test_seed_reproducibility_and_global_rng_isolation(space):
    def get_global_states():
        return random.getstate(), repr(np.random.get_state(legacy=False))  # noqa: NPY002

    before = get_global_states()
    one, same, other = (
        ga.maximize(compute_weighted_sum, space, generations=3, seed=s) for s in (1, 1, 2)
    )
    assert_array_equal(one.population, same.population)
    assert not np.array_equal(one.population, other.population)
    assert get_global_states() == before


def test_spawned_generators_in_custom_operators():
    draws = []

    def mutate(genomes, space, rng):
        draws.extend(child.random() for child in [*rng.spawn(2), *rng.spawn(1), rng])
        return genomes

    ga.maximize(sum, ga.Bits(3), mutate=mutate, generations=3)
    assert len(set(draws)) == 12


@pytest.mark.parametrize("population", [1, 2, 3, 7])
@pytest.mark.parametrize("length", [1, 2, 3])
def test_tiny_populations_and_genomes(population, length):
    for space in ga.Bits(length), ga.Reals(0, 1, length), ga.Permutations(length):
        result = ga.maximize(
            compute_weighted_sum, space, population=population, generations=5, seed=0
        )
        assert result.population.shape == (population, length)


def test_stopping_criteria():
    def run(**rule):
        return ga.maximize(sum, ga.Bits(30), seed=0, **rule)

    assert run(target=25).history["best"].ge(25).sum() == 1
    assert run(evaluations=500).history["evaluations"].ge(500).sum() == 1
    assert run(patience=7).history["best"].eq(30).sum() == 8
    assert run(seconds=0).stopped_by == "seconds"
    assert run(callback=lambda result: result.generations == 4).generations == 4


def test_keyboard_interrupt_result():
    def interrupt(result):
        if result.generations == 3:
            raise KeyboardInterrupt

    with pytest.raises(ga.Interrupted) as caught:
        ga.maximize(sum, ga.Bits(30), callback=interrupt, seed=0)
    assert (
        caught.value.result.fitness == ga.maximize(sum, ga.Bits(30), generations=3, seed=0).fitness
    )


def test_copies_reevaluated_only_when_noisy():
    options = {"crossover": None, "mutate": None, "population": 10, "generations": 5}
    assert ga.maximize(sum, ga.Bits(9), cache=False, noisy=False, **options).evaluations == 10
    assert ga.maximize(sum, ga.Bits(9), noisy=True, **options).history.evaluations[4] == 50


def test_functions_as_operators():
    result = ga.maximize(
        sum,
        ga.Integers(0, 9, 3),
        initial=[[0, 0, 0], [1, 2, 0]],
        population=2,
        select=lambda scores, count, rng: np.full(count, scores.argmax()),
        crossover=lambda parents, space, rng: parents,
        mutate=lambda genomes, space, rng: genomes + 1,
        repair=lambda genome, rng: np.minimum(genome, 4),
        survive=lambda pool, origins, rng: pool.ranking()[:2],
        generations=3,
    )
    assert result.best.tolist() == [4, 4, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mutate": lambda genomes, space, rng: genomes + 1}, "invalid genome"),
        ({"mutate": lambda genomes, space, rng: None}, "returned None"),
        ({"mutate": ga.BitFlip}, "brackets"),
        ({"mutate": ga.OnePointCrossover()}, "crossover="),
        ({"mutate": ga.OneOf([ga.Swap()])}, "not on bits"),
        ({"select": lambda scores, count, rng: np.full(count, -1)}, "indices"),
        ({"select": ga.Sharing(0.1)}, "scale="),
        ({"survive": ga.Tournament()}, "select="),
        ({"select": ga.Truncation()}, "survive="),
        ({"crossover_rate": 2}, "crossover_rate"),
    ],
)
def test_invalid_operator_error(options, message):
    with pytest.raises(ValueError, match=message):
        ga.maximize(sum, ga.Bits(5), **options)


def test_lamarckian_inheritance():
    options = {"initial": ["0000"], "population": 1, "mutate": None, "generations": 0}
    result = ga.maximize(sum, ga.Bits(4), learning=ga.Lamarckian(set_first_zero), **options)
    assert (result.fitness, result.population.tolist()) == (1, [[1, 0, 0, 0]])


def test_baldwinian_non_inheritance():
    options = {"initial": ["0000"], "population": 1, "mutate": None, "generations": 3}
    result = ga.maximize(sum, ga.Bits(4), learning=ga.Baldwinian(set_first_zero), **options)
    assert (result.fitness, result.population.tolist()) == (1, [[0, 0, 0, 0]])
    assert result.best.tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    "learning", [ga.Lamarckian(set_first_zero, 0.5), ga.Baldwinian(set_first_zero)]
)
def test_stored_fitnesses_under_local_search(learning):
    def check_fitnesses(result):
        gain = 0 if learning.inherited else 1
        assert_array_equal(result.fitnesses, np.minimum(result.population.sum(axis=1) + gain, 40))

    ga.maximize(
        sum, ga.Bits(40), learning=learning, crossover=None, generations=8, callback=check_fitnesses
    )


def test_size_tie_break():
    class Sparse(ga.Bits):
        def sizes(self, genomes):
            return genomes.sum(axis=1, dtype=np.int64)

    seen = []
    result = ga.maximize(
        lambda bits: seen.append(bits.sum()) or 1, Sparse(40), generations=9, seed=0
    )
    assert result.best.sum() == min(seen)


@pytest.mark.parametrize("unit", [1e-200, 1e200, 1e307])
def test_statistics_at_extreme_scales(unit):
    result = ga.minimize(lambda bits: unit * bits.sum(), ga.Bits(12), generations=0, seed=0)
    counts = result.population.sum(axis=1)
    assert_allclose(result.history.loc[0, ["mean", "std"]] / unit, [counts.mean(), counts.std()])


def test_masked_fitness_ranks_last():
    def mask_above_six(bits):
        return np.ma.masked_greater(bits.sum(axis=1), 6)

    assert ga.maximize(mask_above_six, ga.Bits(12), vectorized=True, generations=5).fitness == 6


@pytest.mark.parametrize(
    ("fitness", "options", "message"),
    [
        (lambda bits: {}, {}, "one number per genome, not {}"),
        (sum, {"target": np.nan}, "target must be a number"),
        (sum, {"initial": "0101"}, r"such as \['0101'\]"),
    ],
)
def test_invalid_value_type_error(fitness, options, message):
    with pytest.raises(ValueError, match=message):
        ga.maximize(fitness, ga.Bits(4), **options)


@pytest.mark.parametrize(("layout", "size"), [({}, 100), ({"grid": 3}, 9)])
def test_default_population_size(layout, size):
    result = ga.maximize(sum, ga.Bits(4), population=None, generations=0, **layout)
    assert len(result.population) == size


def test_stochastic_local_search_reevaluates_copies():
    class StochasticSearch(ga.OneBitFlip):
        is_random = True

    options = {"crossover": None, "mutate": None, "population": 10, "cache": False}
    result = ga.maximize(
        sum, ga.Bits(9), learning=ga.Lamarckian(StochasticSearch()), generations=5, **options
    )
    assert result.evaluations == 60 + 2  # Two repeats test for noise.


def test_lazy_history_independent_of_read_time():
    seen = []
    options = {"generations": 40, "objectives": 2, "seed": 0}
    runs = [
        ga.minimize(lambda x: (x[0], -x.sum()), ga.Reals(0, 1, 3), callback=callback, **options)
        for callback in (seen.append, lambda result: result.history)
    ]
    assert runs[0].history.equals(runs[1].history)
    assert seen[7].history.equals(runs[1].history[:8])


def test_parent_ages_in_survival_pool():
    ages = []

    def keep_parents(pool, parent_indices, rng):
        ages.append(pool.ages.tolist())
        return np.arange(2)

    ga.maximize(sum, ga.Bits(9), population=2, survive=keep_parents, generations=2)
    assert ages == [[1, 1, 0, 0], [2, 2, 0, 0]]


def test_mutation_schedule_generation_numbers():
    generations = []

    class ScheduledBitFlip(ga.BitFlip):
        def at(self, generation):
            generations.append(generation)
            return self

    ga.maximize(sum, ga.Bits(9), mutate=ScheduledBitFlip(), generations=3)
    assert generations == [1, 2, 3]


def test_elite_replaces_worst_child():
    result = ga.maximize(
        sum,
        ga.Integers(0, 99, 1),
        initial=[[1], [90], [2], [3]],
        population=4,
        mutate=lambda genomes, space, rng: [[30], [10], [40], [20]],
        survive=ga.Generational(),
        elite=1,
        generations=1,
    )
    assert sorted(result.fitnesses) == [20, 30, 40, 90]
