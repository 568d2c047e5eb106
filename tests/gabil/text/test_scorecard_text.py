import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from evolvent.datasets.inference.schema import Attribute, TableSchema
from evolvent.gabil import RuleTextError, Scorecard, parse_rules
from evolvent.gabil.rules.conditions import CategoricalCondition, IntervalCondition
from evolvent.gabil.rules.terms import LinearTerm, Term

SCHEMA = TableSchema((Attribute("age", "number"), Attribute("plan", "category", ("free", "pro"))))
TERMS = (
    Term((IntervalCondition("age", ((30.0, None),)),), 3.0, rows=1500, mean=0.4),
    Term((IntervalCondition("age", ((50.0, None),)),), 2.0, rows=500, mean=0.6),
    Term((CategoricalCondition("plan", ("pro",)),), -4.0, rows=700),
    Term(
        (CategoricalCondition("plan", ("free",)),),
        1.0,
        LinearTerm("age", 10, 20, 80, 40),
        rows=1300,
    ),
)
SCORECARD = Scorecard(TERMS, (-8.0,), SCHEMA, ("no", "yes"), "churn", 1, 4.0, (2.5,), 2000)
LEGEND = """
Odds of yes to no are even at a total of 8, and double every 4 points.
Answer yes at a total above 5.5."""
PRINTED = f"""\
                                                                 points   rows
IF      age > 50                                                     +5    500
ELSE IF age > 30                                                     +3  1,000
IF      plan is pro                                                  -4    700
PER     10 of age above 40, within 20 to 80, WHERE plan is free      +1  1,300

Total  -6   -5    0    5    9
churn  8%  10%  20%  37%  54%
{LEGEND}
A PER counts fractions too, and in reverse below its start. It is 0 if missing."""
ROWS = pd.DataFrame(
    {"age": [55, 95, 35, None, 10], "plan": ["free", "free", "pro", "free", "free"]}
)


def test_scorecard_layout():
    assert str(SCORECARD) == PRINTED


def test_risk_table_lists_only_attainable_totals():
    # The first two rules exclude each other, so no row has 12 or 15 points.
    text = "IF age > 50 +5\nIF age <= 30 AND plan is pro +7\nIF plan is pro +3\n"
    rows = [line.split() for line in str(parse_rules(text + LEGEND)).splitlines()]
    assert ["Total", "0", "3", "5", "8", "10"] in rows


def test_hand_computed_totals():
    totals = np.array([5 + 1.5, 5 + 4, 3 - 4, 0, -2])
    odds = 2 ** ((totals - 8) / 4)
    for scorecard in (
        SCORECARD,
        parse_rules(f"2,000 rows, target 'churn'.\n\n{PRINTED}\n\nAUC 0.9, per row."),
    ):
        explained = scorecard.explain(ROWS)
        assert explained["total"].tolist() == totals.tolist()
        assert explained["prediction"].tolist() == ["yes", "yes", "no", "no", "no"]
        assert explained["probability_yes"].tolist() == pytest.approx(odds / (1 + odds))
        assert (scorecard.target, scorecard.n_conditions) == ("churn", 5)


def test_reason_code_and_frame_numbering():
    assert SCORECARD.explain(ROWS)["text"].tolist()[2:] == [
        "age (3)",  # The plan is pro, which is already the safer.
        "plan (4); age (2)",
        "plan (2)",
    ]
    group = SCORECARD.to_frame().loc[:2, ["text", "points", "rows", "mean"]].to_numpy().tolist()
    assert group == [["age > 50", 5, 500, 0.6], ["else age > 30", 3, 1000, pytest.approx(0.3)]]


@pytest.mark.parametrize(("yes", "no"), [("a", "b"), ("b", "a")])
@pytest.mark.parametrize(("wording", "is_inclusive"), [("above 2", False), ("of 2 or more", True)])
def test_total_at_decision_threshold(yes, no, wording, is_inclusive):
    scorecard = parse_rules(
        f"IF age > 1 THEN +2\nAnswer {yes} at a total {wording}.\n"
        f"Odds of {yes} to {no} are even at a total of 2, and double with every 1 point."
    )
    assert scorecard.predict([{"age": 2}]).tolist() == [yes if is_inclusive else no]


def test_odds_sentence_without_decision_sentence():
    text = "IF age > 30 +3\nOdds of yes{} are even at 2.5, and double every 4 points"
    for scorecard in (
        parse_rules(text.format(" to no")),
        parse_rules(text.format(""), None, ["no", "yes"]),
    ):
        assert scorecard.predict([{"age": 40}, {"age": 20}]).tolist() == ["yes", "no"]
        assert "Answer" not in str(scorecard)
    scorecard = parse_rules("START 0: +1\nIF age > 30 1: +2, 2: +3\nOdds double every 1 point.")
    assert scorecard.predict_rates([{"age": 40}])[0] == pytest.approx(np.array([2, 4, 8]) / 14)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("PER 10 of age above 40, up to 60", [0, 0, 1, 4]),
        ("PER 10 of age below 40, down to 20", [4, 1, 0, 0]),
        ("PER 10 of age above 40, within 20 to 60", [-4, -1, 1, 4]),
    ],
)
def test_linear_term_directions(line, expected):
    scorecard = parse_rules(f"{line} +2")
    assert scorecard.predict(pd.DataFrame({"age": [10, 35, 45, 90]})).tolist() == expected
    assert f"{line} +2" in " ".join(str(scorecard).split())
    assert scorecard.to_frame()["points"].tolist() == [2]


