"""Textbook GABIL on the twelve nDmC concepts, with and without its two extra operators.

    python benchmarks/ndmc.py --seeds 3

It learns batch-incrementally from all 256 examples in a random order. The accuracy is
prequential: each prediction precedes its label. The baseline predicts the majority class so far.
"""

import argparse
import itertools

import numpy as np
import pandas as pd

from evolvent.datasets import ndmc
from evolvent.gabil import Textbook, batch_incremental

VARIANTS = {
    "Neither operator": {"add_alternative": 0, "drop_condition": 0},
    "Both": {},
    "Both, under evolved bits": {"adaptive": True},
}


def measure_accuracies(disjuncts, conjuncts, seed):
    """Return the prequential accuracy of the baseline and of each variant on one concept."""
    X, y = ndmc(disjuncts, conjuncts)
    order = np.random.default_rng(seed).permutation(len(y))
    X = X.iloc[order]
    y = y.to_numpy()[order]
    majority_class = np.cumsum(y)[:-1] > np.arange(1, len(y)) / 2
    scores = {"Majority": np.mean(majority_class == y[1:])}
    for name, variant in VARIANTS.items():
        run = batch_incremental(X, y, Textbook(p=200, generations=50, **variant), seed)
        scores[name] = run.history["right"].mean()
    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    scores = pd.DataFrame(
        {
            f"{n}D{m}C": pd.DataFrame([measure_accuracies(n, m, seed) for seed in seeds]).mean()
            for n, m in itertools.product(range(1, 5), range(1, 4))
        }
    ).T
    scores.loc["Mean"] = scores.mean()
    print("| Concept |", " | ".join(scores.columns), "|\n| --- |" + " ---: |" * scores.shape[1])
    for concept, row in scores.iterrows():
        print(f"| {concept} |", " | ".join(f"{score:.1%}" for score in row), "|")


if __name__ == "__main__":
    main()
