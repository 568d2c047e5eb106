"""A scorecard for a numeric target, as a scikit-learn regressor."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.exposure import find_exposure, read_exposure
from evolvent.datasets.inference.frames import as_table
from evolvent.datasets.inference.weights import WeightType
from evolvent.estimators.documents import FilePath
from evolvent.estimators.exceptions import OutlierWarning
from evolvent.estimators.outliers import find_lone_outliers
from evolvent.ga.genomes import Floats

from .additive_estimator import AdditiveEstimator, SpecialValueSpec
from .models import Scorecard
from .rules.attainable import compute_total_bounds
from .search.evolution import FitResult
from .search.scorecards.loss_choice import choose_regression_loss
from .settings import SearchConfig
from .special_values import separate_special_values

_LOSS_NAMES = "auto", "squared_error", "poisson", "gamma"
_ROUNDING_MARGIN = 1e-6
"""A sum whose least value is exactly 0 can be negative in floating point."""


class ScorecardRegressor(RegressorMixin, AdditiveEstimator):  # type: ignore[misc]
    """Evolves rules whose round values add up, or multiply, to a prediction of the mean.

    Its parameters and attributes are those of `ScorecardClassifier`, without `scale` and the
    ones about classes, and with one more.

    Parameters
    ----------
    loss : {"auto", "squared_error", "poisson", "gamma"}, default="auto"
        "squared_error" gives points that add up. The others give a base rate and multipliers:
        "poisson" for any target of at least 0, and "gamma" for one above 0 whose errors are
        proportional to it. "auto" takes "poisson" if there is an exposure, or if a product
        describes the data better than a sum. ``rules_.regression_loss`` is the result.

    Attributes
    ----------
    outliers_ : ndarray
        The positions of the rows that were left out, with an `OutlierWarning`: each has a lone
        target value, a hundred times as far from the median as the next.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"rooms": [1, 2, 3, 4, 5] * 20, "view": ["sea", "road"] * 50})
    >>> rent = 300 + 200 * X.rooms + 150 * (X["view"] == "sea")
    >>> ScorecardRegressor(random_state=0).fit(X, rent).predict(X[:2]).round(-1).tolist()
    [650.0, 700.0]
    """

    def __init__(
        self,
        *,
        loss: Literal["auto", "squared_error", "poisson", "gamma"] = "auto",
        effort: float = 1.0,
        simplicity: float = 1.0,
        max_rules: int | None = None,
        max_conditions: int | None = None,
        min_rows: int | None = None,
        monotonic_cst: Mapping[str, int] | Sequence[int] | None = None,
        special_values: SpecialValueSpec | None = None,
        required_columns: Sequence[str] | None = None,
        interactions: bool = True,
        linear_terms: bool = True,
        keep: Sequence[str] | None = None,
        weight_type: WeightType = "importance",
        initial_rules: str | Scorecard | None = None,
        evolve: bool = True,
        fit_points: bool = False,
        ga_options: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        checkpoint: FilePath | None = None,
        progress: bool = False,
        random_state: Any = None,
    ) -> None:
        self.loss = loss
        self.effort = effort
        self.simplicity = simplicity
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.min_rows = min_rows
        self.monotonic_cst = monotonic_cst
        self.special_values = special_values
        self.required_columns = required_columns
        self.interactions = interactions
        self.linear_terms = linear_terms
        self.keep = keep
        self.weight_type = weight_type
        self.initial_rules = initial_rules
        self.evolve = evolve
        self.fit_points = fit_points
        self.ga_options = ga_options
        self.n_jobs = n_jobs
        self.checkpoint = checkpoint
        self.progress = progress
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, exposure: Any = None
    ) -> Self:
        """Learn a model. The other parameters are as for `ScorecardClassifier.fit`.

        Parameters
        ----------
        exposure : str or array-like of shape (n_samples,), optional
            A column's name, or a value for each row, such as the years that a policy ran. The
            expected `y` is proportional to it, and the model is a rate per unit of it.
        """
        data = self.make_dataset(X, y, sample_weight, groups=groups, exposure=exposure)
        if self.is_learning:
            data.warn_of_assumptions()
        return self.fit_dataset(data)

    def predict(self, X: Any, exposure: Any = None) -> Floats:
        """Return what the printed scorecard gives for each row of `X`, times any `exposure`.

        After a fit with an exposure, that is the rate per unit of it, even if `X` has its column.
        Pass `exposure`, as for `fit`, to get the expected total instead.
        """
        predictions = np.asarray(self._get_model_for(X).predict(X))
        if exposure is None:
            return predictions
        return predictions * read_exposure(as_table(X), "exposure", exposure).values

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """Return R² for `X` and `y`. By default, `exposure` is the column that `fit` used."""
        exposure = find_exposure(as_table(X), self.get_model().exposure, exposure)
        return float(r2_score(y, self.predict(X, exposure), sample_weight=sample_weight))

    def _assign_loss(self, data: Dataset, initial_model: Any) -> Dataset:
        if self.loss not in _LOSS_NAMES:
            raise ValueError(f"loss= must be one of {', '.join(_LOSS_NAMES)}, not {self.loss!r}.")
        if self.evolve or initial_model is None:
            return data.assign_loss(data.regression_loss if self.loss == "auto" else self.loss)
        if initial_model.exposure is not None and data.exposure is None:
            raise ValueError(
                f"The rules give a rate per unit of {initial_model.exposure!r}, so pass exposure=."
            )
        if self.fit_points and self.loss != "auto":
            return data.assign_loss(self.loss)
        return data.assign_loss(initial_model.regression_loss)

    def _adopt_rules(self, data: Dataset, config: SearchConfig, model: Any) -> FitResult:
        fit = super()._adopt_rules(data, config, model)
        return _attach_floors(fit, data) if self.fit_points else fit

    def _learn(
        self, data: Dataset, config: SearchConfig, initial_model: Any, options: dict[str, Any]
    ) -> FitResult:
        is_outlier = find_lone_outliers(data)
        self.outliers_ = data.source_indices[is_outlier]
        if is_outlier.any():
            message = (
                f"Left out {is_outlier.sum():,} of {len(data):,} rows, in which "
                f"{data.target_name!r} is orders of magnitude beyond its other values, such as "
                f"{data.y[is_outlier][0]:g}."
            )
            warnings.warn(message, OutlierWarning, stacklevel=4)
            data = data.reweight(np.where(is_outlier, 0, data.weights))
        if self.loss == "auto":
            loss = choose_regression_loss(separate_special_values(data, config.special_values))
            data = data.assign_loss(loss)
        fit = super()._learn(data, config, initial_model, options)
        if self.loss == "auto" and _is_better_as_sum(fit, data):
            data = data.assign_loss("squared_error")
            options = options | {"checkpoint": None}  # The file belongs to the first search.
            fit = super()._learn(data, config, initial_model, options)
        return _attach_floors(fit, data)


def _is_better_as_sum(fit: FitResult, data: Dataset) -> bool:
    """Return whether the terms of a multiplicative model describe `data` better when added.

    A step or an interaction that main effects miss can pass for noise that grows with the mean.
    """
    model = fit.front[-1]
    if not model.is_multiplicative or (fit.result and fit.result.stopped_by == "interrupt"):
        return False
    return choose_regression_loss(data, model.terms) == "squared_error"


def _attach_floors(fit: FitResult, data: Dataset) -> FitResult:
    """Give a floor at 0 to each additive model that could be negative, unless a target is."""
    front = []
    for model in fit.front:
        missing_points = sum(min(term.points, 0) for term in model.missing_points)
        lowest = model.intercept[0] + compute_total_bounds(model)[0] + missing_points
        needs_floor = lowest < _ROUNDING_MARGIN and model.size and not model.is_multiplicative
        front.append(replace(model, is_nonnegative=bool(needs_floor and data.y.min() >= 0)))
    return fit._replace(front=front)
