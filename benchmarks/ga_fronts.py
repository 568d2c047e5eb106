"""Compare fronts and speed with pymoo's NSGA-II, on ZDT and DTLZ at equal numbers of evaluations.

    python benchmarks/ga_fronts.py [--seeds 5] [problem ...]

Both have their defaults, 100 individuals, and the same NumPy function. The
hypervolume is exact, with 1.1 times the nadir point as reference, and normalised by that box. The
defaults were tuned on the problems in TUNING.
"""

import argparse
import time
from functools import partial

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.indicators.hv import HV
from pymoo.optimize import minimize
from pymoo.problems import get_problem

from evolvent import ga

EVALUATIONS = 25_000
NADIR_POINTS = {f"dtlz{number}": [1, 1, 1] for number in range(1, 8)}
NADIR_POINTS |= {"dtlz1": [0.5] * 3, "dtlz5": [0.71, 0.71, 1], "dtlz6": [0.71, 0.71, 1]}
NADIR_POINTS |= {"dtlz7": [0.86, 0.86, 6]} | {f"zdt{number}": [1, 1] for number in (1, 2, 3, 4, 6)}
TUNING = list(NADIR_POINTS)[::2]


def evaluate_zdt(number, x):
    first = x[:, 0]
    tail = x[:, 1:]
    if number == 4:
        g = 1 + (10 + tail**2 - 10 * np.cos(4 * np.pi * tail)).sum(axis=1)
    else:
        g = 1 + 9 * (tail.sum(axis=1) / tail.shape[1]) ** (0.25 if number == 6 else 1)
    if number == 6:
        first = 1 - np.exp(-4 * first) * np.sin(6 * np.pi * first) ** 6
    ratio = first / g
    h = 1 - ratio ** (2 if number in (2, 6) else 0.5)
    h = h - ratio * np.sin(10 * np.pi * first) if number == 3 else h
    return np.column_stack([first, g * h])


def evaluate_dtlz(number, x):
    a = x[:, 0]
    b = x[:, 1]
    tail = x[:, 2:] - 0.5
    if number == 7:
        g = 2 + 9 * x[:, 2:].mean(axis=1)
        oscillation = (x[:, :2] * (1 + np.sin(3 * np.pi * x[:, :2]))).sum(axis=1)
        return np.column_stack([a, b, 3 * g - oscillation])
    if number in (1, 3):
        g = 100 * (1 + tail**2 - np.cos(20 * np.pi * tail)).sum(axis=1)
    else:
        g = (x[:, 2:] ** 0.1 if number == 6 else tail**2).sum(axis=1)
    if number == 1:
        return np.column_stack([a * b, a * (1 - b), 1 - a]) * ((1 + g) / 2)[:, None]
    if number == 4:
        a = a**100
        b = b**100
    if number in (5, 6):
        b = (1 + 2 * g * b) / (2 + 2 * g)
    a = np.pi / 2 * a
    b = np.pi / 2 * b
    cos_a = np.cos(a)
    return np.column_stack([cos_a * np.cos(b), cos_a * np.sin(b), np.sin(a)]) * (1 + g)[:, None]


class VectorizedProblem(Problem):
    """The test function in NumPy, which is faster than pymoo's own and checked against it."""

    def __init__(self, name):
        reference = get_problem(name)
        super().__init__(
            n_var=reference.n_var, n_obj=reference.n_obj, xl=reference.xl, xu=reference.xu
        )
        self.costs = partial(
            evaluate_zdt if name.startswith("zdt") else evaluate_dtlz, int(name[-1])
        )
        samples = np.random.default_rng(0).uniform(self.xl, self.xu, (20, self.n_var))
        assert np.allclose(self.costs(samples), reference.evaluate(samples))

    def _evaluate(self, x, out, *args, **kwargs):
        out["F"] = self.costs(x)


def run_evolvent(problem, seed, **options):
    options |= {"objectives": problem.n_obj, "evaluations": EVALUATIONS, "seed": seed}
    space = ga.Reals(problem.xl, problem.xu)
    return ga.minimize(problem.costs, space, vectorized=True, **options).front_fitnesses


def run_pymoo(problem, seed):
    return minimize(problem, NSGA2(), ("n_eval", EVALUATIONS), seed=seed).F


def measure_runs(run, name, seeds):
    """Return the median hypervolume and the median CPU time in seconds."""
    problem = VectorizedProblem(name)
    reference_point = 1.1 * np.array(NADIR_POINTS[name])
    rows = []
    for seed in range(seeds):
        started = time.process_time()
        front = run(problem, seed)
        seconds = time.process_time() - started
        rows.append((HV(ref_point=reference_point)(front) / reference_point.prod(), seconds))
    return np.median(rows, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", default=list(NADIR_POINTS))
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    measure_runs(run_evolvent, "zdt1", 1)
    for name in options.problems:
        volume, seconds = measure_runs(run_evolvent, name, options.seeds)
        pymoo_volume, pymoo_seconds = measure_runs(run_pymoo, name, options.seeds)
        volume_cells = f"{volume:.4f} | {pymoo_volume:.4f}"
        time_cells = f"{seconds:.3f} s | {pymoo_seconds:.2f} s"
        speedup = pymoo_seconds / seconds
        print(f"| {name} | {volume_cells} | {time_cells} | {speedup:.0f} |", flush=True)


if __name__ == "__main__":
    main()
