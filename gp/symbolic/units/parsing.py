"""Parse the units of the features and of the target with Pint."""

import math
import warnings
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np

from evolvent.datasets.reader.names import require_name

from ..formula.features import Feature
from .system import UnitSystem

MAX_UNIT_LENGTH = 100
MAX_EXPONENT = 20
_UNITS_BY_FEATURE_KIND = {"days": "day", "hours": "hour"}

type Exponents = dict[str, float]
"""The exponent of each of Pint's unit names in a unit, such as {"kilometer": 1, "hour": -1}."""


def parse_unit_system(
    units: Mapping[str, Any], target_unit: Any, features: Sequence[Feature], columns: list[str]
) -> UnitSystem:
    """Return the units of `features` and of the target.

    Parameters
    ----------
    units : mapping of str to str
        The unit of each numeric column. One that is omitted is dimensionless, with a warning.
    target_unit : str
    features : sequence of Feature
    columns : list of str
        The names of all columns of the table.

    Raises
    ------
    ValueError
        If a column or a unit is unknown, or a unit is logarithmic.
    """
    declared = {
        require_name(str(name), columns, "units"): _parse_unit(unit, f"units= for {name!r}")
        for name, unit in units.items()
    }
    numeric_names = [feature.name for feature in features if feature.kind == "number"]
    if omitted := [name for name in numeric_names if name not in declared]:
        names = ", ".join(map(repr, omitted))
        warnings.warn(f"units= omits {names}, taken to be dimensionless.", stacklevel=5)
    exponents = [
        declared.get(feature.name, {})
        if feature.kind == "number"
        else _parse_unit(_UNITS_BY_FEATURE_KIND.get(feature.kind, ""), feature.name)
        for feature in features
    ]
    return _make_unit_system([*exponents, _parse_unit(target_unit, "target_unit=")])


@cache
def _load_registry() -> Any:
    try:
        import pint
    except ImportError:
        raise ValueError("units= needs Pint: pip install pint") from None
    # With integers, a unit such as "m**9**9**9" would take hours. A Decimal overflows at once.
    return pint.UnitRegistry(non_int_type=Decimal)


def _parse_unit(unit: Any, description: str) -> Exponents:
    """Return the exponents of `unit`. An error message starts with its `description`."""
    registry = _load_registry()
    text = str(unit)
    if len(text) > MAX_UNIT_LENGTH:
        raise ValueError(f"{description} has {len(text):,} characters, over {MAX_UNIT_LENGTH}.")
    try:
        items = registry.Quantity(1, registry.parse_units(text)).unit_items()
    except Exception as error:  # Pint's parser raises many types, including AssertionError.
        detail = f": {error}" if isinstance(error, AttributeError | ValueError) else ""
        raise ValueError(f"{description} is {text!r}, which is not a unit{detail}") from None
    exponents: Exponents = {}
    for name, exponent in items:
        if not abs(exponent) <= MAX_EXPONENT:
            raise ValueError(f"{description} is {text!r}, with an exponent beyond {MAX_EXPONENT}.")
        linear_name = _find_linear_unit(name)
        if linear_name is None:
            raise ValueError(
                f"{description} is {text!r}, which is logarithmic. Declare it as dimensionless, "
                "or convert it to a linear unit."
            )
        exponents[linear_name] = exponents.get(linear_name, 0) + float(exponent)
    return exponents


def _find_linear_unit(name: str) -> str | None:
    """Return `name`, the difference unit for one such as °C, or None if it is logarithmic."""
    registry = _load_registry()
    if registry.Quantity(Decimal(0), name).to_root_units().magnitude == 0:
        return name
    return f"delta_{name}" if f"delta_{name}" in registry else None


def _make_unit_system(exponents: Sequence[Exponents]) -> UnitSystem:
    registry = _load_registry()
    names = list(dict.fromkeys(name for unit in exponents for name in unit))
    dimensionalities = [registry.get_dimensionality(name) for name in names]
    dimensions = sorted({dimension for item in dimensionalities for dimension in item})
    definitions = np.zeros((len(names), len(dimensions) + 1))
    for index, name in enumerate(names):
        definitions[index, :-1] = [dimensionalities[index][dimension] for dimension in dimensions]
        definitions[index, -1] = math.log(registry.get_root_units(name)[0])
    named = np.array([[unit.get(name, 0.0) for name in names] for unit in exponents])
    symbols = tuple(map(registry.get_symbol, names))
    return UnitSystem(np.hstack([named @ definitions, named]), symbols)
