"""Evolvent's rule learners and their peers, each as a function from a split and a seed to scores.

Peers that need numbers get one-hot columns and medians for missing values, outside their time.
Times are CPU times.
"""

import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, metrics, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evolvent import gabil


def score_estimator(model, X_train, y_train, X_test, y_test, size=None):
    """Fit and score an estimator. `size` counts a fitted one's conditions."""
    start = time.process_time()
    model.fit(X_train, y_train)
    scores = {"seconds": time.process_time() - start, "conditions": size(model) if size else np.nan}
    y_pred = np.ravel(model.predict(X_test))
    if y_test.dtype != "category":
        r2 = metrics.r2_score(y_test, y_pred)
        return scores | {"r2": max(r2, 0), "below 0": r2 < 0}
    scores["accuracy"] = np.mean(y_pred == y_test.to_numpy())
    if list(y_test.cat.categories) == ["no", "yes"]:
        y_score = model.predict_proba(X_test)[:, 1].clip(1e-15, 1 - 1e-15)
        is_positive = y_test == "yes"
        scores["auc"] = metrics.roc_auc_score(is_positive, y_score)
        scores["log loss"] = metrics.log_loss(is_positive, y_score)
        scores["balanced accuracy"] = metrics.balanced_accuracy_score(y_test, y_pred)
        scores["no rule"] = scores["conditions"] == 0
    return scores


def make_scorer(classifier, regressor=None, **parameters):
    def score(X_train, y_train, X_test, y_test, seed):
        make = classifier if y_train.dtype == "category" else regressor
        model = make(random_state=seed, **parameters)
        return score_estimator(
            model, X_train, y_train, X_test, y_test, lambda m: m.rules_.n_conditions
        )

    return score


def make_peer_scorer(classifier, regressor=None, size=None, raw=False):
    def score(X_train, y_train, X_test, y_test, seed):
        model = (classifier if y_train.dtype == "category" else regressor)(random_state=seed)
        if not raw:
            X_train, X_test = (pd.get_dummies(X).astype(float) for X in (X_train, X_test))
            fill = X_train.median().fillna(0)
            X_train, X_test = (X.fillna(fill).to_numpy() for X in (X_train, X_test))
        return score_estimator(model, X_train, y_train, X_test, y_test, size)

    return score


def import_lazily(module, name, **parameters):
    """Wait to import a peer until it is used, since not everyone has them all."""
    return lambda **seed: getattr(__import__(module, fromlist=[name]), name)(**parameters, **seed)


def standardize_inputs(estimator):
    return lambda random_state: make_pipeline(StandardScaler(), estimator)


def count_rulefit_conditions(model):
    rules = model._get_rules()
    return sum(1 + rule.count(" and ") for rule in rules.rule[rules.coef != 0])


class FasterRisk:
    """FasterRisk with ten conditions, on thresholds of each column at its deciles."""

    def __init__(self, random_state):
        self.random_state = random_state

    def binarize(self, X):
        return np.column_stack(
            [X[:, column] <= threshold for column, threshold in self.thresholds]
        ).astype(float)

    def fit(self, X, y):
        from fasterrisk.fasterrisk import RiskScoreClassifier, RiskScoreOptimizer

        deciles = (np.unique(np.quantile(x, np.arange(1, 10) / 10, method="lower")) for x in X.T)
        self.thresholds = [
            (i, threshold)
            for i, thresholds in enumerate(deciles)
            for threshold in thresholds[thresholds < X[:, i].max()]
        ]
        search = RiskScoreOptimizer(
            self.binarize(X), np.where(y == "yes", 1.0, -1.0), k=min(10, len(self.thresholds))
        )
        search.optimize()
        self.scorecard = RiskScoreClassifier(*search.get_models(0))

    def predict_proba(self, X):
        y_score = self.scorecard.predict_prob(self.binarize(X))
        return np.column_stack([1 - y_score, y_score])

    def predict(self, X):
        return np.where(self.predict_proba(X)[:, 1] > 0.5, "yes", "no")


