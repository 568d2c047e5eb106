"""Learn readable rules from a table with GABIL, and print, edit, explain and export them."""

import importlib
from typing import TYPE_CHECKING, Any

from evolvent.estimators.evaluation.plots import (
    plot_calibration,
    plot_front,
    plot_gain,
    plot_roc,
    plot_survival,
)
from evolvent.estimators.evaluation.population import compute_psi
from evolvent.estimators.evaluation.scores import Evaluation
from evolvent.estimators.evaluation.validation import evaluate

from .genome.crossover import AlignedCrossover, aligned_cuts, cross
from .genome.encoding import Encoding, Hypothesis
from .genome.mutation import AddAlternative, DropCondition, PointMutation
from .genome.space import RuleSets
from .models import RuleSet, Scorecard
from .parsing import parse_rules
from .rules.decision_list import Rule
from .text.source import RuleTextError

if TYPE_CHECKING:
    from evolvent.estimators.evaluation.cross_validation import cross_validate
    from evolvent.estimators.evaluation.stability import Stability, measure_stability

    from .classifier import GabilClassifier
    from .incremental import batch_incremental
    from .regressor import ScorecardRegressor
    from .scorecard import ScorecardClassifier
    from .survival import ScorecardSurvivalAnalysis
    from .textbook import Textbook

# These import scikit-learn, which takes a second, and which applying rules does not need.
_LAZY_MODULES = {
    "GabilClassifier": ".classifier",
    "ScorecardClassifier": ".scorecard",
    "ScorecardRegressor": ".regressor",
    "ScorecardSurvivalAnalysis": ".survival",
    "Stability": "evolvent.estimators.evaluation.stability",
    "Textbook": ".textbook",
    "batch_incremental": ".incremental",
    "cross_validate": "evolvent.estimators.evaluation.cross_validation",
    "measure_stability": "evolvent.estimators.evaluation.stability",
}

__all__ = [
    "AddAlternative",
    "AlignedCrossover",
    "DropCondition",
    "Encoding",
    "Evaluation",
    "GabilClassifier",
    "Hypothesis",
    "PointMutation",
    "Rule",
    "RuleSet",
    "RuleSets",
    "RuleTextError",
    "Scorecard",
    "ScorecardClassifier",
    "ScorecardRegressor",
    "ScorecardSurvivalAnalysis",
    "Stability",
    "Textbook",
    "aligned_cuts",
    "batch_incremental",
    "compute_psi",
    "cross",
    "cross_validate",
    "evaluate",
    "measure_stability",
    "parse_rules",
    "plot_calibration",
    "plot_front",
    "plot_gain",
    "plot_roc",
    "plot_survival",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
