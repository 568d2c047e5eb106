"""Compare the default search over 1,000 reals with `cma` in its diagonal mode.

    python benchmarks/ga_many_genes.py [--genes 1000] [--seed 0] [function ...]

Each has 50 evaluations per gene. The defaults were tuned with 200 and 300 genes.
"""

import argparse
import time
import warnings

import cma
import numpy as np
from ga_problems import evaluate_rosenbrock, evaluate_sphere, make_real_problem

from evolvent import ga, problems

EVALUATIONS_PER_GENE = 50
BOUND = 5


def evaluate_ellipsoid(x):
    return x**2 @ np.logspace(0, 6, x.shape[1])


FUNCTIONS = {
    "sphere": evaluate_sphere,
    "ellipsoid": evaluate_ellipsoid,
    "rosenbrock": evaluate_rosenbrock,
    "rastrigin": problems.rastrigin,
}


def run_evolvent(problem, budget, seed, **options):
    options |= {"vectorized": True, "evaluations": budget, "seed": seed}
    return ga.minimize(problem.cost, problem.space, **options).fitness


def run_operators(problem, budget, seed):
    return run_evolvent(problem, budget, seed, model=None)


def run_pycma(problem, budget, seed):
    options = {"CMA_diagonal": True, "seed": seed + 1, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy(np.zeros(problem.space.length), 0.4 * BOUND, options)
    while strategy.countevals < budget:
        samples = strategy.ask()
        strategy.tell(samples, problem.cost(np.array(samples)).tolist())
    return strategy.best.f


def main():
    warnings.filterwarnings("ignore", module="cma")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("functions", nargs="*", default=list(FUNCTIONS))
    parser.add_argument("--genes", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.functions:
        problem = make_real_problem(FUNCTIONS[name], options.genes, BOUND)
        run_evolvent(problem, 500, 0)
        cells = []
        for run in run_evolvent, run_operators, run_pycma:
            start_time = time.process_time()
            cost = run(problem, EVALUATIONS_PER_GENE * options.genes, options.seed)
            cells.append(f"{cost:.2g}, {time.process_time() - start_time:.1f} s")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
