"""Score the scorecards for counts, amounts and time to event, beside boosting.

    python benchmarks/counts_and_survival.py counts DIRECTORY --seeds 0 1 2

Each CSV file of the directory is split into five folds. It has a column ``target``, or for the task
``survival`` the columns ``event`` and ``duration``. Times are CPU seconds on one thread, after a
warm-up. Boosting is scikit-learn's, or for survival XGBoost's, and runs with the first seed only.
The first, third and so on of the tables, in order of name, are the half that was tuned on.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import d2_tweedie_score, r2_score
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from evolvent.estimators.metrics.sample import WeightedSample
from evolvent.estimators.metrics.survival import compute_concordance
from evolvent.gabil import ScorecardRegressor, ScorecardSurvivalAnalysis

MIN_RELATIVE_PREDICTION = 0.01
"""For Poisson D², predictions are raised to this fraction of the training mean."""


def load_table(path, task):
    X = pd.read_csv(path, keep_default_na=False, na_values=[""])
    names = ["event", "duration"] if task == "survival" else "target"
    y = X[names]
    X = X.drop(columns=names)
    text_names = X.select_dtypes(exclude=["number", "bool"]).columns
    return X.astype(dict.fromkeys(text_names, "category")), y


def fit_scorecard(task, X, y, seed):
    estimator_type = ScorecardSurvivalAnalysis if task == "survival" else ScorecardRegressor
    return estimator_type(random_state=seed).fit(X, y)


def fit_boosting(task, X, y, seed):
    if task == "amounts":
        return HistGradientBoostingRegressor(random_state=seed).fit(X, y)
    options = {"max_depth": 4, "learning_rate": 0.06, "random_state": seed}
    if task == "counts":
        return HistGradientBoostingRegressor("poisson", early_stopping=True, **options).fit(X, y)
    from xgboost import XGBRegressor

    # XGBoost reads a negative duration as censored, so none may be 0.
    signed_durations = (y["duration"] + 1) * np.where(y["event"], 1, -1)
    model = XGBRegressor(objective="survival:cox", enable_categorical=True, n_jobs=1, **options)
    return model.fit(X, signed_durations)


def compute_score(task, y_train, y_test, y_pred):
    if task == "amounts":
        return max(r2_score(y_test, y_pred), 0)
    if task == "counts":
        y_pred = np.maximum(y_pred, MIN_RELATIVE_PREDICTION * y_train.mean())
        return d2_tweedie_score(y_test, y_pred, power=1)
    sample = WeightedSample(y_test["event"].to_numpy(), np.ones(len(y_test)))
    return compute_concordance(sample, y_test["duration"].to_numpy(), y_pred)[0]


def measure_learner(fit, task, X, y, seeds):
    """Return the mean score, fit time and size over the folds and `seeds`."""
    records = []
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        for seed in seeds:
            start = time.process_time()
            model = fit(task, X.iloc[train], y.iloc[train], seed)
            record = {"seconds": time.process_time() - start}
            y_pred = model.predict(X.iloc[test])
            record["score"] = compute_score(task, y.iloc[train], y.iloc[test], y_pred)
            if fit is fit_scorecard:
                record["conditions"] = model.rules_.n_conditions
                record["multiplicative"] = model.rules_.is_multiplicative
            records.append(record)
    return pd.DataFrame(records).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", choices=["counts", "amounts", "survival"])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], metavar="SEED")
    options = parser.parse_args()
    task = options.task

    tables = {path.stem: load_table(path, task) for path in sorted(options.directory.glob("*.csv"))}
    if not tables:
        raise SystemExit(f"There are no CSV files in {options.directory}.")
    rows = {}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for fit in fit_scorecard, fit_boosting:
            fit(task, *next(iter(tables.values())), 0)
        for name, (X, y) in tables.items():
            scorecard = measure_learner(fit_scorecard, task, X, y, options.seeds)
            boosting = measure_learner(fit_boosting, task, X, y, options.seeds[:1])
            rows[name] = pd.concat([scorecard, boosting.add_prefix("boosting ")])
    scores = pd.DataFrame(rows).T
    print(scores.round(3).to_string())
    for name, part in ("All", scores), ("Tuned", scores[::2]), ("Held-out", scores[1::2]):
        speed = np.exp(np.log(part["boosting seconds"] / part["seconds"]).mean())
        means = ", ".join(f"{key} {value:.4g}" for key, value in part.mean().items())
        print(f"\n{name} tables: {means}. Geometric mean speed: {speed:.2f}× boosting's.")


if __name__ == "__main__":
    main()
