"""What every estimator promises: scikit-learn's checks, private pickles, fold checkpoints."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator, estimator_checks_generator

from evolvent.estimators import OutlierWarning
from evolvent.gabil import GabilClassifier, ScorecardClassifier, ScorecardRegressor
from evolvent.gp import SymbolicRegressor

ESTIMATORS = pytest.mark.parametrize(
    "estimator",
    [
        GabilClassifier(effort=0.2, random_state=0),
        GabilClassifier.textbook(generations=15, random_state=0),
        ScorecardClassifier(effort=0.2, random_state=0),
        ScorecardRegressor(effort=0.2, random_state=0),
        SymbolicRegressor(population=10, generations=3, random_state=0),
    ],
    ids=["list", "textbook", "scorecard", "scorecard-regressor", "formula"],
)


def make_patients(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 90, 400),
            "surname": rng.choice([f"Surname{i}" for i in range(15)], 400),
            "diagnosis": rng.choice(["psychosis", "lymphoma", "asthma"], 400),
        }
    )
    return X, (X["age"] > 60 if is_classifier(estimator) else 3.0 * X["age"])


@ESTIMATORS
@pytest.mark.filterwarnings("ignore")
def test_check_estimator_with_frequency_weights(estimator):
    results = check_estimator(clone(estimator).set_params(weight_type="frequency"), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@ESTIMATORS
@pytest.mark.filterwarnings("ignore")
def test_weight_checks_with_relative_weights(estimator):
    """Only the equivalence of weights and repeated rows needs frequency weights."""
    for instance, check in estimator_checks_generator(clone(estimator)):
        if "weight" in check.func.__name__ and "equivalence" not in check.func.__name__:
            check(instance)


@ESTIMATORS
def test_pickle_holds_no_unused_value(estimator):
    X, y = make_patients(estimator)
    fitted = clone(estimator).fit(X, y)
    fitted = fitted.at_most(max(m.size for m in fitted.front_ if set(m.inputs) <= {"age"}))
    content = pickle.dumps(fitted)
    assert not any(word in content for word in (b"Surname", b"psychosis", b"lymphoma"))
    assert (pickle.loads(content).predict(X) == fitted.predict(X)).all()


@ESTIMATORS
def test_each_fold_has_own_checkpoint(estimator, tmp_path):
    X, y = make_patients(estimator)
    expected = cross_val_score(estimator, X, y, cv=2).tolist()
    saving = clone(estimator).set_params(checkpoint=tmp_path / "run.npz")
    for _ in "first run", "resumed run":
        assert cross_val_score(saving, X, y, cv=2, error_score="raise").tolist() == expected
    assert len(list(tmp_path.glob("run-*.npz"))) == 2


def test_lone_outlier_is_reported():
    X, y = make_patients(ScorecardRegressor())
    weights = np.r_[0, np.ones(399)]
    with pytest.warns(OutlierWarning, match="1 of 399 rows"):
        fitted = ScorecardRegressor(random_state=0).fit(X, y.mask(y.index == 7, 1e9), weights)
    assert fitted.outliers_.tolist() == [7]
    assert fitted.score(X, y) > 0.99


def test_rare_segment_is_no_outlier():
    X, y = make_patients(ScorecardRegressor())
    y = y.mask(X["age"] > 87, 1e6)
    with warnings.catch_warnings(action="error"):
        fitted = ScorecardRegressor(random_state=0).fit(X, y)
    assert fitted.outliers_.tolist() == []
    assert fitted.predict(X).mean() == pytest.approx(y.mean(), rel=0.02)


@pytest.mark.parametrize("labels", [[0, 1], ["no", "yes"]])
@pytest.mark.parametrize("offset", [-1, 1])
def test_monotonic_direction_ignores_class_frequencies(labels, offset):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.normal(size=1000)})
    y = np.array(labels)[(2 * X["income"] + offset > rng.logistic(size=1000)).astype(int)]
    extremes = pd.DataFrame({"income": [-2, 2]})
    for parameters in {"income": 1}, {"income": -1}:
        positive = None if parameters["income"] == 1 else labels[0]
        fitted = ScorecardClassifier(monotonic_cst=parameters, positive=positive, random_state=0)
        low, high = fitted.fit(X, y).predict_proba(extremes)[:, 1]
        assert high - low > 0.5