@pytest.mark.parametrize("name", ["above", "of", "per", "start", "to", "where", "Answer"])
def test_scorecard_keywords_as_names(name):
    scorecard = parse_rules(
        f"PER 1 of {name} above 0, up to 9, WHERE {name} > 1  +2\n"
        f"Odds of {name} to 0 are even at a total of 5, and double every 1 point."
    )
    assert scorecard.predict([{name: 2}, {name: 3}]).tolist() == ["0", name]


def test_regression_separators_and_target():
    text = "                  price\nSTART          +182,000\nIF rooms > 6  -45,000.5"
    scorecard = parse_rules(text)
    assert (str(scorecard), scorecard.target) == (text, "price")
    assert scorecard.predict([{"rooms": 7}, {"rooms": 2}]).tolist() == [136_999.5, 182_000]


def test_multiclass_points_wrapping():
    classes = tuple(f"class{i:02}" for i in range(12))
    terms = tuple(replace(TERMS[0], points=i + 1.0, output_index=i) for i in range(12))
    scorecard = Scorecard(terms, tuple(-np.arange(12.0)), SCHEMA, classes, rows=2000)
    assert str(scorecard).count("IF") == 1
    assert max(map(len, str(scorecard).splitlines())) <= 80
    assert parse_rules(str(scorecard)).predict_proba(ROWS) == pytest.approx(
        scorecard.predict_proba(ROWS)
    )


@pytest.mark.parametrize(
    ("text", "line", "column", "message"),
    [
        (f"IF age > 1 +1\nIF age > 2  5{LEGEND}", 2, 13, "with points"),
        (f"IF age > 1  +1,5{LEGEND}", 1, 15, "with points"),
        (f"IF age > 1 +1\nIF agee > 2 +5{LEGEND}", 2, 4, "Did you mean 'age'"),
        (f"IF age > -5{LEGEND}", 1, 10, "with points"),
        (f"IF age > THEN +5{LEGEND}", 1, 10, "expected a name or a value"),
        (f"IF plan is pro android is x +5{LEGEND}", 1, 16, "with points"),
        (f"IF age > 1 yes: +5{LEGEND}", 1, 12, "such as [+]5"),
        (f"IF plan is “pro” +5{LEGEND}", 1, 12, "straight quotes"),
        (f"IF age > 1 +1\n\nF age > 2 +5{LEGEND}", 3, 1, "starts with IF"),
        (f"IF age > 1 +1\nELSE IF plan is pro +5{LEGEND}", 1, 1, "conditions on one column"),
        (f"IF age > 1 +1\nELSE IF age > 2 +5{LEGEND}", 1, 1, "all or none"),
        (f"PER 10 of age +1{LEGEND}", 1, 15, "write a linear term"),
        (f"PER 1 of plan above 0, within 0 to 1 +1{LEGEND}", 1, 10, "numeric column"),
        (f"PER 1 of age above 5, within 0 to 1 +1{LEGEND}", 1, 5, "within its range"),
        ("IF age > 1 +1", 1, 1, "the target has classes"),
        (f"IF age > 1 +1{LEGEND.replace('above', 'over')}", 3, 1, "ends with 'Odds of"),
        (f"IF age > 1 +1{LEGEND.replace('yes to no', 'no to yes')}", 2, 9, "answer the first"),
        (f"IF age > 1 +1{LEGEND.replace('every 4', 'every 0')}", 2, 62, "above 0"),
    ],
)
def test_error_position_and_message(text, line, column, message):
    with pytest.raises(RuleTextError, match=message) as raised:
        parse_rules(text, SCHEMA, ["no", "yes"])
    assert (raised.value.line, raised.value.column) == (line, column)


def test_fuzzed_scorecard_parses_or_raises_rule_text_error(trial_count=600, seed=0):
    rng = random.Random(seed)
    parsed_count = 0
    tokens = PRINTED.replace("\n", " \n ").split(" ")
    tokens = [token for token in tokens if token]
    replacements = [
        *tokens,
        *"\"'\\#=!()²",
        "\n\n",
        "+1e999",
        "START",
        "THEN",
        "hour(age)",
        "5%",
        "8:15",
    ]
    for _ in range(trial_count):
        words = list(tokens)
        for _ in range(rng.randint(1, 2)):
            index = rng.randrange(len(words))
            words[index : index + rng.randint(0, 2)] = rng.choices(
                replacements, k=rng.randint(0, 2)
            )
        try:
            scorecard = parse_rules(" ".join(words), rng.choice([SCHEMA, None]))
        except RuleTextError as error:
            assert error.line >= 1 and error.cause
        else:
            assert parse_rules(str(scorecard), scorecard.schema).texts == scorecard.texts
            parsed_count += 1
    assert parsed_count > trial_count / 20
