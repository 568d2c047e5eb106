"""Compare fronts and speed with pymoo's NSGA-III, on DTLZ1 and DTLZ2 with 5 to 10 objectives.

    python benchmarks/ga_many_objectives.py [--seeds 3] [--objectives 5 8 10] [problem ...]

Both have 100 individuals and the same NumPy function. NSGA-III's reference directions minimise the
Riesz energy. IGD is the mean distance from 5,000 random points of the true front to the nearest
result. The defaults were tuned on DTLZ1.
"""

import argparse
import functools
import time

import numpy as np
from pymoo.algorithms.moo.nsga3 import NSGA3
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from pymoo.util.ref_dirs import get_reference_directions
from scipy.spatial.distance import cdist

from evolvent import ga

EVALUATIONS = 30_000
TAIL_LENGTHS = {"dtlz1": 5, "dtlz2": 10}


class Dtlz(Problem):
    def __init__(self, name, objective_count):
        gene_count = objective_count - 1 + TAIL_LENGTHS[name]
        super().__init__(n_var=gene_count, n_obj=objective_count, xl=0, xu=1)
        self.is_linear = name == "dtlz1"
        samples = np.random.default_rng(0).random((20, gene_count))
        reference = get_problem(name, n_var=gene_count, n_obj=objective_count)
        assert np.allclose(self.compute_costs(samples), reference.evaluate(samples))

    def compute_costs(self, x):
        head = x[:, : self.n_obj - 1]
        tail = x[:, self.n_obj - 1 :] - 0.5
        costs = np.ones((len(x), self.n_obj))
        if self.is_linear:
            scale = 0.5 + 50 * (1 + tail**2 - np.cos(20 * np.pi * tail)).sum(axis=1)
            costs[:, 1:] = head.cumprod(axis=1)
            costs[:, :-1] *= 1 - head
        else:
            scale = 1 + (tail**2).sum(axis=1)
            costs[:, 1:] = np.cos(np.pi / 2 * head).cumprod(axis=1)
            costs[:, :-1] *= np.sin(np.pi / 2 * head)
        return costs[:, ::-1] * scale[:, None]

    def compute_igd(self, front):
        points = np.random.default_rng(0).dirichlet(np.ones(self.n_obj), 5000)
        points /= 2 if self.is_linear else np.linalg.norm(points, axis=1, keepdims=True)
        return cdist(points, front).min(axis=1).mean()

    def _evaluate(self, x, out, *args, **kwargs):
        out["F"] = self.compute_costs(x)


@functools.cache
def make_directions(objective_count):
    return get_reference_directions("energy", objective_count, 100, seed=1)


def run_evolvent(problem, seed):
    options = {"objectives": problem.n_obj, "evaluations": EVALUATIONS, "seed": seed}
    space = ga.Reals(0, 1, problem.n_var)
    return ga.minimize(problem.compute_costs, space, vectorized=True, **options).front_fitnesses


def run_pymoo(problem, seed):
    algorithm = NSGA3(make_directions(problem.n_obj))
    return minimize(problem, algorithm, ("n_eval", EVALUATIONS), seed=seed).pop.get("F")


def measure_runs(run, problem, seed_count):
    """Return the median IGD and the mean CPU time in seconds."""
    start_time = time.process_time()
    fronts = [run(problem, seed) for seed in range(seed_count)]
    seconds = (time.process_time() - start_time) / seed_count
    return np.median(list(map(problem.compute_igd, fronts))), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", default=list(TAIL_LENGTHS))
    parser.add_argument("--objectives", type=int, nargs="+", default=[5, 8, 10])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    run_evolvent(Dtlz("dtlz2", 4), 0)
    for name in options.problems:
        for objective_count in options.objectives:
            problem = Dtlz(name, objective_count)
            make_directions(objective_count)
            igd, seconds = measure_runs(run_evolvent, problem, options.seeds)
            peer_igd, peer_seconds = measure_runs(run_pymoo, problem, options.seeds)
            speedup = peer_seconds / seconds
            cells = f"{igd:.4f} | {peer_igd:.4f} | {speedup:.0f}"
            print(f"| {name} | {objective_count} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
