"""Benchmark problems for the algorithms."""

from .ant import Ant
from .baldwin import hinton_nowlan
from .bit_strings import one_max, trap, x_squared
from .blocks import BlocksWorld
from .boolean import EvenParity, Multiplexer
from .continuous import ackley, five_peaks, rastrigin
from .knapsack import Knapsack
from .quartic import Quartic
from .queens import queen_attacks
from .tsp import TSP

__all__ = [
    "TSP",
    "Ant",
    "BlocksWorld",
    "EvenParity",
    "Knapsack",
    "Multiplexer",
    "Quartic",
    "ackley",
    "five_peaks",
    "hinton_nowlan",
    "one_max",
    "queen_attacks",
    "rastrigin",
    "trap",
    "x_squared",
]
