"""The options of `learn` and `show` that steer and present a scorecard."""

import numpy as np
import pandas as pd
import pytest

from evolvent.gabil import ScorecardClassifier

LEARN = "learn", "credit.csv", "--target", "bad", "--folds", "0", "--effort", "0.2"


@pytest.fixture
def credit(evolvent):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"months": rng.integers(0, 60, 1000), "noise": rng.integers(0, 9, 1000)})
    table.loc[:199, "months"] = -9
    table["bad"] = rng.logistic(size=1000) < np.where(table.months < 0, -3, 2 - table.months / 15)
    table.to_csv("credit.csv", index=False)
    return table


def test_estimator_parameters_from_flags(evolvent, credit):
    flags = "--scorecard --special-values months=-9 --require noise --no-interactions --pdo 40"
    evolvent(*LEARN, *flags.split(), "--no-linear-terms", "--model", "card.json")
    card = ScorecardClassifier.load("card.json")
    assert card.special_values == {"months": [-9]} and card.required_columns == ["noise"]
    assert (card.interactions, card.linear_terms, card.rules_.pdo) == (False, False, -40)
    bin_lines = evolvent("show", "card.json", "--bins").out.splitlines()
    assert ["=", "-9", "200"] in [line.split()[:3] for line in bin_lines]


def test_same_conditions_after_refit_points(evolvent, credit, tmp_path):
    (tmp_path / "card.txt").write_text(
        "IF months > 30 +1\nOdds of true to false are even at 0, and double every 10 points."
    )
    evolvent(*LEARN, "--start", "card.txt", "--refit-points", "--model", "card.json")
    card = ScorecardClassifier.load("card.json")
    assert card.rules_.texts == ["months > 30"] and card.rules_.terms[0].points < 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--pdo 20", "--pdo is for scorecards"),
        ("--scorecard --pdo 0", "pdo must be"),
        ("--scorecard --refit-points", "in --start"),
        ("--scorecard --special-values months=none", "needs numbers"),
        ("--scorecard --require nois", "Did you mean 'noise'"),
    ],
)
def test_invalid_flags(evolvent, credit, flags, message):
    assert message in evolvent(*LEARN, *flags.split()).err
