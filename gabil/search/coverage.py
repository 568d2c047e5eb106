"""Rule coverage on bitsets. Rows are bits, 64 to a word, so a conjunction is a bitwise AND."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.equal_rows import merge_equal_rows
from evolvent.ga.genomes import Floats, Indices, compute_offsets
from evolvent.ga.support.hashing import GOLDEN, mix_hash
from evolvent.ga.support.jit import count_trailing_zeros, draw_integer, kernel, popcount, subroutine

from ..genome.encoding import Encoding, Words

ZERO = np.uint64(0)
ONE = np.uint64(1)
ALL_BITS = np.uint64(2**64 - 1)
ROW_INFO = np.dtype([("weight", np.float64), ("label", np.int32), ("run_length", np.uint32)])
"""A *run* is the consecutive rows of one word that have the same class and weight. `run_length`
counts from this row to the end of its run."""
FIELD_MATCHES, NEAR_MATCHES = 0, 1
"""The scratch bitsets that `filter_rows` writes: the rows that match the last field's mask, and
those that fail at most one field."""


class RowBitsets(NamedTuple):
    """Encoded rows. A bitset has shape (word_count,), and a *value* is one bit of one field."""

    codes: NDArray[np.uint8]
    """Shape (row_count, field_count): the bit index of each row's value in each field."""
    row_info: NDArray[np.void]
    """Shape (row_count,), of dtype `ROW_INFO`."""
    field_offsets: Indices
    """Shape (field_count + 1,): the index of each field's first value, and then `value_count`."""
    at_least: Words
    """Shape (value_count, word_count): ``at_least[field_offsets[f] + c]`` is the bitset of the rows
    whose code in field f is c or more."""
    equal: Words
    """Shape (word_count, value_count): the same for codes that are equal to c, transposed."""
    class_masks: Words
    """Shape (class_count + 1, word_count): the bitset of each class, and then that of all rows."""


def encode_rows(data: Dataset, encoding: Encoding) -> RowBitsets:
    """Return the bitsets of `data` under `encoding`, with weights in observations.

    Rows with equal codes and class are merged. The result is sorted by class, weight and hash, so
    it does not depend on the order of the rows.
    """
    codes = encode_columns(data, encoding)
    hashes = np.empty(len(data), np.uint64)
    _hash_codes(codes, data.labels, hashes)
    row_indices, weights = merge_equal_rows(hashes, data.weights)
    # Rounding to float32 makes equal weights equal, whatever the order of summation.
    weights = (weights / data.observation_weight).astype(np.float32)
    labels = data.labels[row_indices]
    order = _sort_within_classes(labels, weights)
    row_codes = np.ascontiguousarray(codes.T)[row_indices[order]]
    field_offsets = compute_offsets(encoding.widths[:-1])
    return build_bitsets(row_codes, labels, weights[order], field_offsets, len(data.classes))


def encode_columns(data: Dataset, encoding: Encoding) -> NDArray[np.uint8]:
    """Return the bit index of each value of `data`, with shape (field_count, row_count)."""
    codes = np.empty((len(encoding.fields), len(data)), np.uint8)
    for field, field_codes in zip(encoding.fields, codes, strict=True):
        field.encode_column(data.columns[field.name], field_codes)
    return codes


def sample_rows(rows: RowBitsets, size: int) -> RowBitsets:
    """Return a systematic sample of `size` draws from `rows`, in proportion to their weights.

    A row's new weight is its number of draws, scaled so that the total does not exceed the old one.
    """
    weights = rows.row_info["weight"]
    total_weight = weights.sum()
    draw_counts = np.diff((weights.cumsum() * (size / total_weight)).round(), prepend=0)
    row_indices = np.flatnonzero(draw_counts)
    labels = rows.row_info["label"][row_indices]
    row_indices = row_indices[_sort_within_classes(labels, draw_counts[row_indices])]
    sample_weights = draw_counts[row_indices] * min(1, total_weight / size)
    class_count = len(rows.class_masks) - 1
    return build_bitsets(
        rows.codes[row_indices], labels, sample_weights, rows.field_offsets, class_count
    )


