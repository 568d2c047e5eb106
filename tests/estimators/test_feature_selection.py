"""The scikit-learn feature selector."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from evolvent.estimators import GeneticFeatureSelector


def test_selector_estimator_checks():
    check_estimator(GeneticFeatureSelector(LinearRegression(), cv=2, evaluations=2), on_skip=None)


@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error"])
def test_true_features_and_their_score(scoring):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 5)), columns=list("abcde"))
    y = 1000 * (X.b - X.e + rng.normal(0, 0.3, 200))
    options = {"cv": GroupKFold(2), "scoring": scoring}
    groups = np.arange(200) % 4
    selector = GeneticFeatureSelector(LinearRegression(), penalty=0.05, random_state=0, **options)
    assert selector.fit(X, y, groups).get_feature_names_out().tolist() == ["b", "e"]
    expected = cross_val_score(LinearRegression(), X[["b", "e"]], y, groups=groups, **options)
    assert selector.best_score_ == pytest.approx(expected.mean())


def test_invalid_penalty():
    with pytest.raises(ValueError, match="penalty must be a number from 0 to 1, not -1"):
        GeneticFeatureSelector(LinearRegression(), penalty=-1).fit(np.eye(9), np.arange(9))


def test_lazy_scikit_learn_import():
    program = "import sys, evolvent.estimators; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
