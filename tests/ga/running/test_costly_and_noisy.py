"""Evaluation budgets, the fitness cache, timeouts, and re-evaluation under noise."""

import time
from operator import add

import joblib
import numpy as np
import pytest
from searches import assert_same_result

from evolvent import ga, gp


def record_calls(calls, fitness=sum):
    def evaluate(genome):
        calls.append(tuple(genome))
        return fitness(genome)

    return evaluate


@pytest.mark.parametrize("budget", [1, 7, 200, 777])
@pytest.mark.parametrize(
    "options",
    [{}, {"islands": 4}, {"noisy": True}, {"islands": 2, "cache": False, "n_jobs": 2}],
    ids=str,
)
def test_hard_evaluation_limit(budget, options):
    calls = []
    with joblib.parallel_config("threading"):
        result = ga.maximize(
            record_calls(calls), ga.Bits(60), evaluations=budget, seed=0, **options
        )
    assert len(calls) == result.evaluations == result.history.evaluations.iloc[-1] == budget
    assert result.stopped_by == "evaluations"
    assert result.fitness == result.best.sum()
    assert options.get("noisy") or result.fitness == max(map(sum, calls))


@pytest.mark.parametrize("islands", [1, 4])
def test_no_duplicate_evaluations(islands):
    calls = []
    space = ga.Integers(0, 5, 3)
    result = ga.maximize(record_calls(calls), space, islands=islands, evaluations=5000, seed=0)
    assert len(calls) == len(set(calls)) + 2 == result.evaluations  # Two repeats test for noise.
    assert result.stopped_by == "exhausted"


def test_cache_affects_only_evaluation_count(monkeypatch):
    monkeypatch.setattr("evolvent.ga.running.cache.MAX_GENOMES", 300)  # So that it fills up.
    uncached, cached = (
        ga.maximize(sum, ga.Bits(20), generations=30, seed=0, cache=c) for c in (0, 1)
    )
    assert uncached.history.drop(columns="evaluations").equals(
        cached.history.drop(columns="evaluations")
    )
    assert cached.evaluations < uncached.evaluations


def test_raised_budget_matches_unbroken_run(tmp_path):
    for budget in 250, 333, 1000:
        result = ga.minimize(
            sum, ga.Reals(0, 1, 5), evaluations=budget, seed=0, checkpoint=tmp_path / "a"
        )
    assert_same_result(result, ga.minimize(sum, ga.Reals(0, 1, 5), evaluations=1000, seed=0))


@pytest.mark.parametrize("options", [{}, {"survive": ga.Generational(), "islands": 2, "keep": 7}])
def test_top_distinct_genomes(options):
    calls = []
    weights = np.random.default_rng(0).random(12)
    fitness = record_calls(calls, weights.dot)
    result = ga.minimize(fitness, ga.Bits(12), generations=9, seed=0, **options)
    expected = sorted(set(calls), key=weights.dot)[:7]
    assert [(tuple(g), f) for g, f in result.top(7)] == [(g, weights.dot(g)) for g in expected]


def test_unbiased_noisy_best():
    def run(seed, **options):
        noise = np.random.default_rng(seed)
        return ga.maximize(
            lambda bits: bits.sum(axis=1) + noise.normal(0, 3, len(bits)),
            ga.Bits(20),
            **{"vectorized": True, "noisy": True, "generations": 30, "seed": seed} | options,
        )

    results = [run(seed) for seed in range(8)]
    assert abs(np.mean([result.fitness - result.best.sum() for result in results])) < 0.4
    assert np.mean([result.best.sum() for result in results]) >= 18
    assert all(result.history.best_ever.max() > 24 for result in results)
    assert run(0, target=25).stopped_by == "generations"
    assert run(0, target=15).fitness >= 15


def make_noisy_one_max(calls):
    noise = np.random.default_rng(0)
    return record_calls(calls, lambda bits: bits.sum() + noise.normal(0, 3))


@pytest.mark.parametrize("options", [{}, {"islands": 2, "n_jobs": 2}], ids=str)
def test_undeclared_noise(options, tmp_path):
    calls = []
    fitness = make_noisy_one_max(calls)
    options = options | {"checkpoint": tmp_path / "run.npz", "seed": 0}
    with joblib.parallel_config("threading"):
        with pytest.warns(ga.NoisyFitnessWarning, match="noisy=False") as caught:
            result = ga.maximize(fitness, ga.Bits(30), evaluations=3000, **options)
        assert [warning.filename for warning in caught] == [__file__]
        assert len(calls) == result.evaluations == 3000
        resumed = ga.maximize(fitness, ga.Bits(30), evaluations=4000, **options)
    assert resumed.generations > result.generations
    for run in result, resumed:
        assert abs(run.fitness - run.best.sum()) < 1.5


