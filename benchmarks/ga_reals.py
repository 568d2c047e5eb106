"""Measure the defaults for reals: on COCO's BBOB functions against cma, and under constraints.

    python benchmarks/ga_reals.py [bbob] [designs] [weights] [--peers] [--instances 3]

The defaults were tuned on the odd BBOB functions, the welded beam and the pressure vessel.
"""

import argparse
import warnings

import numpy as np
from scipy.optimize import LinearConstraint, minimize

from evolvent import ga

TARGETS = np.logspace(2, -8, 51)
EVALUATIONS_PER_GENE = 1000
WEIGHT_COUNT = 30


def run_evolvent(cost, gene_count, budget, target, seed, **options):
    options |= {"evaluations": budget, "target": target, "seed": seed}
    return ga.minimize(cost, ga.Reals(-5, 5, gene_count), **options).fitness


def run_pycma(cost, gene_count, budget, target, seed):
    import cma

    costs = []
    rng = np.random.default_rng(seed)

    def record_cost(x):
        costs.append(cost(x))
        return costs[-1]

    options = {"maxfevals": budget, "ftarget": target, "seed": seed, "verbose": -9}
    with warnings.catch_warnings(action="ignore"):
        cma.fmin2(record_cost, lambda: rng.uniform(-4, 4, gene_count), 2, options, restarts=9)
    return min(costs[:budget])


def compute_target_fractions(run, gene_count, functions, instances):
    """Return, for each function, the fraction of the 51 standard targets that its runs reach."""
    import cocoex

    errors = np.empty((len(functions), instances))
    for (row, instance), _ in np.ndenumerate(errors):
        problem = cocoex.BareProblem("bbob", functions[row], gene_count, instance + 1)
        optimum = problem.best_value()
        budget = EVALUATIONS_PER_GENE * gene_count
        errors[row, instance] = (
            run(problem, gene_count, budget, optimum + 1e-8, instance + 1) - optimum
        )
    return (errors[..., None] <= TARGETS).mean(axis=(1, 2))


def evaluate_welded_beam(x):
    h, length, t, b = x.T
    radius = np.sqrt(length**2 + (h + t) ** 2) / 2
    primary_stress = 6000 / (np.sqrt(2) * h * length)
    inertia = 2 * np.sqrt(2) * h * length * (length**2 / 12 + (h + t) ** 2 / 4)
    torsional_stress = 6000 * (14 + length / 2) * radius / inertia
    shear = np.sqrt(
        primary_stress**2
        + primary_stress * torsional_stress * length / radius
        + torsional_stress**2
    )
    buckling = 4.013 * 30e6 * t * b**3 / 6 / 14**2 * (1 - t / 28 * np.sqrt(30 / 48))
    constraints = shear - 13_600, 504_000 / (b * t**2) - 30_000, h - b, 0.125 - h
    constraints += 2.1952 / (t**3 * b) - 0.25, 6000 - buckling
    return 1.10471 * h**2 * length + 0.04811 * t * b * (14 + length), constraints


def evaluate_pressure_vessel(x):
    shell, head, r, length = x.T
    cost = 0.6224 * shell * r * length + 1.7781 * head * r**2
    cost += 3.1661 * shell**2 * length + 19.84 * shell**2 * r
    volume = np.pi * r**2 * (length + 4 / 3 * r)
    return cost, (0.0193 * r - shell, 0.00954 * r - head, 1_296_000 - volume)


def evaluate_stock_vessel(x):
    """The pressure vessel with plate thicknesses in sixteenths of an inch."""
    return evaluate_pressure_vessel(
        np.column_stack([x["shell"] / 16, x["head"] / 16, x["r"], x["length"]])
    )


def evaluate_tension_spring(x):
    wire, coil, turns = x.T
    stress = (4 * coil**2 - wire * coil) / (12_566 * (coil * wire**3 - wire**4))
    constraints = 1 - coil**3 * turns / (71_785 * wire**4), stress + 1 / (5108 * wire**2) - 1
    constraints += 1 - 140.45 * wire / (coil**2 * turns), (wire + coil) / 1.5 - 1
    return (turns + 2) * coil * wire**2, constraints


