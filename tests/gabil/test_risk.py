"""What both kinds of classifier do with noisy, skewed and untidy tables."""

import itertools
import json
import warnings
from functools import partial
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score, precision_score, recall_score, roc_auc_score
from sklearn.model_selection import cross_val_score

from evolvent import datasets
from evolvent.datasets import SetAsideWarning
from evolvent.gabil import GabilClassifier, ScorecardClassifier, parse_rules


@pytest.fixture(params=[GabilClassifier, ScorecardClassifier])
def make_classifier(request):
    return lambda **parameters: request.param(**{"random_state": 0} | parameters)


def make_accounts(rows=4000, seed=0):
    """Return a table in which no row's probability reaches a half, and those probabilities."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "balance": rng.integers(0, 2000, rows),
            "student": rng.integers(2, size=rows),
            "plan": rng.choice(["free", "pro", "team"], rows),
            "age": rng.integers(18, 80, rows),
        }
    )
    risk = expit(-5 + X.balance / 600 + X.student)
    return X, pd.Series(rng.random(rows) < risk, name="default"), risk


X, Y, _ = make_accounts()


def list_conditions(model):
    return [rule.conditions for rule in model.rules_]


def test_calibrated_ranking_without_class_change(make_classifier):
    new, outcomes, risk = make_accounts(20_000, 1)
    y_score = make_classifier().fit(X, Y).predict_proba(new)[:, 1]
    assert roc_auc_score(outcomes, y_score) > roc_auc_score(outcomes, risk) - 0.05
    for part in np.array_split(y_score.argsort(), 4):
        assert y_score[part].mean() == pytest.approx(risk[part].mean(), abs=0.03)


def test_flag_condition_wording(make_classifier):
    assert "student is 1" in str(make_classifier().fit(X, Y).rules_)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("weighting", ["none", "tens", "money", "balanced", "copies"])
def test_weighted_noise_gives_no_rule(make_classifier, weighting, seed):
    rng = np.random.default_rng(seed)
    table, y = make_accounts(1000, seed + 100)[0], rng.random(1000) < 0.1
    weights = {"tens": np.full(1000, 10), "money": np.exp(rng.normal(6, 1.5, 1000)).round(2)}
    if weighting == "copies":
        table, y = pd.concat([table] * 5), np.tile(y, 5)
    model = make_classifier(class_weight="balanced" if weighting == "balanced" else None)
    assert model.fit(table, y, weights.get(weighting)).rules_.n_conditions == 0


def test_scaled_weights_and_duplicates_leave_rules(make_classifier):
    plain = list_conditions(make_classifier().fit(X[:1500], Y[:1500]))
    assert list_conditions(make_classifier().fit(X[:1500], Y[:1500], np.full(1500, 12.5))) == plain
    assert (
        list_conditions(make_classifier().fit(pd.concat([X[:1500]] * 3), np.tile(Y[:1500], 3)))
        == plain
    )


def test_frequency_table_matches_expanded_form(make_classifier):
    rows = X.assign(balance=X.balance // 500, default=Y).drop(columns="age")
    counts = rows.value_counts().reset_index()
    make_classifier = partial(make_classifier, weight_type="frequency")
    expected = make_classifier().fit(rows.drop(columns="default"), Y).rules_
    assert expected.n_conditions > 1
    assert (
        make_classifier().fit(counts.iloc[:, :3], counts.default, counts["count"]).rules_
        == expected
    )


def test_class_weights_move_only_threshold(make_classifier):
    plain, balanced = (
        make_classifier().fit(X, Y),
        make_classifier(class_weight="balanced").fit(X, Y),
    )
    assert list_conditions(balanced) == list_conditions(plain)
    assert balanced.explain(X)["probability_True"].equals(plain.explain(X)["probability_True"])
    assert balanced_accuracy_score(Y, balanced.predict(X)) > 0.68
    assert (balanced.predict_proba(X).argmax(axis=1) == balanced.predict(X)).all()


@pytest.mark.parametrize("required", [0.3, 0.8, 1])
def test_min_recall(make_classifier, required):
    model = make_classifier(min_recall=required).fit(X, Y)
    risks, y_pred = model.rules_.predict_rates(X)[:, 1], model.predict(X)
    assert recall_score(Y, y_pred) >= required > recall_score(Y, risks > 1.01 * risks[y_pred].min())


def test_min_precision(make_classifier):
    y_pred = make_classifier(min_precision=0.2).fit(X, Y).predict(X)
    assert precision_score(Y, y_pred) >= 0.2 and recall_score(Y, y_pred) > 0.2
    with pytest.raises(ValueError, match="Choose one of class_weight= and min_recall="):
        make_classifier(class_weight="balanced", min_recall=0.5).fit(X, Y)


def test_min_rows(make_classifier):
    rows = make_classifier(min_rows=700, simplicity=0.3).fit(X, Y).rules_.to_frame()["rows"]
    assert len(rows) > 1 and rows.min() >= 700


def test_explicit_positive_orders_rules():
    counts = GabilClassifier(positive=True, random_state=0).fit(X, Y).rules_.counts
    later = counts[::-1].cumsum(axis=0)[::-1][1:]
    assert len(later) > 1
    assert (counts[:-1, 1] / counts[:-1].sum(axis=1) > later[:, 1] / later.sum(axis=1)).all()


def test_rare_interval():
    x = np.random.default_rng(0).random(3000).round(4)
    rules = GabilClassifier(random_state=0).fit(x[:, None], (x > 0.4) & (x <= 0.406)).rules_
    assert (rules.n_rules, rules.n_conditions, rules.accuracy) == (1, 2, 1)


def test_saved_files_hold_no_unused_value(make_classifier, tmp_path):
    n = np.arange(len(X))
    private = X.assign(
        email=[f"p{i % 3400}@example.org" for i in n],
        ward=np.array(["psychiatry", "oncology"])[n % 2],
        plan=X.plan.mask(n == 7, "witness protection"),
    )
    model = make_classifier(checkpoint=tmp_path / "run.npz")
    with pytest.warns(SetAsideWarning, match="'email'"):
        model.fit(private, Y | (private.plan == "free")).save(tmp_path / "model.json")
    saved = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"free" in saved
    assert not any(word in saved for word in (b"example", b"psychiatry", b"witness"))


def test_row_number_is_excluded_unless_kept(make_classifier):
    table, y = X[:300].assign(seq=range(300)), np.arange(300) < 100
    with pytest.warns(SetAsideWarning, match="'seq' .a row number"):
        assert "seq" not in make_classifier().fit(table, y).rules_.columns
    with warnings.catch_warnings(action="error"):
        assert make_classifier(keep=["seq"]).fit(table, y).score(table, y) > 0.99


def test_clone_keeps_size_limit_and_fixed_rules(make_classifier, tmp_path):
    table, y = datasets.loans()
    table = table.drop(columns="id")
    small = make_classifier().fit(table, y).at_most(1)
    assert clone(small).fit(table, y).rules_.n_conditions == 1
    type(small).from_rules(str(small.rules_)).save(tmp_path / "given.json")
    for fixed in (
        type(small).from_rules(small.rules_, table, y),
        small.load(tmp_path / "given.json"),
    ):
        assert cross_val_score(fixed, table, y).mean() == pytest.approx(small.score(table, y))


def test_array_after_frame_warning(make_classifier):
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        make_classifier().fit(X, Y).predict(X.to_numpy())


def test_callback_extends_stop_rule(make_classifier):
    seen = []
    options = {"patience": 2}
    expected = make_classifier(ga_options=options).fit(X, Y).history_
    options["callback"] = lambda result: seen.append(1) or 7
    model = make_classifier(ga_options=options).fit(X, Y)
    assert len(seen) == len(model.history_) == len(expected) > 1


def test_ordered_categories(make_classifier):
    sizes = pd.Categorical.from_codes(X.age % 6, ["XS", "S", "M", "L", "XL", "XXL"], ordered=True)
    model = make_classifier().fit(X.assign(size=sizes, age=0), sizes >= "L")
    assert model.rules_.n_conditions == 1
    assert (model.predict(X.assign(size=sizes.astype(str))) == (sizes >= "L")).all()


def test_weekday_condition(make_classifier):
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=900)})
    model = make_classifier().fit(days[:300], days.day.dt.day_of_week[:300] >= 5)
    assert model.rules_.columns == ["weekday(day)"] and model.n_features_in_ == 1
    assert model.score(days, days.day.dt.day_of_week >= 5) == 1


def test_high_cardinality_error(make_classifier):
    rng = np.random.default_rng(0)
    codes = rng.integers(600, size=6000)
    table = pd.DataFrame({"product": [f"p{code}" for code in codes], "size": rng.random(6000)})
    with pytest.raises(ValueError, match="'product' has, and the limit is 248"):
        make_classifier(effort=0.1).fit(table, codes % 2)


def test_hundreds_of_classes():
    y = np.repeat(np.arange(300), 10)
    table = (y + np.random.default_rng(0).random(3000) / 2)[:, None]
    assert GabilClassifier(effort=0.1, random_state=0).fit(table, y).score(table, y) > 0.99


def test_front_order_and_round_trip(make_classifier, tmp_path):
    model = make_classifier(class_weight={True: 3}).fit(X, Y)
    for smaller, larger in itertools.pairwise(model.front_):
        assert smaller.size < larger.size
        assert smaller.training_scores["log_loss"] > larger.training_scores["log_loss"]
    model.save(tmp_path / "model.json")
    loaded = model.load(tmp_path / "model.json")
    assert (loaded.front_, loaded.get_params()) == (model.front_, model.get_params())
    assert json.loads((tmp_path / "model.json").read_text())["version"] == 3


def test_grouped_noise_gives_no_rule(make_classifier):
    rng = np.random.default_rng(0)
    patients = make_accounts(300)[0].assign(patient_id=[f"p{i}" for i in range(300)])
    visits = patients.loc[patients.index.repeat(7)].assign(pulse=rng.integers(50, 99, 2100))
    with pytest.warns(SetAsideWarning, match="'patient_id' .an identifier that repeats"):
        assert (
            make_classifier().fit(visits, (rng.random(300) < 0.5).repeat(7)).rules_.n_conditions
            == 0
        )


@pytest.mark.parametrize("seed", range(4))
def test_thresholds_start_with_highest_risk(seed):
    counts = GabilClassifier(random_state=seed).fit(X[["balance"]], Y).rules_.counts
    rates = counts[:, 1] / counts.sum(axis=1)
    assert len(rates) > 2 and (np.diff(rates) < 0).all()


def test_within_group_feature_is_learned(make_classifier):
    rng = np.random.default_rng(0)
    sales = pd.DataFrame({"shop_id": rng.integers(50, size=4000), "price": rng.normal(size=4000)})
    odds = rng.normal(0, 1.5, 50)[sales["shop_id"]] + 0.5 * sales["price"]
    with pytest.warns(SetAsideWarning, match="'shop_id'"):
        assert make_classifier().fit(sales, odds > rng.logistic(size=4000)).rules_.columns == [
            "price"
        ]


def test_single_class_text_round_trip(make_classifier):
    X = pd.DataFrame({"x": [1, 2, 3]})
    assert (
        list(parse_rules(str(make_classifier().fit(X, ["ok"] * 3).rules_)).predict(X)) == ["ok"] * 3
    )


def test_unit_mismatch_error(make_classifier):
    def read_rows(*rows):
        return datasets.read_table(BytesIO("\n".join(["load,rate", *rows]).encode()))

    X = read_rows(*(f"{i % 9} kg,{i % 7}0%" for i in range(200)))
    model = make_classifier().fit(X, (X["load"] > 3) & (X["rate"] > 0.25))
    assert model.predict(read_rows("5,40%")).all() and model.predict(read_rows("5kg,0.4")).all()
    for row, name in ("5 lb,40%", "'load' in kg"), ("5 kg,40", "'rate' in %"):
        with pytest.raises(ValueError, match=name):
            model.predict(read_rows(row))
