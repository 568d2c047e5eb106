import os
import shutil
import signal
import time
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from searches import LAYOUTS, SETUPS, assert_same_result, run_search

from evolvent import ga
from evolvent.ga.checkpoint.settings import describe_setting

VERSION_1_FILE = Path(__file__).parent / "data" / "checkpoint_v1.npz"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.npz"


@pytest.mark.parametrize(("search", "layout"), SETUPS)
def test_resume_twice_matches_unbroken_run(path, search, layout):
    run_search(search, layout, generations=3, checkpoint=path)
    run_search(search, layout, generations=4, checkpoint=str(path))
    assert_same_result(
        run_search(search, layout, checkpoint=path, seed=None), run_search(search, layout)
    )


def test_resume_without_repeated_generations(path):
    run_search("bits", "one", generations=6, checkpoint=path)
    seen = []
    run_search(
        "bits", "one", checkpoint=path, callback=lambda result: seen.append(result.generations)
    )
    assert seen == [6, 7, 8, 9, 10]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("layout", ["one", "islands"])
def test_resume_after_repeated_kills(path, layout):
    rng = np.random.default_rng(0)
    checkpoint = ga.Checkpoint(path, every=0)
    run_search("reals", layout)  # The children inherit the loaded kernels.
    for _ in range(20):
        read_end, write_end = os.pipe()
        child = os.fork()
        if not child:
            try:
                report_generation = partial(lambda pipe, _: not os.write(pipe, b"."), write_end)
                run_search(
                    "reals",
                    layout,
                    generations=10**5,
                    checkpoint=checkpoint,
                    callback=report_generation,
                )
            finally:
                os._exit(1)
        os.close(write_end)
        assert os.read(read_end, 1) and os.read(read_end, 1)
        time.sleep(rng.uniform(0, 0.005))
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        os.close(read_end)
    saved_generation = run_search("reals", layout, generations=0, checkpoint=path).generations
    assert saved_generation >= 20
    resumed = run_search("reals", layout, generations=saved_generation + 5, checkpoint=path)
    assert_same_result(resumed, run_search("reals", layout, generations=saved_generation + 5))
    assert list(path.parent.iterdir()) == [path]


def make_numba_interrupt():
    error = SystemError("returned a result with an exception set")
    error.__cause__ = KeyboardInterrupt()
    return error


@pytest.mark.parametrize("layout", ["one", "islands"])
@pytest.mark.parametrize(
    "error", [KeyboardInterrupt(), make_numba_interrupt(), OSError("no licence")]
)
def test_save_on_interrupt_or_error(path, layout, error):
    calls = iter(range(100))

    def compute_fitness(bits):
        if next(calls, None) is None:
            raise error
        return bits.sum()

    checkpoint = ga.Checkpoint(path, every=1e9)
    with pytest.raises(OSError if isinstance(error, OSError) else ga.Interrupted) as caught:
        ga.maximize(compute_fitness, ga.Bits(150), seed=1, checkpoint=checkpoint, **LAYOUTS[layout])
    saved = run_search("bits", layout, generations=0, checkpoint=path)
    assert saved.generations >= 2
    if caught.type is ga.Interrupted:
        assert caught.value.result.history[:-1].equals(saved.history[:-1])
        assert caught.value.result.fitness >= saved.fitness
    assert_same_result(run_search("bits", layout, checkpoint=path), run_search("bits", layout))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"space": ga.Bits(21)}, r"space was Bits\(length=20\), not Bits\(length=21\)"),
        ({"search": ga.minimize}, "direction"),
        ({"fitness": lambda bits: bits.sum() + 1e-6}, "fitness function has changed"),
        ({"seed": 1}, "seed was 0, not 1"),
        ({"population": 11}, "population was 10, not 11"),
        ({"islands": 2}, "islands"),
        ({"mutate": ga.BitFlip(0.3)}, "mutate"),
        ({"initial": [[1] * 20]}, "initial"),
    ],
)
def test_mismatched_search_error(path, change, message):
    def run_variant(search=ga.maximize, fitness=sum, space=ga.Bits(20), **options):  # noqa: B008
        options = {"population": 10, "seed": 0, "generations": 2} | options
        return search(fitness, space, checkpoint=path, **options)

    run_variant()
    content = path.read_bytes()
    with pytest.raises(
        ga.CheckpointMismatchError, match=f"Cannot resume from .*run.npz.*{message}"
    ):
        run_variant(**change)
    assert path.read_bytes() == content


