"""The layout of a scorecard's terms in a genome.

A term is a row of 64-bit words: a value mask for each feature, `TERM_KIND`, `OUTPUT_INDEX` (which
is GABIL's class), and GABIL's word of permission bits, which is unused. In a linear term, the mask
of the linear feature is not a condition: it is the range to which that feature is clipped.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evolvent.ga.genomes import Indices
from evolvent.ga.support.jit import subroutine

from ...genome.encoding import CLASS, Encoding, Words
from ...rules.conditions import Condition

OUTPUT_INDEX = CLASS
TERM_KIND = CLASS - 1
"""The column that holds `CONSTANT`, or else 1 + the index of the linear feature."""
CONSTANT = 0
NO_FEATURE = -1


@dataclass(frozen=True)
class ScorecardEncoding(Encoding):
    """An `Encoding` with a field for each term's kind. Its classes are the output indices."""

    @cached_property
    def widths(self) -> Indices:
        """The number of bits in each value mask, in the term kind, and in the output index."""
        *mask_widths, output_width = Encoding(self.fields, self.classes).widths
        return np.array([*mask_widths, len(self.fields).bit_length(), output_width])

    def decode_conditions(self, rule: Words) -> tuple[Condition, ...]:
        """Return the conditions of the term `rule`, without the range of a linear feature."""
        linear_feature = int(rule[TERM_KIND]) - 1
        restricted_features = np.flatnonzero(
            rule[:TERM_KIND] != self.full_masks[:TERM_KIND]
        ).tolist()
        return tuple(
            condition
            for feature in restricted_features
            if feature != linear_feature
            for condition in self.fields[feature].decode_conditions(int(rule[feature]))
        )

    @cached_property
    def packed_encoding(self) -> Encoding:
        """The plain encoding of the result of `pack_terms`."""
        kind_count = 1 + len(self.fields)
        return Encoding(self.fields, range(len(self.classes) * kind_count))

    def pack_terms(self, terms: Words) -> Words:
        """Return `terms` as plain GABIL rules, with one class for each pair of kind and output.

        GABIL's operators are applied to this form, and release 0.2 stored it in checkpoints.
        """
        rules = np.delete(terms, TERM_KIND, axis=1)
        rules[:, CLASS] += terms[:, TERM_KIND] * np.uint64(len(self.classes))
        return rules

    def unpack_terms(self, rules: Words) -> Words:
        """Return the terms for which `pack_terms` gives `rules`. A class out of range wraps."""
        labels = rules[:, CLASS] % np.uint64(len(self.packed_encoding.classes))
        kinds, output_indices = np.divmod(labels, np.uint64(len(self.classes)))
        terms = np.insert(rules, CLASS, kinds, axis=1)
        terms[:, OUTPUT_INDEX] = output_indices
        return terms


@subroutine
def get_linear_feature(term: Words) -> int:
    """Return the index of the feature in which `term` is linear, or `NO_FEATURE`."""
    return int(np.int64(term[TERM_KIND]) - 1)
