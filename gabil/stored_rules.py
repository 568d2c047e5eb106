"""The stored form of rule lists and scorecards, and its validation.

The field names of these records are the keys of released files, so they never change.
"""

import datetime
import math
from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Struct, field
from msgspec.structs import asdict

from evolvent.datasets.inference.schema import Attribute, TableSchema
from evolvent.datasets.inference.targets import RegressionLoss

from .models import RuleSet, Scorecard
from .rules.baseline_hazard import BaselineHazard
from .rules.conditions import (
    CategoricalCondition,
    Condition,
    IntervalCondition,
    OrdinalCondition,
    Threshold,
)
from .rules.decision_list import Rule
from .rules.terms import LinearTerm, Term

Weight = Annotated[float, Meta(ge=0, le=1e100)]
StoredThreshold = float | str | None


def require(condition: object, message: str) -> None:
    """Raise `ValueError` with `message` unless `condition` is true."""
    if not condition:
        raise ValueError(message)


class StoredCondition(Struct, omit_defaults=True):
    """The keys of a condition, which has either `values` or `ranges`."""

    column: str
    missing: bool
    values: tuple[str, ...] = ()
    negated: bool = False
    ranked: bool = False
    ranges: list[tuple[StoredThreshold, StoredThreshold]] = []
    excluded: tuple[float, ...] = ()

    @classmethod
    def from_condition(cls, condition: Condition) -> Self:
        """Return the record that stores `condition`."""
        missing = bool(condition.missing)
        if isinstance(condition, IntervalCondition):
            ranges = [
                (_dump_threshold(low), _dump_threshold(high)) for low, high in condition.ranges
            ]
            return cls(condition.column, missing, ranges=ranges, excluded=condition.excluded)
        is_ordinal = isinstance(condition, OrdinalCondition)
        return cls(condition.column, missing, condition.values, bool(condition.negated), is_ordinal)

    def to_condition(self, schema: TableSchema) -> Condition:
        """Return the condition on a column of `schema`, or raise `ValueError`."""
        name = self.column
        require(name in schema.indices, f"a rule reads {name[:40]!r}, which is not a column")
        attribute = schema[name]
        if self.ranges:
            ranges = tuple(_load_range(low, high, attribute) for low, high in self.ranges)
            require(attribute.kind == "number" or not self.excluded, _describe_mismatch(attribute))
            return IntervalCondition(name, ranges, self.missing, self.excluded)
        message = _describe_mismatch(attribute)
        allowed = {"category": self.values, "boolean": ("false", "true")}.get(attribute.kind, ())
        require((self.values or self.missing) and set(self.values) <= set(allowed), message)
        if self.ranked:
            require(self.values and set(self.values) < set(attribute.values), message)
            return OrdinalCondition(name, self.values, self.missing, order=attribute.values)
        return CategoricalCondition(name, self.values, self.missing, self.negated)


class StoredRule(Struct):
    """The keys of a `Rule`."""

    conditions: list[StoredCondition] = field(name="if")
    then: int
    counts: tuple[Weight, ...]

    @classmethod
    def from_rule(cls, rule: Rule) -> Self:
        """Return the record that stores `rule`."""
        return cls(_dump_conditions(rule.conditions), int(rule.label), rule.counts)

    def to_rule(self, schema: TableSchema) -> Rule:
        """Return the rule on columns of `schema`, or raise `ValueError`."""
        return Rule(_load_conditions(self.conditions, schema), self.then, self.counts)


class StoredLinearTerm(Struct, omit_defaults=True):
    """The keys of a `LinearTerm`."""

    column: str
    per: float
    low: float
    high: float
    origin: float
    excluded: tuple[float, ...] = ()

    @classmethod
    def from_linear_term(cls, term: LinearTerm) -> Self:
        """Return the record that stores `term`."""
        return cls(term.column, term.step, term.low, term.high, term.origin, term.excluded)

    def to_linear_term(self, schema: TableSchema) -> LinearTerm:
        """Return the linear term on a column of `schema`, or raise `ValueError`."""
        is_numeric = self.column in schema.indices and schema[self.column].kind == "number"
        require(is_numeric, f"a linear term reads {self.column[:40]!r}, not a numeric column")
        return LinearTerm(self.column, self.per, self.low, self.high, self.origin, self.excluded)


class StoredTerm(Struct, omit_defaults=True):
    """The keys of a `Term`."""

    conditions: list[StoredCondition] = field(name="if")
    points: float
    slope: StoredLinearTerm | None = None
    total: int = 0
    rows: Weight = 0.0
    mean: float | None = None

    @classmethod
    def from_term(cls, term: Term) -> Self:
        """Return the record that stores `term`."""
        return cls(
            conditions=_dump_conditions(term.conditions),
            points=term.points,
            slope=StoredLinearTerm.from_linear_term(term.linear_term) if term.linear_term else None,
            total=term.output_index,
            rows=term.rows,
            mean=term.mean,
        )

    def to_term(self, schema: TableSchema) -> Term:
        """Return the term on columns of `schema`, or raise `ValueError`."""
        return Term(
            conditions=_load_conditions(self.conditions, schema),
            points=self.points,
            linear_term=self.slope.to_linear_term(schema) if self.slope else None,
            output_index=self.total,
            rows=self.rows,
            mean=self.mean,
        )


