import io
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_rules import make_boundary_table, models, predict_labels, rule_sets

from evolvent.datasets import read_table
from evolvent.datasets.inference.attributes import infer_schema
from evolvent.estimators.evaluation.summary import format_heading, format_summary
from evolvent.estimators.evaluation.tables import make_class_table
from evolvent.estimators.evaluation.validation import evaluate_training_counts
from evolvent.gabil.parsing import parse_rules
from evolvent.gabil.text.printing import align_table, format_rules, wrap_text
from evolvent.gabil.text.source import MAX_TEXT_LENGTH, RuleTextError

TABLE = pd.DataFrame(
    {
        "age": [17, 18, 19, None],
        "plan": ["free", "Pro", "new team", None],
        "paid": [True, False, True, False],
        "since": pd.to_datetime(["2024-02-29", "2024-03-01", "2024-03-02", None]),
    }
)
SCHEMA = infer_schema(TABLE)[0]
PRINTED = """\
                                                             rows  correct
IF      checking is none                          THEN yes    394      88%
ELSE IF months > 22 AND savings in {low, medium}  THEN no   1,000      99%
ELSE                                                   yes      0        -"""


def replace_counts(rules, counts):
    rules_with_counts = [replace(rule, counts=row) for rule, row in zip(rules, counts, strict=True)]
    return replace(rules, rules=tuple(rules_with_counts))


def test_list_layout_and_percent_rounding():
    rules = replace_counts(parse_rules(PRINTED), [(47, 347), (999, 1), (0, 0)])
    assert str(rules) == repr(rules) == PRINTED


@pytest.mark.parametrize(
    ("target", "labels", "heading"),
    [
        ("default", "yes no", "default"),
        ("class", "yes no", "yes"),
        ("repaid", "no yes", "repaid=no"),
        ("last stage", "4 2", '"last stage"=4'),
        ("tumour", "malignant benign", "malignant"),
    ],
)
def test_binary_risk_heading(target, labels, heading):
    rules = parse_rules("IF a > 2 THEN {0} IF a > 1 THEN {1} ELSE {1}".format(*labels.split()))
    positive = rules.labels[0]
    step = 1 if positive else -1
    rules = replace_counts(rules, [row[::step] for row in [(26, 74), (976, 24), (99940, 60)]])
    text = str(replace(rules, target=target, positive=positive, prior=(50, 50)))
    assert text.splitlines()[0].endswith(f"rows  {heading:>5}")
    assert [line.split()[-1] for line in text.splitlines()[1:]] == ["74%", "2.4%", "0.06%"]
    assert parse_rules(text).texts == rules.texts


@settings(max_examples=100)
@given(models, st.sampled_from([30, 80]))
def test_text_round_trip_predictions(model, width):
    table = make_boundary_table(model)
    text = format_rules(model, width)
    for parsed in parse_rules(text), parse_rules(text, model.schema, model.classes or None):
        assert parsed.n_conditions == model.n_conditions
        if model.classes:
            assert parsed.predict(table).tolist() == model.predict(table).tolist()
        else:
            assert parsed.predict(table) == pytest.approx(model.predict(table), 1e-7, 1e-5)
        if hasattr(model, "terms") and model.classes:
            assert parsed.predict_rates(table) == pytest.approx(model.predict_rates(table))
            assert parsed.predict_proba(table) == pytest.approx(model.predict_proba(table))


FILE = """\
rate,term,cost,opens,smokes,size,last seen,height
1.1%,36 months,-$5,08:15,0,low,2024-01-06 18:00,60 in
45%,60 months,"$1,200.50",17:30,1,medium,2025-06-09 09:00,70 in
50%,12 months,$30,09:00,1,high,2025-07-06 20:00,80 in
"""


@pytest.fixture(scope="module")
def file_table():
    table = read_table(io.BytesIO(FILE.encode()))
    return table, infer_schema(table)[0]


@pytest.mark.parametrize(
    ("handwritten", "printed", "expected"),
    [
        ("rate > 1.1 %", "rate > 1.1%", [0, 1, 1]),
        ("rate >= 0.45", "rate >= 45%", [0, 1, 1]),
        ("12 < term <= 36Month", "12 months < term <= 36 months", [1, 0, 0]),
        ("$30 >= cost > $-5", "-$5 < cost <= $30", [0, 0, 1]),
        ("opens >= 9:00", "opens >= 09:00", [0, 1, 1]),
        ("height > 60in", "height > 60", [0, 1, 1]),
        ("smokes = 1", "smokes is 1", [0, 1, 1]),
        ("size > LOW", "size >= medium", [0, 1, 1]),
        ("size < medium or size > medium", "size in {low, high}", [1, 0, 1]),
        ("Weekday('last seen') in {sat, Sun}", 'weekday("last seen") in {Sat, Sun}', [1, 0, 1]),
        ('hour("last seen") > 18', 'hour("last seen") > 18', [0, 0, 1]),
    ],
)
def test_thresholds_in_file_units(file_table, handwritten, printed, expected):
    table, schema = file_table
    rules = parse_rules(f"IF {handwritten} THEN 1 ELSE 0", schema)
    assert rules.texts[0] == printed
    assert (
        predict_labels(rules, table) == predict_labels(parse_rules(str(rules)), table) == expected
    )


