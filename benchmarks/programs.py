"""Trees of custom primitives, timed against DEAP in the same process.

python benchmarks/programs.py calls
python benchmarks/programs.py runs
python benchmarks/programs.py spambase UCI_DIRECTORY
"""

import argparse
import functools
import math
import operator
import random
import statistics
import time
import timeit
from pathlib import Path

import deap_gp
import numpy as np
import pandas as pd
from deap import gp as deap
from deap import tools

from evolvent import ga, gp

POPULATION = 300
GENERATIONS = 15
HEADER = "| | Evolvent | DEAP | Complete run | Programs per second |\n" + "| --- " * 5 + "|"
TOURNAMENT = functools.partial(tools.selTournament, tournsize=3)
DEAP_OPTIONS = {"select": ga.Tournament(3), "scale": None, "mutate": None, "elite": 0}


def divide(a, b):
    return a / b if b != 0 else 1.0


def add(a, b):
    return a + b


def subtract(a, b):
    return a - b


def multiply(a, b):
    return a * b


def take_larger(a, b):
    return a if a > b else b


def average(a, b):
    return (a + b) / 2


def choose(condition, a, b):
    return a if condition else b


PRIMITIVE_SETS = {
    "`operator` and a protected division": [operator.add, operator.sub, operator.mul, divide],
    "Arithmetic written with `def`": [add, subtract, multiply, divide],
    "No function that is an operator": [take_larger, average, divide],
    "NumPy": [np.add, np.subtract, np.multiply, np.negative],
}


def make_primitive_sets(functions):
    trees = gp.Trees([*functions, "x", "y"], max_size=5000)
    peer = deap.PrimitiveSet("main", 2)
    peer.renameArguments(ARG0="x", ARG1="y")
    for function in functions:
        peer.addPrimitive(function, len(gp.primitive(function).takes))
    return trees, peer


def time_call(function, number):
    return min(timeit.repeat(function, number=number, repeat=5)) / number


def time_programs(programs, x, y):
    """Return the mean nanoseconds per call of `programs` on `x` and `y`."""
    return time_call(lambda: [program(x, y) for program in programs], 70) / len(programs) * 1e9


def measure_calls():
    print("| Nanoseconds for a call | Evolvent | DEAP | Ratio |\n| --- | ---: | ---: | ---: |")
    for name, functions in PRIMITIVE_SETS.items():
        trees, peer = make_primitive_sets(functions)
        programs = list(trees.decode(trees.sample(200, np.random.default_rng(0))))
        peer_programs = [deap.compile(to_deap_tree(program, peer), peer) for program in programs]
        x, y = np.random.default_rng(0).random((2, 100)) if name == "NumPy" else (0.3, 0.7)
        nanoseconds = time_programs(programs, x, y)
        peer_nanoseconds = time_programs(peer_programs, x, y)
        ratio = peer_nanoseconds / nanoseconds
        print(f"| {name} | {nanoseconds:,.0f} | {peer_nanoseconds:,.0f} | {ratio:.1f}× |")

    @gp.compiled
    def sum_rows(program, rows):
        result = 0.0
        for i in range(len(rows)):
            result += program.at(rows[i])
        return result

    for count in 10, 200, 2000:
        names = [f"x{i}" for i in range(count)]
        program = gp.Trees([operator.add, operator.mul, *names]).parse("(add x0 (mul x1 x9))")
        elapsed = time_call(functools.partial(sum_rows, [program] * 101, np.ones((500, count))), 1)
        print(f"Compiled at(row), {count} variables: {elapsed / 101 / 500 * 1e9:.1f} ns")


def to_deap_tree(program, peer):
    return deap.PrimitiveTree(peer.mapping[label] for label in program.labels)


def compare_runs(name, fitness, trees, peer, peer_fitness=None):
    """Print a row: on each side, a run's time, evaluations per second, and the final size."""
    run = functools.partial(ga.maximize, fitness, trees, population=POPULATION, **DEAP_OPTIONS)
    run(generations=1, seed=0)
    start_time = time.perf_counter()
    results = [run(generations=GENERATIONS, seed=seed) for seed in SEEDS]
    elapsed = time.perf_counter() - start_time
    rate = sum(result.evaluations for result in results) / elapsed
    size = statistics.mean(result.population.sizes.mean() for result in results)
    peer_elapsed, peer_rate, peer_size = time_deap_runs(peer, peer_fitness or fitness)
    cells = [
        name,
        format_run(elapsed, rate, size),
        format_run(peer_elapsed, peer_rate, peer_size),
        f"{peer_elapsed / elapsed:.1f}×",
        f"{rate / peer_rate:.1f}×",
    ]
    print(f"| {' | '.join(cells)} |")


