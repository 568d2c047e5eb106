"""Compare the default for 100 costly evaluations with Optuna's TPE.

    python benchmarks/ga_costly.py [--seeds 10] [problem ...]

It prints the median of the best cost after 50 and after 100 evaluations. The two models are scored
by their cross-validated mean squared error on scikit-learn's diabetes table.
"""

import argparse

import numpy as np
import optuna
from sklearn.datasets import load_diabetes
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVR

from evolvent import ga

EVALUATIONS = 100
HARTMANN_WEIGHTS = np.array([1, 1.2, 3, 3.2])
HARTMANN_SCALES = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
HARTMANN_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)
X, Y = load_diabetes(return_X_y=True)


def compute_branin_regret(genes):
    x = genes["x"]
    valley = genes["y"] - 5.1 / (4 * np.pi**2) * x**2 + 5 / np.pi * x - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10 - 0.397887


def compute_hartmann_regret(genes):
    offsets = np.array(list(genes.values())) - HARTMANN_CENTRES
    return 3.32237 - HARTMANN_WEIGHTS @ np.exp(-(HARTMANN_SCALES * offsets**2).sum(axis=1))


def compute_error(model):
    return -cross_val_score(model, X, Y, cv=2, scoring="neg_mean_squared_error").mean()


PROBLEMS = {
    "boosting": (
        lambda genes: compute_error(HistGradientBoostingRegressor(max_bins=16, **genes)),
        ga.Mixed(
            learning_rate=ga.Reals(0.01, 1, log=True),
            max_iter=ga.Integers(2, 30, log=True),
            max_leaf_nodes=ga.Integers(2, 16, log=True),
            min_samples_leaf=ga.Integers(2, 100, log=True),
            l2_regularization=ga.Reals(1e-3, 1e3, log=True),
        ),
    ),
    "branin": (compute_branin_regret, ga.Mixed(x=ga.Reals(-5, 10), y=ga.Reals(0, 15))),
    "hartmann": (compute_hartmann_regret, ga.Mixed(**dict.fromkeys("abcdef", ga.Reals(0, 1)))),
    "svr": (
        lambda genes: compute_error(SVR(**genes)),
        ga.Mixed(
            C=ga.Reals(1e-2, 1e4, log=True),
            gamma=ga.Reals(1e-3, 1e2, log=True),
            epsilon=ga.Reals(1e-2, 1e2, log=True),
            kernel=ga.Categories(["rbf", "sigmoid"]),
        ),
    ),
}


def run_evolvent(cost, space, seed):
    ga.minimize(cost, space, evaluations=EVALUATIONS, seed=seed)


def run_tpe(cost, space, seed):
    def suggest_value(trial, name, gene):
        if gene.kind == "categories":
            return trial.suggest_categorical(name, gene.items)
        suggest = trial.suggest_float if gene.kind == "reals" else trial.suggest_int
        return suggest(name, gene.low, gene.high, log=gene.log)

    def evaluate_trial(trial):
        return cost({name: suggest_value(trial, name, gene) for name, gene in space.genes})

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(evaluate_trial, n_trials=EVALUATIONS)


def compute_best_costs(run, cost, space, seed):
    """Return the lowest cost after half of the evaluations, and after all."""
    costs = []

    def record_cost(genes):
        costs.append(cost(genes))
        return costs[-1]

    run(record_cost, space, seed)
    return min(costs[: EVALUATIONS // 2]), min(costs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    for name in options.problems:
        medians = []
        for run in run_evolvent, run_tpe:
            rows = [compute_best_costs(run, *PROBLEMS[name], seed) for seed in range(options.seeds)]
            medians.extend(np.median(rows, axis=0))
        print(f"| {name} |", " | ".join(f"{median:.4g}" for median in medians), "|", flush=True)


if __name__ == "__main__":
    main()