@pytest.mark.parametrize(
    ("handwritten", "message"),
    [
        ("term > 3 years", "'term' is in months, but '3 years' is in years"),
        ("cost > €5", r"is in \$, but '€5' is in €"),
        ("smokes > 5%", "plain numbers"),
        ("rate > 20", "Add the % sign"),
        ("opens > 25:00", "a time such as"),
        ("size > huge", "not in the order"),
        ("size > high", "range is empty"),
    ],
)
def test_wrong_unit_errors(file_table, handwritten, message):
    with pytest.raises(RuleTextError, match=message):
        parse_rules(f"IF {handwritten} THEN 1 ELSE 0", file_table[1])


def test_stated_order_precedence(file_table):
    text = "IF size >= high THEN 1 ELSE 0\n\nOrder of size: low < high\n  < medium < huge"
    assert predict_labels(parse_rules(text, file_table[1]), file_table[0]) == [0, 1, 1]


def test_long_rule_wrapping():
    conditions = " AND ".join(f"column_{i} > {i}" for i in range(9))
    values = ", ".join(f"value_{i}" for i in range(30))
    rules = parse_rules(
        f"IF {conditions} THEN a-rather-long-class IF c in {{{values}}} THEN b ELSE c"
    )
    assert max(map(len, str(replace_counts(rules, [(1, 2, 3)] * 3)).splitlines())) <= 80


@settings(max_examples=80)
@given(rule_sets(), st.sampled_from([20, 80, 200]))
def test_learn_output_round_trip(rules, width):
    lines = [*wrap_text(" ".join(format_heading(rules)), width), "", format_rules(rules, width), ""]
    if rules.has_statistics:
        scores = replace(
            evaluate_training_counts(rules),
            method="held-out",
            has_initial_rules=True,
            has_class_weights=True,
        )
        lines += [
            line for sentence in format_summary(scores) for line in wrap_text(sentence, width)
        ]
        lines += ["", *align_table(make_class_table(scores))]
    parsed = parse_rules("\n".join(lines), rules.schema, rules.classes)
    assert replace_counts(parsed, [rule.counts for rule in rules]) == rules
    assert all(line.isprintable() for line in "\n".join(lines).split("\n"))


@pytest.mark.parametrize(
    ("handwritten", "printed", "expected"),
    [
        ("age>=18", "age >= 18", [0, 1, 1, 0]),
        ("AGE < 18.0", "age < 18", [1, 0, 0, 0]),
        ("age ≥ 0", "age >= 0", [1, 1, 1, 0]),
        ("18 < age", "age > 18", [0, 0, 1, 0]),
        ("19 > age >= 17", "17 <= age < 19", [1, 1, 0, 0]),
        ("age is 18", "age = 18", [0, 1, 0, 0]),
        ("age in {17, 19}", "age = 17 or age = 19", [1, 0, 1, 0]),
        ("age <> 18", "age < 18 or age > 18 or missing", [1, 0, 1, 1]),
        ("age > 18 OR age IS MISSING", "age > 18 or missing", [0, 0, 1, 1]),
        ("plan == pro", "plan is Pro", [0, 1, 0, 0]),
        ("plan != 'new team'", 'plan is not "new team"', [1, 1, 0, 1]),
        ("plan is free or plan is Pro", "plan in {free, Pro}", [1, 1, 0, 0]),
        ("plan is not in {free, Pro,}", "plan not in {free, Pro}", [0, 0, 1, 1]),
        ("paid is TRUE  # why", "paid is true", [1, 0, 1, 0]),
        ("since >= 2024-03-01", "since >= 2024-03-01", [0, 1, 1, 0]),
        ("since > 2024-03-01T01:00+01:00", "since > 2024-03-01", [0, 0, 1, 0]),
        ("since <= 2024-03-01 14:30", "since <= 2024-03-01 14:30:00", [1, 1, 0, 0]),
    ],
)
def test_handwritten_conditions(handwritten, printed, expected):
    rules = parse_rules(f"\ufeffif {handwritten}\r\nthen 1\r\n\r\nelse 0", SCHEMA, np.array([0, 1]))
    assert rules.texts[0] == printed
    assert predict_labels(rules, TABLE) == expected


