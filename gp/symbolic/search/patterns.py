"""The patterns by which `Insertion` replaces a subtree, with their relative frequencies.

A pattern is in prefix notation, and its uppercase tokens are placeholders:

OLD   the subtree that is replaced
PART  a random descendant of it
L, R  its first child, and its last
NEW   a random variable, or a small subtree of this tree or of another
X, C  a random variable, and a random constant
Q     an observed value of the preceding variable
F, G  a random unary function, and one of higher arity
H     min or max

Many patterns start close to the subtree's value, so that optimizing constants can only improve it.
"""

import math
from collections.abc import Mapping
from functools import lru_cache
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from evolvent.ga.genomes import Floats, Ragged

from ...grammar import NODE
from ...primitives import Primitive, parse_finite_number
from ...structure import Nodes
from ..formula.symbols import CONSTANT_OP
from .hyperparameters import HYPERPARAMETERS

# The placeholders that are filled in for each tree have negative opcodes.
OLD_SUBTREE, DESCENDANT, NEW_SUBTREE, FIRST_CHILD, LAST_CHILD = range(-8, -3)
RANDOM_VARIABLE, RANDOM_CONSTANT, OBSERVED_VALUE = range(-3, 0)
_PLACEHOLDER_OPCODES = {
    "OLD": OLD_SUBTREE,
    "PART": DESCENDANT,
    "NEW": NEW_SUBTREE,
    "L": FIRST_CHILD,
    "R": LAST_CHILD,
    "X": RANDOM_VARIABLE,
    "C": RANDOM_CONSTANT,
    "Q": OBSERVED_VALUE,
}

SUBTREE_PATTERNS = {
    "mul OLD NEW": 3,
    "div OLD NEW": 2,
    "add OLD NEW": 1,
    "sub OLD NEW": 1,
    "G OLD NEW": 1,
    "G NEW OLD": 1,
    "add OLD mul 0.1 NEW": 2,
    "mul C OLD": 1,
    "add OLD C": 1,
    "pow OLD 1.1": 1,
    "F OLD": 3,
    "F mul C OLD": 2,
    "F add C mul C OLD": 1,
    "div 1 add C OLD": 1,
    "mul OLD add 1 mul 0.1 NEW": 1,
    "div OLD add 1 mul 0.1 NEW": 2,
    "mul OLD F NEW": 2,
    "div OLD F NEW": 1,
    "mul OLD F mul C NEW": 2,
    "mul OLD pow NEW 0.1": 1,
    "mul OLD exp mul 0.1 NEW": 1,
    "pow OLD add 1 mul 0.1 NEW": 0.7,
    "NEW": 2,
    "X": 2,
    "C": 1,
    "PART": 5,
    "F L": 1,
    "G L R": 1.5,
    "F PART": 3,
    "mul OLD H X Q": 0.5,
    "H X Q": 1,
    "H OLD C": 0.5,
}
ROOT_PATTERNS = {
    "add OLD NEW": 3,
    "add OLD mul NEW X": 3,
    "add OLD div NEW X": 1,
    "add OLD F NEW": 2,
    "add OLD G NEW NEW": 2,
    "add OLD F mul C NEW": 2,
    "add OLD F add C mul C NEW": 1,
    "add OLD F G X X": 1,
    "add OLD mul NEW F X": 1,
    "mul OLD add 1 mul 0.1 NEW": 1,
    "div OLD add 1 mul 0.1 NEW": 1,
    "add OLD H X Q": 3,
    "add OLD mul NEW H X Q": 1,
    "add OLD square sub X Q": 1,
    "add OLD mul NEW sub X Q": 1,
}
FUNCTION_WEIGHTS = dict.fromkeys(["min", "max", "tanh", "tan", "asin", "acos", "atan"], 0.2)
"""The relative frequency of a function in F and G. The default is 1."""

type Token = str | Primitive
"""A placeholder, the text of a constant, or a function."""


class PatternTable(NamedTuple):
    """The patterns with concrete functions.

    Attributes
    ----------
    patterns : Ragged
        The subtree patterns, and then the root patterns.
    cumulative_probabilities : ndarray of shape (n_patterns,)
    subtree_pattern_count : int
    """

    patterns: Ragged
    cumulative_probabilities: Floats
    subtree_pattern_count: int


@lru_cache(maxsize=32)
def expand_patterns(primitives: tuple[Primitive, ...]) -> PatternTable:
    """Return every pattern that `primitives` allow, with each choice of F, G and H."""
    subtree_patterns, subtree_weights = _expand_table(SUBTREE_PATTERNS, primitives)
    root_patterns, root_weights = _expand_table(ROOT_PATTERNS, primitives)
    root_rate = HYPERPARAMETERS.root_insertion_rate
    probabilities = np.concatenate(
        [
            (1 - root_rate) * np.array(subtree_weights) / sum(subtree_weights),
            root_rate * np.array(root_weights) / sum(root_weights),
        ]
    )
    patterns = Ragged.from_arrays(subtree_patterns + root_patterns)
    cumulative = np.cumsum(probabilities)
    return PatternTable(patterns, cumulative / cumulative[-1], len(subtree_patterns))


def _expand_table(
    table: Mapping[str, float], primitives: tuple[Primitive, ...]
) -> tuple[list[Nodes], list[float]]:
    """Return the variants of each pattern in `table`, which divide its weight among them."""
    opcodes = {primitive.name: op for op, primitive in enumerate(primitives, CONSTANT_OP + 1)}

    def encode_token(token: Token) -> tuple[int, int, float]:
        if isinstance(token, Primitive):
            return opcodes[token.name], 0, 0
        return _PLACEHOLDER_OPCODES.get(token, CONSTANT_OP), 0, parse_finite_number(token) or 0

    patterns = []
    weights = []
    for text, weight in table.items():
        expansions = [_expand_token(token, primitives) for token in text.split()]
        variants = [list(chain(*choice)) for choice in product(*expansions)]
        frequencies = list(map(_compute_frequency, variants))
        for tokens, frequency in zip(variants, frequencies, strict=True):
            patterns.append(np.array(list(map(encode_token, tokens)), NODE))
            weights.append(weight * frequency / sum(frequencies))
    return patterns, weights


def _expand_token(token: str, primitives: tuple[Primitive, ...]) -> list[list[Token]]:
    """Return the token sequences that `token` can become: none for an unavailable function."""
    if token == "F":
        return [[primitive] for primitive in primitives if len(primitive.takes) == 1]
    if token == "G":
        # A pattern supplies two arguments. Any others are random variables.
        return [
            [primitive, *["X"] * (len(primitive.takes) - 2)]
            for primitive in primitives
            if len(primitive.takes) > 1
        ]
    if token == "H":
        return _expand_token("min", primitives) + _expand_token("max", primitives)
    if token.islower():
        return [[primitive] for primitive in primitives if primitive.name == token]
    return [[token]]


def _compute_frequency(tokens: list[Token]) -> float:
    return math.prod(
        FUNCTION_WEIGHTS.get(token.name, 1) for token in tokens if isinstance(token, Primitive)
    )
