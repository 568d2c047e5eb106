"""A scorecard as users hold it: to print, explain and export."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolvent.estimators.bins import tabulate_bins
from evolvent.estimators.model import (
    LinearPredictor,
    RuleCoverage,
    RuleDescriptions,
    RuleTerm,
)
from evolvent.ga.genomes import Floats

from ..export.html import RuleTable, make_scorecard_table
from ..rules.condition_groups import group_rules
from ..rules.conditions import compute_match_mask
from ..rules.contributions import compute_contributions, compute_importances, sum_feature_points
from ..rules.scorecard import AdditiveModel, convert_to_multiplier
from ..text.condition_printing import format_term, get_printed_points
from ..text.legend import format_points, format_risk_heading
from ..text.literals import format_column_name
from ..text.reason_codes import compute_reason_codes, find_largest_rules
from .exportable import PROBABILITY_DECIMALS, Exportable, align_index, normalize_importances

_PREDICTION_DECIMALS = 9
"""Enough for any sum of points, and few enough to hide the rounding error of floats."""


class Scorecard(AdditiveModel, Exportable):
    """Rules whose points add up to a value, or to the log odds of a class.

    Attributes
    ----------
    terms : tuple of Term
    intercept : tuple of float
        What is added to each total. In a regression, the sum is the prediction. For two classes,
        the odds of the `positive` one are even where the sum is 0. More classes have a total each.
    schema : TableSchema
    classes : tuple
        The labels, sorted, or none for a regression.
    target : str
    positive : int or None
        Of two classes, the index of the one that the points are for.
    pdo : float
        The points that double the odds. It is negative after `rescale`, where higher is safer.
    decision_offset : tuple of float
        Points that move the decision threshold, and not the probabilities. Class weights set them.
    rows : float
        The total weight of the training rows.
    scores : tuple of (str, float)
        Its scores on them.
    start : float
        For two classes, the points with which every total starts.
    missing_points : tuple of Term
        The points that make a missing value average, where training had hardly any.
    regression_loss : {"squared_error", "poisson", "gamma", "cox"}
        Under "poisson" and "gamma", points and intercept are natural logarithms of multipliers.
        Under "cox", `pdo` points double the hazard.
    is_nonnegative : bool
        Whether a negative sum gives a prediction of 0.
    exposure : str or None
        The name of the exposure, per unit of which it predicts, or of a survival's duration.
    baseline : BaselineHazard or None
        In a survival analysis, the cumulative hazard at a total of 0.
    """

    kind = "scorecard"
    title = "Scorecard"

    @cached_property
    def texts(self) -> list[str]:
        """Each rule as it is printed, without its points. "else" marks a group's later rules."""
        return [
            ("else " if i else "") + format_term(terms[0], self.schema)
            for group in group_rules(self)
            for i, terms in enumerate(group)
        ]

    @property
    def training_weight(self) -> float:
        return self.rows

    @property
    def has_class_weights(self) -> bool:
        return bool(self.decision_offset)

    @property
    def horizon(self) -> float | None:
        return None if self.baseline is None else self.baseline.main_horizon

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each rule's points: its text, and its training statistics."""
        rules = [terms for group in group_rules(self) for terms in group]
        records = []
        for number, (terms, text) in enumerate(zip(rules, self.texts, strict=True), 1):
            for term in terms:
                record: dict[str, Any] = {"rule": number, "text": text}
                if len(self.intercept) > 1:
                    record["class"] = self.classes[term.output_index]
                record |= {"points": get_printed_points(term), "conditions": term.size}
                if self.is_multiplicative:
                    record["multiplier"] = convert_to_multiplier(record["points"])
                records.append(record | {"rows": term.rows, "mean": term.mean})
        empty = pd.DataFrame(columns=["rule", "text", "points", "conditions", "rows", "mean"])
        return (pd.DataFrame(records) if records else empty).set_index("rule")

    def explain(self, X: Any) -> pd.DataFrame:
        """Return each row's prediction, its probability and total, and the reasons for it.

        `rule` is the number of the rule that moved the row most, or 0 if none did. For two classes,
        `text` has the reason codes: up to three features on which the row lost most points against
        the safest attainable, with the amounts. Otherwise it lists the three largest rules.
        """
        columns, row_count = self.read_columns(X)
        points = self.sum_points(columns, row_count)
        output_indices = np.zeros(row_count, np.int64)
        explanation: dict[str, Any] = {}
        positive_column = {}
        if not self.classes:
            explanation["prediction"] = self.points_to_predictions(points)
            positive_column = self._compute_horizon_risks(points)
        else:
            probabilities = self.points_to_probabilities(points)
            labels = self.points_to_labels(points)
            if len(self.intercept) > 1:
                output_indices = labels
                points = points + self.intercept
            row_indices = np.arange(row_count)
            explanation = {
                "prediction": self.class_array[labels],
                "probability": probabilities[row_indices, labels],
                "total": points[row_indices, output_indices],
            }
            positive_column = self._select_positive_column(probabilities)
        explanation["rule"], explanation["text"] = find_largest_rules(self, columns, output_indices)
        if self.has_risk_table:
            explanation["text"] = compute_reason_codes(self, columns, row_count)
        return align_index(pd.DataFrame(explanation | positive_column), X)

    def predict_frame(self, X: Any) -> pd.DataFrame:
        frame = self.explain(X).drop(columns="rule").rename(columns={"text": "rule"})
        decimals = dict.fromkeys(frame.columns, PROBABILITY_DECIMALS)
        if self.is_multiplicative:  # A small rate needs its digits, however many decimals.
            return frame
        return frame.round(decimals | {"prediction": _PREDICTION_DECIMALS})

    def predict_encoded(self, X: Any) -> tuple[NDArray[Any], Floats]:
        if not self.classes:
            return super().predict_encoded(X)
        points = self.sum_points(*self.read_columns(X))
        return self.points_to_labels(points), self.points_to_probabilities(points)

    def predict_cumulative_hazards(self, X: Any, times: Floats) -> Floats:
        hazard_ratios = self.points_to_means(self.sum_points(*self.read_columns(X)))
        return hazard_ratios[:, np.newaxis] * self.get_baseline().evaluate(times)

    def compute_contributions(self, X: Any) -> pd.DataFrame:
        """Return the points that each input column adds to each row of `X`.

        With START they add up to the row's total, which for three or more classes is that of the
        predicted class. The points of a rule that reads several columns are shared equally.
        """
        columns, row_count = self.read_columns(X)
        output_indices = np.zeros(row_count, np.int64)
        if len(self.intercept) > 1:
            output_indices = self.points_to_labels(self.sum_points(columns, row_count))
        contributions = compute_contributions(self, columns, output_indices)
        return align_index(pd.DataFrame(contributions, range(row_count)), X)

    def compute_importances(self) -> dict[str, float]:
        return normalize_importances(compute_importances(self))

    def tabulate_bins(self) -> pd.DataFrame:
        points_by_name: dict[str, Floats | None] = dict.fromkeys(self.columns)
        for name in self.columns:
            histogram = self.schema[name].histogram
            has_main_effect = any(term.columns == (name,) for term in self.terms)
            if histogram is not None and len(self.intercept) == 1 and has_main_effect:
                values = histogram.make_representatives()
                points_by_name[name] = sum_feature_points(self.all_terms, name, values).round(9)
        return tabulate_bins(self.schema, points_by_name)

    def iterate_rule_coverage(self, X: Any) -> Iterator[RuleCoverage]:
        columns, row_count = self.read_columns(X)
        for group in group_rules(self):
            is_unmatched = np.ones(row_count, np.bool_)
            for terms in group:
                term = max(terms, key=lambda term: (term.mean is not None, term.points))
                is_covered = is_unmatched & compute_match_mask(term.conditions, columns, row_count)
                is_unmatched &= ~is_covered
                class_index = term.output_index if len(self.intercept) > 1 else self.positive
                rate = np.nan if term.mean is None else term.mean
                yield RuleCoverage(is_covered, class_index, term.rows, rate)

    def compute_rule_terms(self, X: Any) -> list[RuleTerm]:
        columns, row_count = self.read_columns(X)
        rule_terms = []
        for term in (terms[0] for group in group_rules(self) for terms in group):
            multipliers = term.compute_multipliers(columns, row_count)
            if get_printed_points(term) != term.points:  # The printed steps count downward.
                multipliers = -multipliers
            is_linear = term.linear_term is not None
            rule_terms.append(RuleTerm(frozenset(term.columns), is_linear, multipliers))
        return rule_terms

    def compute_linear_predictor(self, X: Any) -> LinearPredictor | None:
        if self.loss.output_count > 1:
            return None
        points = [get_printed_points(terms[0]) for group in group_rules(self) for terms in group]
        totals = self.sum_points(*self.read_columns(X))[:, 0] + self.intercept[0]
        return LinearPredictor(np.array(points, float), self._link_scale, totals * self._link_scale)

    def describe_rules(self) -> RuleDescriptions:
        points = [format_points(self, terms) for group in group_rules(self) for terms in group]
        if self.positive is not None:
            rate_title = format_risk_heading(self)
        else:
            rate_title = "rate" if self.classes else format_column_name(self.target)
            rate_title += "" if self.exposure is None else " per row"
        points_title = "factor" if self.is_multiplicative else "points"
        return RuleDescriptions(self.texts, points, points_title, rate_title)

    def _make_table(self) -> RuleTable:
        return make_scorecard_table(self)

    def _compute_horizon_risks(self, totals: Floats) -> dict[str, Any]:
        """Return a named column of risks for each horizon, if there is a baseline hazard."""
        if self.baseline is None:
            return {}
        risks = self.points_to_risks(totals, self.baseline.horizons)
        names = [f"risk_by_{horizon:.15g}" for horizon in self.baseline.horizons]
        return dict(zip(names, risks.T, strict=True))
