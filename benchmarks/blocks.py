"""The blocks world: speed against plain Python and DEAP, and how often evolution succeeds.

python benchmarks/blocks.py speed
python benchmarks/blocks.py success --seeds 100
python benchmarks/blocks.py koza --seeds 100
"""

import argparse
import statistics
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from evolvent import ga
from evolvent.problems import BlocksWorld
from evolvent.problems.blocks.search import KOZA_LIMITS, KOZA_OPTIONS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import blocks_reference

WORLD = BlocksWorld("UNIVERSAL")
CASES = WORLD.cases
KOZA_TREES = replace(WORLD.space, **KOZA_LIMITS)


def time_call(function, *arguments, **options):
    start_time = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start_time


def compare_scoring(name, programs):
    expected, reference_seconds = time_call(
        lambda: [
            blocks_reference.compute_reference_score(str(p), WORLD.word, CASES)[0] for p in programs
        ]
    )
    methods = {
        "in a batch": lambda batch: WORLD.fitness(programs).tolist(),
        "one at a time": lambda batch: [WORLD.score(program).solved for program in batch],
    }
    for method, score in methods.items():
        runs = [time_call(score, list(programs)) for _ in range(5)]
        assert all(actual == expected for actual, _ in runs)
        best_seconds = min(seconds for _, seconds in runs)
        print_row(
            f"{name} {method}, against plain Python",
            len(programs) / best_seconds,
            len(programs) / reference_seconds,
        )


def print_row(name, rate, peer_rate):
    print(f"| {name} | {rate:,.0f} | {peer_rate:,.0f} | {rate / peer_rate:,.0f}× |", flush=True)


def make_deap_problem():
    """Return DEAP's primitive set and fitness. For side effects, primitives return closures."""
    from deap import gp

    run = blocks_reference.ReferenceWorld(WORLD.word, "")
    goal = run.goal

    def get_top_correct():
        count = run.count_correct()
        return goal[count - 1] if count else False

    def get_next_needed():
        count = run.count_correct()
        return goal[count] if count < len(goal) else False

    def move_to_stack(x):
        if x not in run.table:
            return False
        run.table.remove(x)
        run.stack.append(x)
        return True

    def move_to_table(x):
        if x not in run.stack:
            return False
        run.table.add(run.stack.pop())
        return True

    def run_loop(body, condition):
        iterations = 0
        while not condition():
            if iterations == 25 or run.iterations == 100:
                return False
            iterations += 1
            run.iterations += 1
            body()
        return True

    def count_solved(program):
        solved = 0
        for case in CASES:
            run.stack = list(case[::-1])
            run.table = set(goal) - set(case)
            run.iterations = 0
            program()
            solved += run.stack == goal
        return solved

    primitives = gp.PrimitiveSet("blocks", 0)
    primitives.addTerminal(lambda: run.stack[-1] if run.stack else False, "CS")
    primitives.addTerminal(get_top_correct, "TB")
    primitives.addTerminal(get_next_needed, "NN")
    primitives.addPrimitive(lambda x: lambda: move_to_stack(x()), 1, "MS")
    primitives.addPrimitive(lambda x: lambda: move_to_table(x()), 1, "MT")
    primitives.addPrimitive(lambda x: lambda: not x(), 1, "NOT")
    primitives.addPrimitive(lambda x, y: lambda: x() == y(), 2, "EQ")
    primitives.addPrimitive(lambda x, y: lambda: run_loop(x, y), 2, "DU")
    return primitives, count_solved


def measure_speed(generations=5):
    import deap_gp
    from deap import tools

    def run(seed):
        options = KOZA_OPTIONS | {"generations": generations}
        return ga.maximize(WORLD.fitness, KOZA_TREES, vectorized=True, seed=seed, **options)

    run(0)
    print("| Programs per second | Evolvent | Peer | Ratio |\n| --- | --- | --- | --- |")
    compare_scoring(
        "Random programs", KOZA_TREES.decode(KOZA_TREES.sample(300, np.random.default_rng(0)))
    )
    compare_scoring("Evolved programs", WORLD.evolve(seed=0).last_round.population[:100])
    result, seconds = time_call(run, 0)
    peer_rate, size = deap_gp.measure_throughput(
        *make_deap_problem(), tools.selRoulette, KOZA_OPTIONS["population"], generations, seed=0
    )
    print_row("A run with Koza's settings, against DEAP", result.evaluations / seconds, peer_rate)
    print(f"Mean nodes at the end: {result.population.sizes.mean():.0f}, and {size:.0f} in DEAP.")
    _, seconds = time_call(WORLD.verify, WORLD.evolve(seed=0).best)
    print(f"Verifying 986,410 start states: {seconds:.2f} s.")


def measure_success(seeds):
    runs = [WORLD.evolve(seed=seed) for seed in range(seeds)]
    print(f"Correct on every start state: {sum(run.proof.perfect for run in runs)} of {seeds}")
    print(f"With the minimum number of moves: {sum(run.proof.optimal for run in runs)} of {seeds}")
    print(f"Median nodes: {statistics.median(len(run.best) for run in runs)}")
    print(f"Median generations: {statistics.median(run.generations for run in runs)}")


def measure_koza_success(seeds):
    runs = [WORLD.evolve(seed=seed, koza=True) for seed in range(seeds)]
    solved = [run for run in runs if run.score.perfect]
    for generation in (10, 50):
        count = sum(run.generations <= generation for run in solved)
        print(f"All 166 cases by generation {generation}: {count} of {seeds}")
    print(f"Of those, correct on all start states: {sum(run.proof.perfect for run in solved)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["speed", "success", "koza"])
    parser.add_argument("--seeds", type=int, default=100)
    arguments = parser.parse_args()
    if arguments.part == "speed":
        measure_speed()
    else:
        {"success": measure_success, "koza": measure_koza_success}[arguments.part](arguments.seeds)
