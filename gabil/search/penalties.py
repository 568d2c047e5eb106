"""The complexity penalty of a condition, and the value mask with the highest net gain.

In the kernels, `field` is one record of dtype `FIELD_INFO`, and `gains`, of shape (width,), holds
the loss reduction from allowing each of the field's values.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats
from evolvent.ga.support.jit import draw_integer, popcount, subroutine

from ..genome.encoding import Encoding, Words
from .coverage import ONE, ZERO, make_low_bits_mask

HALF_PENALTY_SAMPLE_SIZE = 20
"""Penalties are halved at this sample size, since a tiny sample would support no rule."""
FIELD_INFO = np.dtype(
    [
        ("width", np.int64),
        ("interval_count", np.int64),
        ("full_mask", np.uint64),
        ("other_mask", np.uint64),  # The bit for all unlisted categories, or 0.
        ("penalty", np.float64),  # For each condition on the field, in nats.
        ("design_effect", np.float64),  # A factor of the penalty.
    ]
)


def compute_penalties(
    encoding: Encoding,
    design_effects: Mapping[str, float],
    penalty_scale: float,
    threshold_weight: float = 1.0,
) -> NDArray[np.void]:
    """Return each field's layout and penalty: the scaled code length of one condition on it.

    Parameters
    ----------
    encoding : Encoding
    design_effects : mapping of str to float
        A further multiplier for the penalty of some features.
    penalty_scale : float
        The multiplier for all penalties.
    threshold_weight : float
        The multiplier for the part of the code that identifies a threshold.

    Returns
    -------
    ndarray of shape (field_count,) and dtype `FIELD_INFO`
    """
    records = [
        (
            field.width,
            field.interval_count,
            field.full_mask,
            field.other << len(field.values),
            0,
            design_effects.get(field.name, 1.0),
        )
        for field in encoding.fields
    ]
    fields = np.array(records, FIELD_INFO)
    condition_counts = np.maximum(2 * fields["width"] - 2, 2)
    exponents = np.where(fields["interval_count"] > 2, threshold_weight, 1)
    fields["penalty"] = penalty_scale * np.log(len(fields) * condition_counts**exponents)
    fields["penalty"] *= fields["design_effect"]
    return fields


def compute_baseline_penalties(fields: NDArray[np.void]) -> Floats:
    """Return the penalties of `fields` as if all had the smallest of their design effects.

    Tolerances of the search are set from these, so that one feature cannot inflate them.
    """
    design_effects = fields["design_effect"]
    return np.asarray(fields["penalty"] / design_effects * design_effects.min(initial=np.inf))


@subroutine
def count_conditions(field: Any, value_mask: np.uint64) -> int:
    """Return the total size of the conditions that `value_mask` of `field` decodes to."""
    excluded = value_mask ^ field["full_mask"]
    if not excluded:
        return 0
    if field["interval_count"]:
        transitions = value_mask ^ (value_mask >> ONE)
        threshold_count = popcount(
            transitions & (make_low_bits_mask(field["interval_count"]) >> ONE)
        )
        missing_count = popcount(value_mask >> np.uint64(field["interval_count"]))
        return int(max(1, threshold_count + missing_count))
    if field["other_mask"]:
        return int(popcount(excluded if value_mask & field["other_mask"] else value_mask))
    return int(min(popcount(value_mask), popcount(excluded)))


@subroutine
def compute_mask_penalty(field: Any, value_mask: np.uint64) -> float:
    """Return the complexity penalty of `value_mask` of `field`."""
    return float(count_conditions(field, value_mask) * field["penalty"])


@subroutine
def draw_value_mask(field: Any, code: Any, rng_state: Words) -> np.uint64:
    """Return a random mask of one condition on `field` that allows the value at bit `code`."""
    value_bit = ONE << np.uint64(code)
    interval_count = field["interval_count"]
    if interval_count > 1 and code < interval_count:
        lower_mask = make_low_bits_mask(1 + draw_integer(rng_state, interval_count - 1))
        upper_mask = make_low_bits_mask(interval_count) ^ lower_mask
        return lower_mask if lower_mask & value_bit else upper_mask
    return value_bit


@subroutine
def compute_net_gain(field: Any, value_mask: np.uint64, gains: Floats) -> float:
    """Return the gain of `value_mask` over the full mask of `field`, less its penalty."""
    net_gain = -compute_mask_penalty(field, value_mask)
    for bit in range(field["width"]):
        is_excluded = np.int64(~value_mask >> np.uint64(bit) & ONE)
        net_gain -= gains[bit] * is_excluded
    return net_gain


@subroutine
def find_best_mask(field: Any, gains: Floats, penalty_scale: float) -> tuple[np.uint64, float]:
    """Return the mask of `field` with the highest net gain, and that gain.

    The penalty is multiplied by `penalty_scale`. If no mask gains, the result is the full mask.
    """
    penalty = penalty_scale * field["penalty"]
    total_gain = 0.0
    max_gain = 0.0
    for bit in range(field["width"]):
        total_gain += gains[bit]
        max_gain -= min(gains[bit], 0.0)
    if max_gain <= penalty:
        return field["full_mask"], 0.0
    if field["interval_count"]:
        value_mask, gain = _find_best_range(field["interval_count"], field["width"], gains, penalty)
    else:
        value_mask, gain = _find_best_subset(field, gains, total_gain, penalty)
    net_gain = gain - total_gain
    return (value_mask, net_gain) if value_mask and net_gain > 0 else (field["full_mask"], 0.0)


@subroutine
def _find_best_subset(
    field: Any, gains: Floats, total_gain: float, penalty: float
) -> tuple[np.uint64, float]:
    """Return the better of ``in {...}`` and ``not in {...}``, and its penalised sum of `gains`."""
    allowed = ZERO
    allowed_gain = 0.0
    excluded = ZERO
    excluded_gain = total_gain
    best_bit = ZERO
    best_gain = -np.inf
    for bit in range(field["width"]):
        value_bit = (ONE << np.uint64(bit)) & ~field["other_mask"]
        if not value_bit:
            continue
        if gains[bit] > best_gain:
            best_bit = value_bit
            best_gain = gains[bit]
        if gains[bit] > penalty:
            allowed |= value_bit
            allowed_gain += gains[bit] - penalty
        elif gains[bit] < -penalty:
            excluded |= value_bit
            excluded_gain -= gains[bit] + penalty
    if not allowed:
        allowed = best_bit
        allowed_gain = best_gain - penalty
    if excluded and excluded_gain > allowed_gain:
        return field["full_mask"] ^ excluded, excluded_gain
    return allowed, allowed_gain


@subroutine
def _find_best_range(
    interval_count: int, width: int, gains: Floats, penalty: float
) -> tuple[np.uint64, float]:
    """Return the best run of intervals, by Kadane's algorithm, and its penalised sum of `gains`.

    Each finite bound costs `penalty`, as does allowing missing values.
    """
    prefix_sum = 0.0
    start = 0
    start_gain = -np.inf  # The best of -prefix_sum - penalty so far, which is reached at `start`.
    best_start = 0
    best_end = 0
    best_gain = -np.inf
    for bit in range(interval_count):
        prefix_sum += gains[bit]
        if prefix_sum - penalty > best_gain:  # The full range is a condition too: "is not missing".
            best_start = 0
            best_end = bit + 1
            best_gain = prefix_sum - penalty
        end_penalty = penalty if bit < interval_count - 1 else 0.0
        if prefix_sum + start_gain - end_penalty > best_gain:
            best_start = start
            best_end = bit + 1
            best_gain = prefix_sum + start_gain - end_penalty
        if -prefix_sum - penalty > start_gain:
            start = bit + 1
            start_gain = -prefix_sum - penalty
    value_mask = make_low_bits_mask(best_end - best_start) << np.uint64(best_start)
    has_missing_bit = width > interval_count
    if has_missing_bit and gains[interval_count] > penalty + min(best_gain, 0.0):
        if best_gain < 0:
            value_mask = ZERO
            best_gain = 0.0
        missing_bit = ONE << np.uint64(interval_count)
        return value_mask | missing_bit, best_gain + gains[interval_count] - penalty
    return value_mask, best_gain
