"""Find the numbers that evolution would be slow to guess: coefficients and thresholds.

In both functions, a row is an output followed by its inputs.
"""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

_MAX_DECIMALS = 9
_MAX_RELATIVE_RESIDUAL = 0.01
_MAX_THRESHOLDS = 5
_NUMERAL_PATTERN = re.compile(r"[0-9]{1,15}(?:\.[0-9]{1,15})?")


def find_coefficients(rows: Sequence[Sequence[Any]]) -> list[Any]:
    """Return the shortest coefficients of a linear function, if one nearly fits a numeric output.

    Its variables are the numeric inputs, and the numerals in the text inputs.
    """
    output_type = type(rows[0][0])
    features = [[1, *_list_numbers(row[1:])] for row in rows]
    feature_count = len(features[0])
    is_rectangular = all(len(each) == feature_count for each in features)
    if output_type not in (int, float) or not is_rectangular or len(rows) <= feature_count:
        return []
    matrix = np.array(features, float)
    outputs = np.array([row[0] for row in rows], float)
    coefficients = np.linalg.lstsq(matrix, outputs)[0]
    residual = abs(matrix @ coefficients - outputs).max()
    if residual > _MAX_RELATIVE_RESIDUAL * outputs.std():
        return []
    tolerance = 2 * residual + 1e-12 * abs(outputs).max()
    for decimals in range(_MAX_DECIMALS + 1):
        rounded = coefficients.round(decimals)
        if abs(matrix @ rounded - outputs).max() <= tolerance:
            break
    values = [abs(value) for value in rounded.tolist() if 0 < abs(value) < 1e15]
    divisors = [round(1 / value, 2) for value in values if value < 1]
    divisors = [each for each in divisors if any(abs(each * v - 1) < 1e-5 for v in values)]
    numbers = [*values, *divisors]
    return [int(each) if output_type is int and each.is_integer() else each for each in numbers]


def find_thresholds(rows: Sequence[Sequence[Any]]) -> list[Any]:
    """Return a round number at each of the few points of a numeric input where the output jumps."""
    thresholds = []
    for column in range(1, len(rows[0])):
        if type(rows[0][column]) in (int, float):
            pairs = itertools.pairwise(sorted(rows, key=lambda row: row[column]))
            gaps = [(low[column], high[column]) for low, high in pairs if low[0] != high[0]]
            if len(gaps) <= min(_MAX_THRESHOLDS, len(rows) // 2):
                thresholds += [_choose_round_number(*gap) for gap in gaps]
    return thresholds


def _list_numbers(inputs: Sequence[Any]) -> list[float]:
    numbers: list[float] = []
    for value in inputs:
        if isinstance(value, str):
            numbers += map(float, _NUMERAL_PATTERN.findall(value))
        elif not isinstance(value, list):
            numbers.append(value)
    return numbers


def _choose_round_number(low: Any, high: Any) -> Any:
    """Return a number with the fewest digits from `low` to `high`, and of their type."""
    if low <= 0 <= high:
        return type(low)(0)
    max_digits = math.ceil(math.log10(max(abs(low), abs(high))))
    candidates = (round((low + high) / 2, digits) for digits in range(-max_digits, _MAX_DECIMALS))
    return type(low)(next((each for each in candidates if low <= each <= high), high))
