import pandas as pd
import pytest

from evolvent.datasets.inference.labels import binarize_target
from evolvent.datasets.inference.targets import infer_target_type


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([0.5, 1.5], "classification"),
        ([1, 2, 3], "classification"),
        ([*range(26)] * 9, "classification"),
        ([*range(1, 29), *[9] * 100] * 2, "regression"),
        ([*range(0, 110, 10)] * 9, "regression"),
        ([120, 340, 95, 410], "regression"),
        (["a", "b", "c"], "classification"),
    ],
)
def test_target_type(labels, expected):
    assert infer_target_type(pd.Series(labels)) == expected


def test_identifier_target_error():
    with pytest.raises(ValueError, match="identifies rows"):
        infer_target_type(pd.Series([f"n{i}" for i in range(50)]))


def test_one_class_against_rest():
    labels = pd.Series([1, 2, 3], name="grade")
    assert binarize_target(labels, "2.0")[0].tolist() == ["not 2", "2", "not 2"]
    assert binarize_target(labels[:2], "2")[1] == 2
    with pytest.raises(ValueError, match="'4' is not a class of 'grade'"):
        binarize_target(labels, "4")
