"""What a `Dataset` decides about a table: weights, duplicates, groups and column types."""

import datetime
import io
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolvent.datasets import ConversionWarning, WeightWarning, read_table
from evolvent.datasets.construction import make_dataset
from evolvent.datasets.inference.columns import CategoricalColumn, convert_column
from evolvent.datasets.inference.date_parts import extract_date_part
from evolvent.datasets.inference.equal_rows import hash_rows
from evolvent.datasets.inference.groups import compute_intraclass_correlation

SEEDS = st.integers(0, 10**6)


def make_measurements(row_count=200, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.random((row_count, 3))).add_prefix("x"), rng.random(row_count) < 0.3


def make_skewed_table(row_count, column_count, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.geometric(0.75, (row_count, column_count))).add_prefix("x")
    return X, (X["x0"] > 1) & (X["x1"] > 1)


X, Y = make_measurements()


@given(st.floats(1e-6, 1e9))
def test_weight_scale_leaves_sample_size(scale):
    assert make_dataset(X, Y, np.full(200, scale)).effective_sample_size == pytest.approx(200)


@pytest.mark.parametrize("table", [X, (X * 3).astype(int)], ids=["continuous", "discrete"])
@pytest.mark.parametrize("decimals", [0, 2, 9])
def test_relative_weights_have_kish_sample_size(table, decimals):
    weights = (500 * np.random.default_rng(1).lognormal(size=200)).round(decimals)
    expected = weights.sum() ** 2 / (weights**2).sum()
    assert make_dataset(table, Y, weights).effective_sample_size == pytest.approx(expected)


def test_frequency_weights_count_observations():
    rows = (X * 3).astype(int).assign(y=Y)
    table = rows.value_counts().reset_index()
    arguments = table[X.columns], table["y"], table["count"]
    assert make_dataset(*arguments, weight_type="frequency").effective_sample_size == 200
    with pytest.warns(WeightWarning, match="weight_type='frequency'"):
        make_dataset(*arguments).warn_of_assumptions()


def test_survey_weights_give_no_warning():
    weights = np.random.default_rng(0).integers(1, 9, 200)
    with warnings.catch_warnings(action="error"):
        for table in X, (X * 3).astype(int):
            make_dataset(table, Y, weights).warn_of_assumptions()


def test_invalid_weight_type_error():
    with pytest.raises(ValueError, match=r"weight_type= must be .* not 'counts'"):
        make_dataset(X, Y, weight_type="counts")


@given(SEEDS, st.sampled_from([30, 300, 20_000]), st.integers(2, 8))
def test_equal_discrete_rows_are_observations(seed, row_count, column_count):
    data = make_dataset(*make_skewed_table(row_count, column_count, seed))
    assert data.duplicate_count <= 0.002 * row_count + 1


@given(SEEDS, st.integers(2, 9), st.floats(0.01, 1))
def test_repeated_measurements_are_duplicates(seed, copy_count, fraction):
    table, y = make_measurements(seed=seed)
    indices = np.r_[:200, np.tile(np.arange(int(200 * fraction)), copy_count - 1)]
    data = make_dataset(table.iloc[indices], y[indices])
    assert data.duplicate_count == len(indices) - 200
    assert data.drop_duplicates().effective_sample_size == 200


def test_duplicates_are_decided_for_each_row():
    table, y = make_skewed_table(2000, 3, 0)
    measured = np.r_[np.zeros((1900, 3)), np.random.default_rng(0).random((100, 3))]
    table[["dose", "mass", "pulse"]] = measured
    indices = np.r_[:2000, 1950:2000]
    data = make_dataset(table.iloc[indices], y.iloc[indices])
    assert data.duplicate_count == 50


@pytest.mark.parametrize("copy_count", [2, 5])
def test_repeated_integer_measurements_are_duplicates(copy_count):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers([2000, 60, 2, 3], size=(1000, 4)))
    data = make_dataset(
        pd.concat([table] * copy_count), np.tile(rng.random(1000) < 0.1, copy_count)
    )
    assert len(data.drop_duplicates()) == pytest.approx(1000, abs=5)


def test_exact_tariff_has_no_duplicates():
    table = make_skewed_table(2000, 5, 0)[0]
    assert (
        make_dataset(table, table @ np.pi ** np.arange(5), is_regression=True).duplicate_count == 0
    )


def test_redundant_columns_make_no_duplicates():
    rng = np.random.default_rng(0)
    products = rng.integers(200, size=3000)
    table = pd.DataFrame(rng.random((200, 3))[products])
    assert make_dataset(table, rng.random(3000) < rng.random(200)[products]).duplicate_count == 0


def test_frequency_weights_make_no_duplicates():
    data = make_dataset(pd.concat([X] * 3), np.tile(Y, 3), weight_type="frequency")
    assert data.effective_sample_size == 600


@pytest.mark.parametrize("width", [1, 2, 4])
def test_only_equal_rows_are_merged(width):
    rows = np.indices([3] * (width + 1)).reshape(width + 1, -1).T
    data = make_dataset(np.tile(rows[:, :-1], (2, 1)), np.tile(rows[:, -1], 2))
    assert data.unique_rows.weights.tolist() == [2] * len(rows)