@pytest.mark.parametrize(
    ("text", "line", "column", "message"),
    [
        ("", 1, 1, "no rules"),
        ("IF age > 1 THEN yes", 1, 17, "must end with ELSE"),
        ("ELSE no\n\nIF age > 1 THEN yes", 3, 1, "follows the ELSE"),
        ("ELSE no\n\nAND age > 1", 3, 1, "follows the ELSE"),
        ("F age > 1 THEN yes\n\nELSE no", 1, 1, "expected IF or ELSE"),
        ("age > 1\nIF paid is true THEN yes ELSE no", 1, 1, "comment with #"),
        ("Title\n\nIF agee > 1 THEN yes ELSE no", 3, 4, "Did you mean 'age'"),
        ("IF plan is fre THEN yes ELSE no", 1, 12, "Did you mean 'free'"),
        ("IF age > 1 THEN yes\nELSE nope", 2, 6, "not a class"),
        ("IF age > 1 THEN 394 88%\nELSE no", 1, 17, "class is missing"),
        ("IF plan is new team THEN yes ELSE no", 1, 16, "in quotes"),
        ("IF plan is “free” THEN yes ELSE no", 1, 12, "straight quotes"),
        ('IF plan is "free THEN yes\nELSE no', 1, 12, "not closed"),
        ('IF plan is "C:\\x" THEN yes ELSE no', 1, 12, "backslash"),
        ("IF plan is free or Pro THEN yes ELSE no", 1, 24, "several values"),
        ("IF plan > 3 THEN yes ELSE no", 1, 4, "neither numbers nor dates"),
        ("IF age > 1,000 THEN yes ELSE no", 1, 11, "no commas"),
        ("IF age > 1e999 THEN yes ELSE no", 1, 10, "needs a number"),
        ("IF age => 1 THEN yes ELSE no", 1, 9, "comparisons are"),
        ("IF 30 < age <= 20 THEN yes ELSE no", 1, 4, "range is empty"),
        ("IF 20 < age > 30 THEN yes ELSE no", 1, 7, "write a range"),
        ("IF since > 01/03/2024 THEN yes ELSE no", 1, 12, "needs a date"),
        ("IF age > 1 or paid is true THEN yes ELSE no", 1, 15, "two rules"),
        ("IF age > 9 or age < 1 AND paid is true THEN yes ELSE no", 1, 15, "brackets"),
        ("IF plan is not free or missing THEN yes ELSE no", 1, 4, "'not' cannot"),
    ],
)
def test_error_position_and_message(text, line, column, message):
    with pytest.raises(RuleTextError, match=message) as raised:
        parse_rules(text, SCHEMA, ["no", "yes"])
    assert (raised.value.line, raised.value.column) == (line, column)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ("1 -1", (-1, 1)),
        ("True false", (False, True)),
        ("0.5 2", (0.5, 2.0)),
        ('"1" "0"', ("0", "1")),
        ("007 1", ("007", "1")),
    ],
)
def test_label_types(labels, classes):
    parsed = parse_rules("IF a > 1 THEN {} ELSE {}".format(*labels.split()))
    assert repr(parsed.classes) == repr(classes)


def test_array_columns_by_name():
    rules = parse_rules("IF x1 > 5 AND x0 <= 5 THEN 1 ELSE 0")
    assert predict_labels(rules, np.array([[0, 9], [9, 0]])) == [1, 0]
    with pytest.raises(ValueError, match="lacks: 'age'"):
        parse_rules("IF age > 5 THEN 1 ELSE 0").apply(np.array([[9]]))


def test_text_length_limit():
    with pytest.raises(ValueError, match="limit"):
        parse_rules(" " * (MAX_TEXT_LENGTH + 1))


def test_fuzzed_text_parses_or_raises_rule_text_error(trial_count=2500, seed=0):
    rng = random.Random(seed)
    parsed_count = 0
    tokens = """IF ( age > 1 or age <= -2 or missing ) AND plan not in { free , "Pro" } THEN yes
        3 9% \n ELSE IF 2024-01-01 < since <= 2025-01-01 AND paid is true THEN no \n ELSE no"""
    tokens = tokens.split(" ")
    replacements = [
        *tokens,
        *"\"'\\#=!\0\r²٣",
        "\n\n",
        "!=",
        ">=",
        "1e308",
        "9999-12-31",
        "0001-01-01",
    ]
    replacements += [
        "9" * 5000,
        "-1.7976931348623157e308",
        "9999-12-31T23:59:59.999999",
        "ALWAYS",
        "İF",
    ]
    for _ in range(trial_count):
        words = list(tokens)
        for _ in range(rng.randint(1, 3)):
            index = rng.randrange(len(words))
            words[index : index + rng.randint(0, 2)] = rng.choices(
                replacements, k=rng.randint(0, 2)
            )
        schema = rng.choice([SCHEMA, None])
        try:
            rules = parse_rules(" ".join(words), schema)
        except RuleTextError as error:
            assert error.line >= 1 and error.cause
        else:
            assert parse_rules(str(rules), schema).rules == rules.rules
            compile(rules.to_python(), "export", "exec")
            parsed_count += 1
    assert parsed_count > trial_count / 100
