"""Ablation study of the genetic algorithm in the rule learners.

    python benchmarks/ablation.py DIRECTORY --learner card

Every variant except generation 0 runs complete generations until it has used the time of a default
fit on the same fold. The cost is the description length, which all variants minimise.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from learners import score_estimator
from tables import load_tables

from evolvent.gabil import AlignedCrossover, GabilClassifier, ScorecardClassifier

LEARNERS = {"list": GabilClassifier, "card": ScorecardClassifier}
VARIANTS = {
    "The whole learner": {},
    "Generation 0 only": {"generations": 0},
    "Without crossover": {"crossover": None},
    "With GABIL's crossover only": {"crossover": AlignedCrossover()},
    "Without AddAlternative and DropCondition": {"mutate": None},
    "Without local search": {"learning": None},
    "Greedy local search alone, on one model": {"population": 1, "crossover": None, "mutate": None},
}


def measure_fit(estimator_class, fold, seed, options=None):
    """Return the test scores, the size, the time and the final cost of one fit."""
    model = estimator_class(random_state=seed, ga_options=options)
    results = score_estimator(model, *fold, size=lambda model: model.rules_.n_conditions)
    return results | {"cost": model.history_["best_ever"].iloc[-1]}


def measure_variants(estimator_class, fold, seed):
    """Yield the name and the measurements of each variant on one fold."""
    seconds = measure_fit(estimator_class, fold, seed)["seconds"]
    for name, options in VARIANTS.items():
        deadline = time.perf_counter() + 0.7 * seconds  # The rest of a fit comes after its search.
        stopping = {"generations": 10**6, "patience": None, "min_gain": 0}
        stopping["callback"] = lambda _, end=deadline: time.perf_counter() > end
        yield name, measure_fit(estimator_class, fold, seed, stopping | options)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory")
    parser.add_argument("--learner", choices=LEARNERS, default="list")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], metavar="SEED")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    estimator_class = LEARNERS[options.learner]
    tables = list(load_tables(options.directory))
    list(measure_variants(estimator_class, next(tables[0].iterate_folds()), 0))  # Load the kernels.
    results = pd.DataFrame(
        {"table": table.name, "variant": name, **score}
        for table in tables
        for fold in table.iterate_folds()
        for seed in options.seeds
        for name, score in measure_variants(estimator_class, fold, seed)
    )
    means = results.groupby(["variant", "table"], sort=False).mean().astype(float)
    for name in "cost", "seconds":
        means[name] = np.log(means[name]).sub(np.log(means.loc["The whole learner", name]), level=1)
    means = means.dropna(axis=1).groupby("variant", sort=False).mean()
    print("Cost and seconds are geometric means, relative to the whole learner.")
    print(means.assign(cost=np.exp(means.cost), seconds=np.exp(means.seconds)).round(4).to_string())


if __name__ == "__main__":
    main()
