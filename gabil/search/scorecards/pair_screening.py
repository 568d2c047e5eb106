"""Find pairs of conditions that matter only together, as in XOR, which greedy growth cannot."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from evolvent.estimators.losses import LossDerivatives
from evolvent.ga.genomes import Indices

from ...genome.encoding import Words
from .genome import CONSTANT, OUTPUT_INDEX, TERM_KIND, ScorecardEncoding
from .terms import SearchData

_MAX_FEATURES = 2_000
"""The time is quadratic in the number of features, so only this many are screened."""
_MIN_VARIANCE = 0.05
"""That of a split of 5% to 95%. The score of a rarer split would have a heavy tail."""
_PAIR_COUNT = 3


def screen_pairs(
    data: SearchData, encoding: ScorecardEncoding, derivatives: LossDerivatives
) -> Words:
    """Return the four conjunctions of each of the feature pairs with the strongest interaction.

    Each feature is split in two. A pair's score is the Newton gain of the product of its centered
    splits, so one matrix product scores all pairs. Only pairs that repay their penalty are kept.

    Returns
    -------
    ndarray of shape (term_count, word_count)
    """
    codes = data.rows.codes[:, :_MAX_FEATURES].T
    splits = np.empty(codes.shape)
    value_masks = []
    for feature, feature_codes in enumerate(codes):
        field = encoding.fields[feature]
        is_allowed = _split_evenly(np.bincount(feature_codes), bool(field.interval_count))
        value_masks.append(sum(1 << bit for bit in np.flatnonzero(is_allowed).tolist()))
        splits[feature] = is_allowed[feature_codes]
    splits -= splits.mean(axis=1, keepdims=True)
    splits /= np.sqrt(np.maximum(splits.var(axis=1, keepdims=True), _MIN_VARIANCE))
    penalties = data.fields["penalty"][: len(codes)]
    terms = []
    for output_index, gradient in enumerate(derivatives.gradient):
        hessian_sum = derivatives.hessian[output_index].sum(dtype=float)
        gains = ((splits * gradient) @ splits.T) ** 2 / (2 * hessian_sum + 1)
        net_gains = np.triu(gains - 2 * (penalties + penalties[:, np.newaxis]), 1).round(6)
        pairs = np.argwhere(net_gains > 0)
        ranking = np.argsort(-net_gains[net_gains > 0], kind="stable")
        for pair, negations in product(pairs[ranking[:_PAIR_COUNT]], np.ndindex(2, 2)):
            term = encoding.full_masks.copy()
            term[[TERM_KIND, OUTPUT_INDEX]] = CONSTANT, output_index
            for feature, is_negated in zip(pair, negations, strict=True):
                term[feature] = value_masks[feature] ^ (int(term[feature]) * is_negated)
            terms.append(term)
    return np.array(terms, np.uint64).reshape(-1, len(encoding.full_masks))


def _split_evenly(bin_counts: Indices, is_ordered: bool) -> NDArray[np.bool_]:
    """Return the mask of the prefix of bins, or of the one category, nearest to half the rows."""
    sizes = bin_counts.cumsum() if is_ordered else bin_counts
    best_bin = abs(sizes - bin_counts.sum() / 2).argmin()
    bins = np.arange(len(bin_counts))
    return np.asarray(bins <= best_bin if is_ordered else bins == best_bin)
