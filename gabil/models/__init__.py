"""The two kinds of rule model as users hold them."""

from .rule_set import RuleSet
from .scorecard import Scorecard

__all__ = ["RuleSet", "Scorecard"]
