"""A scorecard's statistics on its training data: support and mean target by term, and scores."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.estimators.losses import EncodedTarget, choose_loss
from evolvent.estimators.losses.multiplicative import QuasiLikelihoodLoss
from evolvent.ga.genomes import Floats

from ....models import Scorecard
from ....rules.baseline_hazard import BaselineEstimator
from ....rules.conditions import compute_match_mask


@dataclass(frozen=True, eq=False)
class TrainingStatistics:
    """Attaches statistics on `data` to scorecards, which share the work that depends only on it."""

    data: Dataset

    def attach_statistics(self, scorecard: Scorecard) -> Scorecard:
        """Return `scorecard` with the schema of `data`, its terms' support, and its scores."""
        data = self.data
        scorecard = self.attach_support(replace(scorecard, schema=data.schema))
        return self.attach_scores(scorecard, scorecard.sum_points(data.columns, len(data)))

    def attach_support(self, scorecard: Scorecard) -> Scorecard:
        """Return `scorecard` with the weight and mean target of each term's rows.

        It gets the loss of `data` too, and the name of any exposure.
        """
        data = self.data
        terms = []
        for term in scorecard.terms:
            matches = compute_match_mask(term.conditions, data.columns, len(data))
            weights = data.weights * matches
            support = float(weights.sum())
            class_index = term.output_index if scorecard.positive is None else scorecard.positive
            y = data.y if data.is_regression else data.labels == class_index
            mean = _round_statistic(weights @ y / support) if support else None
            terms.append(replace(term, rows=round(support, 6), mean=mean))
        return replace(
            scorecard,
            terms=tuple(terms),
            rows=round(float(data.class_weight_sums.sum()), 6),
            regression_loss=data.regression_loss,
            exposure=None if data.exposure is None else data.exposure.name,
        )

    def attach_scores(self, scorecard: Scorecard, point_sums: Floats) -> Scorecard:
        """Return `scorecard` with its scores. The first is the one that a front minimizes.

        `point_sums`, of shape (row_count, output_count), excludes the intercept. A survival
        scorecard that has no baseline hazard gets that of `data`.
        """
        if scorecard.is_survival and scorecard.baseline is None:
            scorecard = replace(scorecard, intercept=(0.0,))
            hazard_ratios = scorecard.points_to_means(point_sums)
            baseline = self._baseline_estimator.estimate_baseline(hazard_ratios)
            scorecard = replace(scorecard, baseline=baseline)
        if scorecard.classes:
            scores = self._score_classes(scorecard, point_sums)
        elif scorecard.is_survival:
            scores = self._score_hazards(scorecard, point_sums)
        elif scorecard.is_multiplicative:
            scores = self._score_rates(scorecard, point_sums)
        else:
            scores = self._score_means(scorecard, point_sums)
        rounded_scores = tuple((name, _round_statistic(score)) for name, score in scores.items())
        return replace(scorecard, scores=rounded_scores)

    @cached_property
    def _fractions(self) -> Floats:
        return np.asarray(self.data.weights / self.data.weights.sum())

    @cached_property
    def _target(self) -> EncodedTarget:
        return choose_loss(self.data, None).encode_target(self.data)

    @cached_property
    def _baseline_estimator(self) -> BaselineEstimator:
        return BaselineEstimator(self.data)

    @cached_property
    def _null_loss(self) -> float:
        zeros: Any = np.zeros((1, len(self.data)))  # In double precision, as the scores are.
        return choose_loss(self.data, None).compute_gradient_hessian(self._target, zeros).loss

    def _score_classes(self, scorecard: Scorecard, point_sums: Floats) -> dict[str, float]:
        labels = self.data.labels
        probabilities = scorecard.points_to_probabilities(point_sums)
        true_class_probabilities = np.maximum(probabilities[np.arange(len(labels)), labels], 1e-300)
        return {
            "log_loss": float(-self._fractions @ np.log(true_class_probabilities)),
            "accuracy": float(self._fractions @ (scorecard.points_to_labels(point_sums) == labels)),
        }

    def _score_means(self, scorecard: Scorecard, point_sums: Floats) -> dict[str, float]:
        y = self.data.y
        scale = np.ptp(y) or 1.0  # Squares of the unscaled values could overflow.
        variance = self._fractions @ ((y - self._fractions @ y) / scale) ** 2
        residuals = (y - scorecard.points_to_means(point_sums)) / scale
        relative_error = float(self._fractions @ residuals**2 / (variance or 1))
        return {"error": relative_error, "r2": 1 - relative_error}

    def _score_rates(self, scorecard: Scorecard, point_sums: Floats) -> dict[str, float]:
        """Return the deviance of the scorecard's own loss, relative to that of the null model."""
        loss = scorecard.loss
        assert isinstance(loss, QuasiLikelihoodLoss)
        raw_prediction = point_sums.T + scorecard.intercept[0] - self._target.offset
        relative_deviance = loss.compute_relative_deviance(self._target, raw_prediction)
        return {"deviance": relative_deviance, "d2": 1 - relative_deviance}

    def _score_hazards(self, scorecard: Scorecard, point_sums: Floats) -> dict[str, float]:
        """Return the unexplained randomness of O'Quigley, Xu and Stare, which is like 1 - R²."""
        raw_prediction = np.log(scorecard.points_to_means(point_sums))[np.newaxis]
        loss = scorecard.loss.compute_gradient_hessian(self._target, raw_prediction).loss
        event_count = self._target.y.sum(dtype=float)
        return {"error": float(np.exp(2 * (loss - self._null_loss) / event_count))}


def _round_statistic(value: float) -> float:
    return float(f"{value:.6g}")
