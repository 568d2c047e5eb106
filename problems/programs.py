"""The base class of Koza's benchmarks for genetic programming."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Unpack

from evolvent import ga, gp


class ProgramProblem(ABC):
    """A `space` of programs, and an error to minimize to 0.

    `error` and `errors` take one `Program`, or `Programs` for a result for each.
    """

    space: gp.Trees
    settings: ClassVar[ga.Options] = {}

    @abstractmethod
    def errors(self, programs: gp.Program | gp.Programs) -> Any:
        """Return the error of `programs` on each fitness case, for lexicase selection.

        The shape is (program_count, case_count), or (case_count,) for a single program.
        """

    def error(self, programs: gp.Program | gp.Programs) -> Any:
        """Return the error of each of `programs`, summed over the fitness cases."""
        return self.errors(programs).sum(axis=-1)

    def evolve(self, **options: Unpack[ga.Options]) -> ga.Result:
        """Return the result of a search that runs until the error is 0, or for 200 generations.

        The `options` are those of `evolvent.ga.minimize`.
        """
        by_case = getattr(options.get("select"), "by_case", False)
        defaults = ga.Options(vectorized=True, target=0, generations=200) | self.settings
        return ga.minimize(
            self.errors if by_case else self.error, self.space, **(defaults | options)
        )