class StoredList(Struct, tag="list", tag_field="kind"):
    """The keys of a `RuleSet`."""

    rules: list[StoredRule]
    class_weights: tuple[Weight, ...]
    prior: tuple[Annotated[float, Meta(gt=0, le=1e100)], ...]
    is_threshold_tuned: bool = False

    def to_model(
        self, schema: TableSchema, classes: tuple[Any, ...], target: str, positive: int | None
    ) -> RuleSet:
        """Return the model with these shared attributes, or raise `ValueError`."""
        rules = tuple(rule.to_rule(schema) for rule in self.rules)
        require(rules and not rules[-1].conditions, "the last rule must have no conditions")
        require(all(r.conditions for r in rules[:-1]), "only the last rule may have no conditions")
        class_count = len(classes)
        for rule in rules:
            is_listed = 0 <= rule.label < class_count
            require(is_listed, f"a rule predicts a class that is not listed: then={rule.label}")
        lengths = {len(self.prior), *(len(rule.counts) for rule in rules)} - {0}
        lengths.add(len(self.class_weights))
        require(
            lengths == {class_count},
            f"counts, prior and class_weights must each have {class_count} values",
        )
        require(any(self.class_weights), "class_weights must not all be 0")
        return RuleSet(
            rules,
            schema,
            classes,
            self.class_weights,
            target,
            positive,
            self.prior,
            self.is_threshold_tuned,
        )


class StoredBaseline(Struct):
    """The keys of a `BaselineHazard`."""

    times: tuple[float, ...]
    cumulative_hazards: tuple[Weight, ...]
    horizons: tuple[float, ...]


class StoredScorecard(Struct, tag="scorecard", tag_field="kind"):
    """The keys of a `Scorecard`."""

    terms: list[StoredTerm]
    base: tuple[float, ...]
    doubling: float
    bias: tuple[float, ...]
    rows: Weight
    scores: dict[Literal["log_loss", "accuracy", "error", "r2", "deviance", "d2"], float]
    start: float = 0.0
    missing_points: list[StoredTerm] = []
    is_threshold_tuned: bool = False
    loss: RegressionLoss = "squared_error"
    is_nonnegative: bool = False
    exposure: str | None = None
    baseline: StoredBaseline | None = None

    def to_model(
        self, schema: TableSchema, classes: tuple[Any, ...], target: str, positive: int | None
    ) -> Scorecard:
        """Return the model with these shared attributes, or raise `ValueError`."""
        return Scorecard(
            terms=tuple(term.to_term(schema) for term in self.terms),
            intercept=self.base,
            schema=schema,
            classes=classes,
            target=target,
            positive=positive,
            pdo=self.doubling,
            decision_offset=self.bias,
            rows=self.rows,
            scores=tuple(self.scores.items()),
            start=self.start,
            missing_points=tuple(term.to_term(schema) for term in self.missing_points),
            is_threshold_tuned=self.is_threshold_tuned,
            regression_loss=self.loss,
            is_nonnegative=self.is_nonnegative,
            exposure=self.exposure,
            baseline=None if self.baseline is None else BaselineHazard(**asdict(self.baseline)),
        )


def to_record(model: RuleSet | Scorecard) -> StoredList | StoredScorecard:
    """Return the record of `model`, without the schema and classes that a whole front shares."""
    if isinstance(model, RuleSet):
        rules = [StoredRule.from_rule(rule) for rule in model]
        return StoredList(rules, model.class_weights, model.prior, model.is_threshold_tuned)
    scores: Any = dict(model.scores)
    return StoredScorecard(
        terms=[StoredTerm.from_term(term) for term in model],
        base=model.intercept,
        doubling=model.pdo,
        bias=model.decision_offset,
        rows=model.rows,
        scores=scores,
        start=model.start,
        missing_points=[StoredTerm.from_term(term) for term in model.missing_points],
        is_threshold_tuned=model.is_threshold_tuned,
        loss=model.regression_loss,
        is_nonnegative=model.is_nonnegative,
        exposure=model.exposure,
        baseline=None if model.baseline is None else StoredBaseline(**vars(model.baseline)),
    )


def _dump_conditions(conditions: tuple[Condition, ...]) -> list[StoredCondition]:
    return [StoredCondition.from_condition(condition) for condition in conditions]


def _load_conditions(records: list[StoredCondition], schema: TableSchema) -> tuple[Condition, ...]:
    return tuple(record.to_condition(schema) for record in records)


def _dump_threshold(threshold: Threshold | None) -> StoredThreshold:
    if threshold is None:
        return None
    if isinstance(threshold, datetime.datetime):
        return threshold.isoformat()
    return "-inf" if threshold == -math.inf else float(threshold)


def _load_range(
    stored_low: StoredThreshold, stored_high: StoredThreshold, attribute: Attribute
) -> tuple[Threshold | None, Threshold | None]:
    low = _load_threshold(stored_low, attribute)
    high = _load_threshold(stored_high, attribute)
    require(low is not None or high is not None, "a range must have a threshold")
    require(low is None or high is None or low < high, f"a range is empty: {low} to {high}")
    return low, high


def _load_threshold(value: StoredThreshold, attribute: Attribute) -> Any:
    if value is None:
        return None
    message = _describe_mismatch(attribute)
    if attribute.kind == "number":
        require(value == "-inf" or not isinstance(value, str), message)
        return float(value)
    require(attribute.kind == "date" and isinstance(value, str), message)
    timestamp = datetime.datetime.fromisoformat(str(value))
    require(timestamp.tzinfo is None, message)
    return timestamp


def _describe_mismatch(attribute: Attribute) -> str:
    return f"a condition is not valid for the {attribute.kind} column {attribute.name[:40]!r}"
