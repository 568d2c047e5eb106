"""What the scorecard estimators share: special values, missing values and refitted points."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Self

import pandas as pd
from sklearn.base import clone
from threadpoolctl import ThreadpoolController

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.frames import as_table

from .estimator import RuleEstimator
from .missing_values import attach_missing_points
from .models import Scorecard
from .search.class_prior import calibrate_intercept, normalize_class_weights
from .search.evolution import FitResult
from .search.front import drop_dominated
from .search.scorecards.finishing.statistics import TrainingStatistics
from .search.scorecards.learner import learn_scorecard
from .search.scorecards.refitting import refit_points
from .settings import SearchConfig
from .special_values import merge_special_values, separate_special_values

type SpecialValueSpec = Mapping[str, Sequence[float]] | Sequence[float]

_get_threadpool_controller = cache(ThreadpoolController)


class AdditiveEstimator(RuleEstimator):
    """A `RuleEstimator` whose model is a `Scorecard`."""

    _model_type = Scorecard

    fit_points: bool

    def refit_points(self, X: Any, y: Any, *fit_arguments: Any, **fit_options: Any) -> Self:
        """Return a copy with the same conditions, and with points that are fitted to `X` and `y`.

        The arguments are those of `fit`. A clone of the copy refits its points too, so
        `cross_validate` tests the points, but not the choice of the conditions.
        """
        refitted: Self = clone(self)
        refitted.set_params(initial_rules=self.get_model(), evolve=False, fit_points=True)
        return refitted.fit(X, y, *fit_arguments, **fit_options)

    def compute_contributions(self, X: Any) -> pd.DataFrame:
        """Return the points that each column adds to each row of `X`, (n_samples, n_features).

        With START they add up to the row's total, or in a regression to its prediction. For three
        or more classes they are the predicted class's. In a multiplicative scorecard they are
        natural logarithms of multipliers.
        """
        model = self._get_model_for(X)
        contributions: pd.DataFrame = model.compute_contributions(X)
        return contributions.reindex(columns=model.schema.columns, fill_value=0.0)

    def _get_model_for(self, X: Any) -> Any:
        model = super()._get_model_for(X)
        names = [name for name in model.inputs if not model.schema[name].has_missing]
        if model.missing_points and (counts := model.schema.count_missing(as_table(X), names)):
            listing = ", ".join(f"{count:,} in {name!r}" for name, count in counts.items())
            message = (
                f"X has missing values in columns that had none in training: {listing}. They earn "
                "the average points of the training rows."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return model

    def _search(
        self,
        data: Dataset,
        config: SearchConfig,
        initial_model: Any,
        thread_count: int,
        options: dict[str, Any],
    ) -> FitResult:
        special_values = config.special_values
        if initial_model is not None:
            special_values = initial_model.special_values | dict(special_values)
            initial_model = initial_model.exclude_special_values({})
        normalized = data if data.is_regression else normalize_class_weights(data)
        search_data = normalized
        if special_values:
            search_data = separate_special_values(normalized, special_values)
        # The matrices are narrow, so further BLAS threads only spin, and slow the search down.
        with _get_threadpool_controller().limit(limits=1, user_api="blas"):
            fit = learn_scorecard(search_data, config, initial_model, thread_count, options)
        front = fit.front
        if special_values:
            front = [merge_special_values(model, data, special_values) for model in front]
            # A merged condition can count for more than it did in the search.
            front = [model for model in front if model.size <= config.max_conditions]
        if normalized is not data:
            front = [calibrate_intercept(model, data) for model in front]
        if search_data is not data:
            statistics = TrainingStatistics(data)
            front = drop_dominated([statistics.attach_statistics(model) for model in front])
        return fit._replace(front=attach_missing_points(front, data))

    def _adopt_rules(self, data: Dataset, config: SearchConfig, model: Any) -> FitResult:
        if config.special_values:
            special_values = model.special_values | dict(config.special_values)
            model = model.exclude_special_values(special_values)
        if not self.fit_points:
            return super()._adopt_rules(data, config, model)
        refitted = refit_points(replace(model, start=0.0, missing_points=()), data, config)
        return FitResult(attach_missing_points([refitted], data))
