"""Measure parallel speed-up, checkpoint overhead, and diversity on islands and grids.

Run as ``python benchmarks/parallel.py [workers] [checkpoints] [diversity]``.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd

from evolvent import ga
from evolvent.ga.checkpoint.saving import CheckpointWriter
from evolvent.problems import one_max, rastrigin, trap


def time_call(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def run_empty_loop(iteration_count, bits):
    for _ in range(iteration_count):
        pass
    return bits.sum()


def use_processor_time(bits):
    """Take 5 ms of processor time, however fast a shared machine's core is at the moment."""
    end = time.thread_time() + 0.005
    while time.thread_time() < end:
        pass
    return bits.sum()


def time_workers():
    iteration_count = int(
        10**6 * 0.005 / min(time_call(run_empty_loop, 10**6, np.ones(1)) for _ in range(9))
    )
    slow = partial(ga.maximize, space=ga.Bits(200), population=100, generations=8, seed=0)
    loop = partial(run_empty_loop, iteration_count)
    fast = partial(ga.minimize, rastrigin, ga.Reals(-5, 5, 100), vectorized=True, islands=4, seed=0)
    searches = {
        "5 ms of processor time, one population": partial(slow, use_processor_time),
        "5 ms of processor time, 4 islands": partial(slow, use_processor_time, islands=4),
        "A loop of about 5 ms, one population": partial(slow, loop),
        "A loop of about 5 ms, 4 islands": partial(slow, loop, islands=4),
        "NumPy fitness, 4 islands of 2,000": partial(fast, population=8000, generations=100),
        "NumPy fitness, 4 islands of 100": partial(fast, population=400, generations=500),
    }
    fast(generations=1)
    print(
        f"Starting two workers, once per process: {time_call(fast, generations=1, n_jobs=2):.1f} s"
    )
    slow(sum, generations=1, islands=4, n_jobs=2)
    loops = [joblib.delayed(run_empty_loop)(300 * iteration_count, np.ones(1))] * 2
    searches["No search: two bare loops"] = lambda n_jobs: joblib.Parallel(n_jobs)(loops)
    print("| Search | One process | Two | Speed-up |\n| --- | --- | --- | --- |")
    for name, search in searches.items():
        repeats = [[time_call(search, n_jobs=n) for n in (1, 2)] for _ in range(2)]
        serial, parallel = np.min(repeats, axis=0)
        print(f"| {name} | {serial:.2f} s | {parallel:.2f} s | {serial / parallel:.2f} |")


def time_checkpoints():
    """Time the saves themselves: the difference between two runs is smaller than their noise."""
    print(
        "| Population | Run | Saves | Time in saves | Fraction |\n| --- | --- | --- | --- | --- |"
    )
    for size, length in [(100, 100), (500, 1000), (20_000, 1000)]:
        search = partial(ga.maximize, one_max, ga.Bits(length), vectorized=True, population=size)
        search(generations=1)
        save_times = []

        def write_and_time(*arguments, save_times=save_times, flush=CheckpointWriter.flush):
            save_times.append(time_call(flush, *arguments))

        with (
            tempfile.TemporaryDirectory() as directory,
            patch.object(CheckpointWriter, "flush", write_and_time),
        ):
            total = time_call(search, seconds=10, seed=0, checkpoint=Path(directory, "run.npz"))
        save_total = sum(save_times)
        print(
            f"| {size:,} of {length:,} bits | {total:.1f} s | {len(save_times)} "
            f"| {save_total:.3f} s | {save_total / total:.1%} |"
        )


def measure_diversity(seed_count=30, budget=50_000):
    layouts = {"One population": {}, "8 islands": {"islands": 8}, "16 × 16 grid": {"grid": 16}}
    crossovers = {"two-point": {"crossover": ga.TwoPointCrossover()}, "default": {}}
    print("| Crossover | Layout | Solved | Mean best | Diversity at 10,000 | at 50,000 |")
    print("| --- | --- | --- | --- | --- | --- |")
    for crossover, operators in crossovers.items():
        for name, layout in layouts.items():
            options = {"vectorized": True, "population": 256, "evaluations": budget}
            search = partial(ga.maximize, trap, ga.Bits(100), **options, **operators, **layout)
            histories = [search(seed=seed).history for seed in range(seed_count)]
            # Islands stop only between migrations, so every history is cut at the budget.
            early, last = (
                pd.DataFrame([rows[rows.evaluations <= limit].iloc[-1] for rows in histories])
                for limit in (budget // 5, budget)
            )
            print(
                f"| {crossover} | {name} | {(last.best_ever == 100).sum()} of {seed_count} "
                f"| {last.best_ever.mean():.1f} | {early.diversity.mean():.3f} "
                f"| {last.diversity.mean():.3f} |"
            )


BENCHMARKS = {
    "workers": time_workers,
    "checkpoints": time_checkpoints,
    "diversity": measure_diversity,
}

if __name__ == "__main__":
    for benchmark_name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[benchmark_name]()