def build_bitsets(
    codes: NDArray[np.uint8],
    labels: Indices,
    weights: NDArray[Any],
    field_offsets: Indices,
    class_count: int,
) -> RowBitsets:
    """Return the bitsets of encoded rows, in the given order.

    Parameters
    ----------
    codes : ndarray of shape (row_count, field_count)
    labels, weights : ndarray of shape (row_count,)
    field_offsets : ndarray of shape (field_count + 1,)
    class_count : int
    """
    word_count = (len(codes) + 63) // 64
    value_count = field_offsets[-1]
    row_info = np.empty(len(codes), ROW_INFO)
    row_info["weight"] = weights
    row_info["label"] = labels
    rows = RowBitsets(
        codes,
        row_info,
        field_offsets,
        np.empty((value_count, word_count), np.uint64),
        np.zeros((word_count, value_count), np.uint64),
        np.zeros((class_count + 1, word_count), np.uint64),
    )
    _fill_bitsets(rows)
    return rows


def _sort_within_classes(labels: Indices, weights: NDArray[Any]) -> Any:
    """Return the index that sorts rows by weight within each class. `labels` must be sorted."""
    return np.lexsort((weights, labels)) if weights.min() < weights.max() else slice(None)


@subroutine
def make_low_bits_mask(width: Any) -> np.uint64:
    """Return the word whose lowest `width` bits are set, for a width from 1 to 64."""
    return ALL_BITS >> np.uint64(64 - width)


@subroutine
def match_field(
    at_least: Words, field_offset: int, width: int, value_mask: np.uint64, out: Words
) -> None:
    """Set the bitset `out` to the rows that `value_mask` allows.

    The field has `width` values, which start at ``at_least[field_offset]``.
    """
    for word in range(len(out)):
        out[word] = ZERO
    transitions = (value_mask ^ (value_mask << ONE)) & make_low_bits_mask(width)
    while transitions:
        toggled_rows = at_least[field_offset + count_trailing_zeros(transitions)]
        for word in range(len(out)):
            out[word] ^= toggled_rows[word]
        transitions &= transitions - ONE


@subroutine
def filter_rows(
    at_least: Words, field_offsets: Indices, rule: Words, bitset: Words, scratch: Words
) -> None:
    """Clear from `bitset` the rows that the encoded `rule` does not match.

    `at_least` and `field_offsets` are those of `RowBitsets`. `scratch` has at least two bitsets,
    and ``scratch[NEAR_MATCHES]`` receives the rows of `bitset` that fail at most one field.
    """
    field_matches = scratch[FIELD_MATCHES]
    near_matches = scratch[NEAR_MATCHES]
    copy_words(bitset, near_matches)
    for field in range(len(field_offsets) - 1):
        width = field_offsets[field + 1] - field_offsets[field]
        if rule[field] != make_low_bits_mask(width):
            match_field(at_least, field_offsets[field], width, rule[field], field_matches)
            for word in range(len(bitset)):
                near_matches[word] = (near_matches[word] & field_matches[word]) | bitset[word]
                bitset[word] &= field_matches[word]


@subroutine
def copy_words(source: Words, target: Words) -> None:
    """Copy the 1-D array `source` to `target`. This compiles much faster than slice assignment."""
    for i in range(len(source)):
        target[i] = source[i]


@subroutine
def count_rows(bitset: Words) -> int:
    """Return the number of rows in `bitset`."""
    count = 0
    for word in range(len(bitset)):
        count += popcount(bitset[word])
    return count


@subroutine
def draw_row(bitset: Words, rng_state: Words) -> int:
    """Return the index of a uniformly random row of `bitset`, or -1 if it is empty."""
    rank = draw_integer(rng_state, count_rows(bitset))
    for word in range(len(bitset)):
        bits = bitset[word]
        if rank < popcount(bits):
            for _ in range(rank):
                bits &= bits - ONE
            return int(64 * word + count_trailing_zeros(bits))
        rank -= popcount(bits)
    return -1


