"""Validate and encode the target that is passed as `y`."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .columns import Floats, Indices, convert_column, format_label
from .labels import find_one_vs_rest_class, merge_other_classes

type TargetType = Literal["classification", "regression"]
type RegressionLoss = Literal["squared_error", "poisson", "gamma", "cox"]

MAX_CLASSES = 1_000
MAX_CODED_CLASSES = 30
"""More distinct numbers than this are never taken for the codes of classes."""
_MAX_PLAIN_CLASSES = 10
_MAX_CODE_IMBALANCE = 4
_NUMERIC_DTYPES = frozenset(["integer", "boolean", "floating", "mixed-integer-float"])


def infer_target_type(y: pd.Series) -> TargetType:
    """Return the task for the target `y`, where no choice of estimator declares it.

    Text is classes, and so are up to ten numbers that recur. So are up to thirty that count from 0
    or 1 and are about equally common, as the codes of letters are.

    Raises
    ------
    ValueError
        If `y` is not numeric and its values hardly recur, as names and dates do.

    Examples
    --------
    >>> infer_target_type(pd.Series([1.5, 2.25, 4.0])), infer_target_type(pd.Series([1, 2, 3] * 5))
    ('regression', 'classification')
    """
    if y.dtype.kind not in "iuf":
        if y.nunique() > max(MAX_CODED_CLASSES, len(y) / 2):
            raise ValueError(
                f"The target {y.name!r} has {y.nunique():,} different values in {len(y):,} rows, "
                "so it identifies rows rather than classes. Choose another target=."
            )
        return "classification"
    values, counts = np.unique(y.to_numpy(float), return_counts=True)
    are_consecutive = bool((np.diff(values) == 1).all())
    if len(values) <= _MAX_PLAIN_CLASSES:
        are_classes = are_consecutive or len(values) <= max(2, len(y) / 2)
    else:
        are_codes = are_consecutive and values[0] in (0, 1) and len(values) <= MAX_CODED_CLASSES
        are_balanced = counts.min() > 1 and counts.max() <= _MAX_CODE_IMBALANCE * counts.min()
        are_classes = bool(are_codes and are_balanced)
    return "classification" if are_classes else "regression"


def encode_classes(
    y: Any, row_count: int, known_classes: Sequence[Any] = ()
) -> tuple[NDArray[Any], Indices]:
    """Return the classes of `y`, and each row's index into them.

    Parameters
    ----------
    y : array-like of shape (row_count,)
    row_count : int
    known_classes : sequence
        A fitted model's classes. They come first, followed by any others, and labels are matched
        to them as text. Without any, the classes are sorted.
    """
    codes, uniques = pd.factorize(_as_vector(y, row_count))
    _reject_missing(codes < 0)
    if len(known_classes):
        classes, class_indices = _match_classes(uniques.tolist(), known_classes)
    else:
        classes, class_indices = _sort_classes(np.asarray(uniques))
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes. The limit is {MAX_CLASSES:,}.")
    return classes, class_indices[codes]


def validate_regression_target(y: Any, row_count: int, name: str) -> Floats:
    """Return the target `y`, called `name`, as finite floats of shape (row_count,)."""
    vector = _as_vector(y, row_count)
    if vector.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    values = np.asarray(convert_column(vector, "number", name))
    _reject_missing(np.isnan(values))
    if np.isinf(values).any():
        raise ValueError(f"y is infinite, first at position {np.isinf(values).argmax()}.")
    return values


def check_target_domain(values: Floats, name: str, loss: RegressionLoss) -> None:
    """Raise `ValueError` if `loss` is undefined for one of the `values` of the target `name`."""
    match loss:
        case "squared_error":
            return
        case "poisson":
            is_invalid = values < 0
            requirement = "at least 0 for a Poisson loss"
        case "gamma":
            is_invalid = values <= 0
            requirement = "above 0 for a gamma loss (a Poisson loss allows 0)"
        case "cox":
            is_invalid = (values != 0) & (values != 1)
            requirement = "1 or True for an event, and 0 or False for a censored row"
    if is_invalid.any():
        raise ValueError(
            f"The target {name!r} must be {requirement}, but {is_invalid.sum():,} of "
            f"{len(values):,} rows have another value, such as {values[is_invalid][0]:g}."
        )


def choose_positive_class(classes: Sequence[Any], class_weight_sums: Floats) -> int | None:
    """Return the index of the default positive class, if there are two `classes`.

    It is True or 1 for a Boolean or 0/1 target, and otherwise the class of less weight.
    """
    if len(classes) != 2:
        return None
    labels = [format_label(label).lower() for label in classes]
    for negative, positive in ("false", "true"), ("0", "1"):
        if set(labels) == {negative, positive}:
            return labels.index(positive)
    return int(class_weight_sums[1] <= class_weight_sums[0])


def _as_vector(y: Any, row_count: int) -> Any:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, pd.Series):
        vector: Any = y.array
    else:
        from sklearn.utils import column_or_1d  # Imported here, since `evolvent score` can skip it.

        # NumPy would turn a missing value among text labels into the text "nan".
        is_mixed = isinstance(y, list | tuple) and not all(isinstance(label, str) for label in y)
        vector = column_or_1d(np.array(y, object) if is_mixed else np.asarray(y), warn=True)
    if len(vector) != row_count:
        raise ValueError(f"X has {row_count:,} rows, but y has {len(vector):,} labels.")
    return vector


def _sort_classes(classes: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    """Return `classes` sorted and in their natural dtype, and the new index of each."""
    if classes.dtype == object:
        inferred = pd.api.types.infer_dtype(classes)
        if inferred in _NUMERIC_DTYPES:
            classes = np.array(classes.tolist())
        elif inferred.startswith("mixed"):
            raise ValueError("Unknown label type: y mixes text with other values. Use one type.")
    if classes.dtype.kind == "f" and (np.isinf(classes) | (classes != classes.round())).any():
        raise ValueError(
            "Unknown label type: y is continuous, or holds infinity. A classifier predicts "
            "classes. For regression, use ScorecardRegressor."
        )
    order = classes.argsort()
    return classes[order], order.argsort()


def _match_classes(labels: list[Any], known_classes: Sequence[Any]) -> tuple[NDArray[Any], Indices]:
    """Return `known_classes` followed by the other `labels`, and the index of each label."""
    one_vs_rest_class = find_one_vs_rest_class(known_classes)
    if one_vs_rest_class is not None:
        labels = merge_other_classes(labels, one_vs_rest_class)
    class_by_text = {format_label(label): label for label in known_classes}
    for label in sorted(labels, key=lambda label: (isinstance(label, str), label)):
        class_by_text.setdefault(format_label(label), label)
    index_by_text = {text: i for i, text in enumerate(class_by_text)}
    class_indices = [index_by_text[format_label(label)] for label in labels]
    return np.fromiter(class_by_text.values(), object), np.array(class_indices)


def _reject_missing(is_missing: NDArray[np.bool_]) -> None:
    if is_missing.any():
        raise ValueError(
            f"y is missing (NaN or None) in {is_missing.sum():,} of {len(is_missing):,} rows, "
            f"first at position {is_missing.argmax()}. Drop those rows, or fill them in."
        )
