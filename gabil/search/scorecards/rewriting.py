"""Variants of a scorecard's terms, among which fewer terms may express the same function."""

from itertools import product

import numpy as np

from ...genome.encoding import Encoding, Words
from ...genome.fields import Field

_MAX_FEATURES = 2
"""The number of variants of a term is exponential in the number of its features."""


def list_term_variants(terms: Words, encoding: Encoding) -> Words:
    """Return the short `terms` with any of their conditions negated, dropped or made one-sided.

    For example, terms for A, for B and for neither can be equivalent to one term for A AND B.

    Parameters
    ----------
    terms : ndarray of shape (term_count, word_count)
    encoding : Encoding

    Returns
    -------
    ndarray of shape (variant_count, word_count)
        The distinct variants that are not among `terms`.
    """
    full_masks = encoding.full_masks[: len(encoding.fields)]
    variants = {}
    for term in terms:
        features = np.flatnonzero(term[: len(full_masks)] != full_masks)
        choices = [_list_mask_variants(encoding.fields[i], int(term[i])) for i in features]
        # A lone one-sided condition has three: itself, its equivalent negation, and no condition.
        if len(features) <= _MAX_FEATURES and sum(map(len, choices)) > 3:
            for masks in product(*choices):
                variant = term.copy()
                variant[features] = masks
                variants[variant.tobytes()] = variant
    for term in terms:
        variants.pop(term.tobytes(), None)
    return np.array(list(variants.values()), np.uint64).reshape(-1, terms.shape[1])


def _list_mask_variants(field: Field, value_mask: int) -> list[int]:
    variants = {value_mask, value_mask ^ field.full_mask, field.full_mask}
    interval_bits = (1 << field.interval_count) - 1
    allowed_intervals = value_mask & interval_bits
    if allowed_intervals:
        lowest_bit = allowed_intervals & -allowed_intervals
        lower_bits = lowest_bit - 1
        variants.add(value_mask | lower_bits)
        variants.add(value_mask | (interval_bits & ~lower_bits))
    return sorted(variants)