def evaluate_himmelblau(x):
    a, b, c, d, e = x.T
    u = 85.334407 + 0.0056858 * b * e + 0.0006262 * a * d - 0.0022053 * c * e
    v = 80.51249 + 0.0071317 * b * e + 0.0029955 * a * b + 0.0021813 * c**2
    w = 9.300961 + 0.0047026 * c * e + 0.0012547 * a * c + 0.0019085 * c * d
    cost = 5.3578547 * c**2 + 0.8356891 * a * e + 37.293239 * a - 40_792.141
    return cost, (-u, u - 92, 90 - v, v - 110, 20 - w, w - 25)


PLATE = ga.Integers(1, 99)
SIZE = ga.Reals(10, 200)
DESIGNS = {
    evaluate_welded_beam: (ga.Reals(0.1, [2, 10, 10, 2]), 1.724852),
    evaluate_pressure_vessel: (ga.Reals([0, 0, 10, 10], [99, 99, 200, 200]), 5885.333),
    evaluate_stock_vessel: (ga.Mixed(shell=PLATE, head=PLATE, r=SIZE, length=SIZE), 6059.714),
    evaluate_tension_spring: (ga.Reals([0.05, 0.25, 2], [2, 1.3, 15]), 0.012665),
    evaluate_himmelblau: (ga.Reals([78, 33, 27, 27, 27], [102, 45, 45, 45, 45]), -30_665.539),
}


def run_design(design, run_count, **options):
    """Return how many runs get within 1% of the best known cost, and each run's evaluations."""
    space, optimum = DESIGNS[design]
    options |= {"vectorized": True, "evaluations": 10_000, "target": optimum + 0.01 * abs(optimum)}
    options["constraints"] = lambda x: np.column_stack(design(x)[1])
    with np.errstate(all="ignore"):
        results = [
            ga.minimize(lambda x: design(x)[0], space, seed=seed, **options)
            for seed in range(run_count)
        ]
    success_count = sum(result.stopped_by == "target" for result in results)
    return success_count, [result.evaluations for result in results]


def run_portfolio(run_count):
    """As `run_design`, for the minimum variance of 30 weights that must sum to 1."""
    rng = np.random.default_rng(1)
    returns = rng.normal(size=(120, WEIGHT_COUNT)) * rng.uniform(0.5, 2, WEIGHT_COUNT)
    covariance = np.cov(returns + 0.5 * rng.normal(size=(120, 1)), rowvar=False)

    def compute_variance(weights):
        return (weights @ covariance * weights).sum(axis=-1)

    def compute_violation(weights):
        return abs(weights.sum(axis=1) - 1) - 1e-4

    start = np.full(WEIGHT_COUNT, 1 / WEIGHT_COUNT)
    constraint = LinearConstraint(np.ones(WEIGHT_COUNT), 1, 1)
    bounds = [(0, 1)] * WEIGHT_COUNT
    optimum = minimize(compute_variance, start, bounds=bounds, constraints=constraint, tol=1e-12)
    space = ga.Reals(0, 1, WEIGHT_COUNT)

    def is_solved(result):  # Unlike `target`, a callback leaves the default patience in force.
        return result.feasible and result.fitness < 1.01 * optimum.fun

    options = {"constraints": compute_violation, "vectorized": True, "callback": is_solved}
    results = [ga.minimize(compute_variance, space, seed=s, **options) for s in range(run_count)]
    return sum(map(is_solved, results)), [result.evaluations for result in results]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["bbob", "designs", "weights"])
    parser.add_argument("--peers", action="store_true", help="run cma too")
    parser.add_argument("--instances", type=int, default=3)
    options = parser.parse_args()
    runners = {"evolvent": run_evolvent}
    if options.peers:
        runners["pycma"] = run_pycma
    for gene_count in (5, 20) if "bbob" in options.parts else ():
        for name, run in runners.items():
            fractions = compute_target_fractions(run, gene_count, range(1, 25), options.instances)
            odd = fractions[::2].mean()
            even = fractions[1::2].mean()
            overall = fractions.mean()
            print(f"| {gene_count} | {name} | {odd:.0%} | {even:.0%} | {overall:.0%} |", flush=True)
    for design in DESIGNS if "designs" in options.parts else ():
        success_count, evaluations = run_design(design, 20)
        name = design.__name__.removeprefix("evaluate_")
        print(f"| {name} | {success_count} of 20 | {np.median(evaluations):,.0f} |", flush=True)
    if "weights" in options.parts:
        success_count, evaluations = run_portfolio(10)
        print(f"| weights | {success_count} of 10 | {np.median(evaluations):,.0f} |")


if __name__ == "__main__":
    main()
