"""Backward compatibility with the models and checkpoints that each release wrote.

Select a group with ``-k released_model``, ``-k search_checkpoint`` or ``-k estimator_checkpoint``.
"""

import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import released_models as models
from released_runs import FINAL_GENERATION, get_history
from released_searches import SEARCHES

from evolvent.gp import SymbolicRegressor

ROOT = Path(__file__).parent / "released"
RELEASES = sorted(path.name for path in ROOT.iterdir() if path.is_dir())
# Release 0.1 has older format versions, and its estimator checkpoints have no expected history.
FIRST_RELEASE = "0.1"
# The complexity penalties of these differ from those that scored their checkpoints.
RESCORED_ESTIMATORS = {"scorecard", "regressor", "formula"}


@cache
def read_expected(release, group):
    return json.loads((ROOT / release / f"expected-{group}.json").read_text())


def parametrize_fixtures(group, predicate=lambda release, name, expected: True):
    return pytest.mark.parametrize(
        ("release", "name", "expected"),
        [
            pytest.param(release, name, expected, id=f"{release}-{name}")
            for release in RELEASES
            for name, expected in read_expected(release, group).items()
            if predicate(release, name, expected)
        ],
    )


def parametrize_models(output_key):
    return parametrize_fixtures("models", lambda release, name, expected: output_key in expected)


def parametrize_texts(is_formula):
    return parametrize_fixtures(
        "models",
        lambda release, name, expected: (
            release != FIRST_RELEASE
            and (models.MODELS[name].estimator_class is SymbolicRegressor) == is_formula
        ),
    )


def load_model(release, name):
    return models.MODELS[name].estimator_class.load(ROOT / release / f"{name}.json")


def copy_checkpoint(release, name, output_directory):
    return shutil.copy(ROOT / release / f"{name}.npz", output_directory)


def assert_values_match(actual, expected):
    actual = actual.tolist() if hasattr(actual, "tolist") else actual
    if isinstance(expected[0], list):
        for actual_row, expected_row in zip(actual, expected, strict=True):
            assert_values_match(actual_row, expected_row)
    elif any(isinstance(value, float) for value in expected):
        assert actual == pytest.approx(expected, rel=1e-11, nan_ok=True)
    else:
        assert actual == expected


def assert_history_matches(history, expected):
    actual = get_history(history)
    for column, values in expected.items():
        assert actual[column] == pytest.approx(values, nan_ok=True), column


