"""Genetic programming: trees of user-defined primitives, evolved by `evolvent.ga`."""

from typing import TYPE_CHECKING

from .adf import ADF
from .compiler.compiled import compiled
from .compiler.errors import CompileError
from .downsampling.api import minimize_downsampled
from .generics import instantiate
from .interpreter import StepLimitError
from .parsimony import Parsimony
from .parsing import ProgramError
from .primitives import Constants, Terminal, Variable, lazy, primitive
from .program import Program, Programs, plot_crossover
from .simplification import simplify
from .synthesis.api import synthesize
from .trees import Trees
from .variation import (
    DeletionMutation,
    HoistMutation,
    InsertionMutation,
    PointMutation,
    ShrinkMutation,
    SubtreeCrossover,
    SubtreeMutation,
)

if TYPE_CHECKING:
    from evolvent.estimators import OutlierWarning

    from .symbolic.formula.expression import Formula
    from .symbolic.regressor import SymbolicRegressor

__all__ = [
    "ADF",
    "CompileError",
    "Constants",
    "DeletionMutation",
    "Formula",
    "HoistMutation",
    "InsertionMutation",
    "OutlierWarning",
    "Parsimony",
    "PointMutation",
    "Program",
    "ProgramError",
    "Programs",
    "ShrinkMutation",
    "StepLimitError",
    "SubtreeCrossover",
    "SubtreeMutation",
    "SymbolicRegressor",
    "Terminal",
    "Trees",
    "Variable",
    "compiled",
    "instantiate",
    "lazy",
    "minimize_downsampled",
    "plot_crossover",
    "primitive",
    "simplify",
    "synthesize",
]


def __getattr__(name: str) -> type:
    # These are imported on first use, since they load scikit-learn and pandas.
    match name:
        case "Formula":
            from .symbolic.formula.expression import Formula

            return Formula
        case "OutlierWarning":
            from evolvent.estimators import OutlierWarning

            return OutlierWarning
        case "SymbolicRegressor":
            from .symbolic.regressor import SymbolicRegressor

            return SymbolicRegressor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
