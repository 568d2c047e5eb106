"""Random labels give no rule under any relative weights, and real signal survives them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from evolvent.datasets.construction import make_dataset
from evolvent.gabil import GabilClassifier, ScorecardClassifier, ScorecardRegressor
from evolvent.gabil.search.lists.learner import learn_list
from evolvent.gabil.search.significance import has_significant_association
from evolvent.gabil.settings import SearchConfig

pytestmark = pytest.mark.filterwarnings("ignore:The weights look like counts")

WEIGHT_SCHEMES = {
    "none": lambda rng, y: None,
    "integer": lambda rng, y: rng.integers(1, 6, len(y)),
    "survey": lambda rng, y: rng.choice([60, 120, 240, 1500], len(y), p=[0.4, 0.3, 0.25, 0.05]),
    "lognormal": lambda rng, y: rng.lognormal(0, 2, len(y)),
    "undersampled": lambda rng, y: np.where(y > 0, 1, 10),
    "one huge": lambda rng, y: np.append(np.ones(len(y) - 1), rng.choice([30, 10_000])),
    "few heavy": lambda rng, y: np.where(rng.random(len(y)) < 0.03, 8, 1),
}


def make_features(rng, row_count, is_continuous):
    X = pd.DataFrame(rng.choice(list("wxyz"), (row_count, 5)), columns=list("abcde"))
    if is_continuous:
        X[["a", "b", "c"]] = rng.normal(size=(row_count, 3))
    return X


def make_risk_table(rng, row_count):
    """Return a table with a base risk of 3%, and two rules of higher risk."""
    X = make_features(rng, row_count, is_continuous=True)
    risks = np.select([(X["a"] > 0.5) & (X["d"] == "w"), X["b"] > 1.3], [0.6, 0.3], 0.03)
    return X, rng.random(row_count) < risks


@pytest.mark.parametrize("estimator", [GabilClassifier, ScorecardClassifier, ScorecardRegressor])
def test_false_positive_rate_on_pure_noise(estimator):
    rng = np.random.default_rng(0)
    false_positives = []
    for scheme, draw_weights in WEIGHT_SCHEMES.items():
        for trial in range(8):
            row_count = (100, 500)[trial // 4]
            X = make_features(rng, row_count, is_continuous=trial % 2)
            y = rng.normal(size=row_count)
            if estimator is not ScorecardRegressor:
                y = y > rng.choice([0, 0.8])
            model = estimator(random_state=0).fit(X, y, draw_weights(rng, y))
            if model.rules_.n_conditions:
                false_positives.append((scheme, trial))
    assert len(false_positives) <= 1  # Of 56 fits.


def test_false_positive_rate_on_small_tables():
    rng = np.random.default_rng(0)
    false_positive_count = 0
    for trial in range(40):
        X = make_features(rng, 30, is_continuous=trial % 2)
        y = rng.permutation(30) < rng.choice([6, 15])
        false_positive_count += GabilClassifier(random_state=0).fit(X, y).rules_.n_conditions > 0
    assert false_positive_count <= 2


def test_false_positive_rate_on_heavy_tails():
    rng = np.random.default_rng(0)
    false_positive_count = 0
    for trial in range(30):
        X = make_features(rng, 200, is_continuous=trial % 2)
        y = rng.lognormal(0, 1.5, 200)
        false_positive_count += ScorecardRegressor(random_state=0).fit(X, y).rules_.n_conditions > 0
    assert false_positive_count <= 1


def test_association_matches_chi_square_test():
    rng = np.random.default_rng(0)
    decisions = []
    for _ in range(30):
        codes = rng.integers(3, size=300)
        y = np.where(rng.random(300) < 0.15, codes, rng.integers(3, size=300))
        X = pd.DataFrame({"colour": np.array(["red", "green", "blue"])[codes]})
        p_value = chi2_contingency(pd.crosstab(codes, y)).pvalue
        if not 0.0045 < p_value < 0.005:  # Pearson's statistic has n in place of n - 1.
            decisions.append(has_significant_association(make_dataset(X, y)))
            assert decisions[-1] == (p_value < 0.005)
    assert set(decisions) == {False, True}


def test_several_weak_effects_on_small_table():
    rng = np.random.default_rng(0)
    model_count = 0
    for _ in range(10):
        X = rng.normal(size=(200, 6))
        y = 0.45 * X[:, :5].sum(axis=1) + rng.logistic(size=200) > 0
        model_count += ScorecardClassifier(random_state=0).fit(X, y).rules_.n_conditions > 0
    assert model_count >= 9


def test_one_moderate_risk_factor_on_small_table():
    # Fisher's exact test gives p = 0.00006, and the other features are independent of the class.
    X = make_features(np.random.default_rng(0), 160, is_continuous=False)
    X["exposed"] = np.arange(160) < 40
    y = np.repeat([True, False, True, False], [18, 22, 15, 105])
    assert "exposed" in GabilClassifier(random_state=0).fit(X, y).rules_.columns


@pytest.mark.parametrize("estimator", [GabilClassifier, ScorecardClassifier, ScorecardRegressor])
def test_heavy_rows_as_single_observations(estimator):
    rng = np.random.default_rng(0)
    is_heavy = np.arange(1000) < 2
    X = pd.DataFrame({"segment": np.where(is_heavy, "rare", rng.choice(list("abc"), 1000))})
    y = is_heavy | (rng.random(1000) < 0.3)
    if estimator is ScorecardRegressor:
        y = np.where(is_heavy, 1.5, rng.normal(size=1000))
    weights = np.where(is_heavy, 20, 1)
    assert estimator(random_state=0).fit(X, y, weights).rules_.n_conditions == 0
    counted = estimator(random_state=0, weight_type="frequency").fit(X, y, weights)
    assert counted.rules_.n_conditions > 0


@pytest.mark.parametrize("estimator", [GabilClassifier, ScorecardClassifier])
@pytest.mark.parametrize("seed", range(3))
def test_undersampling_weights_same_rules_and_true_rates(estimator, seed):
    rng = np.random.default_rng(seed)
    X, y = make_risk_table(rng, 5000)
    is_kept = y | (rng.random(len(y)) < 0.1)
    weights = np.where(y[is_kept], 1, 10)
    unweighted = estimator(random_state=0).fit(X[is_kept], y[is_kept])
    weighted = estimator(random_state=0).fit(X[is_kept], y[is_kept], weights)
    assert set(weighted.rules_.columns) >= {"a", "b", "d"}
    assert weighted.rules_.n_conditions == unweighted.rules_.n_conditions
    assert weighted.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.015)


@pytest.mark.parametrize("name", ["c", "e"])
def test_large_design_effect_of_unused_feature(name):
    X, y = make_risk_table(np.random.default_rng(0), 3000)
    data = make_dataset(X[["c", "a", "b", "d", "e"]], y)
    config = SearchConfig(positive=1)
    expected = learn_list(data, config, None, 1, {"seed": 0}).front[-1]
    grouped = replace(data, design_effects={name: 1000.0})
    model = learn_list(grouped, config, None, 1, {"seed": 0}).front[-1]
    assert {"a", "b", "d"} <= set(model.columns) - {name}
    assert model.training_scores == pytest.approx(expected.training_scores, rel=0.01)
