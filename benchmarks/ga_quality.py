"""Compare default results with those of pymoo's GA, at equal numbers of evaluations.

    python benchmarks/ga_quality.py [--seeds 10] [--budgets 2000 10000] [--tuning]

On bits, integers and permutations, pymoo's GA has the operators that its manual recommends.
"""

import argparse

import numpy as np
from ga_problems import HELD_OUT, TUNING
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.operators.crossover.ox import OrderCrossover
from pymoo.operators.crossover.pntx import TwoPointCrossover
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.mutation.inversion import InversionMutation
from pymoo.operators.mutation.pm import PM
from pymoo.operators.repair.rounding import RoundingRepair
from pymoo.operators.sampling import rnd
from pymoo.optimize import minimize
from scipy.stats import mannwhitneyu

from evolvent import ga

INTEGER_OPTIONS = {"prob": 1.0, "eta": 3.0, "vtype": float, "repair": RoundingRepair()}
PYMOO_OPERATORS = {
    "reals": {},
    "integers": {
        "sampling": rnd.IntegerRandomSampling(),
        "crossover": SBX(**INTEGER_OPTIONS),
        "mutation": PM(**INTEGER_OPTIONS),
    },
    "bits": {
        "sampling": rnd.BinaryRandomSampling(),
        "crossover": TwoPointCrossover(),
        "mutation": BitflipMutation(),
    },
    "permutations": {
        "sampling": rnd.PermutationRandomSampling(),
        "crossover": OrderCrossover(),
        "mutation": InversionMutation(),
    },
}


class PymooProblem(Problem):
    def __init__(self, cost, space):
        low, high = getattr(space, "limits", (0, 1))
        super().__init__(n_var=space.length, n_obj=1, xl=low, xu=high)
        self.cost = cost
        self.dtype = float if space.kind == "reals" else np.int64

    def _evaluate(self, x, out, *args, **kwargs):
        out["F"] = self.cost(x.astype(self.dtype, copy=False))


def run_pymoo(cost, space, budget, seed):
    algorithm = GA(**PYMOO_OPERATORS[space.kind])
    minimize(PymooProblem(cost, space), algorithm, ("n_eval", budget), seed=seed)


def run_evolvent(cost, space, budget, seed):
    ga.minimize(cost, space, vectorized=True, evaluations=budget, seed=seed)


def compute_best_costs(run, problem, budgets, seed):
    """Return, for each budget, the lowest cost among that many first evaluations."""
    batch_costs = []

    def record_cost(genomes):
        batch_costs.append(problem.cost(genomes))
        return batch_costs[-1]

    run(record_cost, problem.space, max(budgets), seed)
    costs = np.concatenate(batch_costs)
    return [costs[:budget].min() for budget in budgets]


def compare_costs(evolvent_costs, pymoo_costs):
    """Return the outcome of a two-sided Mann-Whitney test at 5%, on costs rounded to 1e-8."""
    test = mannwhitneyu(np.round(evolvent_costs, 8), np.round(pymoo_costs, 8))
    if not test.pvalue < 0.05:
        return "tie"
    return "win" if test.statistic < len(evolvent_costs) * len(pymoo_costs) / 2 else "LOSS"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--budgets", type=int, nargs="+", default=[2000, 10000])
    parser.add_argument("--tuning", action="store_true", help="use the tuning problems")
    options = parser.parse_args()
    headings = [f"{budget:,}: Evolvent | pymoo | " for budget in options.budgets]
    print("| Problem |", " | ".join(headings), "|\n| --- |" + " --- |" * 3 * len(headings))
    for problem in TUNING if options.tuning else HELD_OUT:
        evolvent_costs, pymoo_costs = (
            np.transpose(
                [
                    compute_best_costs(run, problem, options.budgets, seed)
                    for seed in range(options.seeds)
                ]
            )
            for run in (run_evolvent, run_pymoo)
        )
        cells = [
            f"{np.median(a):.5g} | {np.median(b):.5g} | {compare_costs(a, b)}"
            for a, b in zip(evolvent_costs, pymoo_costs, strict=True)
        ]
        print(f"| {problem.name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
