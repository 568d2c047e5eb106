"""The rows and the settings of a fit, and their conversion to the scaled space of a search."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evolvent.ga.genomes import Floats

from ..primitives import Primitive
from ..program import Program
from .formula.simplify import Simplifier
from .formula.symbols import build_program, evaluate, make_grammar, substitute_variables
from .search.evolution import FormulaEvolution
from .search.losses import LossName, Mask, find_outliers
from .search.noise import NoiseProfile, select_float32_rows
from .search.regression_data import RegressionData, Scaler

EXTRA_SEARCH_NODES = 4
"""The search may exceed `max_size`, since it gives every term a coefficient, even if that is 1."""


class SymbolicConfig(NamedTuple):
    """The search space and the budget of a fit. `SymbolicRegressor` documents the fields."""

    primitives: Sequence[Primitive]
    max_size: int
    loss: LossName
    guesses: Sequence[Program]
    population: int
    patience: int | None
    seconds: float | None
    n_jobs: int | None


@dataclass(frozen=True)
class Problem:
    """The `data` of a fit in its original units, with the `config`."""

    data: RegressionData
    config: SymbolicConfig

    @cached_property
    def simplifier(self) -> Simplifier:
        """The simplifier of formulas in the original units."""
        return Simplifier(make_grammar(self.config.primitives, self.data.X.shape[1]))

    @property
    def has_unknown_noise(self) -> bool:
        """Whether the search weights its rows by an estimated noise profile."""
        return self.config.loss in ("auto", "relative")

    def parse_program(self, text: str) -> Program:
        """Return the program in the original units for the prefix `text`."""
        return build_program(text.split(), self.simplifier.grammar)

    def predict(self, program: Program) -> Floats:
        """Return the values of `program` on every row, with shape (n_rows,)."""
        return evaluate(program, self.data.X)

    def find_outliers(self, y_pred: Floats, noise: NoiseProfile) -> Mask:
        """Return a mask of the rows that the loss ignores. It has the shape of `y_pred`."""
        if self.config.loss == "squared":
            return np.zeros(len(y_pred), np.bool_)
        return find_outliers(*noise.stabilize(self.data, y_pred))

    def scale(
        self, rows: RegressionData, is_noisy: bool = False, penalizes_length: bool = False
    ) -> ScaledProblem:
        """Return the search on `rows`. `FormulaEvolution` documents the other parameters."""
        rows = select_float32_rows(rows)
        scaler = Scaler.from_data(rows)
        max_size = self.config.max_size + EXTRA_SEARCH_NODES
        evolution = FormulaEvolution(
            scaler.transform(rows), self.config.primitives, max_size, is_noisy, penalizes_length
        )
        return ScaledProblem(evolution, scaler, self.simplifier)


class ScaledProblem(NamedTuple):
    """An `evolution` on rows that `scaler` has transformed."""

    evolution: FormulaEvolution
    scaler: Scaler
    simplifier: Simplifier

    def apply_scaling(self, programs: Iterable[Program]) -> list[Program]:
        """Return those of `programs` that the search can express, over the scaled features.

        The target's scaling can be ignored, since every tree gets a coefficient and an intercept.
        """
        variables = []
        for index, shift in enumerate(self.scaler.shifts):
            scale = self.scaler.scales[index]
            scaled = f"#{index}" if scale == 1 else f"mul {scale} #{index}"
            variables.append(f"add {scaled} {shift}" if shift else scaled)
        texts = [substitute_variables(program, variables) for program in programs]
        return self.evolution.parse_programs(texts)

    def undo_scaling(self, program: Program) -> Program:
        """Return a `program` of the search as a simplified formula in the original units."""
        return self.simplifier.undo_scaling(program, self.scaler.shifts, self.scaler.scales)
