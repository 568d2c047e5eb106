"""Score rule learners and their peers on a directory of tables.

    python benchmarks/rules.py DIRECTORY --learners list card jrip --seeds 0 1 2 --csv scores.csv

tables.py describes the directory and the splits, and learners.py the learners. Each runs on one
thread, after a warm-up. The first, third and so on of the tables, in order of name, are the half
on which Evolvent's defaults were tuned.
"""

import argparse
import sys
import warnings
from contextlib import ExitStack

import numpy as np
import pandas as pd
from jrip import start_jrip
from learners import LEARNERS
from tables import load_tables
from threadpoolctl import threadpool_limits

JVM_WARM_UP = 20
LARGE_ROWS = 2_000


def measure_learners(tables, learners, seeds):
    """Return a row for each table and learner, with the means over its splits and the seeds."""
    records = []
    with ExitStack() as stack:
        scorers = LEARNERS | (
            {"jrip": stack.enter_context(start_jrip())} if "jrip" in learners else {}
        )
        smallest = next(min(tables, key=lambda table: table.X.size).iterate_folds())
        for learner in learners:
            for seed in range(JVM_WARM_UP if learner == "jrip" and len(tables) > 1 else 1):
                scorers[learner](*smallest, seed)
        for table in tables:
            print(table.name, end=" ", file=sys.stderr, flush=True)
            description = {"table": table.name, "rows": len(table.y), "tuned": table.is_tuned}
            records += [
                description | {"learner": learner} | scorers[learner](*fold, seed)
                for learner in learners
                for seed in seeds
                for fold in table.iterate_folds()
            ]
    print(file=sys.stderr)
    return pd.DataFrame(records).groupby(["learner", "table"], sort=False).mean().astype(float)


def compute_geometric_mean(values):
    return float(np.exp(np.log(values).mean()))


def print_report(scores):
    """Print each learner's means over the tables, and the first learner beside each other one."""
    for name, part in [
        ("All", scores),
        *scores.groupby(scores.tuned.map({1: "Tuned", 0: "Other"})),
    ]:
        means = part.drop(columns=["rows", "tuned"]).groupby("learner", sort=False).mean()
        print(f"\n{name} tables\n{means.round(4).to_string()}")
    first, *others = scores.index.unique("learner")
    metric = next(
        name
        for name in ("r2", "auc", "accuracy")
        if name in scores and scores[name].notna().mean() > 0.5
    )
    first_scores = scores.loc[first]
    print(f"\n{first} beside each peer. Ratios are geometric means, and no rule counts as 1.")
    for name in others:
        peer = scores.loc[name]
        gain = (first_scores[metric] - peer[metric]).dropna().round(9)
        speed = peer.seconds / first_scores.seconds
        sizes = first_scores.conditions.clip(lower=1) / peer.conditions.clip(lower=1)
        size_ratio = compute_geometric_mean(sizes)
        large_speed = compute_geometric_mean(speed[first_scores.rows >= LARGE_ROWS])
        print(
            f"- {name}: {metric} {gain.mean():+.4f} ({(gain > 0).sum()} wins, {(gain < 0).sum()} "
            f"losses, the worst {gain.min():+.3f} on {gain.idxmin()}), "
            f"{size_ratio:.2f}× the conditions, {compute_geometric_mean(speed):.1f}× the speed "
            f"({large_speed:.1f}× from {LARGE_ROWS:,} rows)"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], metavar="SEED")
    parser.add_argument(
        "--learners", nargs="+", choices=[*LEARNERS, "jrip"], default=["list", "card"]
    )
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="by default, all")
    parser.add_argument("--csv", metavar="OUT", help="save a row for each table and learner")
    options = parser.parse_args()

    tables = list(load_tables(options.directory, options.tables))
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        scores = measure_learners(tables, options.learners, options.seeds)
    if options.csv:
        scores.to_csv(options.csv)
    print_report(scores)


if __name__ == "__main__":
    main()