def test_subsample_keeps_class_frequencies():
    table, _ = make_measurements(40_000)
    data = make_dataset(table, table["x0"] < 0.02)
    sample = data.subsample(2000)
    assert sample.labels.mean() > 0.2
    assert sample.class_weight_sums == pytest.approx(data.class_weight_sums, rel=0.1)


@given(SEEDS)
def test_intraclass_correlation_matches_pairwise_reference(seed):
    rng = np.random.default_rng(seed)
    codes = pd.factorize(rng.integers(8, size=40))[0]
    values = np.r_[0, 1, rng.integers(2, size=38)]
    first, second = np.nonzero((codes == codes[:, None]) & ~np.eye(40, dtype=bool))
    deviations = values - values.mean()
    covariance = np.mean(deviations[first] * deviations[second])
    numeric = compute_intraclass_correlation(values.astype(float), codes)
    assert numeric == pytest.approx(covariance / values.var())
    chance = values.mean() ** 2 + (1 - values.mean()) ** 2
    kappa = (np.mean(values[first] == values[second]) - chance) / (1 - chance)
    categorical = compute_intraclass_correlation(CategoricalColumn(values, ["a", "b"]), codes)
    assert categorical == pytest.approx(kappa)


def test_design_effect_spares_features_that_vary_within_groups():
    rng = np.random.default_rng(0)
    patients = np.repeat(range(100), 10)
    table = pd.DataFrame({"age": rng.random(100)[patients], "pulse": rng.random(1000)})
    data = make_dataset(table, (rng.random(100) < 0.5)[patients], groups=patients)
    assert data.design_effects == pytest.approx({"age": 10, "pulse": 1}, abs=0.5)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [([True, True, False], 1), ([1, 1, 0], 1), ([1.0, 1.0, 0.0], 1), (["y", "y", "n"], 0)],
)
def test_default_positive_class(labels, expected):
    assert make_dataset([[0], [1], [2]], labels).default_positive == expected


@pytest.mark.parametrize(
    ("template", "kind"),
    [
        ("2024-05-{:02}T08:00:00Z", "date"),
        ("{} Apr 2023", "date"),
        ("{}.9 kg", "number"),
        ("{}", "number"),
        ("00{}", "category"),
    ],
)
@pytest.mark.parametrize("dtype", [object, "str"])
def test_text_is_typed_as_in_files(template, kind, dtype):
    values = [template.format(1 + i * 7 % 28) for i in range(60)] + ["-"] * (kind != "category")
    frame = pd.DataFrame({"c": pd.Series(values, dtype=dtype), "y": np.arange(len(values)) % 2})
    from_file = read_table(io.BytesIO(frame.to_csv(index=False).encode()))
    data, expected = (make_dataset(table[["c"]], table["y"]) for table in (frame, from_file))
    assert data.schema["c"].kind == kind == expected.schema["c"].kind
    np.testing.assert_equal(data.columns["c"], expected.columns["c"])
    reread = data.schema.read_columns(frame, ["c"]).values()
    assert hash_rows(reread, len(frame)).tolist() == data.feature_hashes.tolist()


def test_times_of_day_are_ordered():
    times = pd.DataFrame({"at": [datetime.time(hour, 30) for hour in range(24)]})
    data = make_dataset(times, np.arange(24) % 2)
    assert data.schema["at"].notation.is_time_of_day
    assert (np.diff(data.schema.read_columns(times, ["at"])["at"]) == 36e8).all()


def test_unparsable_text_warning():
    table = pd.DataFrame({"mass": [f"{i * 7 % 30}.5" for i in range(40)] + ["heavy"]})
    with pytest.warns(ConversionWarning, match="'heavy'"):
        make_dataset(table, np.arange(41) % 2).warn_of_assumptions()


def test_polars_enum_keeps_order():
    levels = ["small", "big", "vast"]
    frame = pl.DataFrame({"size": pl.Series(["vast", "small", "big"], dtype=pl.Enum(levels))})
    attribute = make_dataset(frame, [0, 1, 0]).schema["size"]
    assert attribute.is_ordered
    assert attribute.values == tuple(levels)


def test_arrow_table_matches_pandas_frame():
    frame = pd.DataFrame({"a": [1.5, None, 2], "b": ["x", None, "y"], "c": [True, None, False]})
    frame["d"] = pd.Categorical(["p", None, "q"])
    assert make_dataset(pa.table(frame), [0, 1, 0]).schema == make_dataset(frame, [0, 1, 0]).schema


@given(st.lists(st.datetimes(pd.Timestamp("1800"), pd.Timestamp("2200")), min_size=1))
def test_date_parts_match_calendar(timestamps):
    dates = convert_column(np.array(timestamps, "M8[us]").astype("M8[s]"), "date", "")
    assert extract_date_part(dates, "hour").tolist() == [stamp.hour for stamp in timestamps]
    for part, date_format in ("weekday", "%a"), ("month", "%b"):
        codes, names = extract_date_part(dates, part)
        assert [names[code] for code in codes] == [t.strftime(date_format) for t in timestamps]
