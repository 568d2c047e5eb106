"""Time commands end to end, each against a baseline Python program.

python benchmarks/commands.py [start] [first] [large]
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from scipy.special import expit

from evolvent.datasets import loans

IMPORTS = "import pandas, sklearn.tree, numba"
LEARN = "learn loans.csv --target repaid"
COMMANDS = [
    "--help",
    f"{LEARN} --model loans.json",
    f"{LEARN} --scorecard",
    "learn payments.csv --target payment",
    f"{LEARN} --report loans.html",
    "predict loans.json loans.csv",
    "score loans.json loans.csv",
    "show loans.json --format sql",
]
READ = """
import joblib, pandas
from sklearn import ensemble, metrics
X = pandas.read_csv("large.csv", dtype={f"c{i}": "category" for i in range(8)})
y = X.pop("y") == "yes"
"""
BOOST = f"""{READ}
model = ensemble.HistGradientBoostingClassifier(max_depth=4, learning_rate=0.06, random_state=0)
y_score = model.fit(X[:800_000], y[:800_000]).predict_proba(X[800_000:])[:, 1]
metrics.roc_auc_score(y[800_000:], y_score)
joblib.dump(model.fit(X, y), "boosting")
"""
SCORE = f"""{READ}
y_score = joblib.load("boosting").predict_proba(X)[:, 1]
metrics.roc_auc_score(y, y_score), metrics.log_loss(y, y_score)
metrics.confusion_matrix(y, y_score > 0.5)
"""


def measure_seconds(arguments, repeats=1, **environment):
    """Return the minimum wall time of `repeats` runs of Python with `arguments`."""
    times = []
    for _ in range(repeats):
        command = [sys.executable, *arguments]
        start = time.perf_counter()
        subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
        times.append(time.perf_counter() - start)
    return min(times)


def compare_commands(name, program, commands, repeats=1, is_cache_empty=False):
    """Print a table of the times of `commands`, and their ratios to that of `program`."""
    baseline = measure_seconds(["-c", program], 3 if program == IMPORTS else 1)
    print("\n| Command | Seconds | Ratio |\n| --- | --- | --- |")
    print(f"| {name} | {baseline:.2f} | 1 |")
    for command in commands:
        cache = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=".")} if is_cache_empty else {}
        elapsed = measure_seconds(["-m", "evolvent.cli", *command.split()], repeats, **cache)
        print(f"| `{command}` | {elapsed:.2f} | {elapsed / baseline:.2f} |", flush=True)


def write_large_table(row_count=10**6):
    """Write twelve numeric features, eight categorical features and a noisy binary target."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(row_count, 12)).round(3)).add_prefix("x")
    X = X.join(pd.DataFrame(rng.choice([*"abcdef"], (row_count, 8))).add_prefix("c"))
    probability = expit(-2.5 + X.x0 + 1.5 * (X.x1 > 1) + 2 * ((X.c0 == "a") & (X.x2 < 0)))
    y = np.where(rng.random(row_count) < probability, "yes", "no")
    X.assign(y=y).to_csv("large.csv", index=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=["start", "first", "large"])
    parts = parser.parse_args().parts or ["start"]
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        X, y = loans()
        X.assign(repaid=y).to_csv("loans.csv", index=False)
        X.assign(payment=X["amount"] / X["months"]).to_csv("payments.csv", index=False)
        if "start" in parts:
            compare_commands(f"`{IMPORTS}`", IMPORTS, COMMANDS, repeats=3)
        if "first" in parts:
            compare_commands(
                f"`{IMPORTS}`", IMPORTS, [LEARN, f"{LEARN} --scorecard"], is_cache_empty=True
            )
        if "large" in parts:
            write_large_table()
            learn = "learn large.csv --target y"
            compare_commands(
                "Boosting", BOOST, [f"{learn} --model large.json", f"{learn} --scorecard"]
            )
            compare_commands("Boosting", SCORE, ["score large.json large.csv"])


if __name__ == "__main__":
    main()
