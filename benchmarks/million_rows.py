"""A million rows of 20 mixed columns with a planted concept and 5% label noise.

    python benchmarks/million_rows.py

Fitting is timed beside scikit-learn's HistGradientBoostingClassifier on the same cores, and
predicting beside a pipeline of one-hot encoding and a tree.
"""

import argparse
import time
import tracemalloc

from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from evolvent.datasets import planted
from evolvent.gabil import GabilClassifier, ScorecardClassifier


def time_call(function, *arguments, repeats=1):
    start = time.perf_counter()
    for _ in range(repeats):
        function(*arguments)
    return (time.perf_counter() - start) / repeats


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    X, y = planted(options.rows, seed=options.seed)
    _, y_clean = planted(options.rows, noise=0, seed=options.seed)

    estimators = {
        "Rule list": GabilClassifier(random_state=0, n_jobs=-1),
        "Scorecard": ScorecardClassifier(random_state=0, n_jobs=-1),
    }
    for name, model in (estimators | {"Boosting": HistGradientBoostingClassifier()}).items():
        model.fit(X[:2000], y[:2000])
        seconds = time_call(model.fit, X, y)
        print(f"{name}: fit in {seconds:.2f} s, {model.score(X, y_clean):.4%} of the true labels")

    for name, model in estimators.items():
        tracemalloc.start()
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        table_size = X.memory_usage(deep=True).sum()
        tracemalloc.stop()
        print(model.rules_)
        print(f"{name}: peak of {peak / 1e6:.0f} MB, {peak / table_size:.2f}× the table")

    text = X.select_dtypes(exclude=["number", "bool"]).columns
    one_hot = make_column_transformer(
        (OneHotEncoder(), text), remainder="passthrough", sparse_threshold=0
    )
    tree = make_pipeline(one_hot, DecisionTreeClassifier(max_leaf_nodes=32))
    tree.fit(X[:20_000], y[:20_000])
    for name, model in (estimators | {"One-hot and tree": tree}).items():
        many = time_call(model.predict, X)
        one = time_call(model.predict, X[:1], repeats=200)
        print(f"{name}: predicts all rows in {many * 1e3:.0f} ms, and one in {one * 1e3:.2f} ms")


if __name__ == "__main__":
    main()
