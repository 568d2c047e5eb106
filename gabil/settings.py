"""Validate an estimator's parameters, and turn them into the configuration of its search."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.ga.support.checks import check_count

MAX_EFFORT = 10_000
UNLIMITED = 2**62
_MIN_SIMPLICITY = 1e-6
"""The search cannot compare conditions that have no penalty at all."""
_LIMIT_PARAMETERS = "max_rules", "max_conditions", "min_rows"


class SearchConfig(NamedTuple):
    """What the user asks of a model.

    Attributes
    ----------
    effort, simplicity, max_rules, max_conditions, min_rows, interactions, linear_terms, loss
        As in the estimators.
    positive : int or None
        Of two classes, the index of the one whose probability is modelled.
    is_positive_explicit : bool
        Whether the user named that class.
    directions : mapping of str to int
        +1 or -1 for each column whose effect on the prediction, or on the probability of the
        `positive` class, must be increasing or decreasing.
    required_columns : tuple of str
        The columns that a scorecard must read.
    special_values : mapping of str to tuple of float
        For some numeric columns, the codes that are categories.
    """

    effort: float = 1.0
    simplicity: float = 1.0
    max_rules: int = UNLIMITED
    max_conditions: int = UNLIMITED
    min_rows: float = 0
    positive: int | None = None
    is_positive_explicit: bool = False
    directions: Mapping[str, int] = {}
    required_columns: tuple[str, ...] = ()
    interactions: bool = True
    linear_terms: bool = True
    special_values: Mapping[str, tuple[float, ...]] = {}
    loss: str = "auto"


def make_search_config(parameters: Mapping[str, Any], data: Dataset) -> SearchConfig:
    """Return the configuration for an estimator's `parameters` on `data`, or raise `ValueError`."""
    effort = parameters["effort"]
    if not (isinstance(effort, Real) and 0 < float(effort) <= MAX_EFFORT):
        raise ValueError(f"effort= must be above 0 and at most {MAX_EFFORT:,}, not {effort!r}.")
    simplicity = parameters["simplicity"]
    if not (isinstance(simplicity, Real) and 0 <= float(simplicity) < math.inf):
        raise ValueError(f"simplicity= must be a number of at least 0, not {simplicity!r}.")
    limits = {name: parameters[name] for name in _LIMIT_PARAMETERS if parameters[name] is not None}
    check_count(0, **limits)
    is_positive_explicit = parameters.get("positive") is not None
    positive = _find_positive_class(parameters.get("positive"), data)
    directions = _parse_directions(parameters.get("monotonic_cst"), data)
    if positive == 0 and not is_positive_explicit:
        # As in scikit-learn they refer to `classes_[1]`, whatever the class frequencies are.
        directions = {name: -direction for name, direction in directions.items()}
    capped_limits: dict[str, Any] = {name: min(limit, UNLIMITED) for name, limit in limits.items()}
    return SearchConfig(
        effort=float(effort),
        simplicity=max(float(simplicity), _MIN_SIMPLICITY),
        positive=positive,
        is_positive_explicit=is_positive_explicit,
        directions=directions,
        required_columns=_parse_required_columns(parameters.get("required_columns"), data),
        interactions=bool(parameters.get("interactions", True)),
        linear_terms=bool(parameters.get("linear_terms", True)),
        special_values=_parse_special_values(parameters.get("special_values"), data),
    )._replace(**capped_limits)


def _find_positive_class(label: Any, data: Dataset) -> int | None:
    if label is None:
        return data.default_positive
    classes = data.classes.tolist()
    if len(classes) != 2 or label not in classes:
        raise ValueError(f"positive={label!r} must be one of two classes, but y has {classes}.")
    return int(classes.index(label))


def _parse_required_columns(names: Any, data: Dataset) -> tuple[str, ...]:
    names = [names] if isinstance(names, str) else [] if names is None else names
    for name in names:
        if name not in data.schema.columns:
            raise ValueError(f"required_columns= names {name!r}, which is not a column.")
        if reason := data.schema[name].set_aside:
            raise ValueError(
                f"required_columns= names {name!r}, which is {reason}. Name it in keep= too."
            )
    return tuple(dict.fromkeys(names))


def _parse_special_values(codes: Any, data: Dataset) -> dict[str, tuple[float, ...]]:
    """Read `special_values`: codes by column, or one list for every numeric column."""
    numeric_names = [name for name in data.schema.columns if data.schema[name].kind == "number"]
    if not isinstance(codes, Mapping):
        codes = {} if codes is None else dict.fromkeys(numeric_names, codes)
    special_values = {}
    for name, values in codes.items():
        if name not in numeric_names:
            raise ValueError(f"special_values= names {name!r}, which is not a numeric column.")
        numbers = np.atleast_1d(values)
        if numbers.dtype.kind not in "iuf" or not np.isfinite(numbers).all():
            raise ValueError(f"special_values= must be finite numbers, not {values!r}.")
        special_values[name] = tuple(np.unique(numbers).astype(float).tolist())
    return special_values


def _parse_directions(constraints: Any, data: Dataset) -> dict[str, int]:
    """Read `monotonic_cst` as scikit-learn does: by name, or with an entry for each column."""
    if constraints is None:
        return {}
    names = data.schema.columns
    if not isinstance(constraints, Mapping):
        if not hasattr(constraints, "__len__") or len(constraints) != len(names):
            raise ValueError(
                f"monotonic_cst= must be a dict or a list of {len(names)} numbers, not "
                f"{constraints!r}."
            )
        constraints = dict(zip(names, constraints, strict=True))
    for name, direction in constraints.items():
        if name not in names:
            raise ValueError(f"monotonic_cst= names {name!r}, which is not a column.")
        if direction not in (-1, 0, 1):
            raise ValueError(
                f"monotonic_cst= must give -1, 0 or 1 for {name!r}, not {direction!r}."
            )
        if direction and data.schema[name].kind == "category" and not data.schema[name].is_ordered:
            raise ValueError(f"monotonic_cst= names {name!r}, whose categories have no order.")
    directions = {name: int(direction) for name, direction in constraints.items() if direction}
    if directions and len(data.classes) > 2:
        raise ValueError(
            f"monotonic_cst= needs a regression or two classes, but y has {len(data.classes)}."
        )
    return directions
