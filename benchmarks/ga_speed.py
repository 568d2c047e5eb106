"""Measure evaluations per second beside DEAP, PyGAD and pymoo, and the growth with population size.

    python benchmarks/ga_speed.py [large] [small] [steady] [one-genome] [growth] [lexicase]

Only the genomes that reach the fitness function count. The clock starts once the first generation
has been evaluated, which excludes each library's set-up.
"""

import argparse
import time
import tracemalloc
from contextlib import suppress

import numpy as np
from ga_peers import BOUND, PEERS, Case, run_evolvent

from evolvent import ga, problems

CITY_COUNT = 200
POINTS = np.random.default_rng(0).random((CITY_COUNT, 2))
DISTANCES = np.linalg.norm(POINTS[:, None] - POINTS, axis=2).ravel()


def compute_tour_length(tours):
    closing = DISTANCES[tours[..., -1] * CITY_COUNT + tours[..., 0]]
    return DISTANCES.take(tours[..., :-1] * CITY_COUNT + tours[..., 1:]).sum(axis=-1) + closing


def compute_sphere(x):
    return np.einsum("...i,...i->...", x, x)


TASKS = {
    "OneMax, 1,000 bits": (ga.Bits(1000), problems.one_max),
    "OneMax, 100 bits": (ga.Bits(100), problems.one_max),
    "Tour, 200 cities": (ga.Permutations(CITY_COUNT), compute_tour_length),
    "Sphere, 100 reals": (ga.Reals(-BOUND, BOUND, 100), compute_sphere),
    "Rastrigin, 30 reals": (ga.Reals(-BOUND, BOUND, 30), problems.rastrigin),
}

# The population, the children in each generation, and whether the fitness is vectorised.
SETTINGS = {
    "large": (500, 500, True),
    "small": (100, 100, True),
    "steady": (100, 2, True),
    "one-genome": (500, 500, False),
}


class Timeout(BaseException):
    """Ends a run. PyGAD would log an ordinary exception."""


def measure_throughput(run, case, cost, vectorized, seconds):
    """Return the evaluations per second, over complete generations that last about `seconds`."""
    samples = []
    count = 0

    def count_evaluations(genomes):
        nonlocal count
        costs = cost(genomes)
        count += len(genomes) if vectorized else 1
        if count >= case.population and (vectorized or count % case.population == 0):
            samples.append((time.perf_counter(), count))
            if samples[-1][0] - samples[0][0] > seconds:
                raise Timeout
        return costs

    with suppress(Timeout):
        run(case, count_evaluations, vectorized, 10**6)
    start_time, start_count = samples[0]
    end_time, end_count = samples[-1]
    return (end_count - start_count) / (end_time - start_time)


def compare_libraries(setting, seconds):
    population, offspring, vectorized = SETTINGS[setting]
    print(f"\n| {setting} | Evolvent |", " | ".join(PEERS), "| Ratio |\n" + "| --- " * 6 + "|")
    for name, (space, cost) in TASKS.items():
        case = Case(space, population, offspring)
        run_evolvent(case, cost, vectorized, 2)
        rates = [
            measure_throughput(run, case, cost, vectorized, seconds)
            for run in (run_evolvent, *PEERS.values())
        ]
        cells = " | ".join(f"{float(f'{value:.3g}'):,.0f}" for value in rates)
        print(f"| {name} | {cells} | {rates[0] / max(rates[1:]):.1f} |", flush=True)


def measure_growth(seconds):
    sizes = 1000, 10_000, 100_000
    print("\n| Defaults |", " | ".join(f"{size:,}" for size in sizes), "|\n" + "| --- " * 4 + "|")

    def run_with_defaults(case, cost, vectorized, generations):
        options = {"population": case.population, "generations": generations, "seed": 0}
        ga.minimize(cost, case.space, vectorized=vectorized, **options)

    for name, (space, cost) in TASKS.items():
        run_with_defaults(Case(space, 100, 100), cost, True, 2)
        cells = []
        for case in (Case(space, size, size) for size in sizes):
            speed = measure_throughput(run_with_defaults, case, cost, True, seconds)
            tracemalloc.start()
            run_with_defaults(case, cost, True, 1)
            cells.append(
                f"{1e6 / speed:.2f} µs, {tracemalloc.get_traced_memory()[1] / 1e6:,.0f} MB"
            )
            tracemalloc.stop()
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def time_lexicase():
    rng = np.random.default_rng(0)
    shape = (1000, 10_000)
    clones = np.ones(shape)
    clones[np.arange(100), np.arange(100)] = 0
    cluster = -abs(rng.normal(size=shape))
    cluster[:100] *= 1e-9
    tables = {
        "real errors": -abs(rng.normal(size=shape)),
        "90% of cases passed": 1.0 * (rng.random(shape) < 0.9),
        "900 clones, 100 that fail a case": clones,
        "100 nearly equal best rows": cluster,
    }
    print("\n| 1,000 by 10,000 cases | Lexicase | EpsilonLexicase |\n" + "| --- " * 3 + "|")
    ga.Lexicase()(np.eye(3), 3, rng)
    for name, scores in tables.items():
        cells = []
        for select in (ga.Lexicase(), ga.EpsilonLexicase()):
            start_time = time.perf_counter()
            select(scores, len(scores), rng)
            cells.append(f"{time.perf_counter() - start_time:.2f} s")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=[*SETTINGS, "growth", "lexicase"])
    parser.add_argument("--seconds", type=float, default=0.5, help="for each measurement")
    options = parser.parse_args()
    for part in options.parts:
        if part == "growth":
            measure_growth(options.seconds)
        elif part == "lexicase":
            time_lexicase()
        else:
            compare_libraries(part, options.seconds)


if __name__ == "__main__":
    main()
