import numpy as np
import pytest

from evolvent import ga


def make_rising_fitness(step):
    """Return a fitness function that rises by `step` in each generation."""
    generations = iter(range(10**6))
    return lambda genomes: np.full(len(genomes), step * next(generations))


def run_search(fitness, **options):
    return ga.maximize(
        fitness, ga.Reals(0, 1, 9), vectorized=True, noisy=False, generations=30, **options
    )


def test_patience_with_min_gain():
    assert run_search(make_rising_fitness(1), patience=4, min_gain=4).generations == 4
    assert run_search(make_rising_fitness(1), patience=4, min_gain=3.9).stopped_by == "generations"


def test_patience_as_function():
    result = run_search(
        make_rising_fitness(0), patience=lambda result: None if result.generations < 7 else 2
    )
    assert (result.generations, result.stopped_by) == (7, "patience")


@pytest.mark.parametrize(
    ("response", "generations"), [(True, 0), (np.True_, 0), (12, 30), ("x", 30)]
)
def test_callback_stops_only_on_true(response, generations):
    assert (
        run_search(make_rising_fitness(1), callback=lambda _: response).generations == generations
    )
