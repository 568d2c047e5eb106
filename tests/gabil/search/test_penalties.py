"""Penalties, the search for the best value mask, and thresholds, against brute force."""

import itertools
import math
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evolvent.ga.support.jit import kernel
from evolvent.gabil.genome.encoding import Encoding
from evolvent.gabil.genome.fields import Field
from evolvent.gabil.genome.thresholds import choose_round_threshold
from evolvent.gabil.search.penalties import compute_penalties, count_conditions, find_best_mask

FIELDS = [
    Field("x", kind, values, thresholds, has_other, has_missing)
    for has_missing in (False, True)
    for kind, values, thresholds, has_other in [
        ("number", (), (1.0, 2.0, 3.0, 4.0), False),
        ("category", tuple("abcde"), (), False),
        ("category", tuple("abc"), (), True),
    ]
]


@kernel
def call_subroutines(field_info, value_mask, gains):
    """Return the size of `value_mask`, and the net gain of the best mask for `gains`."""
    return count_conditions(field_info[0], value_mask), find_best_mask(field_info[0], gains, 1.0)[1]


def make_field_info(field: Field):
    return compute_penalties(Encoding((field,), (0, 1)), {}, 1)


def count_decoded_conditions(field: Field, value_mask):
    return sum(condition.size for condition in field.decode_conditions(value_mask))


@pytest.mark.parametrize("field", FIELDS)
def test_value_mask_size_and_round_trip(field: Field):
    field_info = make_field_info(field)
    for value_mask in range(1, field.full_mask + 1):
        size, _ = call_subroutines(field_info, np.uint64(value_mask), np.zeros(8))
        assert size == count_decoded_conditions(field, value_mask)
        encoded = field.full_mask
        for condition in field.decode_conditions(value_mask):
            encoded &= field.encode_condition(condition)
        assert encoded == value_mask


@settings(max_examples=400)
@given(st.sampled_from(FIELDS), st.integers(0, 10**6))
@example(FIELDS[3], 19)
def test_best_mask_matches_brute_force(field: Field, seed):
    field_info = make_field_info(field)
    gains = np.random.default_rng(seed).normal(2, 9, 8)
    net_gains = [0.0]
    for value_mask in range(1, field.full_mask):
        bits = [value_mask >> bit & 1 for bit in range(field.width)]
        range_count = sum(is_set for is_set, _ in itertools.groupby(bits[: field.interval_count]))
        if range_count <= 1:
            penalty = count_decoded_conditions(field, value_mask) * field_info["penalty"][0]
            excluded_gain = sum(gains[bit] for bit, is_set in enumerate(bits) if not is_set)
            net_gains.append(-penalty - excluded_gain)
    assert call_subroutines(field_info, np.uint64(1), gains)[1] == pytest.approx(max(net_gains))


@given(st.floats(allow_nan=False), st.floats(allow_nan=False))
def test_threshold_finite_and_between_neighbours(a, b):
    for lower, upper in [sorted((a, b)), (a, math.nextafter(a, math.inf))]:
        if lower < upper and upper > -np.finfo(float).max:
            threshold = choose_round_threshold(lower, upper, False)
            assert math.isfinite(threshold)
            assert lower <= threshold < upper


@pytest.mark.parametrize(
    ("lower", "upper", "expected"),
    [
        (30, 31, "30"),
        (0.1, 0.2, "0.15"),
        (97.3, 103.1, "100"),
        (0.6371, 0.6391, "0.638"),
        (-1, 1, "0"),
    ],
)
def test_round_threshold_digits(lower, upper, expected):
    threshold = choose_round_threshold(float(lower), float(upper), False)
    assert Decimal(repr(threshold)) == Decimal(expected)
