"""Compare the optimality gap and the run time of the default TSP solver with LKH's.

Run as ``python benchmarks/tsp.py DIRECTORY``, where DIRECTORY holds TSPLIB files and `optima.csv`
with the columns name and optimum. ``--random N`` solves N random cities instead.
"""

import argparse
import csv
import time
from pathlib import Path

import numpy as np

from evolvent.problems import TSP


def time_solver(tsp, **options):
    start = time.perf_counter()
    return tsp.solve(**options).fitness, time.perf_counter() - start


def time_lkh(tsp):
    """Return the tour length and seconds of one default LKH run. elkai would make ten runs."""
    import elkai

    cities = range(len(tsp))
    if tsp.metric == "EUC_2D":
        problem = elkai.Coordinates2D(dict(enumerate(tsp.cities.tolist())))
    else:
        problem = elkai.DistanceMatrix(
            [[compute_distance(tsp, a, b) for b in cities] for a in cities]
        )
    start = time.perf_counter()
    tour = problem.solve_tsp(runs=1)[:-1]
    return tsp.length(tour), time.perf_counter() - start


def compute_distance(tsp, a, b):
    if a == b or tsp.metric == "matrix":
        return 0 if a == b else int(tsp.cities[a, b])
    return int(TSP(tsp.cities[[a, b]], tsp.metric).length([0, 1]) / 2)


def compare_on_tsplib(directory, seed_count, jobs):
    with (directory / "optima.csv").open() as file:
        optima = {row["name"]: float(row["optimum"]) for row in csv.DictReader(file)}
    problems = {name: TSP.read(directory / f"{name}.tsp") for name in optima}
    print(
        "| Instance | Optimal runs | Mean excess | Worst | Median time | LKH's excess | Its time |"
    )
    print("| --- " * 7 + "|")
    for name, tsp in sorted(problems.items(), key=lambda item: len(item[1])):
        lengths, times = np.array(
            [time_solver(tsp, seed=seed, n_jobs=jobs) for seed in range(seed_count)]
        ).T
        excess = lengths / optima[name] - 1
        lkh_length, seconds = time_lkh(tsp)
        print(
            f"| {name} | {(excess == 0).sum()} of {seed_count} | {excess.mean():.2%} "
            f"| {excess.max():.2%} | {np.median(times):.3f} s "
            f"| {lkh_length / optima[name] - 1:.2%} | {seconds:.3f} s |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, nargs="?")
    parser.add_argument("--random", type=int, nargs="*", default=[])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    TSP(np.random.default_rng(0).random((20, 2))).solve()  # Load the compiled code.
    if arguments.directory:
        compare_on_tsplib(arguments.directory, arguments.seeds, arguments.jobs)
    for count in arguments.random:
        cities = np.random.default_rng(0).random((count, 2))
        length, seconds = time_solver(TSP(cities), seed=0, n_jobs=arguments.jobs)
        print(f"{count:,} random cities in a unit square: length {length:.2f}, {seconds:.1f} s")
