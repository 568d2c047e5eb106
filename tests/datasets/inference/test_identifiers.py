"""Which columns are excluded from the features, and which only look as if they should be."""

import numpy as np
import pandas as pd
import pytest

from evolvent.datasets.construction import make_dataset

RNG = np.random.default_rng(0)
ROW_COUNT = 600
PEOPLE = RNG.integers(120, size=ROW_COUNT)


def get_attribute(name, values, y=None, **options):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({name: values, "dose": rng.random(len(values))})
    y = rng.random(len(table)) < 0.4 if y is None else y
    return make_dataset(table, y, **options).schema[name]


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("rownames", RNG.permutation(30), "different in every row"),
        ("Unnamed: 0", RNG.permutation(ROW_COUNT), "different in every row"),
        ("order_id", RNG.integers(10**9, size=ROW_COUNT), "different in every row"),
        ("notes", [f"seen {i}" for i in range(ROW_COUNT)], "different in every row"),
        ("obs", np.arange(ROW_COUNT) + 1000.0, "a row number"),
        ("n", np.r_[:450, :150], "a row number"),
        ("n", np.arange(ROW_COUNT).astype(str), "a row number"),
        ("patient id", PEOPLE, "an identifier that repeats"),
        ("CustomerID", [f"C{i}" for i in PEOPLE], "an identifier that repeats"),
        ("contact", [f"p{i}@example.org" for i in PEOPLE], "an identifier that repeats"),
    ],
)
def test_identifiers_are_excluded_unless_kept(name, values, reason):
    attribute = get_attribute(name, values)
    assert attribute.set_aside == reason
    assert attribute.values == ()
    assert get_attribute(name, values, keep=[name]).set_aside is None


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("email_count", RNG.integers(40, size=ROW_COUNT)),
        ("num_customer", PEOPLE),
        ("patient", PEOPLE),
        ("reynolds_number", RNG.integers(10**6, size=ROW_COUNT)),
        ("class_rank", RNG.permutation(ROW_COUNT)),
        ("income", np.sort(RNG.integers(20_000, 90_000, ROW_COUNT))),
        ("cpi", 100 + RNG.integers(1, 5, 120).cumsum()),
        ("day", np.r_[1:366, 1:367, 1:90]),
        ("age", RNG.integers(18, 80, ROW_COUNT).astype(str)),
        ("weight", [" " if i % 50 == 0 else 50 + i / 7 for i in range(ROW_COUNT)]),
        ("paid", RNG.permutation(ROW_COUNT)),
        ("store_id", RNG.integers(5, size=ROW_COUNT)),
    ],
)
def test_measurements_are_numeric_features(name, values):
    attribute = get_attribute(name, values)
    assert attribute.kind == "number"
    assert attribute.set_aside is None


@pytest.mark.parametrize("gaps", [2, 10, RNG.integers(1, 500, ROW_COUNT)])
@pytest.mark.parametrize("is_regression", [False, True])
def test_key_of_table_sorted_by_target_is_excluded(gaps, is_regression):
    tickets = 100_000 + np.broadcast_to(gaps, ROW_COUNT).cumsum()
    y = np.sort(np.random.default_rng(0).lognormal(size=ROW_COUNT))
    attribute = get_attribute(
        "ticket", tickets, y if is_regression else y > 1, is_regression=is_regression
    )
    assert attribute.set_aside == "a row number"


@pytest.mark.parametrize("law", [lambda n: n * (n + 1) / 2, np.sqrt, np.sin, lambda n: 1 / n])
def test_counter_is_input_of_law(law):
    n = np.arange(1, 41)
    assert get_attribute("n", n, law(n), is_regression=True).set_aside is None


def test_counter_of_table_sorted_by_feature_is_excluded():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"n": range(200), "area": np.sort(rng.lognormal(size=200))})
    data = make_dataset(table, table["area"] + rng.normal(size=200), is_regression=True)
    assert list(data.features) == ["area"]


def test_lone_counter_is_feature():
    data = make_dataset(pd.DataFrame({"n": range(100)}), np.arange(100) > 50)
    assert list(data.features) == ["n"]


def test_duplicates_hide_no_identifier():
    table = pd.DataFrame(RNG.random((100, 3))).add_prefix("x")
    table = table.assign(n=range(100), name=[f"n{i}" for i in range(100)])
    data = make_dataset(pd.concat([table] * 4), np.tile(RNG.random(100) < 0.5, 4))
    assert data.schema.exclusions == {"n": "a row number", "name": "different in every row"}


def test_category_beside_its_own_attribute_is_feature():
    products = RNG.integers(200, size=3000)
    table = pd.DataFrame({"product": products, "price": RNG.random(200).round(2)[products]})
    table["product"] = table["product"].map("p{}".format)
    data = make_dataset(table, products % 2)
    assert list(data.features) == ["product", "price"]
    assert data.duplicate_count == 0


def test_frequency_table_has_no_unique_text():
    towns = pd.DataFrame({"town": [f"t{i}" for i in range(30)]})
    data = make_dataset(towns, np.arange(30) % 2, [50] * 30, weight_type="frequency")
    assert list(data.features) == ["town"]
