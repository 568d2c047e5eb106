"""The result of a blocks-world search, over all its rounds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from evolvent import ga, gp
from evolvent.ga.history import GenerationStatistics

from .scores import FitnessCases, Proof, Score, verify_program

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Evolution:
    """The result of `BlocksWorld.evolve`. `evolvent.ga.plot_fitness` accepts it.

    Any other attribute of a search's result, such as ``population``, is that of the last round.

    Attributes
    ----------
    best : evolvent.gp.Program
    counterexamples : tuple of str
        The start states that the search added to the fitness cases.
    generations, evaluations : int
        Summed over all the rounds.
    last_round : evolvent.ga.Result
        Koza's settings have only one round.
    """

    word: str
    best: gp.Program
    counterexamples: tuple[str, ...]
    generations: int
    evaluations: int
    last_round: ga.Result = field(repr=False, compare=False)
    records: Sequence[Sequence[Any]] = field(repr=False, compare=False)
    _cases: FitnessCases = field(repr=False, compare=False)

    @cached_property
    def score(self) -> Score:
        """The results of `best` on the world's fitness cases."""
        return self._cases.score_program(self.best)

    @cached_property
    def proof(self) -> Proof:
        """The results of `best` on every start state."""
        return verify_program(self.best, self.word)

    @property
    def fitness(self) -> int:
        """The number of the world's cases that `best` solves."""
        return self.score.solved

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for each generation, with the columns of a search's history.

        Its fitness includes the counterexamples solved, and a bonus of up to 1 for few moves.
        """
        import pandas as pd  # Imported here because it is slow to load.

        history = pd.DataFrame([GenerationStatistics(*record) for record in self.records])
        history = history[self.last_round.history.columns]
        history = history.assign(best_ever=history["best_ever"].cummax())
        return history.replace(-math.inf, math.nan)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.last_round, name)
