"""Measure how often two rule lists for the same table decide a held-out row differently.

    python benchmarks/stability.py DIRECTORY --seeds 0 1 2

tables.py describes the directory and the splits. The tables must have the classes no and yes. Lists
are compared across seeds on the same training rows, and across subsamples of those rows.
"""

import argparse
import time
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from tables import load_tables
from threadpoolctl import threadpool_limits

from evolvent.gabil import GabilClassifier

SUBSAMPLE_FRACTION = 0.9


def score_fits(training_sets, seeds, X_test, y_test):
    """Fit a list to each training set with its seed. Return mean scores and disagreements."""
    scores = []
    decisions = {"default": [], "balanced": []}
    for (X, y), seed in zip(training_sets, seeds, strict=True):
        start = time.process_time()
        model = GabilClassifier(random_state=seed).fit(X, y)
        seconds = time.process_time() - start
        y_score = model.predict_proba(X_test)[:, 1]
        auc = roc_auc_score(y_test == "yes", y_score)
        scores.append({"auc": auc, "conditions": model.rules_.n_conditions, "seconds": seconds})
        decisions["default"].append(model.predict(X_test))
        # This is the threshold of class_weight="balanced", which does not change the rules.
        decisions["balanced"].append(y_score > (y == "yes").mean())
    disagreements = {
        name: np.mean([first != second for first, second in combinations(predictions, 2)])
        for name, predictions in decisions.items()
    }
    return disagreements | pd.DataFrame(scores).mean().to_dict()


def draw_subsample(X, y, seed):
    """Return a random `SUBSAMPLE_FRACTION` of the rows, without replacement."""
    X = X.sample(frac=SUBSAMPLE_FRACTION, random_state=seed)
    return X, y[X.index]


def measure_stability(tables, seeds, sources):
    """Return a row for each source of variation and table, with the means over its splits."""
    records = []
    for table in tables:
        for X, y, X_test, y_test in table.iterate_folds():
            training_sets = {
                "seeds": [(X, y)] * len(seeds),
                "subsamples": [draw_subsample(X, y, seed) for seed in seeds],
            }
            records += [
                {"source": source, "table": table.name, "tuned": table.is_tuned}
                | score_fits(training_sets[source], seeds, X_test, y_test)
                for source in sources
            ]
    return pd.DataFrame(records).groupby(["source", "tuned", "table"]).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], metavar="SEED")
    sources = ["seeds", "subsamples"]
    parser.add_argument("--sources", nargs="+", choices=sources, default=sources)
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="by default, all")
    parser.add_argument("--csv", metavar="OUT", help="save a row for each source and table")
    options = parser.parse_args()
    if len(options.seeds) < 2:
        parser.error(f"--seeds needs at least two values, not {options.seeds}.")

    tables = list(load_tables(options.directory, options.tables))
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        GabilClassifier(random_state=0).fit(tables[0].X, tables[0].y)  # Load the kernels.
        scores = measure_stability(tables, options.seeds, options.sources)
    if options.csv:
        scores.to_csv(options.csv)
    print(scores.groupby("source").mean().round(4).to_string(), end="\n\n")
    print(scores.groupby(["source", "tuned"]).mean().round(4).to_string())


if __name__ == "__main__":
    main()
