"""A scikit-learn feature selector that searches subsets of the columns with `evolvent.ga`."""

from collections.abc import Callable
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv, cross_val_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from evolvent import ga


class GeneticFeatureSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Selects the subset of features on which `estimator` has the best cross-validated score.

    Parameters
    ----------
    estimator : estimator
        It is cloned for each subset and fold.
    cv : int, splitter or iterable of splits
        As in `sklearn.model_selection.cross_val_score`. Every subset gets the same splits.
    scoring : str or callable, optional
        Likewise. By default, the estimator's own `score`.
    penalty : float
        A feature is kept only if it improves the score by this fraction of the score's magnitude.
    evaluations : int
        The maximum number of subsets to cross-validate.
    n_jobs : int, optional
        The number of joblib workers. The result does not depend on it.
    random_state : int, Generator or RandomState, optional
        The seed of the search. A randomised `estimator` or `cv` needs its own.

    Attributes
    ----------
    support_ : ndarray of shape (n_features_in_,)
        The mask of the selected features, of which there is at least one.
    best_score_ : float
        Their cross-validated score. It is optimistic, since the search maximised it.
    history_ : DataFrame
        The penalised score by generation, as in `evolvent.ga.Result.history`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> from evolvent.estimators import GeneticFeatureSelector
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> selector = GeneticFeatureSelector(LinearRegression(), cv=2, random_state=0)
    >>> selector.fit(X, X[:, 1] - X[:, 3]).get_support(indices=True)
    array([1, 3])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
        penalty: float = 0.002,
        evaluations: int = 1000,
        n_jobs: int | None = None,
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.scoring = scoring
        self.penalty = penalty
        self.evaluations = evaluations
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        """Search for the best subset of the columns of `X`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), optional
        groups : array-like of shape (n_samples,), optional
            The group of each row, for a `cv` such as `GroupKFold`.
        """
        if not (isinstance(self.penalty, Real) and 0 <= self.penalty <= 1):
            raise ValueError(f"penalty must be a number from 0 to 1, not {self.penalty!r}.")
        if y is None and get_tags(self).target_tags.required:
            raise ValueError(
                f"{type(self.estimator).__name__} requires y to be passed, "
                "but the target y is None."
            )
        allows_nan = get_tags(self).input_tags.allow_nan
        X = validate_data(self, X, accept_sparse="csc", ensure_all_finite=not allows_nan)
        y = None if y is None else np.asarray(y)
        estimator = self.estimator
        scorer = check_scoring(estimator, self.scoring)
        splitter = check_cv(self.cv, y, classifier=is_classifier(estimator))
        splits = list(splitter.split(X, y, groups))
        log_penalty = np.log1p(self.penalty)

        def compute_factor(score: float, feature_count: int) -> float:
            return float(np.exp(-np.sign(score) * log_penalty * feature_count))

        def compute_fitness(bits: NDArray[np.int64]) -> float:
            if not bits.any():
                return np.nan
            columns = X[:, bits.nonzero()[0]]
            options = {"cv": splits, "scoring": scorer, "error_score": "raise"}
            score = float(cross_val_score(estimator, columns, y, **options).mean())
            return score * compute_factor(score, bits.sum())

        result = ga.maximize(
            compute_fitness,
            ga.Bits(X.shape[1]),
            initial=[np.ones(X.shape[1], np.int64)],
            evaluations=self.evaluations,
            noisy=False,
            n_jobs=self.n_jobs,
            seed=self.random_state,
        )
        self.support_: NDArray[np.bool_] = result.best.astype(bool)
        self.best_score_ = result.fitness / compute_factor(result.fitness, result.best.sum())
        self.history_ = result.history
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return np.asarray(self.support_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        estimator_tags = get_tags(self.estimator)
        tags.input_tags.allow_nan = estimator_tags.input_tags.allow_nan
        tags.input_tags.sparse = estimator_tags.input_tags.sparse
        tags.target_tags.required = estimator_tags.target_tags.required
        return tags