def format_run(elapsed, rate, size):
    return f"{elapsed / len(SEEDS) * 1e3:,.0f} ms, {rate:,.0f}/s, {size:.0f} nodes"


@functools.cache
def time_deap_runs(peer, fitness):
    settings = (peer, fitness, TOURNAMENT, POPULATION, GENERATIONS)
    start_time = time.perf_counter()
    rates, sizes = zip(*(deap_gp.measure_throughput(*settings, s) for s in SEEDS), strict=True)
    return time.perf_counter() - start_time, statistics.harmonic_mean(rates), statistics.mean(sizes)


def make_regression_fitness(count, on_arrays):
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, count))
    targets = x**3 + x * y - y
    points = list(zip(x.tolist(), y.tolist(), targets.tolist(), strict=True))

    def score_by_point(program):
        error = sum(abs(program(a, b) - c) for a, b, c in points)
        return -error if math.isfinite(error) else -math.inf

    return (lambda program: -np.abs(program(x, y) - targets).sum()) if on_arrays else score_by_point


def measure_runs():
    print(HEADER)
    for name, functions in PRIMITIVE_SETS.items():
        for count in (100, 10_000) if name == "NumPy" else (20, 200):
            fitness = make_regression_fitness(count, on_arrays=name == "NumPy")
            compare_runs(f"{name}, {count:,} points", fitness, *make_primitive_sets(functions))


def measure_spambase(directory, count):
    """The primitives of DEAP's own example, on a fixed sample of the emails."""
    table = pd.read_csv(Path(directory, "spambase.csv")).sample(count, random_state=0)
    X = table.drop(columns="class").to_numpy(float)
    y = table["class"].to_numpy(bool)
    typed = [(f, [bool, bool], bool) for f in (operator.and_, operator.or_)]
    typed += [
        (f, [float, float], float) for f in PRIMITIVE_SETS["`operator` and a protected division"]
    ]
    typed += [(f, [float, float], bool) for f in (operator.lt, operator.eq)]
    typed += [(operator.not_, [bool], bool), (choose, [bool, float, float], float)]

    functions = [gp.primitive(f, takes=takes, returns=returns) for f, takes, returns in typed]
    columns = [gp.Variable(f"x{i}", float) for i in range(X.shape[1])]
    leaves = [*columns, gp.Constants(0.0, 100.0), True, False]
    trees = gp.Trees([*functions, *leaves], returns=bool, max_size=5000)

    peer = deap.PrimitiveSetTyped("main", [float] * X.shape[1], bool)
    for entry in typed:
        peer.addPrimitive(*entry)
    peer.addEphemeralConstant("number", functools.partial(random.uniform, 0, 100), float)
    peer.addTerminal(True, bool)
    peer.addTerminal(False, bool)
    examples = list(zip(X.tolist(), y.tolist(), strict=True))

    def score_in_python(program):
        return sum(program(*row) == is_spam for row, is_spam in examples)

    @gp.compiled
    def score_by_table(program):
        return np.sum(program.over(X) == y)

    @gp.compiled
    def score_by_row(program):
        correct_count = 0
        for i in range(len(X)):
            correct_count += program.at(X[i]) == y[i]
        return correct_count

    print(HEADER)
    for name, fitness in ("`over(X)`", score_by_table), ("`at(X[i])`", score_by_row):
        compare_runs(f"{count:,} emails, {name}", fitness, trees, peer, score_in_python)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["calls", "runs", "spambase"])
    parser.add_argument("directory", nargs="?")
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--seeds", type=int, default=6)
    arguments = parser.parse_args()
    SEEDS = range(arguments.seeds)
    if arguments.part == "spambase":
        measure_spambase(arguments.directory, arguments.rows)
    else:
        {"calls": measure_calls, "runs": measure_runs}[arguments.part]()
