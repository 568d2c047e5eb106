import io
import json

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def policies(evolvent):
    """Write a table in which the city triples the rate of claims and the hazard of lapsing."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"area": rng.choice(["city", "town"], 800)})
    ratios = np.where(table["area"] == "city", 3, 1)
    lifetimes = rng.exponential(3 / ratios)
    table["years"] = lifetimes.clip(0.01, 2).round(2)
    table["claims"] = rng.poisson(0.4 * ratios * table["years"])
    table["status"] = np.where(lifetimes < 2, "lapsed", "active")
    table.drop(columns="status").to_csv("claims.csv", index=False)
    table.drop(columns="claims").to_csv("lapses.csv", index=False)


def test_small_counts_with_exposure(evolvent, policies):
    options = "--target", "claims", "--exposure", "years", "--folds", 2, "--model", "m.json"
    assert "deviance explained" in evolvent("learn", "claims.csv", *options).out
    predictions = pd.read_csv(io.StringIO(evolvent("predict", "m.json", "claims.csv").out))
    rates = predictions.groupby("area")["prediction"].mean()
    assert rates.tolist() == pytest.approx([1.2, 0.4], rel=0.2)
    assert json.loads(evolvent("score", "m.json", "claims.csv", "--json").out)["scores"]["d2"] > 0.1
    assert "×" in evolvent("show", "m.json", "--bins").out


def test_named_event_with_duration(evolvent, policies):
    options = "--target", "status", "--duration", "years", "--folds", 2, "--model", "m.json"
    assert "Name the event in --positive" in evolvent("learn", "lapses.csv", *options).err
    out = evolvent("learn", "lapses.csv", *options, "--positive", "lapsed").out
    assert "status by 2" in out
    assert "Cross-validated Harrell's C 0.6" in out
    assert "risk_by_1" in evolvent("predict", "m.json", "lapses.csv").out
    result = evolvent("score", "m.json", "lapses.csv", "--positive", "lapsed", "--json")
    scores = json.loads(result.out)["scores"]
    assert scores["predicted_risk"] == pytest.approx(scores["observed_risk"], abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--loss", "gamma"], "'claims' must be above 0"),
        (["--loss", "tweedie"], "--loss must be one of"),
        (["--exposure", "years", "--duration", "years"], "Choose one of --exposure and --duration"),
        (["--exposure", "area"], "'area' must hold numbers"),
    ],
)
def test_invalid_options(evolvent, policies, options, message):
    result = evolvent("learn", "claims.csv", "--target", "claims", *options)
    assert result.status
    assert message in result.err
