import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest, ks_2samp
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, recall_score, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evolvent.datasets.construction import make_dataset
from evolvent.estimators.evaluation.intervals import (
    FoldOptimism,
    Optimism,
    compute_intervals,
    measure_optimism,
)
from evolvent.gabil import (
    GabilClassifier,
    ScorecardClassifier,
    ScorecardRegressor,
    compute_psi,
    cross_validate,
    evaluate,
    measure_stability,
    parse_rules,
)

NO_OPTIMISM = [FoldOptimism(Optimism(0, 1e12), Optimism(0, 1e12))]


def make_table(row_count=600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=["a", "b", "noise"])
    X["region"] = rng.choice(["north", "south"], row_count)
    return X, rng.random(row_count) < expit(1.5 * X["a"] + 2 * (X["b"] > 0.5) - 2)


def make_list():
    return GabilClassifier(effort=0.2, random_state=0)


@pytest.fixture(scope="module")
def scorecard():
    return ScorecardClassifier(effort=0.2, random_state=0).fit(*make_table())


def test_ranking_against_scipy(scorecard):
    X, y = make_table(seed=1)
    scores = evaluate(scorecard, X, y)
    risks = scorecard.rules_.predict_rates(X)[:, 1]
    assert scores.ks == pytest.approx(ks_2samp(risks[y], risks[~y]).statistic)
    assert scores.gini == pytest.approx(2 * roc_auc_score(y, risks) - 1)
    area = np.trapezoid(scores.roc["true_positive_rate"], scores.roc["false_positive_rate"])
    assert area == pytest.approx(scores.auc, abs=0.002)
    json.dumps(scores.to_dict(), allow_nan=False)


def test_score_bands(scorecard):
    X, y = make_table(seed=1)
    risks = scorecard.rules_.predict_rates(X)[:, 1]
    bands = evaluate(scorecard, X, y).bands
    assert bands["rows"].sum() == len(X) and bands["low"].is_monotonic_decreasing
    for band in bands.itertuples():
        assert band.observed == pytest.approx(y[(risks >= band.low) & (risks <= band.high)].mean())
        assert band.captured == pytest.approx(y[risks >= band.low].sum() / y.sum())


def test_subgroups_against_scikit_learn(scorecard):
    X, y = make_table(seed=1)
    weights = np.arange(len(X)) % 3
    subgroups = evaluate(scorecard, X, y, sample_weight=weights, by="region").subgroups
    for region, row in subgroups.iterrows():
        mask = X["region"] == region
        options = {"sample_weight": weights[mask]}
        risks = scorecard.rules_.predict_rates(X[mask])[:, 1]
        assert row["auc"] == pytest.approx(roc_auc_score(y[mask], risks, **options))
        assert row["recall"] == pytest.approx(
            recall_score(y[mask], scorecard.predict(X[mask]), **options)
        )
        assert row["observed"] == pytest.approx(np.average(y[mask], weights=weights[mask]))


def test_numeric_and_missing_subgroups():
    X, y = make_table(101)
    ages = [*range(1, 101), None]
    subgroups = cross_validate(make_list(), X, y, by=ages, folds=2, seed=0).subgroups
    expected = {"<= 25": 25, "(25, 50]": 25, "(50, 75]": 25, "> 75": 25, "(missing)": 1}
    assert subgroups["rows"].to_dict() == expected
    with pytest.raises(ValueError, match="by= has 101 values"):
        cross_validate(make_list(), X, y, by=[f"name {i}" for i in range(101)])


def test_wilson_interval_on_test_rows():
    X = pd.DataFrame({"x": range(100)})
    y = (X["x"] < 12) | (X["x"] % 3 == 0) & (X["x"] < 80)
    rules = GabilClassifier.from_rules("IF x < 12 THEN True ELSE False", X, y)
    for row in evaluate(rules, X, y).intervals.itertuples():
        test = binomtest(round(row.rate * row.rows), round(row.rows))
        expected = test.proportion_ci(method="wilson")
        assert (row.rate_low, row.rate_high) == pytest.approx(tuple(expected), abs=0.03)


def test_points_interval_against_logistic_regression():
    X, y = make_table(4000)
    X["a"] = X["a"].abs()
    text = """IF a > 1 +0.1
        IF b > 0.5 +2
        Odds of True to False are even at a total of 2, and double every 1 point."""
    model = ScorecardClassifier.from_rules(text, X, y).rules_
    design = np.column_stack([rule.is_covered for rule in model.iterate_rule_coverage(X)])
    reference = LogisticRegression(alpha=0).fit(design, y)
    variances = reference.predict_proba(design).prod(axis=1)
    design = np.column_stack([design, np.ones(len(X))])
    errors = np.sqrt(np.linalg.inv(design.T * variances @ design).diagonal()[:-1])
    intervals = compute_intervals(model, make_dataset(X, y), NO_OPTIMISM)
    for name, z in ("points_low", -1.96), ("points_high", 1.96):
        expected = (reference.coef_[0] + z * errors) * model.pdo / np.log(2)
        assert intervals[name].tolist() == pytest.approx(expected, abs=0.05 * model.pdo)


