import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture
def applicants(evolvent):
    """Write a table whose risk is linear in one column, and a scorecard that is learned from it."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"bureau": rng.normal(70, 10, 800).round()})
    table["region"] = rng.choice(["north", "<b>south"], 800)
    table["bad"] = np.where(rng.random(800) < expit((64 - table["bureau"]) / 6), "yes", "no")
    table.to_csv("old.csv", index=False)
    options = "--scorecard", "--max-conditions", 1, "--effort", 0.2, "--folds", 0
    assert (
        "PER" in evolvent("learn", "old.csv", "--target", "bad", "--model", "m.json", *options).out
    )
    return table


def test_shift_under_linear_term(evolvent, applicants):
    assert "No feature's distribution" in evolvent("score", "m.json", "old.csv").out
    applicants.assign(bureau=applicants["bureau"] - 10).to_csv("new.csv", index=False)
    out = evolvent("score", "m.json", "new.csv").out
    assert "Population shift, by more than chance, in 'bureau'" in out and "AUC" in out


def test_table_without_target(evolvent, applicants, monkeypatch):
    applicants.assign(bureau=applicants["bureau"] - 10).drop(columns="bad").to_csv("new.csv")
    status, out, err = evolvent("score", "m.json", "new.csv", "--report", "r.html")
    assert status == 0 and "large" in out and "no values of the target 'bad'" in err
    assert "Population shift" in Path("r.html").read_text()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("new.csv").read_bytes())))
    result = json.loads(evolvent("score", "m.json", "-", "--json").out)
    assert (result["rows"], result["scores"]) == (800, None)
    assert result["psi"][0]["feature"] == "bureau" and result["psi"][0]["psi"] > 0.25
    applicants.assign(bad=None).to_csv("pending.csv", index=False)
    assert "No feature's distribution" in evolvent("score", "m.json", "pending.csv").out
    assert "no column 'bad'" in evolvent("score", "m.json", "new.csv", "--target", "bad").err
    Path("rules.txt").write_text("IF bureau > 60 THEN no ELSE yes")
    assert "no training statistics" in evolvent("score", "rules.txt", "new.csv").err


def test_subgroups_in_text_json_and_report(evolvent, applicants):
    command = "score", "m.json", "old.csv", "--by", "Region"
    assert "<b>south" in evolvent(*command, "--report", "r.html").out
    page = Path("r.html").read_text()
    assert "&lt;b&gt;south" in page and "<b>south" not in page
    assert all(f"<h2>{title}" in page for title in ("ROC", "Score bands", "Features", "Provenance"))
    subgroups = json.loads(evolvent(*command, "--json").out)["scores"]["subgroups"]
    rows = {subgroup["subgroup"]: subgroup["rows"] for subgroup in subgroups}
    assert rows == applicants["region"].value_counts().to_dict()


def test_intervals_in_learn_outputs(evolvent, applicants):
    options = "--scorecard", "--effort", 0.2, "--folds", 2, "--json", "--report", "r.html"
    result = json.loads(evolvent("learn", "old.csv", "--target", "bad", *options).out)
    interval = result["scores"]["intervals"][0]
    assert interval["points"] == result["rules"][0]["points"]
    assert interval["points_low"] < interval["points_high"]
    assert "95% interval" in Path("r.html").read_text()
