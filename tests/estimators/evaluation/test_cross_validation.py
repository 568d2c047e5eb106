import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolvent.datasets.construction import make_dataset
from evolvent.estimators.evaluation import cross_validation
from evolvent.estimators.evaluation.splits import SplitPlan, assign_folds, split_rows
from evolvent.estimators.evaluation.summary import format_summary
from evolvent.gabil import GabilClassifier, cross_validate

pytestmark = pytest.mark.filterwarnings("ignore:Set aside")


def make_noise(row_count, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 4)), columns=[*"abcd"])
    return X, rng.integers(2, size=row_count)


def make_estimator(**parameters):
    return GabilClassifier(effort=0.2, random_state=0, **parameters)


def list_folds(X, y, weights=None, **options):
    data = make_dataset(X, y, weights, **options)
    plan = SplitPlan(data.clusters, data.time_axis)
    return list(split_rows(data, plan, 5, np.random.default_rng(0))[1])


def is_split(column, folds):
    """Return whether any value of `column` is on both sides of some fold."""
    return any(set(column[fold.train > 0]) & set(column[fold.test > 0]) for fold in folds)


def make_borrowers(name, seed=0):
    """Return ten rows for each of 60 borrowers, whose outcome is one coin toss."""
    rng = np.random.default_rng(seed)
    borrowers = np.repeat(range(60), 10)
    X = pd.DataFrame({name: rng.choice(9999, 60, replace=False)[borrowers]})
    return X.assign(score=rng.normal(size=600)), (rng.random(60) < 0.5)[borrowers]


def test_duplicates_with_different_identifiers_share_fold():
    X, y = make_noise(50)
    X = pd.concat([X] * 3, ignore_index=True).assign(id=range(150))
    assert not is_split(X["a"], list_folds(X, np.tile(y, 3)))


def test_natural_repeats_are_not_duplicates():
    towns = np.random.default_rng(0).integers(40, size=1000)
    few = pd.DataFrame(list(product("abcd", "xyz")) * 20, columns=["town", "size"])
    redundant = pd.DataFrame({"town": towns, "region": towns // 4}).map("t{}".format)
    for X in few, redundant:
        assert is_split(X["town"], list_folds(X, X["town"] < "t2"))
        assert cross_validate(make_estimator(), X, X["town"] < "c", seed=0).copies == 0


def test_frequency_table_is_split_by_observation():
    X = pd.DataFrame({"x": [*"aabb"]})
    counts = np.array([900, 100, 200, 800])
    folds = list_folds(X, [0, 1, 0, 1], counts, weight_type="frequency")
    assert sum(fold.test for fold in folds).tolist() == counts.tolist()
    estimator = make_estimator(weight_type="frequency")
    scores = cross_validate(estimator, X, [0, 1, 0, 1], sample_weight=counts, seed=0)
    assert (scores.accuracy, scores.standard_error) == pytest.approx((0.85, 0.008), abs=1e-4)


def test_relative_weights_never_split_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(4, size=(1000, 5)))
    y = rng.random(1000) < 0.3
    weights = 120 * rng.integers(1, 6, 1000)
    assert not is_split(np.arange(1000), list_folds(X, y, weights))
    scores = cross_validate(make_estimator(simplicity=0.2), X, y, sample_weight=weights, seed=0)
    assert scores.auc < 0.56


@pytest.mark.parametrize("seed", range(5))
def test_folds_are_stratified(seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(range(8), [50, 25, 20, 15, 10, 5, 5, 1]))
    counts = pd.crosstab(labels, assign_folds(np.arange(len(labels)), labels, 5, rng)).to_numpy()
    assert np.ptp(counts, axis=1).tolist() == [0] * 7 + [1]


def test_declared_groups_stay_together():
    X, y = make_noise(40)
    X = pd.concat([X] * 25, ignore_index=True).assign(pulse=make_noise(1000)[0]["a"])
    y = np.tile(y, 25)
    patients = np.tile(range(40), 25)
    for scores in (
        cross_validate(make_estimator(), X.assign(patient_id=patients), y, seed=0),
        cross_validate(make_estimator(), X.assign(who=patients), y, groups="who", seed=0),
        cross_validate(make_estimator(), X, y, groups=patients, seed=0),
    ):
        assert scores.grouped_by
        assert not scores.beats_baseline
        assert not scores.giveaways
        assert scores.standard_error > 0.05


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("as_key", [int, "b{}".format])
def test_possible_group_key_gets_both_estimates(seed, as_key):
    X, y = make_borrowers("borrower", seed)
    X["borrower"] = X["borrower"].map(as_key)
    scores = cross_validate(make_estimator(), X, y, seed=0)
    assert scores.grouped_by == ("borrower",)
    assert scores.auc < 0.7 < 0.8 < scores.alternative.auc
    assert "'borrower' that were seen in training: AUC" in format_summary(scores)[-1]


def test_likely_feature_leads_with_random_folds():
    rng = np.random.default_rng(0)
    products = rng.integers(40, size=3000)
    X = pd.DataFrame({"product": [f"p{i}" for i in products]})
    y = rng.random(3000) < np.where(products % 2, 0.85, 0.15)
    scores = cross_validate(make_estimator(), X, y, seed=0)
    assert scores.alternative.auc < 0.6 < 0.8 < scores.auc
    assert format_summary(scores)[-1].startswith("On new values of 'product': AUC")


def test_smooth_effect_is_no_group_key():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 80, 1000)})
    assert cross_validate(make_estimator(), X, X["age"].between(30, 55), seed=0).alternative is None


