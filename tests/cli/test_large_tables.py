"""With --sample-rows, a small table takes the path of one that is larger than memory."""

import datetime
import io
import json
import threading
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evolvent.datasets import read_table
from evolvent.datasets.large import blocks
from evolvent.datasets.reader import delimited
from evolvent.estimators.evaluation import holdout
from evolvent.gabil import GabilClassifier, ScorecardClassifier, ScorecardRegressor

ROW_COUNT = 40_000
SAMPLE = "--sample-rows", 1500
QUICK = *SAMPLE, "--effort", 0.2, "--folds", 0


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 200_000)
    monkeypatch.setattr(blocks, "_MAX_PARQUET_BLOCK_ROWS", 9000)


@pytest.fixture(scope="module")
def table():
    """About 0.6% of the rows are 'fraud', with log odds that add up."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "amount": rng.integers(0, 100, ROW_COUNT),
            "channel": rng.choice(["web", "shop", "phone"], ROW_COUNT),
            "is_new": rng.random(ROW_COUNT) < 0.1,
        }
    )
    log_odds = -8.5 + 3 * (table.amount > 89) + 2.5 * (table.channel == "web") + 3 * table.is_new
    is_fraud = rng.logistic(size=ROW_COUNT) < log_odds
    return table.assign(y=np.where(is_fraud, "fraud", "ok"))


def write_table(table, path):
    if path.endswith(".csv"):
        table.to_csv(path, index=False)
    else:
        table.to_parquet(path, partition_cols=None if "." in path else ["channel"])
    return path


def run_json(evolvent, *arguments):
    result = evolvent(*arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


@pytest.mark.parametrize("path", ["t.csv", "parts"])
def test_list_counts_of_whole_table(evolvent, table, path):
    result = evolvent(
        "learn", write_table(table, path), "--target", "y", "--model", "m.json", *QUICK
    )
    assert "of the 40,000 rows, with every row of 'fraud'" in result.err
    front = GabilClassifier.load("m.json").front_
    assert front[-1].n_rules > 1
    for rules in front:
        expected = pd.crosstab(rules.apply(table), table.y).to_numpy()
        assert rules.counts.tolist() == expected.tolist()
        recounted = GabilClassifier.from_rules(rules, table.drop(columns="y"), table.y).rules_
        assert rules.rates == pytest.approx(recounted.rates)
        assert rules.labels.tolist() == expected.argmax(axis=1).tolist()


def test_scorecard_calibration_and_threshold(evolvent, table):
    options = "--scorecard", "--pdo", 20, "--min-precision", 0.1, "--model", "m.json"
    evolvent("learn", write_table(table, "t.parquet"), "--target", "y", *options, *QUICK)
    card = ScorecardClassifier.load("m.json")
    is_fraud = table.y == "fraud"
    risks = card.predict_proba(table)[:, 0]
    assert set(card.rules_.inputs) == {"amount", "channel", "is_new"}
    assert risks.mean() == pytest.approx(is_fraud.mean(), rel=0.1)
    assert -card.rules_.intercept[0] == pytest.approx(600 - 20 * np.log2(50), abs=1)
    precisions = {risk: is_fraud[risks >= risk].mean() for risk in np.unique(risks)}
    threshold = min(risk for risk, precision in precisions.items() if precision >= 0.1)
    assert ((card.predict(table) == "fraud") == (risks >= threshold)).all()
    for rule in card.rules_.iterate_rule_coverage(table):
        assert rule.training_weight == rule.is_covered.sum()
        assert rule.training_rate == pytest.approx(is_fraud[rule.is_covered].mean(), rel=1e-5)


def test_validation_scores_of_whole_table(evolvent, table):
    arguments = write_table(table, "t.parquet"), "--target", "y"
    options = *SAMPLE, "--effort", 0.2, "--folds", 2, "--model", "m.json"
    estimated = run_json(evolvent, "learn", *arguments, *options)["scores"]
    exact = run_json(evolvent, "score", "m.json", *arguments)["scores"]
    assert estimated["rows"] == pytest.approx(ROW_COUNT)
    assert estimated["baseline"] == pytest.approx(exact["baseline"])
    assert estimated["log_loss"] == pytest.approx(exact["log_loss"], rel=0.2)
    assert estimated["auc"] == pytest.approx(exact["auc"], abs=0.04)
    assert estimated["auc_error"] < 0.03


@pytest.mark.parametrize("target", ["is_large", "amount"])
def test_validation_on_holdout(evolvent, table, monkeypatch, target):
    monkeypatch.setattr(holdout, "MAX_ROWS_FOR_ALL_FOLDS", 1000)
    monkeypatch.setattr(holdout, "MIN_COUNT_FOR_ONE_FOLD", 100)
    noise = np.random.default_rng(1).normal(0, 20, ROW_COUNT)
    table = table.assign(score=table.amount + noise, is_large=table.amount > 60)
    path = write_table(table[["score", "channel", target]], "t.parquet")
    options = "--target", target, "--sample-rows", 4000, "--effort", 0.2, "--by", "channel"
    result = run_json(evolvent, "learn", path, *options, "--model", "m.json", "--report", "r.html")
    exact = run_json(evolvent, "score", "m.json", path)["scores"]
    assert result["provenance"]["sample"]["rows"] == pytest.approx(3200, rel=0.05)
    assert result["scores"]["method"] == "held-out"
    assert result["scores"]["rows"] == pytest.approx(ROW_COUNT / 5, rel=0.01)
    metric = "auc" if target == "is_large" else "rmse"
    assert result["scores"][metric] == pytest.approx(exact[metric], rel=0.06)


def test_interrupt_during_recount(evolvent, table, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("evolvent.gabil.sampled.merge_equivalent_rows", interrupt)
    thread_count = threading.active_count()
    arguments = write_table(table, "t.parquet"), "--target", "y", "--model", "m.json"
    result = evolvent("learn", *arguments, *QUICK)
    assert (result.status, threading.active_count()) == (130, thread_count)
    assert "only estimates from the sample" in result.err
    assert GabilClassifier.load("m.json").rules_.counts.sum() == pytest.approx(ROW_COUNT)


def test_weights_missing_targets_and_one_vs_rest(evolvent, table):
    labels = table.y.mask((table.y == "ok") & (table.index % 2 == 0), "checked")
    table = table.assign(y=labels.mask(table.index % 10 == 0), n=table.index % 4)
    options = "--target", "y", "--positive", "fraud", "--count", "n", "--model", "m.json"
    result = evolvent("learn", write_table(table, "t.csv"), *options, *QUICK)
    assert "Skipped 4,000 rows with a missing target 'y' (first in row 2)." in result.err
    rules = GabilClassifier.load("m.json").rules_
    table = table.dropna()
    expected = table.n.groupby([rules.apply(table), table.y != "fraud"]).sum().unstack(fill_value=0)
    assert rules.counts.tolist() == expected.to_numpy().tolist()


def test_rare_values_among_zeros(evolvent, table):
    values = np.random.default_rng(1).uniform(500, 1500, ROW_COUNT) * (table.y == "fraud")
    table = table.assign(y=values)
    evolvent("learn", write_table(table, "t.parquet"), "--target", "y", "--model", "m.json", *QUICK)
    card = ScorecardRegressor.load("m.json")
    assert {"amount", "is_new"} <= set(card.rules_.inputs)
    assert card.predict(table).mean() == pytest.approx(values.mean(), rel=0.25)
    assert card.rules_.rows == ROW_COUNT
    exact = run_json(evolvent, "score", "m.json", "t.parquet")
    sampled = run_json(evolvent, "score", "m.json", "t.parquet", *SAMPLE)
    assert sampled["scores"]["rmse"] == pytest.approx(exact["scores"]["rmse"], rel=0.01)
    for key in "rows", "rate":
        expected = [rule[key] for rule in exact["rules"]]
        assert [rule[key] for rule in sampled["rules"]] == pytest.approx(expected)


def test_groups_and_time_in_validation(evolvent, table):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.index // 400, "D")
    table = table.assign(client=table.index // 8, day=days.date)
    options = "--target", "y", "--group", "Client", "--time", "day", *SAMPLE, "--effort", 0.2
    scores = run_json(evolvent, "learn", write_table(table, "t.parquet"), *options)["scores"]
    assert (scores["method"], scores["grouped_by"]) == ("latest", ["client"])
    assert scores["rows"] == pytest.approx(ROW_COUNT / 5, rel=0.2)


@pytest.mark.parametrize("options", [(), ("--weight", "amount")], ids=["plain", "weighted"])
def test_exact_scores_of_list(evolvent, table, options):
    rules = GabilClassifier.from_rules(
        "IF amount > 89 AND is_new is true THEN fraud ELSE IF channel is web THEN ok ELSE ok",
        table.drop(columns="y"),
        table.y,
    )
    rules.save("m.json")
    arguments = "score", "m.json", write_table(table, "parts"), *options
    exact = run_json(evolvent, *arguments)
    sampled = run_json(evolvent, *arguments, *SAMPLE)
    for key in "rows", "auc", "log_loss", "accuracy":
        assert sampled["scores"][key] == pytest.approx(exact["scores"][key])
    assert np.allclose(sampled["scores"]["confusion"], exact["scores"]["confusion"])

    unlabelled = write_table(table.drop(columns="y"), "u.csv")
    population = run_json(evolvent, "score", "m.json", unlabelled, *SAMPLE)
    expected_rows = rules.rules_.coverage.tolist()
    assert [rule["rows"] for rule in population["rules"]] == pytest.approx(expected_rows)
    predictions = pd.read_csv(io.StringIO(evolvent("predict", "m.json", "parts").out))
    assert predictions.prediction.tolist() == rules.predict(predictions).tolist()
    assert len(predictions) == ROW_COUNT


def test_parquet_types_in_blocks(evolvent, table):
    table = table.assign(
        amount=[Decimal(amount) / 10 for amount in table.amount.tolist()],
        channel=np.where(
            table.channel == "web", datetime.date(2024, 5, 1), datetime.date(2020, 1, 1)
        ),
        is_new=table.is_new.astype("boolean").mask(table.index % 7 == 0),
        y=table.y == "fraud",
    )
    evolvent("learn", write_table(table, "t.parquet"), "--target", "y", "--model", "m.json", *QUICK)
    rules = GabilClassifier.load("m.json").rules_
    assert len(rules.inputs) == 3
    expected = pd.crosstab(rules.apply(read_table("t.parquet")), table.y)
    assert rules.counts.tolist() == expected.to_numpy().tolist()


def test_untidy_csv_in_blocks(evolvent, table):
    untidy = table.assign(amount=table.amount + 0.5, remark='a;\n"b"').astype({"amount": object})
    untidy.loc[30_001, "amount"] = "unknown"
    text = untidy.to_csv(sep=";", index=False).replace(".5;", ",5;")
    Path("t.csv").write_text(f"Payments\n\n{text}\nSource: the ledger\n", "utf-16")
    options = "--target", "y", "--drop", "remark", "--model", "m.json"
    result = evolvent("learn", "t.csv", *options, *QUICK)
    assert "Skipped the text below the table" in result.err
    assert "read 1 cell as missing ('unknown' in row 30005)" in result.err
    rules = GabilClassifier.load("m.json").rules_
    expected = pd.crosstab(rules.apply(read_table("t.csv")), table.y)
    assert rules.counts.tolist() == expected.to_numpy().tolist()


def test_unit_contradiction_outside_sample(evolvent, table):
    values = table.amount.astype(str) + np.where(table.index < ROW_COUNT - 8, " kg", " lb")
    table = table.assign(amount=values)
    result = evolvent("learn", write_table(table, "t.csv"), "--target", "y", *QUICK)
    assert result.status == 1
    assert "The model expects 'amount' in kg, but '74 lb' in row 39994" in result.err
    assert "only estimates from the sample" in result.err


def test_row_counter_exclusion(evolvent, table):
    path = write_table(table.assign(ticket=7 + 2 * table.index), "t.parquet")
    result = run_json(evolvent, "learn", path, "--target", "y", *QUICK)
    assert result["set_aside"] == {"ticket": "a row number"}


def test_automatic_sampling_above_limit(evolvent, table, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_SAMPLE_ROWS", 1500)
    arguments = "learn", write_table(table, "t.csv"), "--target", "y", *QUICK[2:]
    monkeypatch.setattr(blocks, "MAX_WHOLE_CELLS", 100_000)
    assert run_json(evolvent, *arguments)["provenance"]["sample"]["rows"] < 2000
    assert "sample" not in run_json(evolvent, *arguments, "--sample-rows", 0)["provenance"]


def test_missing_target_error(evolvent, table):
    result = evolvent("learn", write_table(table.assign(y="?"), "t.csv"), "--target", "y", *SAMPLE)
    assert result.err == "Error: t.csv: The target 'y' is missing in every row."
