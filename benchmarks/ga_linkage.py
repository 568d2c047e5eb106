"""Measure `ga.gomea`: on shuffled traps, and against the default GA at 200,000 evaluations.

python benchmarks/ga_linkage.py [traps] [tuning] [held-out] [--seeds 10]
"""

import argparse

import numpy as np
from ga_problems import Problem, make_max_cut, make_max_sat, make_nk_landscape

from evolvent import ga, problems

EVALUATIONS = 200_000


def shuffle_genes(problem):
    """Return `problem` with its genes permuted, so that no crossover benefits from their order."""
    order = np.random.default_rng(0).permutation(problem.space.length)
    return Problem(f"shuffled {problem.name}", problem.space, lambda x: problem.cost(x[:, order]))


def make_random_nk(bit_count, k):
    rng = np.random.default_rng(bit_count)
    tables = rng.random((bit_count, 2 ** (k + 1)))
    neighbours = [
        rng.choice(np.delete(np.arange(bit_count), gene), k, replace=False)
        for gene in range(bit_count)
    ]

    def compute_cost(x):
        patterns = x + sum(
            x[:, genes] << (shift + 1) for shift, genes in enumerate(np.transpose(neighbours))
        )
        return tables[np.arange(bit_count), patterns].sum(axis=1)

    return Problem(
        f"NK with K = {k} random neighbours, {bit_count} bits", ga.Bits(bit_count), compute_cost
    )


SUITES = {
    "tuning": [
        make_max_cut(100),
        make_max_cut(400),
        shuffle_genes(make_nk_landscape(100, 4)),
        make_random_nk(200, 3),
        make_max_sat(100),
        make_max_sat(300),
        make_nk_landscape(300, 5),
    ],
    "held-out": [
        make_max_cut(250),
        make_max_cut(800),
        shuffle_genes(make_nk_landscape(200, 2)),
        make_random_nk(100, 4),
        make_max_sat(200),
    ],
}


def count_trap_evaluations(seed, bit_count=200, size=5):
    """Return the evaluations needed to solve shuffled traps with a random optimum, or None."""
    rng = np.random.default_rng(1000 + seed)
    order = rng.permutation(bit_count)
    flips = rng.integers(2, size=bit_count)
    options = {
        "vectorized": True,
        "target": bit_count,
        "evaluations": 2 * EVALUATIONS,
        "seed": seed,
    }
    result = ga.gomea(
        lambda x: problems.trap(x[:, order] ^ flips, size), ga.Bits(bit_count), **options
    )
    return result.evaluations if result.stopped_by == "target" else None


def compute_mean_cost(search, problem, seeds):
    options = {"vectorized": True, "evaluations": EVALUATIONS}
    runs = [
        search(lambda x: -problem.cost(x), problem.space, seed=seed, **options)
        for seed in range(seeds)
    ]
    return -np.mean([result.fitness for result in runs])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["traps", *SUITES])
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    if "traps" in options.parts:
        print("Evaluations to solve the traps:", *map(count_trap_evaluations, range(options.seeds)))
    for problem in (member for part in options.parts for member in SUITES.get(part, ())):
        costs = [
            f"{compute_mean_cost(run, problem, options.seeds):.5g}"
            for run in (ga.gomea, ga.maximize)
        ]
        print(f"| {problem.name} |", " | ".join(costs), "|", flush=True)


if __name__ == "__main__":
    main()