NAMES = st.sampled_from(
    ["customer", "email", "patient", "row", "key", "year", "dob", "order_number", "class_rank", "q"]
)


@settings(max_examples=8)
@given(st.lists(NAMES, min_size=5, max_size=5, unique=True), st.integers(0, 100))
def test_column_names_change_no_rule_or_estimate(names, seed):
    rng = np.random.default_rng(seed)
    X, y = make_borrowers("c0", seed)
    X["c2"] = rng.permutation(600)
    X["c3"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(300, size=600), "D")
    X["c4"] = np.arange(600)
    y = y & (X["c2"] > 100) | (X["c3"] > "2020-09-01") & (X["score"] > 0)
    results = []
    for table in X, X.set_axis(names, axis=1):
        estimator = make_estimator().fit(table, y)
        scores = cross_validate(estimator, table, y, folds=3, seed=0)
        results.append((estimator.predict_proba(table).tolist(), scores.auc, scores.rows))
    assert results[0] == results[1]


def test_crossed_identifiers_use_key_that_clusters_target():
    rng = np.random.default_rng(0)
    X = make_noise(600)[0]
    X = X.assign(doctor_id=rng.integers(25, size=600), patient_id=rng.integers(150, size=600))
    y = (rng.random(150) < 0.5)[X["patient_id"]]
    assert not is_split(X["patient_id"], list_folds(X, y))


