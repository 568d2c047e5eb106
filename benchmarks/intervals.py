"""The coverage of the rules' 95% intervals, with and without the correction for selection.

    python benchmarks/intervals.py simulated
    python benchmarks/intervals.py DIRECTORY [--held-out]

Each model learns from a few hundred rows. The truth is a large simulated table, or the other rows
of a real one. Those are a sample too, so there an interval is widened by their standard error.
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from tables import load_tables

from evolvent import gabil

TRAINING_SIZES = 300, 1000
TRUTH_SIZE = 30_000
SIMULATION_COUNT = 20
CLASSIFIERS = {"list": gabil.GabilClassifier(), "scorecard": gabil.ScorecardClassifier()}
REGRESSORS = {
    "regression": gabil.ScorecardRegressor(),
    "counts": gabil.ScorecardRegressor(loss="poisson"),
    "survival": gabil.ScorecardSurvivalAnalysis(),
}


def simulate_table(row_count: int, seed: int, kind: str) -> tuple[pd.DataFrame, Any]:
    """Return 15 columns, of which six have effects from strong to barely detectable."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 15))).add_prefix("x")
    effect = 0.7 * X.x0 + 0.4 * X.x1 + 0.2 * X.x2 + (X.x3 > 1) + 0.6 * (X.x4 > 0) * (X.x5 > 0)
    if kind == "regression":
        return X, effect + 2 * rng.normal(size=row_count)
    if kind == "counts":  # They are overdispersed.
        return X, pd.Series(rng.poisson(np.exp(effect / 2) * rng.gamma(2, 0.5, row_count)))
    if kind == "survival":
        lifetimes = rng.exponential(np.exp(-effect / 2))
        follow_up = rng.uniform(0, 2, row_count)
        durations = np.minimum(lifetimes, follow_up)
        return X, pd.DataFrame({"event": lifetimes <= follow_up, "duration": durations})
    return X, rng.random(row_count) < expit(effect - 1.5)


def fit_true_points(model, X: pd.DataFrame, y: pd.Series) -> np.ndarray | None:
    """Return the points that scikit-learn fits to the conditions of a scorecard."""
    predictor = model.compute_linear_predictor(X)
    if predictor is None:
        return None
    rules = zip(model.compute_rule_terms(X), model.iterate_rule_coverage(X), strict=True)
    design = np.column_stack([term.multipliers * rule.is_covered for term, rule in rules])
    poisson = PoissonRegressor(alpha=0, solver="newton-cholesky")
    if model.is_survival:  # The simulated hazard is constant in time, so events are Poisson counts.
        poisson.fit(design, y["event"] / y["duration"], y["duration"])
        return poisson.coef_ / predictor.link_scale
    if model.is_multiplicative:
        return poisson.fit(design, y).coef_
    if not model.classes:
        return LinearRegression().fit(design, y).coef_
    regression = LogisticRegression(alpha=0, solver="newton-cholesky")
    regression.fit(design, y == model.classes[model.positive])
    return regression.coef_[0] / predictor.link_scale


def check_intervals(estimator, X, y, size: int, seed: int, has_exact_truth: bool) -> Iterator[dict]:
    """Fit `estimator` to the first `size` rows, and yield a record for each of its intervals."""
    fitted = clone(estimator).set_params(random_state=seed).fit(X[:size], y[:size])
    if not fitted.rules_.size:
        return
    corrected = gabil.cross_validate(fitted, X[:size], y[:size], seed=seed).intervals
    plain = gabil.evaluate(fitted, X[:size], y[:size]).intervals
    truth = gabil.evaluate(fitted, X[size:], y[size:]).intervals
    # The variance of a difference of two samples, relative to that of the training sample.
    widening = np.sqrt(1 + corrected["rows"] / truth["rows"])

    def is_covered(intervals: pd.DataFrame) -> pd.Series:
        center = (intervals["rate_low"] + intervals["rate_high"]) / 2
        plain_radius = (plain["rate_high"] - plain["rate_low"]) / 2
        radius = intervals["rate_high"] - center + (widening - 1) * plain_radius
        return abs(truth["rate"] - center) <= radius + 1e-12

    rates = pd.DataFrame({"corrected": is_covered(corrected), "plain": is_covered(plain)})
    rates["width_ratio"] = corrected.eval("rate_high - rate_low") / plain.eval(
        "rate_high - rate_low"
    )
    is_selected = (corrected["rows"] < size) & (truth["rows"] > 0)
    for number, record in rates[is_selected].to_dict("index").items():
        yield {"statistic": "rate", **record}
        if number == corrected["rate"].idxmax():
            yield {"statistic": "highest rate", **record}
    points = fit_true_points(fitted.rules_, X[size:], y[size:])
    if points is not None and (has_exact_truth or len(X) >= 5 * size):
        for is_inside in (corrected["points_low"] <= points) & (points <= corrected["points_high"]):
            yield {"statistic": "points", "corrected": is_inside}


def iterate_problems(source: str, is_held_out: bool) -> Iterator[tuple]:
    """Yield a model's name, its estimator, `X`, `y`, the training size and a seed."""
    if source == "simulated":
        for name, estimator in (CLASSIFIERS | REGRESSORS).items():
            for seed in range(SIMULATION_COUNT):
                size = TRAINING_SIZES[seed % 2]
                table = simulate_table(size + TRUTH_SIZE, seed, name)
                yield name, estimator, *table, size, seed
        return
    for table in load_tables(source):
        if table.is_tuned == is_held_out:
            continue
        for seed, size in enumerate(TRAINING_SIZES):
            order = np.random.default_rng(seed).permutation(len(table.X))
            for name, estimator in CLASSIFIERS.items():
                X = table.X.iloc[order]
                yield name, estimator, X, table.y.iloc[order], min(size, len(X) // 2), seed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help='a directory of two-class tables, or "simulated"')
    parser.add_argument("--held-out", action="store_true", help="use the tables not tuned on")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    records = [
        {"model": name, **record}
        for name, *problem in iterate_problems(arguments.source, arguments.held_out)
        for record in check_intervals(*problem, arguments.source == "simulated")
    ]
    results = pd.DataFrame(records).set_index(["model", "statistic"]).astype(float)
    grouped = results.groupby(level=[0, 1])
    print(grouped.mean().round(3).assign(intervals=grouped.size()))


if __name__ == "__main__":
    main()