@pytest.mark.filterwarnings("error")
def test_no_repeats_with_noisy_false():
    calls = []
    ga.maximize(make_noisy_one_max(calls), ga.Bits(30), noisy=False, evaluations=500, seed=0)
    assert len(set(calls)) == 500


@pytest.mark.filterwarnings("error")
def test_rounding_error_below_noise_threshold():
    def compute_fitness(points):
        return points.sum(axis=1) + 1e-13 * len(points)

    result = ga.maximize(compute_fitness, ga.Reals(0, 1, 5), vectorized=True, generations=2, seed=0)
    assert result.reevaluated_best is None


@pytest.mark.parametrize("evaluation_count", [0, 29, 101, 129])
def test_result_on_fitness_exception(evaluation_count):
    calls = []

    def compute_fitness(bits):
        if len(calls) == evaluation_count:
            raise KeyError("gauge")
        calls.append(bits.sum())
        return calls[-1]

    with pytest.raises(KeyError, match="gauge") as caught:
        ga.maximize(compute_fitness, ga.Bits(99), seed=0)
    result = caught.value.result
    if evaluation_count:
        assert (result.fitness, result.evaluations) == (max(calls), evaluation_count)
        assert result.stopped_by == "error"
    else:
        assert result is None


@pytest.mark.parametrize("evaluation_count", [29, 129])
def test_interrupt_within_generation(evaluation_count):
    calls = []

    def compute_fitness(bits):
        if len(calls) == evaluation_count:
            raise KeyboardInterrupt
        calls.append(len(calls))
        return calls[-1]

    with pytest.raises(ga.Interrupted) as caught:
        ga.maximize(compute_fitness, ga.Bits(99), noisy=False, seed=0)
    assert (caught.value.result.fitness, caught.value.result.evaluations) == (
        evaluation_count - 1,
        evaluation_count,
    )


def test_timeout_in_generation_0(monkeypatch):
    calls = []
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 3600 * len(calls))
    result = ga.maximize(record_calls(calls), ga.Bits(99), seconds=9000, seed=0)
    assert (result.stopped_by, len(calls), result.fitness) == ("seconds", 3, max(map(sum, calls)))


def test_timeout_with_self_declared_vectorized_fitness(monkeypatch):
    sizes = []
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 1000 * sum(sizes))

    def compute_fitness(bits):
        sizes.append(len(bits))
        return bits.sum(axis=1)

    compute_fitness.vectorized = True
    result = ga.maximize(compute_fitness, ga.Bits(99), seconds=69_500, seed=0)
    assert (result.stopped_by, result.evaluations) == ("seconds", 70)
    assert sum(sizes) == 70 and len(sizes) < 10


@pytest.mark.parametrize(
    "search",
    [
        lambda: ga.maximize(sum, ga.Bits(5), population=10**9),
        lambda: ga.maximize(sum, ga.Bits(5), offspring=10**9),
        lambda: ga.maximize(sum, ga.Bits(5), islands=10**9),
        lambda: ga.maximize(sum, ga.Bits(5), grid=10**5),
        lambda: ga.maximize(sum, ga.Bits(10**7)),
        lambda: ga.maximize(len, gp.Trees([add, "x"]), population=9_000_000),
        lambda: ga.Reals(0, 1, 10**9),
        lambda: ga.Permutations(10**9),
        lambda: ga.Tournament(10**9),
        lambda: ga.gomea(sum, ga.Bits(10**5)),
    ],
)
def test_size_limit_errors(search):
    with pytest.raises(ValueError, match=r"at most [\d,]+"):
        search()


def test_custom_survival_receives_decoded_copies():
    def survive(pool, parent_indices, rng):
        assert set(pool.genomes.flat) == {"p", "q"}
        ranking = pool.ranking()[: len(pool) - len(parent_indices)]
        pool.genomes[:] = "q"
        pool.scores[:] = 99
        return ranking

    space = ga.Categories("pq", 9)
    result = ga.maximize(lambda x: sum(x == "p"), space, survive=survive, generations=3, seed=0)
    assert result.fitnesses.tolist() == (result.population == "p").sum(axis=1).tolist()