def test_date_rules_are_tested_on_latest_rows():
    X = make_noise(300)[0].assign(day=pd.date_range("2024-01-01", periods=300))
    X = X.sample(frac=1, random_state=0)
    y = (X.index // 45) % 2 == 0
    scores = cross_validate(make_estimator().fit(X, y), X, y, seed=0)
    assert (scores.method, scores.ordered_by, scores.rows) == ("latest", "day", 60)
    assert scores.accuracy <= 0.5 < 0.9 < scores.alternative.accuracy
    assert cross_validate(make_estimator(), X, y, time=False).method == "cross-validation"
    assert cross_validate(make_estimator(), X, X["a"] > 0).method == "cross-validation"
    assert cross_validate(make_estimator(), X, X["a"] > 0, time="day").method == "latest"


def test_sparse_date_is_no_time_axis():
    X = make_noise(1000)[0].assign(renewed=pd.date_range("2020-01-01", periods=1000))
    X["renewed"] = X["renewed"].where(X["b"] > 1.2)
    y = (X["a"] > 0) & ~(X["renewed"] > "2020-06-01")
    scores = cross_validate(make_estimator(), X, y, seed=0)
    assert (scores.method, scores.rows) == ("cross-validation", 1000)


def test_latest_rows_of_one_class_support_no_estimate():
    X = make_noise(300)[0].assign(day=pd.date_range("2024-01-01", periods=300))
    scores = cross_validate(make_estimator(), X, X.index < 100, seed=0)
    assert (scores.method, scores.unused_time_axis) == ("cross-validation", "day")
    assert "later dates" in " ".join(format_summary(scores))
    with pytest.raises(ValueError, match="all of one class"):
        cross_validate(make_estimator(), X, X.index < 100, time="day")


def test_time_with_groups_tests_latest_rows_of_unseen_groups():
    X, y = make_noise(200)
    shops = np.tile(range(20), 10)
    days = pd.Series(np.repeat(range(10), 20))
    folds = list_folds(X, y, time=days, groups=shops)
    assert sum(fold.test for fold in folds).tolist() == (days >= 8).tolist()
    assert all(days[fold.train > 0].max() == 7 for fold in folds)
    assert not is_split(shops, folds)


def test_folds_reuse_exclusions_without_warning(monkeypatch):
    y = np.arange(12) > 5
    X = make_noise(12)[0].assign(n=range(12), a=y)
    estimator = make_estimator().fit(X, y)
    fold_features = []

    def fit_dataset(self, data, fit_dataset=GabilClassifier.fit_dataset):
        fold_features.append(list(data.features))
        return fit_dataset(self, data)

    monkeypatch.setattr(GabilClassifier, "fit_dataset", fit_dataset)
    with warnings.catch_warnings(action="error"):
        cross_validate(estimator, X, y, seed=0)
    assert fold_features == [[*"abcd"]] * 5


def test_scores_credit_nothing_that_model_lacks():
    X, _ = make_noise(400)
    y = X["a"] > 1
    empty = make_estimator().fit(X, np.arange(400) < 2)
    scores = cross_validate(empty, X, y, seed=0)
    assert (empty.rules_.size, scores.auc, scores.per_class["recall"][True]) == (0, 0.5, 0)
    never_positive = make_estimator(class_weight={True: 1e-6}).fit(X, y)
    scores = cross_validate(never_positive.set_params(class_weight=None), X, y, seed=0)
    assert scores.auc > 0.9
    assert scores.per_class["recall"][True] == 0


def test_fixed_rules_and_size_limits_hold_in_folds():
    X, _ = make_noise(300)
    X["kind"] = ["rare"] + ["common"] * 299
    y = np.where((X["a"] > 0) & (X["b"] > 0), "y", "n")
    text = "IF kind is rare THEN n IF a > 0 THEN y ELSE n"
    for fixed in GabilClassifier.from_rules(text), GabilClassifier.from_rules(text, X, y):
        assert cross_validate(fixed, X, y, seed=0).accuracy == pytest.approx(fixed.score(X, y))
    estimator = make_estimator().fit(X, y)
    small = cross_validate(estimator.at_most(1), X, y, seed=0)
    assert small.accuracy < 0.8 < 0.97 < cross_validate(estimator, X, y, seed=0).accuracy


def test_leakage_column_is_named():
    X, y = make_noise(200)
    X = X.assign(refund=np.where(y, X["a"] ** 2, np.nan), hint=y + X["b"] / 2)
    assert cross_validate(make_estimator(), X, y, seed=0).giveaways == ("refund",)


def test_front_losses_by_size_without_checkpoint(tmp_path):
    X = make_noise(200)[0].to_numpy()
    y = X[:, 0] > 0
    estimator = make_estimator(checkpoint=tmp_path / "run.npz").fit(X, y)
    (tmp_path / "run.npz").unlink()
    scores = cross_validate(estimator, X, y, seed=0)
    assert scores.by_size == pytest.approx({0: np.log(2), 1: scores.log_loss}, rel=0.02)
    assert scores.auc > 0.97
    assert not list(tmp_path.glob("*.npz"))


def test_large_table_has_one_fold(monkeypatch):
    monkeypatch.setattr(cross_validation, "MAX_ROWS_FOR_ALL_FOLDS", 99)
    monkeypatch.setattr(cross_validation, "MIN_COUNT_FOR_ONE_FOLD", 30)
    few_groups = cross_validate(make_estimator(), *make_noise(100), groups=np.arange(100) % 6)
    assert few_groups.method == "cross-validation"
    calls = []
    scores = cross_validate(make_estimator(), *make_noise(100), callback=lambda *a: calls.append(a))
    assert (scores.method, scores.rows, calls) == ("held-out", 20, [(1, 1)])
    assert "One part of the table was held out" in " ".join(format_summary(scores))


def test_class_of_one_row():
    X = make_noise(20)[0]
    y = [1] + [0] * 19
    estimator = make_estimator(positive=1, class_weight={1: 30}, simplicity=0)
    assert cross_validate(estimator, X, y, seed=0).confusion[1].tolist() == [1, 0]
    fixed = GabilClassifier.from_rules("IF a > 0 THEN 1 ELSE 0")
    assert cross_validate(fixed, X, y, seed=0).accuracy == fixed.score(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 10**9}, "at most 1,000"),
        ({"groups": "who"}, "groups= names 'who'"),
        ({"groups": [1, 2]}, "has 2 values"),
        ({"groups": [1] * 20}, "one group"),
        ({"time": ["soon"] * 20}, "is text"),
        ({"time": [3] * 20}, "only one value"),
    ],
)
def test_invalid_option_errors(options, message):
    with pytest.raises(ValueError, match=message):
        cross_validate(make_estimator(), *make_noise(20), **options)


def test_bare_model_error_names_evaluate():
    with pytest.raises(TypeError, match="use evaluate"):
        cross_validate(GabilClassifier.from_rules("ALWAYS 1").rules_, *make_noise(20))


def test_group_key_is_excluded_in_folds_with_few_groups():
    patients = np.repeat(range(21), 30)
    X = make_noise(630)[0].assign(patient_id=patients)
    X["a"] += 2 * (patients > 10)
    assert 0.75 < cross_validate(make_estimator(), X, patients > 10, seed=0).accuracy < 0.88
