"""Hypothesis strategies for models with edge-case names, and tables of boundary values."""

import datetime
import math
from dataclasses import replace

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from evolvent.datasets.inference.date_parts import DATE_PART_NAMES
from evolvent.datasets.inference.schema import Attribute, TableSchema
from evolvent.datasets.notation import Notation
from evolvent.gabil import Rule, RuleSet, Scorecard
from evolvent.gabil.rules.baseline_hazard import BaselineHazard
from evolvent.gabil.rules.comparisons import get_previous_threshold
from evolvent.gabil.rules.conditions import (
    CategoricalCondition,
    IntervalCondition,
    OrdinalCondition,
)
from evolvent.gabil.rules.terms import LinearTerm, Term

EDGE_CASE_STRINGS = [
    *["cost (EUR)", "a=b", "if", "THEN", "größe", 'it\'s "x"', "two\nlines", "a\rb", "tab\t"],
    *["<script>alert(1)</script>", "=1+1", "back\\slash", "missing", "true", "007", "-1", "1e3"],
    *[
        "2024-03-01",
        "a, b}",
        "above",
        "to",
        "where",
        "the",
        "# no",
        " padded ",
        "年龄",
        "12 50%",
        "rows correct",
        "row",
        "$x$",
    ],
    *["'); DROP TABLE t; --", "\x1b[31m", "a\u2028b", "plain", "it's", "-", "a  then  b", "nan"],
    *[
        "Answer",
        "START",
        "per",
        "points",
        "rows",
        "+5",
        "no.",
        "hour(x)",
        "3 days",
        "USD5",
        "PLAIN",
    ],
]
words = st.sampled_from(EDGE_CASE_STRINGS) | st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1, max_size=6
)
thresholds = {
    "number": st.builds(lambda m, e: float(f"{m}e{e}"), st.integers(-999, 999), st.integers(-6, 8)),
    "date": st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2200, 1, 1))
    | st.dates(datetime.date(1900, 1, 1), datetime.date(2200, 1, 1)).map(
        lambda day: datetime.datetime.combine(day, datetime.time())
    ),
}
label_sets = st.lists(words, min_size=1, max_size=3, unique=True) | st.sampled_from(
    [[False, True], [-1, 1], [3, 7, 1000], [0.5, 2.0]]
)

_CLASS_SETS = st.just([]) | label_sets.filter(lambda labels: labels[1:])

REGRESSION_LOSSES = "squared_error", "poisson", "cox"
UNITS = [None, None, Notation("%"), Notation("$", True), Notation("months"), Notation("in")]


@st.composite
def attributes(draw, name):
    """Draw the attribute of the column `name`, and for a date perhaps one of its parts."""
    kind = draw(st.sampled_from(["number", "date", "boolean", "category", "ordered"]))
    attribute = Attribute(name, kind.replace("ordered", "category"), (), draw(st.booleans()))
    if kind == "number":
        return [replace(attribute, notation=draw(st.sampled_from(UNITS)))]
    if kind == "date":
        return [attribute] + [
            Attribute(
                f"{p}({name})",
                "category" if DATE_PART_NAMES[p] else "number",
                DATE_PART_NAMES[p],
                source=(name, p),
            )
            for p in draw(st.lists(st.sampled_from([*DATE_PART_NAMES]), max_size=1))
        ]
    if kind == "boolean":
        return [replace(attribute, values=("false", "true"))]
    values = draw(st.lists(words, min_size=1, max_size=4, unique=True))
    is_ordered = kind == "ordered" and len(values) > 2
    return [
        replace(
            attribute, values=tuple(values if is_ordered else sorted(values)), is_ordered=is_ordered
        )
    ]


@st.composite
def schemas(draw):
    names = draw(st.lists(words, min_size=1, max_size=4, unique_by=str.casefold))
    by_name = {a.name: a for name in names for a in draw(attributes(name))}
    return TableSchema(tuple(by_name.values()))


@st.composite
def conditions(draw, attribute):
    name = attribute.name
    missing = draw(st.booleans())
    negated = draw(st.booleans())
    if draw(st.integers(0, 5)) == 5:
        return CategoricalCondition(name, (), True, negated)
    if attribute.is_ordered:
        order = attribute.values
        end = draw(st.integers(2, len(attribute.values) - 1))
        return OrdinalCondition(
            name, draw(st.sampled_from([order[:end], order[-end:]])), missing, order=order
        )
    if attribute.values:
        values = draw(st.lists(st.sampled_from(attribute.values), min_size=1, unique=True))
        return CategoricalCondition(name, tuple(values), missing, negated)
    exact = st.integers(0, 23).map(float) if attribute.source else thresholds[attribute.kind]
    threshold = exact | exact.map(get_previous_threshold)
    bounds = sorted(draw(st.sets(threshold, min_size=1, max_size=4)))
    bounds = [None] * draw(st.integers(0, 1)) + bounds + [None]
    return IntervalCondition(name, tuple(zip(bounds[::2], bounds[1::2], strict=False)), missing)


@st.composite
def rule_sets(draw):
    schema = draw(schemas())
    classes = tuple(sorted(draw(label_sets)))
    drawn_conditions = st.lists(
        st.sampled_from(schema.attributes).flatmap(conditions), min_size=1, max_size=3
    )
    counts = st.tuples(*[st.sampled_from([1.0, 0.0, 0.25, 37.0, 12345.0])] * len(classes))
    rules = [
        Rule(tuple(rule_conditions), draw(st.integers(0, len(classes) - 1)), draw(counts))
        for rule_conditions in [*draw(st.lists(drawn_conditions, max_size=4)), []]
    ]
    return RuleSet(tuple(rules), schema, classes, (1.0,) * len(classes), draw(words))


