"""A scorecard: an additive model whose terms are rules with points."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.inference.columns import Column
from evolvent.datasets.inference.schema import TableSchema
from evolvent.datasets.inference.targets import RegressionLoss
from evolvent.estimators.export.nodes import COMPARISON_DECIMALS
from evolvent.estimators.losses import REGRESSION_LOSSES, Loss
from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.support.checks import check_positive

from .base import RuleModel
from .baseline_hazard import BaselineHazard
from .conditions import Condition, IntervalCondition
from .terms import LinearTerm, SpecialValues, Term, group_by_rule

DEFAULT_SCALE = 600.0, 50.0, 20.0
"""The base score, the base odds, and the points that double the odds."""


def sum_decimals(values: Iterable[float]) -> float:
    """Return the sum of `values` in decimal arithmetic, in which 0.1 + 0.2 is 0.3."""
    return float(sum(Decimal(str(value)) for value in values))


def convert_to_multiplier(points: float) -> float:
    """Return the multiplier whose natural logarithm is `points`, free of float artifacts."""
    with np.errstate(over="ignore"):
        return float(f"{np.exp(points):.11g}")


def check_scale(scale: Sequence[float], class_count: int) -> None:
    """Raise `ValueError` unless `scale`, a (base_score, base_odds, pdo), can be applied."""
    if class_count != 2:
        raise ValueError(f"A score's scale needs two classes, but there are {class_count}.")
    if np.shape(scale) != (3,):
        raise ValueError(f"scale= must be (base_score, base_odds, pdo), not {scale!r}.")
    base_score, base_odds, pdo = scale
    check_positive(base_odds=base_odds, pdo=pdo)
    if not math.isfinite(base_score):
        raise ValueError(f"base_score= must be a finite number, not {base_score!r}.")


@dataclass(frozen=True, repr=False)
class AdditiveModel(RuleModel):
    """The data and the prediction logic of a `Scorecard`, which documents the attributes.

    In every method, `totals` is a result of `sum_points`.
    """

    terms: tuple[Term, ...]
    intercept: tuple[float, ...]
    schema: TableSchema
    classes: tuple[Any, ...] = ()
    target: str = "class"
    positive: int | None = None
    pdo: float = 1.0
    decision_offset: tuple[float, ...] = ()
    rows: float = 0.0
    scores: tuple[tuple[str, float], ...] = ()
    start: float = 0.0
    missing_points: tuple[Term, ...] = ()
    is_threshold_tuned: bool = False
    regression_loss: RegressionLoss = "squared_error"
    is_nonnegative: bool = False
    exposure: str | None = None
    baseline: BaselineHazard | None = None
    provenance: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        class_count = len(self.classes)
        if class_count == 2 and self.positive not in (0, 1):
            raise ValueError(f"positive={self.positive} must be 0 or 1 for two classes")
        output_count = self.loss.output_count
        has_valid_offset = len(self.decision_offset) in (0, output_count)
        if len(self.intercept) != output_count or not has_valid_offset:
            raise ValueError(
                f"a scorecard for {class_count} classes has {output_count} outputs, but "
                f"intercept has {len(self.intercept)} values and decision_offset has "
                f"{len(self.decision_offset)}"
            )
        if not (self.pdo > 0 or (self.pdo < 0 and class_count == 2)):
            raise ValueError(f"pdo={self.pdo}, the points that double the odds, must be above 0")
        if class_count and self.regression_loss != "squared_error":
            raise ValueError(f"loss={self.regression_loss!r} is for a target without classes")
        if self.start and not self.has_risk_table:
            raise ValueError(f"start={self.start} needs two classes, but there are {class_count}")
        for index, term in enumerate(self.all_terms):
            if not term.size:
                raise ValueError(f"term {index} has no condition and no linear term")
            if not 0 <= term.output_index < output_count:
                raise ValueError(
                    f"term {index} has output_index={term.output_index}, but the scorecard has "
                    f"{output_count} outputs"
                )

    def __len__(self) -> int:
        return len(self.terms)

    def __iter__(self) -> Iterator[Term]:
        return iter(self.terms)

    @property
    def all_terms(self) -> tuple[Term, ...]:
        """Everything that adds to a total: the `terms`, and then the `missing_points`."""
        return self.terms + self.missing_points

    @property
    def has_integer_points(self) -> bool:
        """Whether points are on a scale of their own, and not in the target's unit."""
        return bool(self.classes) or self.is_survival

    @property
    def has_risk_table(self) -> bool:
        """Whether one total gives a risk: that of the positive class, or of an event in time."""
        return len(self.classes) == 2 or self.is_survival

    @property
    def special_values(self) -> dict[str, tuple[float, ...]]:
        parts = [*self.iterate_conditions(), *(term.linear_term for term in self.terms)]
        codes: dict[str, set[float]] = {}
        for part in parts:
            if isinstance(part, IntervalCondition | LinearTerm) and part.excluded:
                codes.setdefault(part.column, set()).update(part.excluded)
        return {name: tuple(sorted(values)) for name, values in codes.items()}

    @property
    def loss(self) -> Loss:
        return super().loss if self.classes else REGRESSION_LOSSES[self.regression_loss]

    @property
    def is_multiplicative(self) -> bool:
        """Whether the points are natural logarithms, and are printed as multipliers."""
        return self.regression_loss in ("poisson", "gamma")

    @property
    def is_survival(self) -> bool:
        """Whether the points are a log hazard ratio."""
        return self.regression_loss == "cox"

    @cached_property
    def terms_by_rule(self) -> list[list[Term]]:
        """The terms, grouped by `Term.rule_key`."""
        return group_by_rule(self.terms)

    @property
    def n_rules(self) -> int:
        """The number of rules."""
        return len(self.terms_by_rule)

    @cached_property
    def n_conditions(self) -> int:
        return sum(rule[0].size for rule in self.terms_by_rule)

    @property
    def has_statistics(self) -> bool:
        """Whether it has training statistics. A scorecard that was parsed from text has none."""
        return self.rows > 0

    @property
    def training_scores(self) -> dict[str, float]:
        return dict(self.scores)

    @property
    def referenced_values(self) -> dict[str, set[str]]:
        linear_columns: dict[str, set[str]] = {
            term.linear_term.column: set() for term in self.terms if term.linear_term
        }
        imputed_columns = [term.columns[0] for term in self.missing_points]
        referenced = linear_columns | super().referenced_values
        return referenced | {name: set() for name in imputed_columns if name not in referenced}

    @property
    def decision_threshold(self) -> float:
        """For two classes, the total at which the prediction changes."""
        return -sum_decimals(self.intercept + self.decision_offset)

    def iterate_conditions(self) -> Iterator[Condition]:
        return (condition for term in self.terms for condition in term.conditions)

    def list_edges(self, name: str) -> list[float]:
        return [edge for term in self.terms for edge in term.list_edges(name)]

    def sum_points(self, columns: Mapping[str, Column], row_count: int) -> Floats:
        """Return the totals for the parsed `columns`, of shape (row_count, output_count).

        They include `start`, and exclude the intercept.
        """
        totals = np.full((len(self.intercept), row_count), self.start)
        for term in self.all_terms:
            totals[term.output_index] += term.points * term.compute_multipliers(columns, row_count)
        return totals.T

    def points_to_probabilities(self, totals: Floats) -> Floats:
        """Return the class probabilities for `totals`, of shape (row_count, class_count)."""
        return self._invert_link(totals + self.intercept)

    def points_to_means(self, totals: Floats) -> Floats:
        """Return the mean, rate or hazard ratio for `totals`, of shape (row_count,)."""
        means = self._invert_link(totals + self.intercept)
        return np.maximum(means, 0) if self.is_nonnegative else means

    def points_to_predictions(self, totals: Floats) -> Floats:
        """Return the result of `predict` for `totals`, if there are no classes."""
        return totals[:, 0] if self.is_survival else self.points_to_means(totals)

    def points_to_risks(self, totals: Floats, times: Any) -> Floats:
        """Return the probability of an event by each of `times`, (row_count, time_count)."""
        hazards = np.outer(self.points_to_means(totals), self.get_baseline().evaluate(times))
        return -np.expm1(-hazards)

    def get_baseline(self) -> BaselineHazard:
        """Return the baseline hazard, or raise `ValueError` if there is none."""
        if self.baseline is None:
            raise ValueError(
                "This scorecard has no baseline hazard, which a risk needs. Pass X and y to "
                "ScorecardSurvivalAnalysis.from_rules."
            )
        return self.baseline

    def points_to_labels(self, totals: Floats) -> Indices:
        """Return each row's predicted index into `classes`. The first class wins a tie."""
        return np.asarray(self.compute_decision_logits(totals).argmax(axis=1))

    def compute_decision_logits(self, totals: Floats) -> Floats:
        """Return each class's log odds after the decision offset, (row_count, class_count).

        Of two classes, the negative one has 0.
        """
        logits = self._compute_decision_points(totals) * self._link_scale
        return logits * (np.arange(2) == self.positive) if len(self.classes) == 2 else logits

    def predict(self, X: Any, classes: NDArray[Any] | None = None) -> NDArray[Any]:
        totals = self.sum_points(*self.read_columns(X))
        if not self.classes:
            return self.points_to_predictions(totals)
        labels = self.class_array if classes is None else classes
        return np.asarray(labels[self.points_to_labels(totals)])

    def compute_probabilities(self, columns: Mapping[str, Column], row_count: int) -> Floats:
        return self.points_to_probabilities(self.sum_points(columns, row_count))

    def predict_proba(self, X: Any) -> Floats:
        totals = self.sum_points(*self.read_columns(X))
        if self.is_threshold_tuned:
            return self.points_to_probabilities(totals)
        return self._invert_link(self._compute_decision_points(totals))

    def exclude_special_values(self, special_values: SpecialValues) -> Self:
        """Return a copy in which `special_values` count only where a condition names them."""
        terms = tuple(term.exclude_special_values(special_values) for term in self.terms)
        return replace(self, terms=terms)

    def rescale(self, base_score: float, base_odds: float, pdo: float) -> Self:
        """Return a copy with integer points, in which a higher total is safer.

        The odds against the positive class are `base_odds` at a total of `base_score`, within half
        a point, and double with every `pdo` points.
        """
        check_scale((base_score, base_odds, pdo), len(self.classes))
        factor = -pdo / self.pdo
        even_score = base_score - pdo * math.log2(base_odds)
        start_above_even = factor * (self.start + self.intercept[0])
        start = float(round(even_score + start_above_even))

        def scale_terms(terms: tuple[Term, ...]) -> tuple[Term, ...]:
            return tuple(replace(t, points=float(round(factor * t.points))) for t in terms)

        return replace(
            self,
            terms=scale_terms(self.terms),
            missing_points=scale_terms(self.missing_points),
            start=start,
            intercept=(round(start_above_even - start, 3),),
            pdo=-float(pdo),
            decision_offset=tuple(round(factor * offset, 3) for offset in self.decision_offset),
        )

    def apply_class_weights(self, class_weights: Floats) -> Self:
        """Return a copy whose `decision_offset` applies `class_weights` (class_count,)."""
        points = self.pdo * np.log2(np.maximum(class_weights / class_weights.max(), 1e-30))
        if len(self.classes) == 2:
            points = np.diff(points) if self.positive else -np.diff(points)
        elif len(points) > 1:
            points -= points.min()
        offsets = points.round(3)
        return replace(self, decision_offset=tuple(offsets.tolist()) if offsets.any() else ())

    def _invert_link(self, points: Floats) -> Floats:
        """Return the expected target for `points` (row_count, output_count), intercept included."""
        return self.loss.invert_link(points * self._link_scale)

    @property
    def _link_scale(self) -> float:
        """The value of one point on the scale of the link. Regression points are target units."""
        return math.log(2) / self.pdo if self.has_integer_points else 1.0

    def _compute_decision_points(self, totals: Floats) -> Floats:
        """Add the intercept and the decision offset. Rounding keeps decimal ties exact."""
        points = totals + self.intercept + (self.decision_offset or 0)
        return np.asarray(points.round(COMPARISON_DECIMALS))