class OptBinningScorecard:
    """OptBinning's scorecard with its default binning, and a logistic regression on the WoE."""

    def __init__(self, random_state):
        self.random_state = random_state

    def convert_categories(self, X):
        return X.astype(dict.fromkeys(X.select_dtypes(exclude="number").columns, object))

    def fit(self, X, y):
        from optbinning import BinningProcess, Scorecard

        categorical = list(X.select_dtypes(exclude="number").columns)
        binning = BinningProcess(list(X.columns), categorical_variables=categorical)
        self.scorecard = Scorecard(binning, linear_model.LogisticRegression())
        self.scorecard.fit(self.convert_categories(X), (y == "yes").to_numpy(int))

    def count_bins(self):
        """Return the number of bins that have rows, in the features that have several."""
        bin_counts = self.scorecard.table("detailed").query("Count > 0").groupby("Variable").size()
        return bin_counts[bin_counts > 1].sum()

    def predict_proba(self, X):
        return self.scorecard.predict_proba(self.convert_categories(X))

    def predict(self, X):
        return np.where(self.predict_proba(X)[:, 1] > 0.5, "yes", "no")


def score_conventional_card(X_train, y_train, X_test, y_test, seed):
    """Score a card of bins. Its size is its number of bins, with each feature's 0-point bin."""
    model = gabil.ScorecardClassifier(interactions=False, linear_terms=False, random_state=seed)
    return score_estimator(
        model, X_train, y_train, X_test, y_test, lambda m: m.rules_.n_rules + len(m.rules_.columns)
    )


def score_wittgenstein(X_train, y_train, X_test, y_test, seed):
    """Score RIPPER's rules for the rarer of two classes."""
    from wittgenstein import RIPPER

    if y_train.nunique() != 2:
        return {}
    text = dict.fromkeys(X_train.select_dtypes("category").columns, object)
    X_train, X_test = X_train.astype(text), X_test.astype(text)
    rare = y_train.value_counts().idxmin()
    model = RIPPER(random_state=seed)
    start = time.process_time()
    model.fit(X_train, (y_train == rare).to_numpy(), pos_class=True)
    seconds = time.process_time() - start
    accuracy = np.mean(np.array(model.predict(X_test)) == (y_test == rare).to_numpy())
    # A bin with two ends, printed as "20.0 - 30.0", is two conditions.
    bins = model.bin_transformer_.bins_ if model.bin_transformer_ else {}
    rule_conditions = (condition for rule in model.ruleset_.rules for condition in rule.conds)
    conditions = sum(
        1 + (condition.feature in bins and str(condition.val)[0] not in "<>")
        for condition in rule_conditions
    )
    return {"accuracy": accuracy, "conditions": conditions, "seconds": seconds}


def count_splits(model):
    return model.get_n_leaves() - 1


SMALL_TREE = partial(
    tree.DecisionTreeClassifier, criterion="entropy", max_leaf_nodes=8, min_samples_leaf=20
)
BOOSTING = {"max_depth": 4, "learning_rate": 0.06, "early_stopping": True}
EBM = {"outer_bags": 2, "interactions": 0, "n_jobs": 1}
LEARNERS = {
    "list": make_scorer(gabil.GabilClassifier),
    "balanced list": make_scorer(gabil.GabilClassifier, class_weight="balanced"),
    "card": make_scorer(gabil.ScorecardClassifier, gabil.ScorecardRegressor),
    "conventional card": score_conventional_card,
    "optbinning": make_peer_scorer(
        OptBinningScorecard, size=OptBinningScorecard.count_bins, raw=True
    ),
    "tree": make_peer_scorer(
        SMALL_TREE, partial(tree.DecisionTreeRegressor, max_leaf_nodes=31), count_splits
    ),
    "balanced tree": make_peer_scorer(
        partial(SMALL_TREE, class_weight="balanced"), size=count_splits
    ),
    "linear": make_peer_scorer(
        standardize_inputs(linear_model.LogisticRegression(alpha=10)),
        standardize_inputs(linear_model.Ridge()),
    ),
    "boosting": make_peer_scorer(
        partial(ensemble.HistGradientBoostingClassifier, **BOOSTING),
        ensemble.HistGradientBoostingRegressor,
        raw=True,
    ),
    "forest": make_peer_scorer(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
    "ebm": make_peer_scorer(
        import_lazily("interpret.glassbox", "ExplainableBoostingClassifier", **EBM)
    ),
    "figs": make_peer_scorer(
        import_lazily("imodels", "FIGSClassifier"), size=lambda model: model.complexity_
    ),
    "rulefit": make_peer_scorer(
        import_lazily("imodels", "RuleFitClassifier"), size=count_rulefit_conditions
    ),
    "fasterrisk": make_peer_scorer(
        FasterRisk, size=lambda model: np.count_nonzero(model.scorecard.coefficients)
    ),
    "wittgenstein": score_wittgenstein,
}
