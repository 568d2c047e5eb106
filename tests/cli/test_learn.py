import errno
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evolvent.cli import learning, output
from evolvent.gabil.classifier import GabilClassifier

DEFAULT_LEARN = "learn", "plans.csv", "--target", "Outcome"
LEARN = *DEFAULT_LEARN, "--folds", 2


@pytest.fixture(autouse=True)
def plans(tmp_path):
    """Write a table in which young people on the free plan leave."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": [f"c{i}" for i in range(150)],
            "age": rng.choice([20, 30, 40, 50], 150),
            "plan": rng.choice(["free", "pro", "team"], 150),
            "noise": rng.choice(["x", "y"], 150),
        }
    )
    table["outcome"] = np.where((table["age"] <= 30) & (table["plan"] == "free"), "leaves", "stays")
    table.to_csv(tmp_path / "plans.csv", index=False)
    return table


def test_table_to_predictions(evolvent, plans):
    learned = evolvent(*DEFAULT_LEARN, "--model", "m.json", "--report", "r.html")
    assert learned.status == 0
    assert learned.out.startswith("150 rows, 3 features, target 'outcome'.\nSet aside: 'id'")
    assert "Cross-validated AUC 1.00 ± 0.00. The riskiest tenth" in learned.out
    assert "Accuracy 100.0% ± 0.0 (always predicting 'stays'" in learned.out
    assert max(map(len, learned.out.splitlines())) <= 80
    assert "Cross-validated AUC" in Path("r.html").read_text()
    assert learned.out.startswith(evolvent("show", "m.json").out)

    Path("printed.txt").write_text(learned.out, "utf-16")
    for model in "m.json", "printed.txt":
        predicted = pd.read_csv(io.StringIO(evolvent("predict", model, "plans.csv").out))
        assert predicted["prediction"].equals(predicted["outcome"])
        assert "Accuracy 100.0%" in evolvent("score", model, "plans.csv").out
        assert "starting rules" in evolvent(*LEARN, "--start", model).out


def test_json_output(evolvent):
    result = json.loads(evolvent(*LEARN, "--json").out)
    assert (result["conditions"], result["scores"]["auc"]) == (2, 1)
    assert result["set_aside"] == {"id": "different in every row"}


def test_json_keys(evolvent):
    scores = "method copies accuracy standard_error baseline majority balanced_accuracy"
    scores += " beats_baseline rows classes confusion"
    for line in [*LEARN, "--model", "m.json"], ["score", "m.json", "plans.csv"]:
        result = json.loads(evolvent(*line, "--json").out)
        assert {"target", "rows", "set_aside", "conditions", "rules", "scores"} <= result.keys()
        assert {"rule", "text", "prediction", "rows", "precision"} <= result["rules"][0].keys()
        assert {*scores.split()} <= result["scores"].keys()


def test_noise_is_no_better_than_baseline(evolvent):
    assert "no better than" in evolvent("learn", "plans.csv", "--target", "noise").out


def test_smaller_model_from_front(evolvent):
    evolvent(*LEARN, "--model", "m.json", "--folds", 0)
    assert evolvent("show", "m.json", "--front").out.split()[-3::2] == ["2", "100.0%"]
    assert "ALWAYS" in evolvent("show", "m.json", "--at-most", 0).out


def test_one_vs_rest_scoring(evolvent):
    evolvent("learn", "plans.csv", "--target", "plan", "--positive", "FREE", "--model", "m.json")
    scored = json.loads(evolvent("score", "m.json", "plans.csv", "--json").out)
    assert [row["class"] for row in scored["scores"]["classes"]] == ["free", "not free"]
    assert scored["scores"]["positive"] == "free" and scored["scores"]["auc"] > 0.7


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--drop", "age", "--drop", "noise"], "1 feature,"),
        (["--category", "age"], "age "),
        (["--balanced"], "Balanced accuracy"),
        (["--max-conditions", 0], "ALWAYS"),
        (["--textbook", "--folds", 0], "ELSE"),
        (["--checkpoint", "run.npz", "--jobs", 2], "100.0%"),
    ],
)
def test_options_reach_estimator(evolvent, options, expected):
    assert expected in evolvent(*LEARN, *options).out


@pytest.mark.parametrize(
    "labels", [(0.5, 1.5), ("2024-01-01", "2025-02-03"), (-1, 1), ("007", "1")]
)
def test_label_round_trip(evolvent, plans, labels):
    plans.assign(outcome=np.where(plans["age"] > 30, *labels)).to_csv("plans.csv", index=False)
    evolvent(*LEARN, "--model", "m.json", "--folds", 0)
    predicted = pd.read_csv(io.StringIO(evolvent("predict", "m.json", "plans.csv").out), dtype=str)
    assert predicted["prediction"].equals(predicted["outcome"])
    assert "Accuracy 100.0%" in evolvent("score", "m.json", "plans.csv").out


def test_interrupt_during_search(evolvent, monkeypatch):
    def fit(self, data, fit=GabilClassifier.fit_dataset):
        fit(self, data)
        raise KeyboardInterrupt

    monkeypatch.setattr(GabilClassifier, "fit_dataset", fit)
    status, out, err = evolvent(*LEARN, "--model", "m.json")
    assert (status, out) == (130, evolvent("show", "m.json").out)
    assert "best rules so far" in err


def test_interrupt_during_cross_validation(evolvent, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(learning, "cross_validate_dataset", interrupt)
    status, out, _ = evolvent(*LEARN, "--model", "m.json", "--json")
    assert (status, json.loads(out)["scores"]) == (130, None)
    assert GabilClassifier.load("m.json").rules_.accuracy == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "plans.csv"], "would overwrite the input"),
        (["--checkpoint", "./plans.csv"], "would overwrite the input"),
        (["--model", "m", "--report", "m"], "both name"),
        (["--model", "no/m.json"], "no directory"),
        (["--report", "."], "is a directory"),
        (["--positive", "leave"], "Did you mean 'leaves'"),
        (["--target", "outcom"], "Did you mean 'outcome'"),
        (["--target", "id"], "identifies rows"),
        (["--start", "plans.csv"], "no rules"),
        (["--start", "absent.txt"], "absent.txt: No such file"),
        (["--folds", 1], "at least 2"),
        (["--folds", 10**9], "at most 1,000"),
        (["--effort", -1], "effort"),
        (["--test", "absent.csv"], "absent.csv: No such file"),
        (["--group", "Ag"], "Did you mean 'age'"),
        (["--time", "plan"], "--time needs dates"),
        (["--weight", "plan"], "must be numbers"),
        (["--balanced", "--cost-ratio", 3], "one of --balanced and --cost-ratio"),
        (["--weight", "age", "--count", "age"], "one of --weight and --count"),
        (["--time", "age", "--no-time"], "one of --time and --no-time"),
        (["--cost-ratio", 0], "above 0"),
        (["--target", "plan", "--cost-ratio", 3], "needs two classes"),
        (["--group", "outcome"], "--group cannot name the target"),
        (["--monotonic", "age=up"], "add --scorecard"),
        (["--scorecard", "--monotonic", "age"], "as in age=down"),
        (["--scorecard", "--textbook"], "gives a list"),
        (["--target", "age", "--number", "age", "--balanced"], "--balanced needs classes"),
    ],
)
def test_invalid_option_errors(evolvent, options, message):
    before = Path("plans.csv").read_bytes()
    status, out, err = evolvent(*LEARN, *options)
    assert (status, out, err.count("\n")) == (1, "", 0)
    assert message in err
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_failed_save_keeps_other_outputs(evolvent):
    status, out, err = evolvent(*LEARN, "--model", "/dev/full", "--report", "r.html")
    assert (status, "/dev/full" in err) == (1, True)
    assert "THEN" in out and "AUC" in out and Path("r.html").exists()


def test_closed_pipe_keeps_files(evolvent, monkeypatch):
    def raise_broken_pipe(*arguments, **options):
        raise BrokenPipeError

    monkeypatch.setattr(output, "print", raise_broken_pipe, raising=False)
    assert evolvent(*LEARN, "--model", "m.json", "--report", "r.html").status == 1
    assert Path("m.json").exists() and "Cross-validated" in Path("r.html").read_text()


def test_full_standard_output_error(evolvent, monkeypatch):
    def raise_disk_full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(output, "print", raise_disk_full, raising=False)
    assert evolvent(*LEARN, "--folds", 0).err == "Error: standard output: No space left"


def test_saved_model_needs_no_scikit_learn(evolvent):
    evolvent(*LEARN, "--model", "m.json", "--folds", 0)
    program = """if True:
        import sys
        from evolvent.cli.app import app
        for line in "score m.json plans.csv", "predict m.json plans.csv":
            app(line.split(), standalone_mode=False)
        app("show m.json --out /dev/stdout".split(), standalone_mode=False)
        assert "sklearn" not in sys.modules"""
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run([sys.executable, "-c", program], stdout=log, check=True)
    logged = Path("log").read_text()
    assert (
        logged.startswith("earlier\n")
        and "Tested on 150" in logged
        and logged.endswith(evolvent("show", "m.json").out)
    )


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "evolvent.cli", "learn", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target" in shown.stdout
    assert "numpy" not in shown.stderr
