"""The ask-and-tell interface."""

import numpy as np
import pytest
from searches import LAYOUTS, SEARCHES, assert_same_result, run_search

from evolvent import ga


def run_ask_tell(name, layout, **options):
    fitness, space, required_options = SEARCHES[name]
    search = ga.Search(
        space, **{"generations": 10, "seed": 1} | required_options | LAYOUTS[layout] | options
    )
    while not search.done:
        genomes = search.ask()
        search.tell(
            fitness(genomes) if required_options.get("vectorized") else list(map(fitness, genomes))
        )
    return search.result


@pytest.mark.parametrize("layout", ["one", "islands"])
@pytest.mark.parametrize("name", SEARCHES)
def test_resumed_ask_tell_matches_maximize(name, layout, tmp_path):
    checkpoint = ga.Checkpoint(tmp_path / "run.npz")
    run_ask_tell(name, layout, generations=4, checkpoint=checkpoint)
    assert_same_result(run_ask_tell(name, layout, checkpoint=checkpoint), run_search(name, layout))


@pytest.mark.parametrize("options", [{"noisy": True}, {"evaluations": 55}, {"target": 90}])
def test_stopping_and_reevaluation_match_maximize(options):
    assert_same_result(run_ask_tell("bits", "one", **options), run_search("bits", "one", **options))


def test_recovery_from_invalid_calls(tmp_path):
    search = ga.Search(ga.Bits(9), "minimize", population=6, checkpoint=tmp_path / "run.npz")
    with pytest.raises(RuntimeError, match="ask before"):
        search.tell([1] * 6)
    genomes = search.ask()
    assert np.array_equal(genomes, search.ask())
    with pytest.raises(ValueError, match="shape"):
        search.tell([1] * 9)
    search.tell(genomes.sum(axis=1))
    assert search.result.fitness == genomes.sum(axis=1).min()
    search = ga.Search(ga.Bits(9), "minimize", population=6, checkpoint=tmp_path / "run.npz")
    with search:
        assert search.result.fitness == genomes.sum(axis=1).min()
    with pytest.raises(RuntimeError, match="over"):
        search.ask()


def run_job_queue(search, fitness, worker_count):
    """Keep `worker_count` jobs running, which finish in random order. Return the told genomes."""
    rng = np.random.default_rng(0)
    running = []
    told = []
    while not search.done:
        running.extend(search.ask(worker_count - len(running)))
        if running:
            told.append(running.pop(rng.integers(len(running))))
            search.tell([fitness(told[-1])], told[-1:])
    assert not running
    return told


@pytest.mark.parametrize("name", SEARCHES)
def test_reverse_order_tell_matches_maximize(name):
    fitness, space, options = SEARCHES[name]
    search = ga.Search(space, generations=2, seed=1, **options, **LAYOUTS["one"])
    while not search.done:
        genomes = search.ask()
        values = fitness(genomes) if options.get("vectorized") else list(map(fitness, genomes))
        for index in reversed(range(len(genomes))):
            search.tell([values[index]], [genomes[index]])
        if not len(genomes):
            search.tell([])
    assert_same_result(search.result, run_search(name, "one", generations=2))


@pytest.mark.parametrize("worker_count", [1, 7, 60])
@pytest.mark.parametrize("options", [{}, {"islands": 2}, {"grid": 3}, {"noisy": True}], ids=str)
def test_asynchronous_jobs_within_budget(worker_count, options):
    space = ga.Integers(1, 30, 3, log=True)
    search = ga.Search(space, "minimize", evaluations=150, population=9, seed=0, **options)
    told = run_job_queue(search, sum, worker_count)
    assert len(told) == search.result.evaluations <= 150
    assert len(told) >= 140 or search.result.stopped_by == "exhausted"
    if not options.get("noisy"):
        assert search.result.fitness == min(map(sum, told))
        assert len(set(map(tuple, told))) == len(told) - 2  # Two repeats test for noise.


def test_requested_count_beyond_generation():
    search = ga.Search(ga.Reals(1e-3, 1, 2, log=True), population=4, evaluations=30, seed=0)
    batches = [search.ask(9) for _ in range(5)]
    assert list(map(len, batches)) == [9, 9, 9, 3, 0]
    with pytest.raises(ValueError, match=r"genomes\[1\] does not await"):
        search.tell([1, 1], batches[0][[0, 0]])
    with pytest.raises(ValueError, match="count must be at most"):
        search.ask(10**9)
    for genomes in batches:
        assert not search.done or not len(genomes)
        search.tell(genomes.sum(axis=1), genomes)
    assert search.done
    assert search.result.fitness == np.concatenate(batches).sum(axis=1).max()
