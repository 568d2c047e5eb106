"""Exact recovery of noise-free concepts by the rule list learner, over several seeds.

    python benchmarks/concepts.py --seeds 10
    python benchmarks/concepts.py --seeds 1 --only mux70
    python benchmarks/concepts.py --seeds 1 --only mux135 --generations 5

An enumerated concept is tested on its training rows, and a sampled one on 50,000 new rows.
"""

import argparse
import time

import numpy as np

from evolvent import datasets
from evolvent.gabil import GabilClassifier


def make_enumerated_split(X, y):
    """Return a function from a seed to the same rows for training and testing."""
    return lambda seed: (X, y, X, y)


def make_sampled_split(concept, *settings, rows):
    """Return a function from a seed to `rows` training rows and 50,000 test rows."""

    def split(seed):
        X, y = concept(*settings, rows=rows + 50_000, seed=seed)
        return X[:rows], y[:rows], X[rows:], y[rows:]

    return split


CONCEPTS = {  # The effort, and the function that returns the training and test rows.
    "monk1": (1, make_enumerated_split(*datasets.monks(1))),
    "tic-tac-toe": (1, make_enumerated_split(*datasets.tic_tac_toe())),
    "mux11": (1, make_enumerated_split(*datasets.multiplexer(3))),
    "parity3-of-30": (1, make_sampled_split(datasets.parity, 3, 30, rows=1_000)),
    "mux37": (1, make_sampled_split(datasets.multiplexer, 5, rows=10_000)),
    "mux70": (4, make_sampled_split(datasets.multiplexer, 6, rows=50_000)),
    "mux135": (12, make_sampled_split(datasets.multiplexer, 7, rows=200_000)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=CONCEPTS, default=list(CONCEPTS)[:5])
    parser.add_argument("--generations", type=int, help="by default, until progress stalls")
    options = parser.parse_args()
    ga_options = {"generations": options.generations} if options.generations else None
    GabilClassifier().fit(*datasets.play_tennis())  # Load the kernels.
    print("| Concept | Rows | Effort | Exact | Worst accuracy | Conditions | Seconds |")
    print("| --- |" + " ---: |" * 6)
    for name in options.only:
        effort, split = CONCEPTS[name]
        runs = []
        for seed in range(options.seeds):
            X, y, X_test, y_test = split(seed)
            start = time.perf_counter()
            model = GabilClassifier(
                effort=effort, ga_options=ga_options, n_jobs=-1, random_state=seed
            )
            model.fit(X, y)
            seconds = time.perf_counter() - start
            runs.append((model.score(X_test, y_test), model.rules_.n_conditions, seconds))
        accuracy, conditions, seconds = np.transpose(runs)
        print(
            f"| {name} | {len(X):,} | {effort} | {sum(accuracy == 1)} of {len(runs)} "
            f"| {accuracy.min():.2%} | {conditions.mean():.0f} | {seconds.mean():.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
