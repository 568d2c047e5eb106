"""Learn from a stratified sample of a table, and give the model the statistics of all its rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.weights import compute_observation_weight
from evolvent.estimators.base import Estimator
from evolvent.estimators.documents import FilePath
from evolvent.ga.genomes import Floats

from .classifier import GabilClassifier
from .decisions import find_threshold_weights, get_required_metric
from .estimator import RuleClassifier, RuleEstimator
from .models import RuleSet
from .recounting import LabelledBlock, ListCounts, ScoreCounts, TermCounts, merge_equivalent_rows
from .search.fitting import attach_prior
from .search.front import drop_dominated


class SampledEstimator(Estimator[Any]):
    """Fits a rule `estimator` to rows whose weights undo a sampling that favoured rare targets.

    Parameters
    ----------
    estimator : RuleEstimator
        It is fitted in place.
    observation_weight : float
        The weight that amounts to one observation in the whole table.
    """

    _model_attribute = "rules_"

    def __init__(self, estimator: RuleEstimator, observation_weight: float = 1.0) -> None:
        self.estimator = estimator
        self.observation_weight = observation_weight

    def __sklearn_clone__(self) -> Self:
        return type(self)(clone(self.estimator), self.observation_weight)

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters of `estimator`."""
        self.estimator.set_params(**parameters)
        return self

    @property
    def initial_rules(self) -> Any:
        """The rules that `estimator` starts from, if any."""
        return self.estimator.initial_rules

    def save(self, path: FilePath) -> None:
        """Write the model to `path`, as `estimator` does."""
        self.estimator.save(path)

    def fit_dataset(self, data: Dataset) -> Self:
        observation_weight = self._choose_observation_weight(data)
        try:
            self.estimator.fit_dataset(replace(data, observation_weight=observation_weight))
        finally:  # After Ctrl-C it may hold the best rules so far.
            if hasattr(self.estimator, "front_"):
                self._set_model(self.estimator.front_, self.estimator.get_model())
        return self

    def recount(self, blocks: Iterable[LabelledBlock], data: Dataset) -> None:
        """Give every fitted model the rows, rates and decision threshold of the whole table.

        `blocks` has all the rows of the table, and `data` is the sample that was fitted.
        """
        is_classifier = isinstance(self.estimator, RuleClassifier)
        parameters = vars(self.estimator)
        metric = get_required_metric(parameters, len(data.classes)) if is_classifier else {}
        if isinstance(self.get_model(), RuleSet):
            front = self._recount_lists(blocks, data, metric)
        else:
            front = self._recount_scorecards(blocks, data, metric)
        entry = {"sample": {"rows": len(data)}}
        self.estimator.set_front(replace(m, provenance={**m.provenance, **entry}) for m in front)
        self._set_model(self.estimator.front_, self.estimator.get_model())

    def _recount_lists(
        self, blocks: Iterable[LabelledBlock], data: Dataset, metric: dict[str, float]
    ) -> list[Any]:
        counters = [ListCounts(model) for model in self.front_]
        for block in blocks:
            merged_block = merge_equivalent_rows(block, self.front_)
            for counter in counters:
                counter.add_block(merged_block)
        table = replace(data, observation_weight=self.observation_weight)
        front = []
        for counter in counters:
            model = attach_prior(counter.make_model(), table, counter.model.positive)
            if metric and model.positive is not None:
                front.append(_tune_threshold(model, model.rates, model.counts, data, metric))
            else:
                front.append(model.apply_class_weights(np.array(model.class_weights)))
        return drop_dominated(front)

    def _recount_scorecards(
        self, blocks: Iterable[LabelledBlock], data: Dataset, metric: dict[str, float]
    ) -> list[Any]:
        term_counter = TermCounts(self.front_)
        has_threshold = metric and self.get_model().positive is not None
        score_counters = [ScoreCounts(model) for model in self.front_] if has_threshold else []
        for block in blocks:
            term_counter.add_block(merge_equivalent_rows(block, self.front_))
            for counter in score_counters:
                counter.add_block(block)
        tuned = [
            _tune_threshold(c.model, *c.get_distribution(), data, metric) for c in score_counters
        ]
        return [term_counter.make_model(model) for model in tuned or self.front_]

    def _choose_observation_weight(self, data: Dataset) -> float:
        """Return the weight that amounts to one observation in a fit to the sample `data`."""
        kish_weight = compute_observation_weight(data.weights, "importance")
        if data.is_regression:
            return min(kish_weight, _average_weight_by_variance(data))
        # A list's search measures the size of a weighted sample itself. Its prior must be that of
        # the whole table, or it would overrule the rules of a rare class.
        is_list = isinstance(self.estimator, GabilClassifier)
        return self.observation_weight if is_list and np.ptp(data.weights) else kish_weight


def _average_weight_by_variance(data: Dataset) -> float:
    """Return the mean weight of a regression's rows, each counted by its squared residual.

    Kish's size follows the heavy rows. But where those have the common target, as the zeros among
    rare events do, they add little to the variance of any gain.
    """
    target = np.asarray(data.target_column)
    residuals = (target - np.average(target, weights=data.weights)) / (np.ptp(target) or 1)
    variances = data.weights * residuals**2
    return float(np.average(data.weights, weights=variances)) if variances.any() else np.inf


def _tune_threshold(
    model: Any, probabilities: Floats, counts: Floats, data: Dataset, metric: dict[str, float]
) -> Any:
    """Return `model` with the decision threshold that meets `metric` on some counted rows.

    `probabilities` and `counts` have the shape (group_count, 2): each class's probability and
    weight, in each group of rows that the model scores alike.
    """
    group_indices, labels = counts.nonzero()
    groups = replace(data, labels=labels, weights=counts[group_indices, labels])
    y_score = probabilities[group_indices, model.positive]
    return model.apply_class_weights(
        find_threshold_weights(y_score, groups, model.positive, **metric)
    )
