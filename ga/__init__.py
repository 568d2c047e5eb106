"""Genetic algorithms: one evolution loop, and its search spaces and operators."""

from .checkpoint.errors import CheckpointMismatchError, CheckpointWarning
from .checkpoint.saving import Checkpoint
from .crossover.arithmetic import (
    SimpleArithmeticCrossover,
    SimulatedBinaryCrossover,
    SingleArithmeticCrossover,
    WholeArithmeticCrossover,
)
from .crossover.differential import DifferentialCrossover
from .crossover.edge import EdgeCrossover
from .crossover.mask import (
    DiscreteCrossover,
    NPointCrossover,
    OnePointCrossover,
    TwoPointCrossover,
    UniformCrossover,
)
from .crossover.multi_parent import CenterOfMassCrossover, DiagonalCrossover, VotingCrossover
from .crossover.permutation import CycleCrossover, OrderCrossover, PartiallyMappedCrossover
from .custom import PerGenome, Vectorized
from .genomes import Ragged
from .learning import Baldwinian, Lamarckian
from .models.annealing import Annealing
from .models.cma import CMA
from .models.mixing import LinkageTree
from .models.surrogate import Surrogate
from .mutation.discrete import BitFlip, Creep, OneBitFlip, RandomReset
from .mutation.one_of import OneOf
from .mutation.permutation import Insert, Inversion, Scramble, Swap
from .mutation.real import Gaussian, MultiscaleMutation, PolynomialMutation, UniformMutation
from .operators import Crossover, Exactly, Mutation
from .optimize import gomea, maximize, minimize
from .options import Options
from .parallel.grid import Grid
from .parallel.islands import Islands
from .plots import plot_diversity, plot_fitness, plot_front, plot_linkage, plot_schemata
from .result import Interrupted, Result
from .running.noise import NoisyFitnessWarning
from .search import Search
from .selection.lexicase import EpsilonLexicase, Lexicase
from .selection.mating import RestrictedMating
from .selection.parents import Roulette, StochasticUniversal, Tournament
from .selection.ranking import ExponentialRanking, LinearRanking
from .selection.scaling import Sharing, SigmaScaling, Windowing
from .selection.survival import (
    Generational,
    ReplaceOldest,
    ReplaceParent,
    ReplaceRandom,
    ReplaceWorst,
    Truncation,
)
from .space import Space
from .spaces.binary import Binary, Gray
from .spaces.bits import Bits
from .spaces.integers import Categories, Integers
from .spaces.mixed import Mixed
from .spaces.permutations import Permutations
from .spaces.reals import Reals
from .textbook import by_hand
from .textbook.classics import mitchell_ga, simple_ga
from .textbook.schemata import Schema, SchemaTracker

__all__ = [
    "CMA",
    "Annealing",
    "Baldwinian",
    "Binary",
    "BitFlip",
    "Bits",
    "Categories",
    "CenterOfMassCrossover",
    "Checkpoint",
    "CheckpointMismatchError",
    "CheckpointWarning",
    "Creep",
    "Crossover",
    "CycleCrossover",
    "DiagonalCrossover",
    "DifferentialCrossover",
    "DiscreteCrossover",
    "EdgeCrossover",
    "EpsilonLexicase",
    "Exactly",
    "ExponentialRanking",
    "Gaussian",
    "Generational",
    "Gray",
    "Grid",
    "Insert",
    "Integers",
    "Interrupted",
    "Inversion",
    "Islands",
    "Lamarckian",
    "Lexicase",
    "LinearRanking",
    "LinkageTree",
    "Mixed",
    "MultiscaleMutation",
    "Mutation",
    "NPointCrossover",
    "NoisyFitnessWarning",
    "OneBitFlip",
    "OneOf",
    "OnePointCrossover",
    "Options",
    "OrderCrossover",
    "PartiallyMappedCrossover",
    "PerGenome",
    "Permutations",
    "PolynomialMutation",
    "Ragged",
    "RandomReset",
    "Reals",
    "ReplaceOldest",
    "ReplaceParent",
    "ReplaceRandom",
    "ReplaceWorst",
    "RestrictedMating",
    "Result",
    "Roulette",
    "Schema",
    "SchemaTracker",
    "Scramble",
    "Search",
    "Sharing",
    "SigmaScaling",
    "SimpleArithmeticCrossover",
    "SimulatedBinaryCrossover",
    "SingleArithmeticCrossover",
    "Space",
    "StochasticUniversal",
    "Surrogate",
    "Swap",
    "Tournament",
    "Truncation",
    "TwoPointCrossover",
    "UniformCrossover",
    "UniformMutation",
    "Vectorized",
    "VotingCrossover",
    "WholeArithmeticCrossover",
    "Windowing",
    "by_hand",
    "gomea",
    "maximize",
    "minimize",
    "mitchell_ga",
    "plot_diversity",
    "plot_fitness",
    "plot_front",
    "plot_linkage",
    "plot_schemata",
    "simple_ga",
]
