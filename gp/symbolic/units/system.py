"""The units of a regression's features and target, and their consequences for its formulas."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats, Indices, Ragged

from ...primitives import Symbol
from ...program import Program
from ...structure import Nodes
from ..formula.functions import VARIABLE
from ..formula.symbols import CONSTANT_OP, build_program, get_function_code
from .inference import infer_units

_EXACT_TOLERANCE = 1e-9
_SEARCH_TOLERANCE = 0.03
"""During the search, a fitted exponent is not yet rounded."""


@dataclass(frozen=True, eq=False)
class UnitSystem:
    """The unit of each feature and of the target, as a vector that multiplication adds.

    Attributes
    ----------
    vectors : ndarray of shape (n_features + 1, n_dimensions + 1 + n_symbols)
        The last row is the target's. A row has the exponent of each base dimension, the logarithm
        of the unit's size, and the exponent of each of `symbols`, which only serve for printing.
    symbols : tuple of str
        The units that the user named, such as "N" and "km".
    """

    vectors: Floats
    symbols: tuple[str, ...]

    @property
    def dimensions(self) -> Floats:
        """The exponents of the base dimensions, with shape (n_features + 1, n_dimensions)."""
        return self.vectors[:, : -1 - len(self.symbols)]

    def count_dimensional_constants(self, trees: Ragged, symbols: Sequence[Symbol]) -> Indices:
        """Return how many constants with a dimension each of `trees` needs, as shape (n_trees,).

        A constant that a tree lacks counts twice, since it must first be inserted.
        """
        _, has_unit = self._infer(trees.data, symbols, is_exact=False)
        counts = has_unit * np.where(trees.data["op"] == CONSTANT_OP, 1, 2)
        return np.asarray(np.add.reduceat(counts, trees.offsets[:-1]))

    def make_consistent(self, program: Program) -> Program:
        """Return `program` with a factor of 1 wherever it needs a constant to carry a unit."""
        _, has_unit = self._infer(program.nodes, program.grammar.symbols, is_exact=True)
        needs_constant = has_unit & (program.nodes["op"] != CONSTANT_OP)
        if not needs_constant.any():
            return program
        tokens: list[str] = []
        for label, is_needed in zip(program.labels, needs_constant, strict=True):
            tokens += ["mul", "1", label] if is_needed else [label]
        return build_program(tokens, program.grammar)

    def format_constant_units(self, program: Program) -> list[str]:
        """Return the unit of each constant of a consistent `program`. Dimensionless is ""."""
        units, has_unit = self._infer(program.nodes, program.grammar.symbols, is_exact=True)
        return [
            self._format_unit(units[node, -len(self.symbols) :]) if has_unit[node] else ""
            for node in np.flatnonzero(program.nodes["op"] == CONSTANT_OP)
        ]

    def draw_dimensionless_groups(self, rng: np.random.Generator) -> Floats | None:
        """Return a random basis of Buckingham's π theorem, or None if the target has none.

        Returns
        -------
        ndarray of shape (1 + n_groups, n_features)
            The exponents of a product of features with the target's dimension, and then those of
            each dimensionless product.
        """
        dimensions = self.dimensions
        feature_count = len(dimensions) - 1
        pivots: list[int] = []
        for index in rng.permutation(np.flatnonzero(dimensions[:-1].any(axis=1))).tolist():
            if np.linalg.matrix_rank(dimensions[[*pivots, index]]) > len(pivots):
                pivots.append(index)
        exponents = np.zeros((len(dimensions), feature_count))
        exponents[:, pivots] = np.linalg.lstsq(dimensions[pivots].T, dimensions.T)[0].T
        if not np.allclose(exponents[-1] @ dimensions[:-1], dimensions[-1]):
            return None
        groups = np.delete(np.eye(feature_count) - exponents[:-1], pivots, axis=0)
        return np.vstack([exponents[-1], groups]).round(12)

    def _infer(
        self, nodes: Nodes, symbols: Sequence[Symbol], is_exact: bool
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Return `infer_units`. Only if it `is_exact` do units of one dimension differ by size."""
        codes = np.array(list(map(get_function_code, symbols)))
        symbol_units = np.zeros((len(symbols), self.vectors.shape[1]))
        symbol_units[codes == VARIABLE] = self.vectors[:-1]
        compared_count = self.dimensions.shape[1] + is_exact
        tolerance = _EXACT_TOLERANCE if is_exact else _SEARCH_TOLERANCE
        return infer_units(nodes, codes, symbol_units, self.vectors[-1], compared_count, tolerance)

    def _format_unit(self, exponents: Floats) -> str:
        """Return text that Pint can parse, such as ``N*m**2/kg**2``."""
        upper = []
        lower = []
        for symbol, exponent in zip(self.symbols, exponents.round(12).tolist(), strict=True):
            power = symbol if abs(exponent) == 1 else f"{symbol}**{abs(exponent):.12g}"
            if exponent > 0:
                upper.append(power)
            elif exponent < 0:
                lower.append(power)
        return "/".join(["*".join(upper) or "1", *lower])
