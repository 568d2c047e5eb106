"""Koza's Boolean benchmarks: the multiplexer's speed against DEAP, and what ADFs save on parity.

python benchmarks/koza.py multiplexer
python benchmarks/koza.py parity --seeds 20
"""

import argparse
import functools
import operator
import statistics
import time

from evolvent import ga
from evolvent.problems import EvenParity, Multiplexer

POPULATION = 500
GENERATIONS = 10


def make_deap_multiplexer(names, is_bit_parallel):
    """Return DEAP's primitive set and fitness: per case, or with all cases in one integer."""
    from deap import gp

    rows = [[case >> bit & 1 for bit in range(len(names))] for case in range(2 ** len(names))]
    targets = [row[3 + case % 8] for case, row in enumerate(rows)]
    *columns, target, ones = (
        int("".join(map(str, column)), 2)
        for column in [*zip(*rows, strict=True), targets, [1] * len(rows)]
    )

    def score_by_case(program):
        return sum(program(*row) == bit for row, bit in zip(rows, targets, strict=True))

    def score_bit_parallel(program):
        return (program(*columns) ^ target ^ ones).bit_count()

    primitives = gp.PrimitiveSet("multiplexer", len(names))
    primitives.addPrimitive(operator.and_, 2)
    primitives.addPrimitive(operator.or_, 2)
    if is_bit_parallel:
        primitives.addPrimitive(lambda a: a ^ ones, 1, "NOT")
        primitives.addPrimitive(lambda a, b, c: a & b | (a ^ ones) & c, 3, "IF")
    else:
        primitives.addPrimitive(operator.not_, 1)
        primitives.addPrimitive(lambda a, b, c: b if a else c, 3, "IF")
    return primitives, score_bit_parallel if is_bit_parallel else score_by_case


def measure_multiplexer(seeds=3):
    import deap_gp
    from deap import tools

    problem = Multiplexer(3)
    options = {"select": ga.Tournament(7), "scale": None, "mutate": None, "elite": 0}
    run = functools.partial(problem.evolve, population=POPULATION, generations=GENERATIONS)
    run(seed=0, **options)
    start_time = time.perf_counter()
    results = [run(seed=seed, **options) for seed in range(seeds)]
    rate = sum(result.evaluations for result in results) / (time.perf_counter() - start_time)
    size = statistics.mean(result.population.sizes.mean() for result in results)
    print("| | Programs per second | Mean nodes at the end | Speedup |")
    print(f"| --- | --- | --- | --- |\n| Evolvent | {rate:,.0f} | {size:.0f} | |")
    select = functools.partial(tools.selTournament, tournsize=7)
    for name, is_bit_parallel in (("case by case", False), ("all cases in one integer", True)):
        peer = make_deap_multiplexer(problem.space.builder.grammar.inputs, is_bit_parallel)
        runs = [
            deap_gp.measure_throughput(*peer, select, POPULATION, GENERATIONS, seed)
            for seed in range(seeds if is_bit_parallel else 1)
        ]
        rates, sizes = zip(*runs, strict=True)
        peer_rate = statistics.harmonic_mean(rates)
        size = statistics.mean(sizes)
        print(f"| DEAP, {name} | {peer_rate:,.0f} | {size:.0f} | {rate / peer_rate:,.0f}× |")


def measure_parity(seeds):
    print("| Even-5 parity | Solved | Median evaluations | Evaluations per solution |")
    print("| --- | --- | --- | --- |")
    for name, adfs in (("No ADFs", ()), ("ADFs of 2 and 3 arguments", (2, 3))):
        runs = [EvenParity(5, adfs).evolve(seed=seed, generations=100) for seed in range(seeds)]
        solved = sum(run.fitness == 0 for run in runs)
        evaluation_counts = [run.evaluations for run in runs]
        per_solution = (
            f"{sum(evaluation_counts) / solved:,.0f}"
            if solved
            else f"over {sum(evaluation_counts):,}"
        )
        median = statistics.median(evaluation_counts)
        print(f"| {name} | {solved} of {seeds} | {median:,.0f} | {per_solution} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["multiplexer", "parity"])
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    if arguments.part == "parity":
        measure_parity(arguments.seeds)
    else:
        measure_multiplexer()