def test_optimism_of_rule_that_fails_on_new_rows():
    X = pd.DataFrame({"x": range(200)})
    y = pd.Series(np.where(X["x"] < 40, X["x"] % 4 > 0, X["x"] % 4 == 0))
    rules = GabilClassifier.from_rules("IF x < 40 THEN True ELSE False", X, y).rules_
    train = make_dataset(X, y, keep="x")
    confirmed, refuted = (
        compute_intervals(rules, train, [measure_optimism(rules, train, test)] * 5).loc[1]
        for test in (train, make_dataset(X, X["x"] % 4 == 0, keep="x"))
    )
    assert refuted["rate_low"] < confirmed["rate_low"] - 0.1
    assert refuted["rate_high"] == confirmed["rate_high"]


def test_regression_intervals_in_target_units():
    X, _ = make_table()
    y = 500 * (X["b"] > 0) + np.random.default_rng(1).normal(0, 100, len(X))
    scores = cross_validate(ScorecardRegressor(effort=0.2, random_state=0), X, y, seed=0)
    row = scores.intervals.iloc[0]
    low, high = sorted(abs(row[["points_low", "points_high"]]))
    assert 450 < low < 500 < high < 550


def test_splitter_against_cross_val_predict():
    X, y = make_table(300)
    expected = accuracy_score(y, cross_val_predict(make_list(), X, y, cv=KFold(3)))
    splits = list(KFold(3).split(X))
    once = cross_validate(make_list(), X, y, folds=KFold(3))
    twice = cross_validate(make_list(), X, y, folds=splits * 2)
    assert once.accuracy == pytest.approx(expected) == twice.accuracy
    assert (twice.rows, twice.auc_error) == pytest.approx((300, once.auc_error))


@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_splitter_with_groups_and_zero_weights():
    X, y = make_table(200)
    groups = np.arange(200) % 50
    assert cross_validate(make_list(), X, y, groups=groups, folds=GroupKFold(2)).grouped_by
    with pytest.warns(UserWarning, match="both sides"):
        assert not cross_validate(make_list(), X, y, groups=groups, folds=KFold(2)).grouped_by
    splitter = PredefinedSplit([-1] * 150 + [0] * 50)
    weights = np.arange(200) < 180
    assert cross_validate(make_list(), X, y, sample_weight=weights, folds=splitter).rows == 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": []}, "no splits"),
        ({"folds": [([0, 1], [1])]}, "share none"),
        ({"folds": [([0], [999])]}, "indices of the rows"),
        ({"folds": KFold(2), "time": "a"}, "must be a number"),
        ({"folds": "five"}, "at least 2"),
    ],
)
def test_invalid_splits(options, message):
    with pytest.raises(ValueError, match=message):
        cross_validate(make_list(), *make_table(50), **options)


def test_pipeline_that_drops_subgroup_column():
    X, y = make_table()
    scaler = make_column_transformer((StandardScaler(), ["a", "b"]))
    pipeline = make_pipeline(scaler, make_list()).fit(X, y)
    scores = evaluate(pipeline, X, y, by="region")
    assert scores.accuracy == pytest.approx(pipeline.score(X, y))
    assert scores.subgroups.index.tolist() == ["north", "south"]
    assert compute_psi(pipeline, X).max() == pytest.approx(0)


def test_psi_worked_example():
    X = pd.DataFrame({"color": ["red"] * 50 + ["blue"] * 50})
    rules = GabilClassifier.from_rules("IF color is red THEN 1 ELSE 0", X, [1, 1, 0, 0] * 25)
    expected = 0.3 * np.log(0.8 / 0.5) - 0.3 * np.log(0.2 / 0.5)
    new_table = pd.DataFrame({"color": ["red"] * 80 + ["blue"] * 20})
    assert compute_psi(rules, new_table).to_dict() == pytest.approx({"color": expected})
    weights = np.where(X["color"] == "red", 4, 1)
    assert compute_psi(rules.rules_, X, sample_weight=weights)["color"] == pytest.approx(expected)
    with pytest.raises(ValueError, match="no histograms"):
        compute_psi(parse_rules("IF color is red THEN 1 ELSE 0"), X)


def test_shift_of_one_feature(scorecard):
    X, y = make_table(seed=1)
    assert not evaluate(scorecard, X, y).psi["has_shifted"].any()
    psi = evaluate(scorecard, X.assign(a=X["a"] - 0.5), y).psi
    assert psi.index[psi["has_shifted"]].tolist() == ["a"]


def test_stability_of_signal_and_noise():
    X, _ = make_table(400)
    y = (X["a"] > 0.3) ^ (np.random.default_rng(1).random(400) < 0.1)
    stability = measure_stability(make_list(), X, y, resamples=5, seed=0)
    assert stability.features.loc["a"].tolist() == [1, True]
    assert stability.features.loc["noise", "frequency"] < 0.5
    assert stability.rules["frequency"].tolist() == [1]
    assert "100%  a" in str(stability)


def test_disagreement_and_whole_groups(monkeypatch):
    fits = []

    def fit_and_record(self, data, fit=GabilClassifier.fit_dataset):
        fits.append((fit(self, data), data.source_indices))
        return self

    monkeypatch.setattr(GabilClassifier, "fit_dataset", fit_and_record)
    X, y = make_table(300)
    groups = np.arange(300) // 3
    stability = measure_stability(make_list(), X, y, groups=groups, resamples=4, seed=0)
    predictions = np.array([estimator.predict(X) for estimator, _ in fits[1:]])
    pairwise = (predictions[:, np.newaxis] != predictions).mean(axis=2)
    assert 0 < stability.disagreement == pytest.approx(pairwise.sum() / (4 * 3))
    assert all(set(np.bincount(groups[indices])) == {0, 3} for _, indices in fits[1:])