@subroutine
def sum_word_weights(row_info: NDArray[np.void], word: int, bits: np.uint64) -> float:
    """Return the total weight of the rows `bits` of the word at index `word`."""
    total = 0.0
    while bits:
        _, weight, run = get_first_run(row_info, word, bits)
        total += weight * popcount(run)
        bits ^= run
    return total


@subroutine
def get_first_run(
    row_info: NDArray[np.void], word: int, bits: np.uint64
) -> tuple[np.uint32, float, np.uint64]:
    """Return the class, the weight and the rows of the first run among the `bits` of a `word`."""
    bit = count_trailing_zeros(bits)
    row = row_info[np.uint64(64 * word + bit)]
    run = bits & make_low_bits_mask(bit + np.int64(row["run_length"]))
    return np.uint32(row["label"]), row["weight"], run


@subroutine
def count_classes(row_info: NDArray[np.void], bitset: Words, class_counts: Floats) -> None:
    """Set `class_counts`, of shape (class_count,), to the weight of each class in `bitset`."""
    for i in range(len(class_counts)):
        class_counts[i] = 0.0
    for word in range(len(bitset)):
        bits = bitset[word]
        while bits:
            label, weight, run = get_first_run(row_info, word, bits)
            class_counts[label] += weight * popcount(run)
            bits ^= run


def _add_gain(rows: RowBitsets, word: int, bits: np.uint64, gain: float, gains: Floats) -> None:
    """Add `gain` to `gains`, of shape (value_count,), at each value of the rows `bits` of a `word`.

    It loops over the values or over the rows, whichever is less work.
    """
    if popcount(bits) * rows.codes.shape[1] > len(gains):
        equal = rows.equal[word]
        for value in range(len(gains)):
            gains[value] += gain * np.int32(popcount(equal[value] & bits))
        return
    while bits:
        codes = rows.codes[np.uint64(64 * word + count_trailing_zeros(bits))]
        bits &= bits - ONE
        for field in range(len(codes)):
            gains[np.uint64(rows.field_offsets[field]) + codes[field]] += gain


add_gain = subroutine(_add_gain, forceinline=True)


@kernel
def _hash_codes(codes: NDArray[np.uint8], labels: Indices, out: Words) -> None:
    """Write a key for each row: its class in the top 10 bits, then a 54-bit hash of its codes."""
    for row in range(len(out)):
        out[row] = ZERO
    for field in range(len(codes)):
        for row in range(len(out)):
            out[row] = mix_hash(out[row] + GOLDEN + np.uint64(codes[field, row]))
    for row in range(len(out)):
        out[row] = (np.uint64(labels[row]) << np.uint64(54)) | (out[row] >> np.uint64(10))


@kernel
def _fill_bitsets(rows: RowBitsets) -> None:
    """Compute the bitsets and the run lengths from the codes, labels and weights."""
    row_info = rows.row_info
    offsets = rows.field_offsets
    for row in range(len(row_info) - 1, -1, -1):
        word = row // 64
        bit = ONE << np.uint64(row % 64)
        current = row_info[row]
        rows.class_masks[current["label"], word] |= bit
        rows.class_masks[-1, word] |= bit
        codes = rows.codes[row]
        equal = rows.equal[word]
        for field in range(len(codes)):
            equal[np.uint64(offsets[field]) + codes[field]] |= bit
        current["run_length"] = 1
        if row % 64 < 63 and row + 1 < len(row_info):
            following = row_info[row + 1]
            if following["label"] == current["label"] and following["weight"] == current["weight"]:
                current["run_length"] += following["run_length"]
    for word in range(len(rows.equal)):
        for field in range(len(offsets) - 1):
            bits = ZERO
            for value in range(offsets[field + 1] - 1, offsets[field] - 1, -1):
                bits |= rows.equal[word, value]
                rows.at_least[value, word] = bits
