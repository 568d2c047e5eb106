"""The base of every estimator: fitting from a `Dataset`, the front, and input checks."""

import hashlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils.validation import check_is_fitted

from evolvent.datasets.construction import make_dataset
from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.weights import WeightType
from evolvent.ga import Checkpoint, Interrupted, Result

from .front import Front
from .model import Model


class Estimator[M: Model](BaseEstimator):  # type: ignore[misc]
    """A scikit-learn estimator whose model is evolved.

    A subclass has the parameters that are annotated here. Its `fit_dataset` searches through
    `run_interruptibly`, and ends with ``return self._finish_fit(...)``.
    """

    _model_attribute: ClassVar[str]
    """The attribute that holds the fitted model, such as "rules_"."""
    size_parameter: ClassVar[str]
    """The parameter that limits the model's size."""
    is_survival: ClassVar[bool] = False
    """Whether `y` is an event with a duration."""

    keep: Sequence[str] | None
    weight_type: WeightType
    checkpoint: Any
    progress: bool
    random_state: Any

    _is_clone = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn a model. On Ctrl-C, keep the best so far and raise `KeyboardInterrupt`.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Numbers, categories, Booleans, dates, text and missing values, with no preprocessing.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            Relative weights, or counts if ``weight_type="frequency"``.
        groups : str or array-like of shape (n_samples,), optional
            A column's name, or a value for each row. Rows with equal values, such as the visits of
            one patient, are not independent evidence.

        Returns
        -------
        self
        """
        data = self.make_dataset(X, y, sample_weight, groups=groups)
        if self.is_learning:
            data.warn_of_assumptions()
        return self.fit_dataset(data)

    def make_dataset(self, X: Any, y: Any, sample_weight: Any = None, **options: Any) -> Dataset:
        """Return the `Dataset` of this estimator's task. `options` go to `make_dataset`."""
        defaults: dict[str, Any] = {
            "is_regression": is_regressor(self),
            "is_survival": self.is_survival,
            "weight_type": self.weight_type,
            "keep": None if "known_schema" in options else self.keep,
        }
        return make_dataset(X, y, sample_weight, **defaults | options)

    def fit_dataset(self, data: Dataset) -> Self:
        """Learn a model from `data`, a table that `fit` or a command has validated."""
        raise NotImplementedError

    @property
    def is_learning(self) -> bool:
        """Whether `fit` searches for a model, and does not only count rows for a given one."""
        return True

    def get_model(self) -> M:
        """Return the fitted rule list, scorecard or formula, or raise ``NotFittedError``."""
        if self._model_attribute not in vars(self):  # The full check is slower than one prediction.
            check_is_fitted(self, self._model_attribute)
        model: M = getattr(self, self._model_attribute)
        return model

    def at_most(self, size: int) -> Self:
        """Return a copy that uses the best model of ``front_`` within `size` conditions or nodes.

        The copy has that limit among its parameters, so a clone of it keeps to the size too.
        """
        self.get_model()
        model = self.front_.get_best_within(size)
        smaller = self._copy().set_params(**{self.size_parameter: size, "checkpoint": None})
        front = Front(self.front_[: self.front_.index(model) + 1])
        return smaller._set_model(front, model)  # type: ignore[no-any-return]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def __sklearn_clone__(self) -> Self:
        clone: Self = super().__sklearn_clone__()
        if self.checkpoint is not None:
            clone._is_clone = True
        return clone

    def _copy(self) -> Self:
        """Return a shallow copy, including what a pickle leaves out."""
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(vars(self))
        return duplicate

    def _get_search_options(self, data: Dataset) -> dict[str, Any]:
        """Return the options that every estimator passes to its search on `data`."""
        checkpoint = self.checkpoint
        if checkpoint is not None and self._is_clone:
            checkpoint = self._derive_checkpoint(data)
        return {"seed": self.random_state, "checkpoint": checkpoint, "progress": self.progress}

    def _derive_checkpoint(self, data: Dataset) -> Checkpoint:
        """Return a checkpoint of this clone's own, so that each fold or candidate has a file."""
        checkpoint = self.checkpoint
        if not isinstance(checkpoint, Checkpoint):
            checkpoint = Checkpoint(checkpoint)
        digest = hashlib.sha256(repr(self.get_params(deep=False)).encode())
        digest.update(data.row_hashes.tobytes())
        digest.update(data.weights.tobytes())
        path = Path(checkpoint.path)
        return replace(checkpoint, path=path.with_stem(f"{path.stem}-{digest.hexdigest()[:12]}"))

    def _finish_fit(self, front: Front[M], model: M, result: Result | None) -> Self:
        """Keep what was learned, and only then re-raise a Ctrl-C that interrupted the search."""
        self._set_model(front, model)
        self.history_ = result and result.history
        if result and result.stopped_by == "interrupt":
            raise KeyboardInterrupt
        return self

    def _set_model(self, front: Front[M], model: M) -> Self:
        self.front_ = front
        setattr(self, self._model_attribute, model)
        self.__dict__.pop("n_features_in_", None)
        self.__dict__.pop("feature_names_in_", None)
        if not model.schema.is_partial:
            self.n_features_in_ = len(model.schema.columns)
            if model.schema.has_names:
                self.feature_names_in_ = np.array(model.schema.columns, object)
        return self

    def _get_model_for(self, X: Any) -> M:
        """Return the model, once `X` has passed scikit-learn's checks of names and width."""
        model = self.get_model()
        if model.schema.is_partial or (isinstance(X, list) and X and isinstance(X[0], dict)):
            return model
        name = type(self).__name__
        has_names = _has_string_names(getattr(X, "column_names", getattr(X, "columns", ())))
        had_names = _has_string_names(getattr(self, "feature_names_in_", ()))
        if has_names and not had_names:
            message = f"X has feature names, but {name} was fitted without feature names"
            warnings.warn(message, stacklevel=3)
        elif had_names and not has_names:
            message = (
                f"X does not have valid feature names, but {name} was fitted with feature names"
            )
            warnings.warn(message, stacklevel=3)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {name} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return model


def run_interruptibly(search: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
    """Return ``search(*arguments, **options)``, or after Ctrl-C the result so far.

    The `stopped_by` of an interrupted result is "interrupt".
    """
    try:
        return search(*arguments, **options)
    except Interrupted as interruption:
        return interruption.result


def _has_string_names(columns: Any) -> bool:
    return any(isinstance(name, str) and not name.isdigit() for name in columns)