@st.composite
def linear_terms(draw, attribute):
    low, origin, high = sorted(draw(st.tuples(*[st.integers(-40, 40).map(lambda n: n / 4)] * 3)))
    return LinearTerm(
        attribute.name, draw(st.sampled_from([1.0, 0.1, 2.0, 3.0])), low, high, origin
    )


@st.composite
def scorecards(draw, class_sets=_CLASS_SETS):
    schema = draw(schemas())
    classes = tuple(sorted(draw(class_sets)))
    output_count = len(classes) if len(classes) > 2 else 1
    loss = "squared_error" if classes else draw(st.sampled_from(REGRESSION_LOSSES))
    large_points = [1250.0, -2e9] if loss == "squared_error" and not classes else []
    points = st.sampled_from([1.0, -1.0, 2.0, -3.0, 0.1, 0.2, -0.3, *large_points])
    if loss == "poisson":
        points = st.sampled_from([1.05, 1.25, 0.9, 0.75]).map(math.log)
    drawn_conditions = st.sampled_from(schema.attributes).flatmap(conditions)
    numeric_attributes = [a for a in schema.attributes if a.kind == "number"]
    linear_term = (
        st.sampled_from(numeric_attributes).flatmap(linear_terms)
        if numeric_attributes
        else st.nothing()
    )
    rule = st.tuples(st.lists(drawn_conditions, min_size=1, max_size=2), st.none())
    rules = draw(
        st.lists(rule | st.tuples(st.lists(drawn_conditions, max_size=1), linear_term), max_size=3)
    )
    for attribute in draw(
        st.lists(st.sampled_from(schema.attributes), max_size=1)
    ):  # A condition group.
        rules += [
            ([condition], None) for condition in draw(st.lists(conditions(attribute), max_size=3))
        ]
    terms = [
        Term(tuple(rule_conditions), draw(points), linear_term, output_index, rows=1234.0)
        for rule_conditions, linear_term in rules
        for output_index in draw(st.sets(st.integers(0, output_count - 1), min_size=1))
    ]
    points_by_output = st.tuples(*[points] * output_count)
    read_names = dict.fromkeys(name for term in terms for name in term.columns)
    tested_names = {c.column for term in terms for c in term.conditions if c.missing}
    missing_points = [
        Term((CategoricalCondition(name, missing=True),), draw(points), None, output_count - 1)
        for name in read_names
        if name not in tested_names and draw(st.booleans())
    ]
    scorecard = Scorecard(
        tuple(terms),
        draw(points_by_output),
        schema,
        classes,
        draw(words),
        draw(st.integers(0, 1)) if len(classes) == 2 else None,
        draw(st.sampled_from([1.0, 2.5, 20.0])) if classes else 1.0,
        draw(st.just(()) | points_by_output) if classes else (),
        draw(st.sampled_from([0.0, 5000.0])),
        missing_points=tuple(missing_points),
    )
    if loss == "cox":
        baseline = BaselineHazard((30.0, 1500.0), (0.002, 0.4), (30.0, 1500.0))
        scorecard = replace(scorecard, intercept=(0.0,), pdo=20.0, baseline=baseline)
    if loss != "squared_error":
        scorecard = replace(scorecard, regression_loss=loss, exposure=draw(st.none() | words))
    elif not classes:
        scorecard = replace(scorecard, is_nonnegative=draw(st.booleans()))
    codes = st.sampled_from([(), (), (-4.0,), (-4.0, 1.5)])
    special_values = {a.name: draw(codes) for a in numeric_attributes if a.source is None}
    scorecard = scorecard.exclude_special_values(special_values)
    if len(classes) == 2 and draw(st.booleans()):
        return scorecard.rescale(600, 50, 200)
    return scorecard


@st.composite
def binary_rule_sets(draw):
    rules = draw(rule_sets())
    return replace(rules, positive=draw(st.integers(0, 1))) if len(rules.classes) == 2 else rules


models = binary_rule_sets() | scorecards()


def make_boundary_table(rules, row_count=60):
    """Return rows with missing values, unseen categories, infinities, and values at thresholds."""
    rng = np.random.default_rng(0)
    columns = {}
    for attribute in map(rules.schema.__getitem__, rules.schema.columns):
        drawn_conditions = [
            t for rule in rules for t in rule.conditions if t.column == attribute.name
        ]
        ranges = [
            bounds for condition in drawn_conditions for bounds in getattr(condition, "ranges", ())
        ]
        bounds = [end for pair in ranges for end in pair if end is not None]
        if attribute.kind == "number":
            neighbors = [
                math.nextafter(end, direction)
                for end in bounds
                for direction in (-math.inf, math.inf)
            ]
            pool = [*bounds, *neighbors, 0.0, 1.5, -4.0, 1e9, -1e9]
            if attribute.notation is None:
                pool += [math.inf, -math.inf]
            dtype = float
        elif attribute.kind == "date":
            step = datetime.timedelta(microseconds=1)
            neighbors = [end + direction * step for end in bounds for direction in (-1, 0, 1)]
            days = [datetime.datetime(1999, n, 2 * n, 2 * n - 1, 30) for n in range(1, 13)]
            pool = [*neighbors, *days]
            dtype = "datetime64[us]"
        elif attribute.kind == "boolean":
            pool = [False, True]
            dtype = "boolean"
        else:
            pool = [*attribute.values, "never seen"]
            dtype = object
        pool = [*pool, *[None] * (1 + len(pool) // 5)]
        indices = rng.integers(len(pool), size=row_count)
        columns[attribute.name] = pd.Series([pool[i] for i in indices], dtype=dtype)
    return pd.DataFrame(columns)


def predict_labels(rules, table):
    return [rules.classes[label] for label in rules.labels[rules.apply(table)]]
