"""The interface that the evolution loop requires of a genome representation."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .genomes import Floats, Indices


class Space(ABC):
    """A search space: the set of valid genomes, and their representation.

    Operators work on the stored form (the genotype), a 2-D array or a `Ragged`. User functions
    receive the decoded form. A space is a frozen dataclass, so that a checkpoint can record it.
    """

    kind: ClassVar[str]
    """The identifier that operators list in `suits`, such as "bits" or "trees"."""

    revision: ClassVar[int] = 0
    """Increment it in a release that changes the space's fields or its fitness function.

    A checkpoint of an older revision is then accepted, and its genomes are re-evaluated.
    """

    tolerance: ClassVar[float] = 0.0
    """The allowed difference between a re-evaluated score and the one in a checkpoint."""

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> Any:
        """Return `count` random genomes in the stored form, drawn using only `rng`."""

    @abstractmethod
    def decode(self, genomes: Any) -> Any:
        """Return the decoded form of the stored `genomes`, as a sequence sharing no memory."""

    @abstractmethod
    def encode(self, individuals: Iterable[Any]) -> Any:
        """Return the stored form of `individuals`. Raise `ValueError` if any is invalid."""

    @abstractmethod
    def distance(self, genomes: Any, others: Any) -> Floats:
        """Return the row-wise distances of two stored batches, from 0 (equal) to 1.

        `genomes` and `others` have the same length, and the result has shape (len(genomes),).
        """

    @abstractmethod
    def defaults(self) -> dict[str, Any]:
        """Return the default options of `maximize` for this space."""

    def defaults_for(self, objectives: int, constrained: bool) -> dict[str, Any]:
        """Return overrides of `defaults`, for a number of `objectives` and if `constrained`."""
        return {}

    def defaults_for_budget(
        self, evaluations: int | None, noisy: bool, constrained: bool
    ) -> dict[str, Any]:
        """Return overrides of `defaults` for a budget of `evaluations`, and for the flags.

        They apply to one objective, if the user sets no operator. `evaluations` is None if the
        user sets no stopping criterion.
        """
        return {}

    def has_kind(self, kind: str) -> bool:
        """Return whether operators that list `kind` in `suits` can work on this space."""
        return kind == self.kind

    def sizes(self, genomes: Any) -> Indices | None:
        """Return the size of each of the stored `genomes`, or None. The smaller wins a tie."""
        return None

    def upgrade(self, data: NDArray[Any], revision: int) -> NDArray[Any]:
        """Return `data`, saved under an older `revision`, converted to the current layout.

        `data` is a 2-D array of genomes, or the flat data of a `Ragged`.
        """
        return data

    def restore(self, genomes: Any) -> Any:
        """Validate stored `genomes` that were loaded from a file, and return them unchanged."""
        return self.encode(self.decode(genomes))