def assert_document_contains(actual, expected, path="document"):
    """Assert that `actual` has every key and value of `expected`. Additional keys are allowed."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{path}.{key} is missing"
            assert_document_contains(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_document_contains(actual[index], value, f"{path}[{index}]")
    else:
        assert actual == expected, path


@parametrize_models("predict")
def test_released_model_predictions(release, name, expected, tmp_path):
    model, X = load_model(release, name), models.load_inputs(name, ROOT / release)
    model.save(tmp_path / "resaved.json")
    for loaded in model, type(model).load(tmp_path / "resaved.json"):
        for method in expected.keys() & {"predict", "predict_proba"}:
            assert_values_match(getattr(loaded, method)(X), expected[method])


@parametrize_models("at_most")
def test_released_model_front_predictions(release, name, expected):
    model = load_model(release, name)
    X = models.load_inputs(name, ROOT / release)[: models.FRAME_ROW_COUNT]
    for size, values in expected["at_most"].items():
        assert_values_match(model.at_most(int(size)).predict(X), values)


@pytest.mark.parametrize("dialect", [None, "sqlite"])
@parametrize_models("sql")
def test_released_model_sql_results(release, name, expected, dialect):
    model, rows = load_model(release, name), models.load_export_inputs(name, ROOT / release)
    assert_values_match(expected["sql"]["prediction"], expected["predict"])
    for output, values in expected["sql"].items():
        assert_values_match(models.run_sql_export(model, rows, output, dialect), values)


@parametrize_fixtures("models", lambda release, name, expected: "full-width" in name)
def test_released_model_full_width_sql_rejection(release, name, expected):
    with pytest.raises(ValueError, match="stock"):
        load_model(release, name).rules_.to_sql("sqlite")


@parametrize_models("python")
def test_released_model_python_results(release, name, expected):
    model, rows = load_model(release, name), models.load_export_inputs(name, ROOT / release)
    assert_values_match(expected["python"]["prediction"], expected["predict"])
    for output, values in expected["python"].items():
        assert_values_match(models.run_python_export(model, rows, output), values)


@parametrize_fixtures("models", lambda release, name, expected: release != FIRST_RELEASE)
def test_released_model_key_preservation(release, name, expected, tmp_path):
    load_model(release, name).save(tmp_path / "resaved.json")
    original = json.loads((ROOT / release / f"{name}.json").read_bytes())
    resaved = json.loads((tmp_path / "resaved.json").read_bytes())
    assert resaved["version"] >= original.pop("version")
    assert_document_contains(resaved, original)


@parametrize_texts(is_formula=False)
def test_released_model_text_predictions(release, name, expected):
    case, model = models.MODELS[name], load_model(release, name)
    X, y = case.load_table(ROOT / release)
    released_text = (ROOT / release / f"{name}.txt").read_text(encoding="utf-8")
    for text in released_text, str(model.rules_):
        parsed = case.estimator_class.from_rules(text, X, y)
        assert_values_match(parsed.predict(X[: len(expected["predict"])]), expected["predict"])


@parametrize_texts(is_formula=True)
def test_released_model_formula_text_as_guess(release, name, expected):
    """Formula text is parsed only through `guesses`, which refits its constants."""
    X, y = models.MODELS[name].load_table(ROOT / release)
    text = (ROOT / release / f"{name}.txt").read_text(encoding="utf-8").strip()
    refitted = models.make_formula_regressor(generations=1, guesses=[text]).fit(X, y)
    assert refitted.score(X, y) > load_model(release, name).score(X, y) - 1e-3


@pytest.mark.parametrize(
    ("name", "fragment"),
    [
        pytest.param("rules-text-csv", "$4000", id="unit_first"),
        pytest.param("rules-text-csv", "size >= medium", id="ranked"),
        pytest.param("rules-text-csv", "rush is 1", id="is_flag"),
        pytest.param("formula-csv", "fill(price", id="shows_fill"),
    ],
)
def test_released_model_display_keys(name, fragment):
    assert fragment in str(models.get_exportable(load_model("0.2", name)))


def test_released_model_unseen_counts():
    """The counts depend on the stored keys `has_blanks` and `partial`."""
    X = models.load_inputs("rules", ROOT / "0.2").assign(age=float("nan"), ward="annex")
    assert load_model("0.2", "rules").rules_.unseen(X) == {"age": len(X), "ward": len(X)}
    assert load_model("0.2", "text").rules_.unseen(X) == {}


def test_released_model_positional_columns():
    """A model with the stored key `named` set to false reads any DataFrame by position."""
    X = pd.DataFrame(models.load_inputs("rules-array", ROOT / "0.2"), columns=["age", "dose"])
    expected = read_expected("0.2", "models")["rules-array"]["predict"]
    assert_values_match(load_model("0.2", "rules-array").predict(X), expected)


# With seed=None, a search that ignored its checkpoint could not reproduce the history.
@pytest.mark.parametrize("seed", [1, None])
@parametrize_fixtures("searches")
def test_released_search_checkpoint_history(release, name, expected, seed, tmp_path):
    result = SEARCHES[name](copy_checkpoint(release, name, tmp_path), FINAL_GENERATION, seed=seed)
    assert result.generations == FINAL_GENERATION
    assert_history_matches(result.history, expected)


@parametrize_fixtures("estimators")
def test_released_estimator_checkpoint_score(release, name, expected, tmp_path):
    model = models.fit_estimator(name, copy_checkpoint(release, name, tmp_path))
    X, y = models.MODELS[name].source()
    assert model.score(X, y) > load_model(release, name).score(X, y) - 0.03


@parametrize_fixtures("estimators", lambda release, name, expected: expected)
def test_released_estimator_checkpoint_history(release, name, expected, tmp_path):
    checkpoint_path = copy_checkpoint(release, name, tmp_path)
    model = models.fit_estimator(name, checkpoint_path, generations=FINAL_GENERATION)
    history = model.history_
    if name in RESCORED_ESTIMATORS:  # The last stored generation gets new costs, and goes on.
        with np.load(ROOT / release / f"{name}.npz") as arrays:
            kept_count = len(arrays["history"]) - 1
        assert 0 < kept_count < len(history)
        history = history[:kept_count]
        expected = {column: values[:kept_count] for column, values in expected.items()}
    assert_history_matches(history, expected)
