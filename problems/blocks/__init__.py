"""Koza's blocks world: evolve a program that stacks lettered blocks to spell a word.

The primitives are exported so that custom primitives can call them.
"""

from .evolution import Evolution
from .position import Position
from .primitives import CS, DU, EQ, MS, MT, NN, NOT, TB, F, T, take_turn
from .scores import Proof, Score
from .trace import Trace
from .world import BlocksWorld

__all__ = ["BlocksWorld", "Evolution", "Position", "Proof", "Score", "Trace"]
__all__ += ["CS", "DU", "EQ", "MS", "MT", "NN", "NOT", "TB", "F", "T", "take_turn"]
