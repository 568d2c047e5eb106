"""Measure the default search over bits where the best subset is small.

    python benchmarks/ga_subsets.py DIRECTORY [--seeds 5]

The first problem is to find the 8 true features of 200 by an information criterion. The others are
the set covers among the JSON files of the directory, which were used for tuning, and a random one.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import csr_array

from evolvent import ga

ROW_COUNT = 300
FEATURE_COUNT = 200
TRUE_COUNT = 8
# The cost of a feature. With this many, the BIC's own minimum has several false ones.
FEATURE_COSTS = {"BIC": np.log(ROW_COUNT), "RIC": 2 * np.log(FEATURE_COUNT)}


def make_regression_loss(feature_cost, seed):
    """Return the loss of least squares on a mask of features, of which the first ones are true."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROW_COUNT, FEATURE_COUNT))
    y = X[:, :TRUE_COUNT] @ rng.uniform(0.5, 2, TRUE_COUNT) + rng.normal(size=ROW_COUNT)
    gram = X.T @ X
    moments = X.T @ y

    def compute_loss(mask):
        columns = mask.nonzero()[0]
        coefficients = np.linalg.solve(gram[np.ix_(columns, columns)], moments[columns])
        residual = y @ y - coefficients @ moments[columns]
        return ROW_COUNT * np.log(residual / ROW_COUNT) + len(columns) * feature_cost

    return compute_loss


def run_forward_selection(compute_loss):
    mask = np.zeros(FEATURE_COUNT, np.int64)
    while True:
        best = min(mask | np.eye(FEATURE_COUNT, dtype=np.int64), key=compute_loss)
        if not compute_loss(best) < compute_loss(mask):
            return mask
        mask = best


def load_set_cover(instance):
    """Return the column costs, and what they cover, with shape (column_count, row_count)."""
    costs = np.array(instance["costs"])
    covers = np.zeros((len(costs), len(instance["columns_by_row"])), np.float32)
    for row, columns in enumerate(instance["columns_by_row"]):
        covers[columns, row] = 1
    return costs, covers


def make_set_cover():
    rng = np.random.default_rng(0)
    return rng.integers(1, 101, 800), (rng.random((800, 200)) < 0.025).astype(np.float32)


def run_set_cover(costs, covers, seed_count):
    """Return the optimum, and the costs by a penalty, by a constraint, and with no budget."""
    constraint = LinearConstraint(covers.T, lb=1)
    optimum = milp(costs, constraints=constraint, integrality=1, bounds=(0, 1)).fun
    sparse_covers = csr_array(covers.T)

    def count_uncovered(masks):
        return (sparse_covers @ masks.T == 0).sum(axis=0)

    def compute_penalized_costs(masks):
        return masks @ costs + (costs.max() + 1) * count_uncovered(masks)

    def run_searches(fitness, **options):
        space = ga.Bits(len(costs))
        return [
            int(ga.minimize(fitness, space, vectorized=True, seed=seed, **options).fitness)
            for seed in range(seed_count)
        ]

    return (
        round(optimum),
        run_searches(compute_penalized_costs, evaluations=30_000),
        run_searches(lambda masks: masks @ costs, constraints=count_uncovered, evaluations=30_000),
        run_searches(compute_penalized_costs),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    for name, feature_cost in FEATURE_COSTS.items():
        for seed in range(options.seeds):
            compute_loss = make_regression_loss(feature_cost, seed)
            result = ga.minimize(compute_loss, ga.Bits(FEATURE_COUNT), evaluations=2000, seed=seed)
            cells = [
                f"{mask.sum()}, {mask[:TRUE_COUNT].sum()} true | {compute_loss(mask):.1f}"
                for mask in (result.best, run_forward_selection(compute_loss))
            ]
            print(f"| {name} |", " | ".join(cells), "|", flush=True)
    set_covers = {"random": make_set_cover()}
    for path in sorted(options.directory.glob("*.json")):
        instance = json.loads(path.read_text())
        if instance["problem"] == "set cover":
            set_covers[path.stem] = load_set_cover(instance)
    for name, (costs, covers) in set_covers.items():
        cells = map(str, run_set_cover(costs, covers, options.seeds))
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
