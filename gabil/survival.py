"""A proportional-hazards scorecard as an estimator in the style of scikit-survival."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.weights import WeightType
from evolvent.estimators.documents import FilePath
from evolvent.estimators.metrics.sample import WeightedSample
from evolvent.estimators.metrics.survival import compute_concordance
from evolvent.ga.genomes import Floats

from .additive_estimator import AdditiveEstimator, SpecialValueSpec
from .models import Scorecard


class ScorecardSurvivalAnalysis(AdditiveEstimator):
    """Evolves rules whose integer points add up to a log hazard ratio, as in Cox's model.

    `y` is a structured array, or a DataFrame, of the event and then the duration. The event is
    True or 1 if it was observed, and False or 0 if the row is censored. The parameters and
    attributes are those of `ScorecardRegressor`, without `loss`. In `monotonic_cst`, 1 means that
    an increase never lowers the risk.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"contract": ["monthly", "yearly"] * 200})
    >>> months = np.random.default_rng(0).exponential(np.where(X.contract == "monthly", 10, 40))
    >>> y = pd.DataFrame({"left": months < 24, "months": months.clip(max=24)})
    >>> model = ScorecardSurvivalAnalysis(random_state=0).fit(X, y)
    >>> model.predict_survival_function(X[:2], [12]).round(1).tolist()
    [[0.4], [0.8]]
    """

    is_survival = True

    def __init__(
        self,
        *,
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

    def predict(self, X: Any) -> Floats:
        """Return the total of points for each row of `X`. A higher total means an earlier event."""
        return np.asarray(self._get_model_for(X).predict(X))

    def predict_survival_function(self, X: Any, times: Any) -> Floats:
        """Return the probability that each row of `X` has had no event by each of `times`.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
        times : float or array-like of shape (n_times,)
            In the unit of the durations. A time after the last known one gets the survival at
            that one, with a warning.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        model = self._get_model_for(X)
        times = np.atleast_1d(np.asarray(times, float))
        if times.ndim != 1 or not (times >= 0).all():
            raise ValueError(f"times= must be a list of numbers of at least 0, not {times}.")
        last_time = model.get_baseline().times[-1]
        if (times > last_time).any():
            message = (
                f"times= includes {times.max():g}, but the baseline hazard ends at {last_time:g}. "
                "Later times get the survival at that time, which is an upper bound."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        totals = model.sum_points(*model.read_columns(X))
        return np.asarray(1 - model.points_to_risks(totals, times))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return Harrell's concordance index of `predict` for `X` and `y`."""
        data = self.make_dataset(X, y, sample_weight, known_schema=self.get_model().schema)
        assert data.exposure is not None
        sample = WeightedSample.from_dataset(data)
        return compute_concordance(sample, data.exposure.values, self.predict(data.table))[0]

    def _assign_loss(self, data: Dataset, initial_model: Any) -> Dataset:
        return data.assign_loss("cox")
