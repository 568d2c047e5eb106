"""The search space of rule sets, for `ga.maximize` and `ga.minimize`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from evolvent.ga import Space
from evolvent.ga.genomes import Floats, Ragged, compute_offsets, hash_genomes
from evolvent.ga.support.checks import check_count

from .crossover import AlignedCrossover
from .encoding import PERMISSIONS, Encoding, Hypothesis
from .mutation import AddAlternative, DropCondition, PointMutation

MAX_INITIAL_RULES = 16


@dataclass(frozen=True, eq=False)
class Hypotheses(Sequence[Hypothesis]):
    """A batch of hypotheses in one ragged array: the argument of a vectorised fitness function."""

    genomes: Ragged
    encoding: Encoding

    def __len__(self) -> int:
        return len(self.genomes)

    def __iter__(self) -> Iterator[Hypothesis]:
        return (Hypothesis(words, self.encoding) for words in self.genomes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            return Hypothesis(self.genomes[np.array([index])].data, self.encoding)
        return Hypotheses(self.genomes[index], self.encoding)


@dataclass(frozen=True)
class RuleSets(Space):
    """The space of hypotheses. A random one has 1 to 16 rules of random bits.

    Parameters
    ----------
    encoding : Encoding
        The layout of a rule's bits.
    max_rules : int
        The limit on the number of rules in a hypothesis.
    """

    encoding: Encoding
    max_rules: int = 50

    kind = "rule sets"

    def __post_init__(self) -> None:
        check_count(1, max_rules=self.max_rules)

    def sample(self, count: int, rng: np.random.Generator) -> Ragged:
        rule_counts = rng.integers(1, min(MAX_INITIAL_RULES, self.max_rules) + 1, count)
        offsets = compute_offsets(rule_counts)
        full_masks = self.encoding.full_masks
        words = rng.integers(2**64, size=(offsets[-1], len(full_masks)), dtype=np.uint64)
        return Ragged(words & full_masks, offsets)

    def decode(self, genomes: Ragged) -> Hypotheses:
        return Hypotheses(Ragged(genomes.data.copy(), genomes.offsets.copy()), self.encoding)

    def encode(self, individuals: Iterable[Hypothesis | str]) -> Ragged:
        encoding = self.encoding
        hypotheses = (
            item if isinstance(item, Hypothesis) else encoding.from_bits(item)
            for item in individuals
        )
        genomes = Ragged.from_arrays(hypothesis.words for hypothesis in hypotheses)
        words = genomes.data
        has_layout = words.dtype == np.uint64 and words.shape[1:] == encoding.full_masks.shape
        if not has_layout or (words & ~encoding.full_masks).any():
            raise ValueError("A hypothesis has bits that are not in this space's encoding.")
        if genomes.lengths.max() > self.max_rules:
            raise ValueError(
                f"A hypothesis has {genomes.lengths.max()} rules, but max_rules={self.max_rules}."
            )
        if encoding.permissions and not genomes.lengths.all():
            raise ValueError("A hypothesis must have at least one rule if permissions=True.")
        return genomes

    def distance(self, genomes: Ragged, others: Ragged) -> Floats:
        """Return the Jaccard distance between the rules of each genome and of its counterpart."""
        pairs = zip(_hash_rules(genomes), _hash_rules(others), strict=True)
        return np.array([len(a ^ b) / max(len(a | b), 1) for a, b in pairs])

    def defaults(self) -> dict[str, Any]:
        mutations = [PointMutation(), AddAlternative(), DropCondition()]
        return {"population": 100, "crossover": AlignedCrossover(), "mutate": mutations, "elite": 1}


def _hash_rules(genomes: Ragged) -> Iterator[set[int]]:
    """Return the set of rule hashes of each genome."""
    hashes = hash_genomes(np.ascontiguousarray(genomes.data[:, :PERMISSIONS])).tolist()
    return (set(hashes[start:end]) for start, end in pairwise(genomes.offsets.tolist()))
