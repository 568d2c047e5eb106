import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolvent.gp import SymbolicRegressor

VERSION_1_PATH = Path(__file__).with_name("saved_formula.json")
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)
TOKENS = st.sampled_from(["(", ")", "add", "div", "log", "#0", "#1", "#7", "0", "1e999", "nan"])


def cube(x):
    return x**3


def test_save_and_load_round_trip(table, tmp_path):
    X = table.rename(columns={"mass": 'it\'s "größe"'})
    y = (np.sin(table.mass) ** 3 / table.speed).rename("out")
    model = SymbolicRegressor(functions=["div", "sin", cube], generations=4, random_state=3)
    model.fit(X, y).save(tmp_path / "m.json")
    loaded = SymbolicRegressor.load(tmp_path / "m.json", functions=[cube])
    assert np.array_equal(loaded.predict(X[X.columns[::-1]]), model.predict(X))
    assert (loaded.front_, loaded.formula_) == (model.front_, model.formula_)
    assert (loaded.target_name_, loaded.random_state, loaded.functions[-1]) == ("out", 3, cube)
    with pytest.raises(ValueError, match=r"'cube'.*functions="):
        SymbolicRegressor.load(tmp_path / "m.json")


def test_version_1_file_upgrade(tmp_path):
    SymbolicRegressor.load(VERSION_1_PATH).save(tmp_path / "m.json")
    model = SymbolicRegressor.load(tmp_path / "m.json")
    assert json.loads((tmp_path / "m.json").read_text())["version"] == 3
    assert str(model.at_most(3).formula_) == "5.4*mass"
    assert str(model.formula_) == "0.5*mass*`speed (m/s)`**2"
    assert model.predict(pd.DataFrame({"speed (m/s)": [3], "mass": [4]})).tolist() == [18]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "evolvent.rules"}, "not 'evolvent.formula'"),
        ({"version": 4}, "Upgrade"),
        ({"formula": "(mul #0 #2)"}, "damaged"),
        ({"formula": "(sin " * 5000}, "damaged.*limit"),
        ({"columns": ["a", "a"]}, "same name"),
        ({"front": []}, "damaged.*front"),
        ({"front": [{"formula": "1", "error": -1.0}]}, "damaged.*error"),
    ],
)
def test_invalid_file_rejection(tmp_path, change, message):
    (tmp_path / "m.json").write_text(json.dumps(json.loads(VERSION_1_PATH.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        SymbolicRegressor.load(tmp_path / "m.json")


@pytest.fixture(scope="module")
def document_texts(tmp_path_factory):
    """A file of version 1, and a current one with categories, units, noise and standard errors."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"length": rng.uniform(1, 5, 60), "kind": rng.choice(["p", "q"], 60)})
    y = 2.7 * X.length + 4 * (X.kind == "q") + rng.normal(0, 0.1, 60)
    model = SymbolicRegressor(units={"length": "m"}, target_unit="s", generations=3, random_state=0)
    path = tmp_path_factory.mktemp("formulas") / "current.json"
    model.fit(X, y).save(path)
    return [VERSION_1_PATH.read_text(), path.read_text()]


def list_records(value):
    """Return every non-empty JSON object in `value`."""
    if isinstance(value, dict) and value:
        return [value, *list_records(list(value.values()))]
    if isinstance(value, list):
        return [record for item in value for record in list_records(item)]
    return []


@settings(max_examples=60)
@given(data=st.data())
def test_corrupted_file_raises_value_error_or_loads(tmp_path_factory, document_texts, data):
    path = tmp_path_factory.getbasetemp() / "fuzzed.json"
    document = json.loads(document_texts[data.draw(st.integers(0, 1))])
    record = data.draw(st.sampled_from(list_records(document)))
    key = data.draw(st.sampled_from(sorted(record)))
    record[key] = data.draw(JSON_VALUES | st.lists(TOKENS, max_size=7).map(" ".join))
    path.write_text(json.dumps(document))
    try:
        model = SymbolicRegressor.load(path)
    except ValueError as error:
        assert "fuzzed.json" in str(error)
    else:
        for formula in (model.formula_, *model.front_):
            rows = pd.DataFrame(1.0, range(2), formula.schema.columns)
            assert formula(rows).shape == (2,)
            assert formula.to_text() and formula.to_latex() and formula.to_python()
        assert repr(model.front_) and len(model.constants_) == len(model.formula_.constants)