def test_noisy_resume_discards_old_scores(path):
    options = {"noisy": True, "checkpoint": path, "population": 10, "seed": 0}
    ga.maximize(lambda bits: 1000 + bits.sum(), ga.Bits(99), generations=8, **options)
    result = ga.maximize(sum, ga.Bits(99), generations=12, patience=6, target=500, **options)
    assert result.stopped_by == "generations"
    assert result.fitness == result.best.sum() == result.history.best_ever.max()
    assert result.fitnesses.tolist() == result.population.sum(axis=1).tolist()


def test_rounding_difference_tolerated(path):
    weights = np.random.default_rng(0).random(30)
    space = ga.Reals(0, 1, 30)
    options = {"vectorized": True, "checkpoint": path}
    ga.maximize(lambda x: x @ weights, space, generations=2, **options)
    result = ga.maximize(lambda x: x[:, ::-1] @ weights[::-1], space, generations=3, **options)
    assert result.generations == 3


def test_chained_searches_in_one_file(path):
    def run_chain(last_stage, checkpoint):
        checkpoint = checkpoint.latest()
        initial = None
        while True:
            weight = checkpoint.notes["weight"]
            result = ga.maximize(
                partial(lambda weight, bits: bits[:weight].sum(), weight),
                ga.Bits(99),
                generations=3,
                population=10,
                seed=checkpoint.stage,
                initial=initial,
                checkpoint=checkpoint,
            )
            if checkpoint.stage == last_stage:
                return result
            initial = result.population
            notes = {"weight": weight + 20}
            checkpoint = replace(checkpoint, stage=checkpoint.stage + 1, notes=notes)

    first = ga.Checkpoint(path, chain=("word", 1), notes={"weight": 10})
    run_chain(1, first)
    assert (first.latest().stage, first.latest().notes) == (1, {"weight": 30})
    assert_same_result(
        run_chain(3, first), run_chain(3, replace(first, path=path.with_name("unbroken")))
    )
    for other, message in [
        (first, "stage was 3"),
        (replace(first, chain="other", stage=9), "chain"),
    ]:
        with pytest.raises(ga.CheckpointMismatchError, match=message):
            run_search("bits", "one", checkpoint=other)


def run_version_1_search(path):
    return ga.maximize(
        sum,
        ga.Bits(12),
        population=6,
        islands=2,
        generations=3,
        seed=5,
        select=ga.Roulette(),
        crossover=ga.TwoPointCrossover(),
        crossover_rate=0.9,
        mutate=ga.BitFlip(0.1),
        survive=ga.Generational(),
        elite=0,
        checkpoint=path,
    )


def test_version_1_resume(path):
    shutil.copy(VERSION_1_FILE, path)
    result = run_version_1_search(path)
    with np.load(VERSION_1_FILE, allow_pickle=False) as arrays:
        assert result.population.tolist() == arrays["genomes"][:6].tolist()
        assert result.fitness == arrays["scores"].max()


@pytest.mark.parametrize("options", [{"path": 3}, {"every": -1}, {"stage": 1}])
def test_invalid_checkpoint_parameters(options):
    with pytest.raises(ValueError):
        ga.Checkpoint(**{"path": "run.npz"} | options)


def test_missing_directory_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        run_search("bits", "one", checkpoint=tmp_path / "nowhere" / "run.npz", callback=pytest.fail)


def test_descriptions_independent_of_addresses():
    @dataclass
    class Setting:
        value: object
        cache: object = field(default_factory=np.random.default_rng, compare=False)

    def make_values():
        table = np.arange(5000.0)
        loop = []
        loop.append(loop)
        return [
            *(table, table + (table == 2500), list(table), np.array([str(9**9), None] * 3)),
            *(1, 1.5, "1", {"b", "a"}, {"a": 1}, object(), loop),
            *(min, max, partial(min, 1), partial(min, 2), lambda: 0),
        ]

    first, second = (
        [describe_setting(Setting(value)) for value in make_values()] for _ in range(2)
    )
    assert first == second and len(set(first)) == len(first)
    assert describe_setting([1, np.float32(0.5)]) == describe_setting((1.0, 0.5))


def test_rounding_in_small_residual_tolerated(tmp_path):
    def compute_residual(genomes, shift=0.0):
        rounding_error = 1e-16 * (np.arange(len(genomes)) % 3)  # As a matrix product rounds.
        return abs(genomes - 0.3).sum(axis=1) + rounding_error + shift

    options = {"vectorized": True, "checkpoint": tmp_path / "run.npz", "seed": 0}
    first = ga.minimize(compute_residual, ga.Reals(0, 1, 2), target=1e-9, **options)
    longer = ga.minimize(
        compute_residual, ga.Reals(0, 1, 2), generations=first.generations + 1, **options
    )
    assert longer.history[:-1].equals(first.history)
    with pytest.raises(ValueError, match="has changed"):
        ga.minimize(lambda genomes: compute_residual(genomes, 1e-13), ga.Reals(0, 1, 2), **options)
