"""`gp.minimize_downsampled`."""

import math
from operator import add, mul, sub

import joblib
import pytest

from evolvent import ga, gp

TREES = gp.Trees([add, sub, mul, "x", 1], max_size=15)


def compute_errors(program, case_indices):
    return [abs(program(int(x)) - x * x * x - x) for x in case_indices]


def compute_noise_errors(program, case_indices):
    return [abs(program(x) - x**3 * 7919 % 1009) for x in case_indices.tolist()]


@pytest.mark.parametrize("options", [{}, {"select": ga.Tournament(3)}])
def test_samples_and_final_error(options):
    sizes = []

    def record_errors(program, case_indices):
        sizes.append(len(set(case_indices.tolist())))
        return compute_errors(program, case_indices)

    result = gp.minimize_downsampled(record_errors, TREES, 100, sample_size=5, seed=0, **options)
    assert result.fitness == 0 and result.best(200) == 200**3 + 200
    assert set(sizes) == {5, 100}
    assert result.executions == 5 * result.evaluations == 5 * sizes.count(5)


def test_compiled_errors():
    result = gp.minimize_downsampled(gp.compiled(compute_errors), TREES, 100, seed=0)
    assert result.fitness == 0 and result.best(200) == 200**3 + 200


def test_rare_case_as_counterexample():
    def compute_batch_errors(programs, case_indices):
        # Every program fits all cases but one, which a random sample would hardly ever include.
        return [(case_indices == 777) * abs(program(3) - 10) for program in programs]

    options = {"vectorized": True, "population": 50, "sample_size": 4, "generations": 40}
    result = gp.minimize_downsampled(compute_batch_errors, TREES, 10_000, seed=0, **options)
    assert result.best(3) == 10


def test_checkpoint_islands_and_workers(tmp_path):
    options = {"generations": 12, "round_generations": 3, "population": 40, "islands": 2, "seed": 0}
    expected = gp.minimize_downsampled(compute_noise_errors, TREES, 50, **options)
    assert expected.fitness == sum(abs(expected.best(x) - x**3 * 7919 % 1009) for x in range(50))
    with joblib.parallel_config("threading"):
        result = gp.minimize_downsampled(compute_noise_errors, TREES, 50, n_jobs=2, **options)
    assert result.best == expected.best

    calls = iter(range(10**6))

    def raise_or_compute(program, case_indices):
        if next(calls) == expected.evaluations // 2:
            raise KeyboardInterrupt
        return compute_noise_errors(program, case_indices)

    options["checkpoint"] = tmp_path / "run.npz"
    with pytest.raises(ga.Interrupted) as interruption:
        gp.minimize_downsampled(raise_or_compute, TREES, 50, **options)
    assert interruption.value.result.generations < 12
    resumed = gp.minimize_downsampled(raise_or_compute, TREES, 50, **options)
    assert (resumed.best, resumed.generations) == (expected.best, 12)


def test_invalid_error_outside_samples(tmp_path):
    def compute_nan_errors(program, case_indices):
        return [math.nan if x == 777 else 0 for x in case_indices]

    options = {"generations": 1, "population": 5, "checkpoint": tmp_path / "run.npz", "seed": 0}
    assert gp.minimize_downsampled(compute_nan_errors, TREES, 1000, **options).fitness == math.inf


@pytest.mark.parametrize(
    ("function", "options", "error", "message"),
    [
        (lambda program, indices: 1, {}, ValueError, "each of the 9 case_indices"),
        (lambda program, indices: -indices, {}, ValueError, "at least 0"),
        (compute_errors, {"sample_size": 0}, ValueError, "sample_size"),
        (compute_errors, {"patience": 5}, TypeError, "does not take the option 'patience'"),
    ],
)
def test_invalid_arguments(function, options, error, message):
    with pytest.raises(error, match=message):
        gp.minimize_downsampled(function, TREES, 9, **options)
