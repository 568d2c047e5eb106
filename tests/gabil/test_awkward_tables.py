"""Tables as users really pass them to an estimator."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolvent import datasets
from evolvent.gabil import GabilClassifier, parse_rules
from evolvent.gabil.rules.conditions import CategoricalCondition


def fit(X, y, weights=None, **parameters):
    return GabilClassifier(random_state=0, **parameters).fit(X, y, weights)


def make_table(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows).astype(float),
            "dose": rng.random(rows).round(2),
            "colour": rng.choice(np.array(["red", "green", "blue", "grey"], object), rows),
            "smokes": rng.random(rows) < 0.5,
        }
    )
    y = (X["age"] > 50) & X["smokes"] | (X["colour"] == "red") & (X["dose"] < 0.4)
    X.loc[rng.random(rows) < 0.05, ["age", "colour"]] = np.nan
    return X, y.to_numpy()


def list_conditions(model):
    return [rule.conditions for rule in model.rules_]


def parse_printed_rules(model):
    return parse_rules(str(model.rules_), model.rules_.schema, model.classes_)


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [3, 7], [-1, 1], [0.0, 1.0]])
def test_label_types(labels):
    X, y = make_table()
    typed_labels = np.array(labels)[y.astype(int)]
    model = fit(X, typed_labels)
    assert list_conditions(model) == list_conditions(fit(X, y))
    assert model.predict(X).dtype == typed_labels.dtype
    assert (model.predict(X) == typed_labels).mean() > 0.95


@pytest.mark.parametrize(
    "dtypes",
    [
        {"colour": "category", "smokes": "category"},
        {"colour": "string", "smokes": "boolean", "age": "Int64", "dose": "Float64"},
        {"dose": "float32", "age": "float32"},
        object,
    ],
)
def test_dtype_leaves_rules(dtypes):
    X, y = make_table()
    plain = fit(X, y)
    assert fit(X.astype(dtypes), y).rules_.rules == plain.rules_.rules
    assert (plain.predict(X.astype(dtypes)) == plain.predict(X)).all()


@pytest.mark.parametrize("marker", [None, pd.NA, np.nan])
def test_missing_value_markers(marker):
    X, y = make_table()
    other = X.astype(object).where(X.notna(), marker)
    assert fit(other, y).rules_ == fit(X, y).rules_
    assert (fit(other.to_numpy(), y).predict(other.to_numpy()) == fit(X, y).predict(X)).all()


@pytest.mark.parametrize("dtype", ["int64", "uint64", "Int64", object])
def test_long_integer_codes(dtype):
    account = 10**18 + np.arange(90) % 3
    X, y = pd.DataFrame({"account": account}, dtype=dtype), account == 10**18 + 1
    model = fit(X, y)
    assert (model.predict(X) == y).all()
    assert str(10**18 + 1) in str(model.rules_)


def test_nanosecond_timestamps():
    timestamps = 10**18 + np.array([1, *range(0, 10**11, 10**9)])
    model = fit(pd.DataFrame({"at": timestamps}), timestamps > 10**18 + 5 * 10**10)
    assert model.predict(pd.DataFrame({"at": [0, 2 * 10**18]})).tolist() == [False, True]


def test_missing_value_concept():
    X, _ = make_table()
    X.loc[::4, "dose"] = np.nan
    model = fit(X, np.where(X["dose"].isna(), "sick", "well"))
    assert model.rules_.texts[0] == "dose is missing"
    assert model.rules_.n_conditions == 1


def test_unseen_category_matches_no_value():
    X = pd.DataFrame({"c": list("abcd") * 20})
    new = pd.DataFrame({"c": ["a", "z", None]})
    assert fit(X, X["c"] == "a").predict(new).tolist() == [True, False, False]
    assert fit(X, X["c"] == "d").predict(new).tolist() == [False, False, False]


def test_values_around_threshold():
    x = np.array([-np.inf, *np.linspace(0, 1, 98), np.inf])
    model = fit(x[:, None], x > 0.4)
    (threshold,) = (end for end in list_conditions(model)[0][0].ranges[0] if end is not None)
    probes = np.array(
        [
            -np.inf,
            -1e9,
            np.nextafter(threshold, -1),
            threshold,
            np.nextafter(threshold, 2),
            1e9,
            np.inf,
        ]
    )
    assert model.predict(probes[:, None]).tolist() == [False] * 4 + [True] * 3


def test_column_and_row_matching():
    X, y = make_table()
    model = fit(X, y)
    assert (model.predict(X.iloc[:, ::-1].assign(extra=1)) == model.predict(X)).all()
    with pytest.raises(ValueError, match="'age'"):
        model.predict(X.drop(columns="age"))
    shuffled = X.set_axis([7] * len(X)), pd.Series(y, index=range(len(X), 0, -1))
    assert fit(*shuffled).rules_ == model.rules_


def test_awkward_names_round_trip():
    X, y = make_table()
    X.columns = ["cost (EUR)", "a=b", "if", 'größe it\'s "x"']
    model = fit(X, y)
    assert (parse_printed_rules(model).apply(X) == model.rules_.apply(X)).all()


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1], [2], [3]], ["a", "a", "a"]),
        ([[1, "x"]] * 4, [0, 1, 0, 1]),
        ([[None], [None]], [0, 1]),
        ([["a"], ["b"]], [0, 1]),
        ([[5]], [1]),
    ],
)
@pytest.mark.parametrize("make", [GabilClassifier, GabilClassifier.textbook])
def test_degenerate_tables(X, y, make):
    model = make(random_state=0).fit(X, y)
    text = parse_printed_rules(model)
    assert (model.classes_[text.labels[text.apply(X)]] == model.predict(X)).all()
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()


def test_class_weights_in_probabilities():
    X, y = np.zeros((10, 1)), [0] * 7 + [1] * 3
    model = fit(X, y, class_weight={1: 5})
    assert model.predict(X)[0] == 1 == model.predict_proba(X)[0].argmax()
    assert model.rules_.counts.tolist() == [[7, 3]]


@pytest.mark.parametrize("seed", range(4))
def test_rare_separable_class(seed):
    X = np.random.default_rng(seed).random((2400, 6))
    nearness = np.abs(X[:, :2] - 0.6).max(axis=1)
    y = nearness <= np.sort(nearness)[23]
    assert (fit(X, y).predict(X) == y).all()


def test_frequency_weights_match_repeated_rows():
    X, y = make_table()
    rng = np.random.default_rng(0)
    y, weights = y ^ (rng.random(len(y)) < 0.1), rng.integers(0, 4, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), weights))
    expected = fit(X.iloc[rows], y[rows], weight_type="frequency").front_
    assert fit(X, y, weights, weight_type="frequency").front_ == expected


def test_normalized_weights():
    X, y = make_table()
    assert list_conditions(fit(X, y, np.full(len(y), 1 / len(y)))) == list_conditions(fit(X, y))


def test_identifiers_are_not_memorised():
    X, y = make_table(20_000)
    X, y = X.iloc[y.argsort()], np.sort(y)
    codes = np.random.default_rng(0).integers(5000, size=len(y)).astype(str)
    model = fit(
        X.assign(
            row_id=range(len(y)), name=[f"n{i}" for i in range(len(y))], code=pd.Categorical(codes)
        ),
        y,
    )
    assert not {"row_id", "name", "code"} & set(model.rules_.columns)
    assert model.rules_.schema["row_id"].set_aside == "different in every row"


def test_one_informative_category_among_thousands():
    codes = np.random.default_rng(0).integers(2000, size=30_000).astype(str)
    assert list_conditions(fit(pd.DataFrame({"x0": codes}, dtype="category"), codes == "1234"))[
        0
    ] == (CategoricalCondition("x0", ("1234",)),)


@pytest.mark.parametrize("seed", range(8))
def test_noise_gives_default_rule(seed):
    X, _ = datasets.planted(1000, seed=seed)
    y = np.random.default_rng(seed).random(1000) < [0.5, 0.2][seed % 2]
    assert fit(X, y).rules_.n_rules == 0


def iterate_simplifications(rules):
    for i, rule in enumerate(rules[:-1]):
        yield rules[:i] + rules[i + 1 :]
        for j, condition in enumerate(rule.conditions):
            others = [()]
            if isinstance(condition, CategoricalCondition):
                others += [
                    (replace(condition, values=tuple(set(condition.values) - {v})),)
                    for v in condition.values
                ]
            elif None not in (ends := condition.ranges[0]) and len(condition.ranges) == 1:
                others += [
                    (replace(condition, ranges=(r,)),) for r in [(ends[0], None), (None, ends[1])]
                ]
            if condition.missing:
                others.append((replace(condition, missing=False),))
            for other in others:
                changed = rule.conditions[:j] + other + rule.conditions[j + 1 :]
                yield (*rules[:i], replace(rule, conditions=changed), *rules[i + 1 :])


@given(st.integers(0, 10**6), st.sampled_from([0.1, 1]), st.booleans())
def test_finished_model_has_no_redundant_part(seed, simplicity, textbook):
    X, y = make_table(120, seed)
    y = y + (np.random.default_rng(seed).random(len(y)) < 0.15).astype(int)
    model = GabilClassifier.textbook(generations=8) if textbook else GabilClassifier()
    model.set_params(simplicity=simplicity, random_state=seed).fit(X, y)

    def compute_outputs(rules):
        rule_indices = rules.apply(X)
        return rules.labels[rule_indices] if textbook else rules.rates[rule_indices]

    for rules in model.front_[-2:]:
        expected = compute_outputs(rules)
        assert rules.counts == pytest.approx(
            rules.attach_counts(rules.apply(X), model.classes_.searchsorted(y)).counts
        )
        for shorter in iterate_simplifications(rules.rules):
            other = replace(rules, rules=shorter)
            assert (compute_outputs(other) != expected).any()


@pytest.mark.parametrize(
    "y", [["a", None, "b"], ["a", np.nan, "b"], [0, np.nan, 1], pd.array([1, None, 0])]
)
def test_missing_label_error(y):
    with pytest.raises(ValueError, match=r"missing .* position 1"):
        fit([[1], [2], [3]], y)


def test_date_thresholds():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=90)})
    assert "2024-02-14" in str(fit(X, X["day"] > "2024-02-14").rules_)


@pytest.mark.parametrize(
    ("texts", "values"),
    [(["TRUE", "FALSE"], [True, False]), (["007", "012"], [7, 12]), (["1.0", "2.50"], [1, 2.5])],
)
def test_categories_passed_as_numbers(texts, values):
    model = fit(pd.DataFrame({"x": texts * 10}, dtype="category"), ["a", "b"] * 10)
    assert model.predict(pd.DataFrame({"x": values})).tolist() == ["a", "b"]
    assert not model.rules_.unseen(pd.DataFrame({"x": values}))


@pytest.mark.filterwarnings("error")
def test_time_zones():
    X = pd.DataFrame({"at": pd.date_range("2025-03-30", periods=20, freq="h", tz="UTC")})
    y = np.arange(20) > 9
    assert fit(X, y).score(X.assign(at=X["at"].dt.tz_convert("Asia/Tokyo")), y) == 1


def test_timedelta_column_in_hours():
    X = pd.DataFrame({"wait": pd.to_timedelta(np.arange(60) % 30 * 2, "h")})
    y = X.wait > pd.Timedelta(days=1)
    with pytest.warns(datasets.ConversionWarning, match="durations in hours"):
        model = fit(X, y)
    assert "hours" in str(model.rules_)
    assert model.score(X, y) == model.score(X.astype(object), y) == 1
    with pytest.raises(ValueError, match="SQL cannot read the durations in 'wait'"):
        model.rules_.to_sql()


def test_zero_simplicity():
    X, y = datasets.play_tennis()
    assert fit(X, y, simplicity=0).score(X, y) == 1


@pytest.mark.parametrize(
    ("values", "weight", "message"),
    [
        (pd.Series([1, 10**400], dtype=object), 1, "must hold numbers"),
        ([1, 2], 1e300, "at most 1e"),
    ],
)
def test_invalid_input_errors(values, weight, message):
    with pytest.raises(ValueError, match=message):
        fit(pd.DataFrame({"x": values}), ["a", "b"], [weight, weight])
