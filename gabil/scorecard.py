"""A scorecard for classes, as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.weights import WeightType
from evolvent.estimators.documents import FilePath
from evolvent.estimators.front import Front
from evolvent.ga.genomes import Floats

from .additive_estimator import AdditiveEstimator, SpecialValueSpec
from .estimator import RuleClassifier
from .models import Scorecard
from .rules.scorecard import DEFAULT_SCALE, check_scale
from .search.evolution import FitResult
from .settings import SearchConfig


class ScorecardClassifier(RuleClassifier, AdditiveEstimator):
    """Evolves rules whose small integer points add up to the log odds of a class.

    It takes raw tables, and up to 100 classes. Its parameters and attributes are those of
    `GabilClassifier`, without ``algorithm``, and with those below. ``rules_`` is a `Scorecard`.

    Parameters
    ----------
    monotonic_cst : dict or list, optional
        For two classes: 1 for a column whose increase must never lower the probability of
        `positive`, or else of ``classes_[1]``, and -1 for one whose increase must never raise it.
        A list has an entry for each column.
    special_values : dict or list, optional
        For each numeric column, codes such as -9 or 999 that are categories of their own, outside
        thresholds, linear terms and constraints. A list applies to every numeric column.
    required_columns : list of str, optional
        Columns that the scorecard must read.
    interactions : bool, default True
        Whether a rule may read more than one column.
    linear_terms : bool, default True
        Whether points may be proportional to a number. Without these two, the scorecard is the
        conventional table of bins for each feature.
    fit_points : bool, default False
        With ``evolve=False``, fit the points of `initial_rules`. `refit_points` sets it.
    scale : tuple of (base_score, base_odds, pdo), optional
        For two classes, the scale of the points. `rescale` sets it.

    Examples
    --------
    >>> from evolvent.datasets import loans
    >>> X, y = loans()
    >>> scorecard = ScorecardClassifier(random_state=0).fit(X.drop(columns="id"), y)
    >>> scorecard.score(X, y) > 0.9
    True
    """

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
        positive: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
        scale: tuple[float, float, float] | None = None,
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
        self.positive = positive
        self.class_weight = class_weight
        self.min_recall = min_recall
        self.min_precision = min_precision
        self.scale = scale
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

    def decision_function(self, X: Any) -> Floats:
        """Return the log odds of ``classes_[1]``, less those at the decision threshold.

        The shape is (n_samples,), or (n_samples, n_classes) for three or more classes, of which
        the largest is predicted.
        """
        model = self._get_model_for(X)
        logits: Floats = model.compute_decision_logits(model.sum_points(*model.read_columns(X)))
        if len(model.classes) > 2:
            return logits
        return logits[:, -1] - logits[:, 0]

    def predict_score(self, X: Any) -> NDArray[np.int64]:
        """Return each row's total of points, rounded, in the shape of `decision_function`."""
        model = self._get_model_for(X)
        totals = model.sum_points(*model.read_columns(X))
        totals = totals + model.intercept if len(model.classes) > 2 else totals[:, 0]
        return np.asarray(totals.round(), np.int64)

    def rescale(
        self,
        base_score: float = DEFAULT_SCALE[0],
        base_odds: float = DEFAULT_SCALE[1],
        pdo: float = DEFAULT_SCALE[2],
    ) -> Self:
        """Return a copy with integer points, in which a higher score is safer.

        Parameters
        ----------
        base_score : float
            The score at which the odds against the positive class are `base_odds`.
        base_odds : float
        pdo : float
            The points that double those odds.
        """
        scale = base_score, base_odds, pdo
        rescaled = self._copy().set_params(scale=scale)
        model = self.get_model().rescale(*scale)
        front = Front(member.rescale(*scale) for member in self.front_)
        return rescaled._set_model(front, model)  # type: ignore[no-any-return]

    def fit_dataset(self, data: Dataset) -> Self:
        if self.scale is not None:  # An invalid one must not cost a search.
            check_scale(self.scale, len(data.classes))
        return super().fit_dataset(data)

    def _adopt_rules(self, data: Dataset, config: SearchConfig, model: Any) -> FitResult:
        fit = super()._adopt_rules(data, config, model)
        if not self.fit_points:
            return fit._replace(front=self._apply_scale(fit.front))
        if self.scale is None and model.pdo < 0:  # It keeps the scale that it was written in.
            fit = fit._replace(front=[fit.front[0].rescale(-model.intercept[0], 1, -model.pdo)])
        return self._set_thresholds(fit, data)

    def _set_thresholds(self, fit: FitResult, data: Dataset) -> FitResult:
        """Scale first, so that the threshold is exact for the rounded points."""
        return super()._set_thresholds(fit._replace(front=self._apply_scale(fit.front)), data)

    def _apply_scale(self, front: Sequence[Scorecard]) -> list[Scorecard]:
        return [model.rescale(*self.scale) if self.scale else model for model in front]
