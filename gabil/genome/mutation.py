"""GABIL's mutations: bit flips, AddAlternative and DropCondition."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Ragged, compute_offsets
from evolvent.ga.operators import Mutation, draw_mask
from evolvent.ga.support.checks import check_probability

from .encoding import CLASS, PERMISSIONS, RuleSpace, Words


@dataclass(frozen=True)
class PointMutation(Mutation):
    """Flip each bit with probability `rate`, including the permission bits."""

    rate: float = 0.001
    suits = ("rule sets",)

    def __post_init__(self) -> None:
        check_probability(rate=self.rate)

    def __call__(self, genomes: Ragged, space: RuleSpace, rng: np.random.Generator) -> Ragged:
        words = genomes.data.copy()
        permission_width = 2 if space.encoding.permissions else 0
        word_offsets = compute_offsets([*space.encoding.widths, permission_width])
        bits_per_rule = word_offsets[-1]
        bit_count = len(words) * bits_per_rule
        flipped = rng.choice(bit_count, rng.binomial(bit_count, self.rate), replace=False)
        rule_indices, bit_indices = np.divmod(flipped, bits_per_rule)
        word_indices = word_offsets.searchsorted(bit_indices, "right") - 1
        masks = np.uint64(1) << (bit_indices - word_offsets[word_indices]).astype(np.uint64)
        np.bitwise_xor.at(words, (rule_indices, word_indices), masks)
        return Ragged(words, genomes.offsets)


@dataclass(frozen=True)
class Generalisation(Mutation):
    """With probability `rate`, set more bits in one value mask of a hypothesis.

    The mask is drawn from those that have a 0. If the encoding has permission bits, only
    hypotheses whose `permission_bit` is set are changed.
    """

    rate: float
    suits = ("rule sets",)
    permission_bit: ClassVar[int]

    def __post_init__(self) -> None:
        check_probability(rate=self.rate)

    @abstractmethod
    def choose_bits(self, unset_bits: Words, rng: np.random.Generator) -> Words:
        """Return the bits to set: a subset of each mask in `unset_bits`, of shape (count,)."""

    def __call__(self, genomes: Ragged, space: RuleSpace, rng: np.random.Generator) -> Ragged:
        is_mutated = draw_mask(self.rate, len(genomes), rng)
        if space.encoding.permissions:
            permissions = genomes.data[genomes.offsets[:-1], PERMISSIONS]
            is_mutated &= (permissions & self.permission_bit) > 0
        if not is_mutated.any():
            return genomes
        words = genomes.data.copy()
        unset_bits = ~words[:, :CLASS] & space.encoding.full_masks[:CLASS]
        rule_indices, field_indices = unset_bits.nonzero()
        offsets = rule_indices.searchsorted(genomes.offsets)
        is_mutated &= offsets[1:] > offsets[:-1]
        drawn = rng.integers(offsets[:-1][is_mutated], offsets[1:][is_mutated])
        mask_indices = (rule_indices[drawn], field_indices[drawn])
        words[mask_indices] |= self.choose_bits(unset_bits[mask_indices], rng)
        return Ragged(words, genomes.offsets)


@dataclass(frozen=True)
class AddAlternative(Generalisation):
    """With probability `rate`, change one 0 of one attribute of a hypothesis to 1."""

    rate: float = 0.01
    permission_bit = 0b01

    def choose_bits(self, unset_bits: Words, rng: np.random.Generator) -> Words:
        single_bits = np.uint64(1) << np.arange(64, dtype=np.uint64)
        is_unset = (unset_bits[:, None] & single_bits) > 0
        priorities = np.where(is_unset, 1 + rng.random(is_unset.shape), 0)
        drawn: NDArray[np.intp] = priorities.argmax(axis=1)
        return single_bits[drawn]


@dataclass(frozen=True)
class DropCondition(Generalisation):
    """With probability `rate`, set all the bits of one attribute of a hypothesis to 1."""

    rate: float = 0.6
    permission_bit = 0b10

    def choose_bits(self, unset_bits: Words, rng: np.random.Generator) -> Words:
        return unset_bits
