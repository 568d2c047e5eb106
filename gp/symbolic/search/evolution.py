"""Configure and run `ga.minimize` on formulas."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evolvent import ga
from evolvent.ga.operators import Mutation

from ...grammar import MAX_TREE_DEPTH
from ...primitives import Primitive
from ...program import Program, Programs
from ...structure import Nodes
from ...trees import Trees
from ..formula.symbols import BUILT_IN, CONSTANT_OP, DEFAULT_FUNCTIONS, build_program, make_symbols
from .hyperparameters import HYPERPARAMETERS
from .insertion import Insertion
from .regression_data import RegressionData
from .scoring import Scorer
from .survival import FrontSurvival, compute_pareto_ranks
from .tuning import TuneConstants


@dataclass(frozen=True)
class FormulaTrees(Trees):
    """Trees whose symbols are the constant, the functions and the variables, in that order.

    Checkpoints store the name of this class, so it must not change.
    """

    revision = 2

    def upgrade(self, data: Nodes, revision: int) -> Nodes:
        """Return the nodes `data` of a checkpoint of an older `revision`, with current opcodes.

        In revision 0 the default functions ended with cos, so the variables had lower opcodes.
        Revision 1 had the current opcodes, but other row weights and penalties.
        """
        names = [symbol.name for symbol in self.builder.grammar.symbols]
        if revision == 0 and set(DEFAULT_FUNCTIONS) <= set(names):
            added_count = len(DEFAULT_FUNCTIONS) - DEFAULT_FUNCTIONS.index("cos") - 1
            data = data.copy()
            data["op"][data["op"] > names.index("cos")] += added_count
        return data


class FormulaEvolution:
    """The search space, the fitness function and the operators of one search.

    Parameters
    ----------
    data : RegressionData
        The rows, scaled for float32.
    primitives : sequence of Primitive
        The functions, starting with add and mul.
    max_size : int
        The maximum number of nodes in a tree.
    is_noisy : bool
        Whether to optimize constants on a larger batch of rows.
    penalizes_length : bool
        Whether the fitness includes the readability penalty.
    """

    def __init__(
        self,
        data: RegressionData,
        primitives: Sequence[Primitive],
        max_size: int,
        is_noisy: bool = False,
        penalizes_length: bool = False,
    ) -> None:
        symbols = make_symbols(primitives, data.X.shape[1])
        batch_size = HYPERPARAMETERS.noisy_batch_size if is_noisy else HYPERPARAMETERS.batch_size
        self.data = data
        self.primitives = primitives
        self.max_size = max_size
        self.space = FormulaTrees(
            symbols, max_size=max_size, max_depth=MAX_TREE_DEPTH, initial_depth=(1, 3)
        )
        self.scorer = Scorer(symbols, data, max_size, penalizes_length)
        self.local_search = TuneConstants(self.scorer, batch_size)
        self.mutation = Insertion(data)

    def parse_programs(self, texts: Iterable[str]) -> list[Program]:
        """Return the prefix `texts` as programs, without those that are outside the space."""
        grammar = self.space.builder.grammar
        invalid_tokens = BUILT_IN.keys() - {primitive.name for primitive in self.primitives}
        invalid_tokens |= {"nan", "inf", "-inf"}  # Simplifying a formula can overflow a constant.
        return [
            build_program(tokens, grammar)
            for tokens in map(str.split, texts)
            if len(tokens) <= self.max_size and invalid_tokens.isdisjoint(tokens)
        ]

    def run(self, population: int, mutate: Mutation | None = None, **options: Any) -> ga.Result:
        """Return the result of `ga.minimize` with this `population` size and these `options`.

        `mutate` replaces the default `Insertion`.
        """
        constant_penalty = self.scorer.penalties.by_opcode[CONSTANT_OP]
        with np.errstate(all="ignore"):
            return ga.minimize(
                self.scorer,
                self.space,
                vectorized=True,
                population=population,
                offspring=HYPERPARAMETERS.offspring_per_parent * population,
                scale=None,
                select=ga.Tournament(2),
                crossover=None,
                mutate=mutate or self.mutation,
                learning=ga.Lamarckian(self.local_search),
                survive=FrontSurvival(),
                elite=0,
                min_gain=max(constant_penalty, HYPERPARAMETERS.min_gain),
                **options,
            )

    def extract_front(self, result: ga.Result) -> Programs:
        """Return the programs of `result` that are Pareto optimal, the fittest first.

        A program qualifies by size and error, or by size and fitness.
        """
        trees = result.population.trees
        fitnesses = result.fitnesses
        errors = self.scorer.compute_errors(trees)
        is_on_front = compute_pareto_ranks(trees, errors) == 0
        is_on_front |= compute_pareto_ranks(trees, fitnesses) == 0
        is_on_front &= errors < np.inf
        order = np.argsort(fitnesses, kind="stable")
        front: Programs = result.population[order[is_on_front[order]]]
        return front
