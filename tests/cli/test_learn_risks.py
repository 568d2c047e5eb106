import json
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evolvent.gabil import GabilClassifier, ScorecardRegressor

LEARN = "learn", "visits.csv", "--effort", 0.2, "--target"


@pytest.fixture(autouse=True)
def visits(tmp_path):
    """Write visits in which a high pulse raises the risk, though never to a half."""
    rng, rows = np.random.default_rng(0), 800
    table = pd.DataFrame(
        {
            "n": range(rows),
            "email": [f"p{i}@example.org" for i in rng.integers(300, size=rows)],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D"),
            "ward": rng.choice([f"ward-{name}" for name in "abcdef"], rows),
            "pulse": rng.integers(50, 130, rows),
            "share": rng.uniform(1, 2, rows).round(3),
        }
    )
    table["died"] = np.where(
        rng.random(rows) < np.where(table["pulse"] > 100, 0.3, 0.04), "yes", "no"
    )
    table.to_csv(tmp_path / "visits.csv", index=False)
    stay = table["pulse"] / 2 + 20 * (table["ward"] == "ward-a") + rng.normal(0, 3, rows)
    table.drop(columns="died").assign(stay=stay.round(1)).to_csv(
        tmp_path / "stays.csv", index=False
    )
    return table


def learn_json(evolvent, *options):
    return json.loads(evolvent(*LEARN, "died", "--json", *options).out)


def test_ranking_list_summary_and_advice(evolvent):
    _, out, err = evolvent(*LEARN, "died")
    assert "Cross-validated AUC 0.7" in out and "Rows with the same 'email'" in out
    assert "no better" not in out and "recall" not in out
    assert "--min-recall" in err and "--scorecard" in err and "'n', 'email' after all" in err
    assert "--scorecard" not in evolvent(*LEARN, "died", "--scorecard", "--folds", 2).err


@pytest.mark.parametrize(
    "options",
    [["--cost-ratio", 5], ["--min-recall", 0.6], ["--min-precision", 0.25], ["--balanced"]],
)
def test_decision_options_leave_ranking(evolvent, options):
    plain, scores = learn_json(evolvent)["scores"], learn_json(evolvent, *options)["scores"]
    assert (scores["auc"], scores["log_loss"]) == (plain["auc"], plain["log_loss"])
    assert plain["classes"][1]["recall"] == 0 < 0.6 < scores["classes"][1]["recall"]


def test_role_columns_are_features_only_if_kept(evolvent):
    roles = "--group", "Ward", "--time", "day", "--weight", "share", "--model", "m.json"
    scores = learn_json(evolvent, *roles)["scores"]
    assert (scores["method"], scores["ordered_by"]) == ("latest", "day")
    assert scores["grouped_by"] == ["ward"]
    assert list(GabilClassifier.load("m.json").feature_names_in_) == ["n", "email", "pulse"]
    assert learn_json(evolvent, *roles, "--keep", "ward", "--number", "n")["set_aside"].keys() == {
        "email"
    }
    assert "ward" in GabilClassifier.load("m.json").feature_names_in_


def test_dropped_key_still_groups_rows(evolvent, visits):
    patients = visits.pop("email").str[1:-12].astype(int)
    visits["died"] = (np.random.default_rng(0).random(300) < 0.4)[patients] | (
        visits["pulse"] > 115
    )
    for name in "patient_id", "who":
        visits.assign(**{name: patients}).to_csv("visits.csv", index=False)
        assert learn_json(evolvent, "--drop", name)["scores"]["grouped_by"] == [name]


def test_possible_group_key_note(evolvent):
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"k": rng.choice(10**6, 150), "died": rng.random(150) < 0.5})
    pd.concat([people] * 8).assign(pulse=rng.normal(size=1200)).to_csv("visits.csv", index=False)
    _, out, err = evolvent(*LEARN, "died")
    assert "same 'k' were held out together" in out
    assert "seen in training: AUC 0." in out
    assert "name it in --group" in err
    assert "ALWAYS" in evolvent(*LEARN, "died", "--group", "k").out


