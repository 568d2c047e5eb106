"""The standard library of primitives. Each is a generic function of one Python expression.

That expression is the primitive's only definition. The interpreter calls it, `writer` inlines it
in the exported source, and `lowering` translates it for the compiler. Nothing is protected: where
Python raises an exception, the program fails that example.
"""

from . import arithmetic, higher_order, sequences, strings
from .registry import LIBRARY, list_instances

__all__ = ["LIBRARY", "arithmetic", "higher_order", "list_instances", "sequences", "strings"]
