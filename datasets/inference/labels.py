"""Turn a file's target column into class labels, or into one class against the rest."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from .columns import format_label, normalize_label

_REST_PREFIX = "not "
_MAX_LISTED_CLASSES = 8


def as_class_labels(y: pd.Series) -> pd.Series:
    """Return `y` with dates and floats as text, which a classifier would otherwise reject."""
    if y.dtype.kind == "M":
        return y.astype(str)
    return y.map(format_label) if y.dtype.kind == "f" else y


def binarize_target(y: pd.Series, positive: str) -> tuple[pd.Series, Any]:
    """Return `y` with at most two classes, and the class that the text `positive` spells.

    Examples
    --------
    >>> labels, positive = binarize_target(pd.Series(["cat", "dog", "eel"]), "Cat")
    >>> labels.tolist(), positive
    (['cat', 'not cat', 'not cat'], 'cat')
    """
    codes, uniques = pd.factorize(y)
    class_by_text = {format_label(label): label for label in uniques.tolist()}
    text = _find_class(positive, list(class_by_text), str(y.name))
    if len(class_by_text) <= 2:
        return y, class_by_text[text]
    labels = np.array(merge_other_classes(uniques, text), object)[codes]
    return pd.Series(labels, y.index, name=y.name), text


def merge_other_classes(labels: Iterable[Any], positive: str) -> list[str]:
    """Return `labels`, with every one but `positive` replaced by "not <positive>"."""
    rest = _REST_PREFIX + positive
    return [positive if format_label(label) == positive else rest for label in labels]


def find_one_vs_rest_class(classes: Sequence[Any]) -> str | None:
    """Return X if `classes` are X and "not X". Their names are the only record, as in rule text."""
    names = set(map(format_label, classes))
    for name in names:
        positive = name.removeprefix(_REST_PREFIX)
        if name != positive and names <= {name, positive}:
            return positive
    return None


def _find_class(text: str, classes: list[str], target_name: str) -> str:
    """Return the one of `classes` that `text` spells, in any letter case."""
    if text in classes:
        return text
    matches = [name for name in classes if normalize_label(name) == normalize_label(text)]
    if len(matches) == 1:
        return matches[0]
    suggestions = matches or get_close_matches(text[:40], classes, 1)
    if suggestions:
        hint = f"Did you mean {suggestions[0]!r}?"
    else:
        hint = f"Its classes include {', '.join(map(repr, classes[:_MAX_LISTED_CLASSES]))}."
    raise ValueError(f"{text[:40]!r} is not a class of {target_name!r}. {hint}")
