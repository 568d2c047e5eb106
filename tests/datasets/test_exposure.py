"""A dataset with an exposure, or with the durations of a survival analysis."""

import numpy as np
import pandas as pd
import pytest

from evolvent.datasets.construction import make_dataset

X = pd.DataFrame({"region": list("aabbab"), "years": [1.0, 2, 1, 1, 0, 0.5]})
CLAIMS = pd.Series([1, 1, 0, 0, 0, 2], name="claims")


def make_counts(X=X, y=CLAIMS):
    return make_dataset(X, y, is_regression=True, exposure="years")


def test_exposure_column_exclusion_and_unexposed_row_removal():
    data = make_counts()
    assert list(data.features) == ["region"]
    assert data.regression_loss == "poisson"
    assert data.source_indices.tolist() == [0, 1, 2, 3, 5]
    assert data.strata.tolist() == [1, 1, 0, 0, 1]


def test_merging_only_of_rows_with_equal_exposure():
    merged = make_counts().merge_equal_rows()
    rows = zip(merged.y, merged.exposure.values, merged.weights, strict=True)
    assert sorted(rows) == [(0, 1, 2), (1, 1, 1), (1, 2, 1), (2, 0.5, 1)]


def test_no_duplicates_from_common_censoring_time():
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 4, (300, 1))
    has_event = levels[:, 0] > 0
    y = pd.DataFrame({"died": has_event, "years": np.where(has_event, rng.random(300), 1)})
    assert make_dataset(levels, y, is_survival=True).duplicate_count == 0


def test_exposure_alignment_in_subsample():
    rng = np.random.default_rng(0)
    years = rng.uniform(0.1, 2, 500)
    counts = rng.poisson(years)
    data = make_dataset(rng.random((500, 1)), counts, is_regression=True, exposure=years)
    sample = data.subsample(100)
    assert len(sample) < 200
    assert (sample.exposure.values == years[sample.source_indices]).all()


@pytest.mark.parametrize(
    ("years", "claims", "message"),
    [
        ([1, 1, 1, 1, 1, 0], CLAIMS, "'years' is 0 at position 5, where 'claims' is 2"),
        ([1, 1, -1, 1, 1, 1], CLAIMS, "'years' must be .* but is -1 at position 2"),
        ([1, None, 1, 1, 1, 1], CLAIMS, "'years' must be .* but is missing at position 1"),
        ([0] * 6, 0 * CLAIMS, "'years' is 0 in every row"),
        ([1] * 6, -CLAIMS, "'claims' must be at least 0"),
    ],
)
def test_invalid_counts(years, claims, message):
    with pytest.raises(ValueError, match=message):
        make_counts(X.assign(years=years), claims)


@pytest.mark.parametrize(
    ("claims", "loss", "message"),
    [
        (CLAIMS, "gamma", "'claims' must be above 0"),
        (CLAIMS, "squared_error", "cannot use the exposure 'years'"),
        (0 * CLAIMS, "poisson", "'claims' has no events"),
    ],
)
def test_unfittable_loss(claims, loss, message):
    with pytest.raises(ValueError, match=message):
        make_counts(y=claims).assign_loss(loss)


def test_survival_target_forms():
    days = [5.0, 0, 3, 8, 2, 2]
    died = [True, True, False, False, True, False]
    frame = pd.DataFrame({"died": died, "days": days})
    intervals = frame.assign(days=pd.to_timedelta(days, unit="D"))
    for y in frame, frame[["days", "died"]], frame.to_records(index=False), intervals:
        data = make_dataset(X, y, is_survival=True)
        assert data.is_survival
        assert (data.target_name, data.exposure.name) == ("died", "days")
        assert data.y.tolist() == died
        assert data.exposure.values.tolist() == days


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (CLAIMS, "structured array or a DataFrame with two fields"),
        (pd.DataFrame({"status": CLAIMS, "days": 3}), "'status' must be 1 or True"),
        (pd.DataFrame({"died": CLAIMS > 0, "days": -3}), "duration 'days' must be"),
    ],
)
def test_invalid_survival_target(y, message):
    with pytest.raises(ValueError, match=message):
        make_dataset(X, y, is_survival=True)
