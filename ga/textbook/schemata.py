"""Schemata, and a comparison of Holland's schema theorem with the counts observed in a run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..genomes import join_batches
from ..result import Result
from ..selection.parents import Roulette
from ..support.checks import check_probability

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Schema:
    """The bit strings that match a `pattern` of 0, 1 and ``*``.

    Examples
    --------
    >>> from evolvent import ga
    >>> schema = ga.Schema("*1**0")
    >>> schema.order, schema.defining_length
    (2, 3)
    >>> schema.matches([[1, 1, 0, 0, 0], [0, 1, 1, 0, 1]])
    array([ True, False])
    """

    pattern: str

    def __post_init__(self) -> None:
        if not (isinstance(self.pattern, str) and self.pattern) or set(self.pattern) - set("01*"):
            raise ValueError(f"pattern must be a string of 0, 1 and *, not {self.pattern!r}.")

    @property
    def order(self) -> int:
        """o(s): the number of fixed bits."""
        return len(self._fixed_indices)

    @property
    def defining_length(self) -> int:
        """d(s): the distance from the first fixed bit to the last."""
        return self._fixed_indices[-1] - self._fixed_indices[0] if self._fixed_indices else 0

    def matches(self, bits: ArrayLike) -> NDArray[np.bool_]:
        """Return whether `bits`, of shape (length,) or (count, length), matches the schema."""
        genomes = np.atleast_1d(bits)
        if genomes.shape[-1] != len(self.pattern):
            raise ValueError(
                f"The schema {self.pattern} has {len(self.pattern)} positions, "
                f"but the genomes have {genomes.shape[-1]} bits."
            )
        expected = [int(self.pattern[index]) for index in self._fixed_indices]
        return np.asarray((genomes[..., self._fixed_indices] == expected).all(axis=-1))

    def compute_survival_probability(self, pc: float, pm: float) -> float:
        """Return Holland's lower bound on the probability that an instance is not disrupted.

        `pc` is the probability of one-point crossover, and `pm` the probability of a bit flip.
        """
        disruption_probability = self.defining_length / max(len(self.pattern) - 1, 1)
        return (1 - pc * disruption_probability) * (1 - pm) ** self.order

    @property
    def _fixed_indices(self) -> list[int]:
        return [index for index, symbol in enumerate(self.pattern) if symbol != "*"]


class SchemaTracker:
    """A callback that tracks schemata during a run of `simple_ga`.

    Parameters
    ----------
    schemata : str, Schema, or a list of them
    pc, pm : float
        The run's probabilities of crossing a pair and of flipping a bit, for the bound.

    Examples
    --------
    >>> from evolvent import ga
    >>> tracker = ga.SchemaTracker(["11******", "0******0"], pc=0.7, pm=0.01)
    >>> _ = ga.simple_ga(sum, ga.Bits(8), 0.7, 0.01, generations=20, callback=tracker, seed=0)
    >>> tracker.history.columns.tolist()
    ['generation', 'schema', 'order', 'defining_length', 'count', 'fitness', 'mean', 'bound']
    """

    def __init__(self, schemata: str | Schema | Iterable[str | Schema], pc: float, pm: float):
        check_probability(pc=pc, pm=pm)
        patterns = [schemata] if isinstance(schemata, str | Schema) else schemata
        self.schemata = [
            pattern if isinstance(pattern, Schema) else Schema(pattern) for pattern in patterns
        ]
        self.pc = pc
        self.pm = pm
        self._rows: list[dict[str, Any]] = []
        self._bounds: dict[tuple[Schema, int], float] = {}

    def __call__(self, result: Result) -> None:
        if result.space.kind != "bits":
            raise ValueError(f"SchemaTracker requires a space of bits, not {result.space.kind}.")
        generation = result.generations
        fitnesses = result.fitnesses
        if generation == 0:
            self._rows = []
            self._bounds = {}
        bits = join_batches([state.population.genomes for state in result.states])
        # For positive fitness, the instances' expected copies sum to m(s,t)·û(s,t)/f̄(t).
        expected_copies = len(bits) * Roulette().probabilities(result.sign * fitnesses)
        for schema in dict.fromkeys(self.schemata):
            is_instance = schema.matches(bits)
            survival_probability = schema.compute_survival_probability(self.pc, self.pm)
            self._bounds[schema, generation + 1] = (
                expected_copies[is_instance].sum() * survival_probability
            )
            self._rows.append(
                {
                    "generation": generation,
                    "schema": schema.pattern,
                    "order": schema.order,
                    "defining_length": schema.defining_length,
                    "count": is_instance.sum(),
                    "fitness": _compute_finite_mean(fitnesses[is_instance]),
                    "mean": _compute_finite_mean(fitnesses),
                    "bound": self._bounds.get((schema, generation), np.nan),
                }
            )

    @property
    def history(self) -> pd.DataFrame:
        """The statistics of the latest run, with a row for each generation and schema.

        `count` is m(s,t), `fitness` is û(s,t), and `mean` is f̄(t). `bound` is the theorem's lower
        bound on the expectation of `count`, given the previous generation.
        """
        import pandas as pd  # Lazy, to keep `import evolvent.ga` fast.

        if not self._rows:
            raise ValueError("The tracker has recorded no run. Pass it to a search as callback=.")
        return pd.DataFrame(self._rows)


def _compute_finite_mean(values: NDArray[np.float64]) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.mean()) if len(finite) else np.nan
