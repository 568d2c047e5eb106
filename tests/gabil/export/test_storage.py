import copy
import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from random_rules import make_boundary_table, predict_labels, rule_sets

from evolvent.gabil.parsing import parse_rules
from evolvent.gabil.storage import SavedModel, drop_private_values, load_model, save_model

SAMPLE = Path(__file__).with_name("model-v1.json")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("storage") / "model.json"


@given(rules=rule_sets())
def test_model_round_trip(path, rules):
    save_model(path, SavedModel(rules, (rules,), np.array(rules.classes), {"effort": 2}))
    loaded = load_model(path)
    (rules,) = drop_private_values([rules])
    assert (loaded.rules, loaded.front, loaded.settings) == (rules, (rules,), {"effort": 2})


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["no", "yes"], object),
        np.array(["no", "yes"], "U9"),
        np.array([False, True]),
        np.array([np.int64(3), np.int64(7)], object),
        np.array([0, 2**64 - 1], np.uint64),
        np.array([-1, 1], np.int8),
        np.array([0.1, 2], np.float32),
        np.array(["2024-01-01", "2025-01-01"], "datetime64[us]"),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_label_dtype_round_trip(path, classes):
    rules = parse_rules("IF a > 1 THEN 0 ELSE 1")
    save_model(path, SavedModel(rules, (), classes, {}))
    loaded = load_model(path)
    np.testing.assert_array_equal(loaded.classes, classes, strict=True)
    assert loaded.rules.schema == rules.schema


def test_unserializable_labels_rejected_before_writing(tmp_path):
    model = SavedModel(parse_rules("ALWAYS 0"), (), np.array([b"x"]), {})
    with pytest.raises(ValueError, match="cannot be saved"):
        save_model(tmp_path / "model.json", model)
    assert not list(tmp_path.iterdir())


def test_version_1_sample_predictions():
    table = pd.DataFrame(
        {
            "age": [25, None, 50, 50],
            "plan": ["pro", "team", "free", "free"],
            "paid": [True, True, False, False],
            "since": pd.to_datetime(["2020-01-01", "2020-01-01", "2025-01-01", "2020-01-01"]),
        }
    )
    model = load_model(SAMPLE)
    assert model.rules.explain(table)["rule"].tolist() == [1, 1, 2, 3]
    assert predict_labels(model.rules, table) == ["stays", "stays", "leaves", "stays"]
    assert [rules.n_conditions for rules in model.front] == [0, 6]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 99', "Upgrade"),
        ("evolvent.rules", "evolvent.formula", "not 'evolvent.rules'"),
        ('"then": 1', '"then": 2', "class that is not listed"),
        ('"then": 1', '"then": true', "got `bool`.*then"),
        ('"column": "age"', '"column": "gone"', "not a column"),
        ('"column": "age"', '"column": "plan"', "not valid for the category column"),
        ("30.0", "1e999", "out of range"),
        ("30.0", "3.0", "range is empty"),
        ('"object"', '"U999999999"', "classes.dtype"),
        ('"object"', '"U2"', "cannot be represented in the dtype"),
        ('"leaves"', '"stays"', "listed twice"),
        ('"settings"', '"other"', "missing required field `settings`"),
    ],
)
def test_corrupt_file_error_message(path, old, new, message):
    path.write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"model.json.*{message}"):
        load_model(path)


def iterate_entries(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from iterate_entries(node[key])


def test_fuzzed_file_loads_or_raises_value_error(path, trial_count=500, seed=0):
    rng = random.Random(seed)
    sample = json.loads(SAMPLE.read_text())
    loaded_count = 0
    invalid_values = [
        None,
        True,
        -1,
        0,
        10**400,
        1e308,
        0.5,
        "",
        "-inf",
        "date",
        "number",
        [],
        {},
        [None],
    ]
    invalid_values += [
        "int8",
        "float16",
        "datetime64[ns]",
        "datetime64[x]",
        "2024-01-01T00:00+01:00",
        [0, 0],
    ]
    for _ in range(trial_count):
        document = copy.deepcopy(sample)
        for _ in range(rng.randint(1, 2)):
            (node, key), (other, name) = rng.choices(list(iterate_entries(document)), k=2)
            node[key] = copy.deepcopy(rng.choice([other[name], rng.choice(invalid_values)]))
            if rng.random() < 0.2:
                del node[key]
        path.write_text(json.dumps(document))
        try:
            rules = load_model(path).rules
        except ValueError as error:
            assert "model.json" in str(error)
        else:
            assert len(rules.explain(make_boundary_table(rules, 5))) == 5
            assert all([str(rules), rules.to_sql(), rules.to_python(), rules.to_html()])
            loaded_count += 1
    assert loaded_count > trial_count / 50