def test_count_option(evolvent, visits):
    table = visits.assign(pulse=visits["pulse"] // 20)[["pulse", "died"]].value_counts()
    table.rename("people").reset_index().to_csv("visits.csv", index=False)
    assert "use --count" in evolvent(*LEARN, "died", "--weight", "people").err
    result = learn_json(evolvent, "--count", "people", "--model", "m.json")
    assert result["scores"]["rows"] == 800
    assert result["scores"]["beats_baseline"]
    scored = json.loads(
        evolvent("score", "m.json", "visits.csv", "--count", "people", "--json").out
    )
    assert scored["scores"]["auc_error"] == pytest.approx(result["scores"]["auc_error"], rel=0.3)


def test_no_time_option(evolvent, visits):
    visits["died"] = visits["day"].dt.month.isin([2, 3, 6, 9]) | (visits["pulse"] > 120)
    visits.to_csv("visits.csv", index=False)
    _, out, err = evolvent(*LEARN, "died", "--drop", "email")
    assert "tested on the latest" in out
    assert "--no-time" in err
    assert learn_json(evolvent, "--no-time")["scores"]["method"] == "cross-validation"


def test_monotonic_note_names_class(evolvent):
    _, out, err = evolvent(*LEARN, "died", "--scorecard", "--monotonic", "pulse=up", "--folds", 0)
    assert "refer to the probability of 'yes'" in err
    assert "pulse" in out


def test_test_file_matches_score(evolvent, visits):
    visits[500:].to_csv("later.csv", index=False)
    visits[:500].to_csv("visits.csv", index=False)
    result = learn_json(evolvent, "--test", "later.csv", "--model", "m.json", "--min-rows", 150)
    scored = json.loads(evolvent("score", "m.json", "later.csv", "--json").out)
    assert result["scores"] == scored["scores"] and scored["rows"] == 300
    assert min(rule["rows"] for rule in result["rules"][:-1]) >= 150


def test_drift_output(evolvent, visits):
    for kind in [], ["--scorecard"]:
        learn_json(evolvent, "--model", "m.json", "--folds", 0, *kind)
        assert "No rule has clearly changed" in evolvent("score", "m.json", "visits.csv").out
        visits.assign(pulse=visits["pulse"] + 25).to_csv("later.csv", index=False)
        out = evolvent("score", "m.json", "later.csv", "--report", "r.html").out
        assert "* Drift" in out and "* Drift" in Path("r.html").read_text()


def test_leakage_note(evolvent, visits):
    visits.assign(code=visits["died"].map({"yes": "X"})).to_csv("visits.csv", index=False)
    for folds in 0, 2:
        assert "'code' alone predicts the target" in evolvent(*LEARN, "died", "--folds", folds).err


def test_outputs_hold_no_unused_value(evolvent):
    files = {"--model": "m.json", "--report": "r.html", "--checkpoint": "run.npz"}
    limit = "--max-conditions", 1  # So that no rule tests the ward.
    out = evolvent(*LEARN, "died", "--json", "--time", "day", *limit, *sum(files.items(), ())).out
    out += evolvent("score", "m.json", "visits.csv", "--json").out
    with np.load(files.pop("--checkpoint")) as arrays:
        out += "".join(str(arrays[name].tobytes()) + str(arrays[name]) for name in arrays)
    out += "".join(Path(name).read_text() for name in files.values())
    assert "pulse" in out and not any(value in out for value in ("example.org", "ward-", "2024-"))


def test_regression_target(evolvent):
    learn = "learn", "stays.csv", "--target", "stay", "--effort", 0.2, "--folds", 2
    out = evolvent(*learn, "--model", "m.json", "--report", "r.html").out
    assert "Cross-validated R² 0.9" in out and "Typical error (RMSE)" in out
    assert Path("r.html").read_text().count("<svg") == 2
    Path("scorecard.txt").write_text(out, "utf-8")
    saved, text = (
        evolvent("score", name, "stays.csv", "--json").out for name in ("m.json", "scorecard.txt")
    )
    assert json.loads(saved)["scores"]["r2"] == pytest.approx(json.loads(text)["scores"]["r2"])
    assert "Training R² 0.9" in evolvent("show", "m.json", "--format", "html").out.replace(
        "&#178;", "²"
    )
    assert "starting rules" in evolvent(*learn, "--start", "scorecard.txt").out
    evolvent(*learn, "--monotonic", "Pulse=down", "--model", "m.json")
    assert ScorecardRegressor.load("m.json").rules_.inputs == ["ward"]


def test_target_type_options(evolvent, visits):
    visits.assign(grade=visits["pulse"] // 15).to_csv("visits.csv", index=False)
    options = "--json", "--folds", 0, "--max-conditions", 1
    _, out, err = evolvent(*LEARN, "grade", *options)
    assert json.loads(out)["kind"] == "list" and "name it in --number" in err
    assert "scorecard" in evolvent(*LEARN, "grade", "--number", "grade", *options).out
    assert "scorecard" in evolvent(*LEARN, "pulse", *options).out
    assert '"list"' in evolvent(*LEARN, "pulse", "--category", "pulse", *options).out


def test_risk_export_dialect(evolvent, visits):
    learn_json(evolvent, "--model", "m.json", "--folds", 0)
    sql = evolvent("show", "m.json", "--dialect", "sqlite", "--output", "risk").out
    visits.to_sql("visits", database := sqlite3.connect(":memory:"))
    risks = pd.read_sql(f"SELECT {sql} AS risk FROM visits", database)["risk"]
    database.close()
    np.testing.assert_allclose(
        risks, GabilClassifier.load("m.json").predict_proba(visits)[:, 1], 1e-3
    )
    assert "--format sql" in evolvent("show", "m.json", "--output", "rule").err


@pytest.mark.parametrize(
    "options", [["--drop", "email"], ["--group", "email", "--category", "email"]]
)
def test_removed_identifier_is_in_no_rule(evolvent, visits, options):
    keys = np.arange(2500) % 20  # Each has so many rows in all that they pass for categories.
    table = visits.sample(2500, replace=True, random_state=0)[["pulse"]]
    table = table.assign(email=[f"p{i}@example.org" for i in keys], died=keys < 4)
    table.to_csv("visits.csv", index=False)
    _, out, err = evolvent(*LEARN, "died", "--model", "m.json", "--folds", 0, *options)
    assert "example.org" not in out + Path("m.json").read_text() and "--keep" not in err


@pytest.mark.parametrize(
    "form", ["2024-{:02}-{:02}", "{}/{}/2024", "${}.{:02}", "bed {} in room {}"]
)
def test_dropped_column_leaves_group_key(evolvent, visits, form):
    days = pd.date_range("2024-01-01", periods=366)[visits.index % 366]
    visits.assign(day=[form.format(d.month, d.day) for d in days]).to_csv("visits.csv", index=False)
    result = learn_json(evolvent, "--drop", "day")
    assert result["scores"]["grouped_by"] == ["email"] and "day" not in result["set_aside"]


def test_dropped_date_is_no_group_key(evolvent, visits):
    visits["day"] = visits["day"].dt.strftime("%d/%m/%Y")
    visits.drop(columns="email")[:500].to_csv("visits.csv", index=False)
    assert not learn_json(evolvent, "--drop", "day")["scores"]["grouped_by"]
