"""GABIL's crossover (De Jong, Spears and Gordon, 1993; Mitchell, section 9.3)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evolvent.ga.genomes import Indices, Ragged, compute_offsets
from evolvent.ga.operators import Crossover

from .encoding import PERMISSIONS, Encoding, Hypothesis, RuleSpace, Words

type CutPoints = tuple[int, int]


@dataclass(frozen=True)
class AlignedCrossover(Crossover):
    """Two-point crossover whose cut points have the same offsets within a rule in both parents.

    Children therefore consist of complete rules, though the number of rules can change. Each child
    keeps its own parent's permission bits. Parents are copied unchanged if a child would exceed
    the space's `max_rules`.
    """

    suits = ("rule sets",)

    def __call__(
        self, parents: Sequence[Ragged], space: RuleSpace, rng: np.random.Generator
    ) -> Sequence[Ragged]:
        first, second = parents
        pair_count = len(first)
        rule_length = space.encoding.rule_length
        bit_positions = rng.random((2, pair_count)) * first.lengths * rule_length
        first_cuts = np.sort(bit_positions, axis=0).astype(np.int64)

        # The second parent's cut points are uniform over the ordered pairs with the same offsets.
        start_offset, end_offset = first_cuts % rule_length
        needs_later_rule = end_offset < start_offset
        start_choices = second.lengths - needs_later_rule
        draw_a = (rng.random(pair_count) * (start_choices + 1)).astype(np.int64)
        draw_b = (rng.random(pair_count) * start_choices).astype(np.int64)
        start_rule, end_rule = np.where(draw_a <= draw_b, (draw_a, draw_b), (draw_b, draw_a - 1))
        end_rule = end_rule + needs_later_rule
        second_cuts = np.array(
            [start_rule * rule_length + start_offset, end_rule * rule_length + end_offset]
        )

        bits_gained = (second_cuts[1] - second_cuts[0]) - (first_cuts[1] - first_cuts[0])
        rules_gained = bits_gained // rule_length
        longer_child = np.maximum(first.lengths + rules_gained, second.lengths - rules_gained)
        is_valid = (start_choices > 0) & (first.lengths > 0) & (longer_child <= space.max_rules)
        first_cuts = np.where(is_valid, first_cuts, 0)
        second_cuts = np.where(is_valid, second_cuts, 0)
        return (
            _splice(first, first_cuts, second, second_cuts, space.encoding),
            _splice(second, second_cuts, first, first_cuts, space.encoding),
        )


def aligned_cuts(cuts: CutPoints, other: Hypothesis) -> list[CutPoints]:
    """Return the valid pairs of cut points in `other`, if its mate is cut after the bits `cuts`."""
    rule_length = other.encoding.rule_length
    bit_count = len(other) * rule_length
    starts, ends = (range(cut % rule_length, bit_count, rule_length) for cut in cuts)
    return [(start, end) for start in starts for end in ends if start <= end]


def cross(
    first: Hypothesis, second: Hypothesis, cuts: CutPoints, other_cuts: CutPoints
) -> tuple[Hypothesis, Hypothesis]:
    """Return the two children of a two-point crossover at the given cut points.

    Parameters
    ----------
    first, second : Hypothesis
        The parents, which must have the same encoding.
    cuts : (int, int)
        The number of bits before each cut point of `first`.
    other_cuts : (int, int)
        The same for `second`. It must be one of ``aligned_cuts(cuts, second)``.

    Examples
    --------
    >>> from evolvent.gabil import Encoding
    >>> encoding = Encoding.of({"a1": "TF", "a2": "TF"}, "FT")
    >>> h1, h2 = encoding.from_bits("10 01 1 11 10 0"), encoding.from_bits("01 11 0 10 01 0")
    >>> aligned_cuts((1, 8), h2)
    [(1, 3), (1, 8), (6, 8)]
    >>> cross(h1, h2, (1, 8), (1, 3))
    (Hypothesis('11 10 0'), Hypothesis('00 01 1 11 11 0 10 01 0'))
    """
    encoding = first.encoding
    if second.encoding != encoding:
        raise ValueError("first and second must have the same encoding.")
    if tuple(cuts) not in aligned_cuts(cuts, first):
        raise ValueError(
            f"cuts={cuts} must be two bit indices in ascending order, "
            f"from 0 to {len(first) * encoding.rule_length - 1}."
        )
    valid_cuts = aligned_cuts(cuts, second)
    if tuple(other_cuts) not in valid_cuts:
        raise ValueError(f"other_cuts={other_cuts}, but second can only be cut at {valid_cuts}.")
    first_genome = Ragged.from_arrays([first.words])
    second_genome = Ragged.from_arrays([second.words])
    first_cuts = np.array([cuts]).T
    second_cuts = np.array([other_cuts]).T
    first_child = _splice(first_genome, first_cuts, second_genome, second_cuts, encoding)
    second_child = _splice(second_genome, second_cuts, first_genome, first_cuts, encoding)
    return Hypothesis(first_child.data, encoding), Hypothesis(second_child.data, encoding)


def _splice(
    recipients: Ragged,
    recipient_cuts: Indices,
    donors: Ragged,
    donor_cuts: Indices,
    encoding: Encoding,
) -> Ragged:
    """Return the recipients, with the bits between their cut points replaced by their donors'.

    Both arrays of cut points have shape (2, pair_count).
    """
    rule_length = encoding.rule_length
    field_offsets = compute_offsets(encoding.widths)
    segment_start = recipient_cuts[0]
    segment_end = segment_start + donor_cuts[1] - donor_cuts[0]
    child_lengths = recipients.lengths + (segment_end - recipient_cuts[1]) // rule_length
    child_offsets = compute_offsets(child_lengths)
    # These two have an entry for each rule of each child.
    child_indices = np.repeat(np.arange(len(recipients)), child_lengths)
    rule_indices = np.arange(child_offsets[-1]) - child_offsets[child_indices]

    def take_rules(parents: Ragged, bit_shifts: Indices) -> Words:
        """Return, for each rule of each child, the parent's rule that is `bit_shifts` later."""
        if not len(parents.data):
            return np.zeros((1, len(encoding.full_masks)), np.uint64)
        rule_shifts = bit_shifts[child_indices] // rule_length
        indices = parents.offsets[child_indices] + rule_indices + rule_shifts
        return parents.data.take(indices, 0, mode="clip")

    def mask_bits_before(bit_positions: Indices) -> Words:
        """Return, for each rule of each child, a mask of its bits before `bit_positions`."""
        position_in_rule = bit_positions[child_indices] - rule_indices * rule_length
        bit_counts = (position_in_rule[:, None] - field_offsets).clip(0, 64)
        return ~(~np.uint64(0) << bit_counts.astype(np.uint64))

    before_start = mask_bits_before(segment_start)
    before_end = mask_bits_before(segment_end)
    # The permission bits come from the recipient's first rule.
    permission_masks = encoding.full_masks[PERMISSIONS] * (rule_indices == 0)
    before_start[:, PERMISSIONS] = permission_masks
    before_end[:, PERMISSIONS] = permission_masks
    words = take_rules(recipients, np.zeros_like(segment_start)) & before_start
    words |= take_rules(donors, donor_cuts[0] - segment_start) & before_end & ~before_start
    words |= take_rules(recipients, recipient_cuts[1] - segment_end) & ~before_end
    words[rule_indices > 0, PERMISSIONS] = 0
    return Ragged(words, child_offsets)
