"""Scorecards as a search space for `ga.minimize`, with GABIL's operators."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evolvent import ga
from evolvent.ga.genomes import Ragged, join_batches

from ...genome.crossover import AlignedCrossover
from ...genome.encoding import Words
from ...genome.mutation import AddAlternative, DropCondition
from ...genome.space import RuleSets
from ..evolution import TableRuleSets
from .genome import ScorecardEncoding


@dataclass(frozen=True)
class ScorecardSpace(TableRuleSets):
    """The sets of terms for one dataset."""

    encoding: ScorecardEncoding

    revision = 2  # Revision 1 stored packed terms.

    def defaults(self) -> dict[str, Any]:
        return super().defaults() | {"crossover": TermCrossover(), "mutate": TermMutation()}

    def upgrade(self, data: Words, revision: int) -> Words:
        packed_encoding = self.encoding.packed_encoding
        full_rule = packed_encoding.full_masks
        if data.shape[1:] != full_rule.shape or (data & ~full_rule).any():
            data = packed_encoding.realign_rules(data)
        return self.encoding.unpack_terms(data)

    @property
    def packed_space(self) -> RuleSets:
        """The space of the result of `pack_genomes`."""
        return RuleSets(self.encoding.packed_encoding, self.max_rules)

    def pack_genomes(self, genomes: Ragged) -> Ragged:
        """Return `genomes` as plain GABIL rule sets."""
        return Ragged(self.encoding.pack_terms(genomes.data), genomes.offsets)

    def unpack_genomes(self, rule_sets: Ragged) -> Ragged:
        """Return the genomes for which `pack_genomes` gives `rule_sets`."""
        return Ragged(self.encoding.unpack_terms(rule_sets.data), rule_sets.offsets)


@dataclass(frozen=True)
class TermCrossover(ga.Crossover):
    """GABIL's crossover, after which a child takes any term of the mate that lowers its cost."""

    def __call__(
        self, parents: Sequence[Ragged], space: ScorecardSpace, rng: np.random.Generator
    ) -> Sequence[Ragged]:
        packed_parents = [space.pack_genomes(genomes) for genomes in parents]
        packed_children = AlignedCrossover()(packed_parents, space.packed_space, rng)
        children = space.unpack_genomes(join_batches(packed_children))
        children = space.searcher.recombine(children, join_batches(parents[::-1]), rng)
        mating_count = len(parents[0])
        return children[:mating_count], children[mating_count:]


@dataclass(frozen=True)
class TermMutation(ga.Mutation):
    """GABIL's `AddAlternative` and `DropCondition`, applied to the value masks only."""

    def __call__(self, genomes: Ragged, space: ScorecardSpace, rng: np.random.Generator) -> Ragged:
        rule_sets = space.pack_genomes(genomes)
        for mutation in AddAlternative(), DropCondition():
            rule_sets = mutation(rule_sets, space.packed_space, rng)
        return space.unpack_genomes(rule_sets)
