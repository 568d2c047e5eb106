"""Start states: the initial stacks that a program is run from.

A start state is a row of blocks from the bottom up, padded with zeros. Here a block is identified
by its height in the goal stack, counted from 1.
"""

import functools
import math
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Indices

type StartStates = NDArray[np.uint8]
"""An array of shape (start_count, block_count)."""

FITNESS_CASE_COUNT = 166
MAX_EXHAUSTIVE_STARTS = 1_000_000
VERIFICATION_SAMPLE_SIZE = 200_000


def count_starts(word: str) -> int:
    """Return the number of distinct stacks of some or all of the letters of `word`."""
    counts_by_height = Counter({0: 1})
    for multiplicity in Counter(word).values():
        previous_counts = counts_by_height
        counts_by_height = Counter()
        for height, count in previous_counts.items():
            for added in range(multiplicity + 1):
                counts_by_height[height + added] += count * math.comb(height + added, added)
    return counts_by_height.total()


def generate_fitness_cases(word: str) -> StartStates:
    """Return Koza's fitness cases for `word`: stacks with no, one and several wrong blocks."""
    if count_starts(word) <= FITNESS_CASE_COUNT:
        return get_verification_starts(word)
    block_count = len(word)
    rng = np.random.default_rng(0)
    heights = np.arange(block_count + 1)
    all_correct = _draw_stacks(block_count, heights, heights, rng)
    one_wrong = _draw_stacks(block_count, heights[:-2], heights[:-2] + 1, rng)
    correct_counts = rng.integers(block_count - 1, size=100 * FITNESS_CASE_COUNT)
    heights = rng.integers(correct_counts + 2, block_count + 1)
    several_wrong = _draw_stacks(block_count, correct_counts, heights, rng)
    candidates = np.concatenate([all_correct, one_wrong, several_wrong])
    return _deduplicate_starts(candidates, word)[:FITNESS_CASE_COUNT]


@functools.lru_cache(maxsize=2)
def get_verification_starts(word: str) -> StartStates:
    """Return every start state of `word` by height, or a fixed sample if there are too many."""
    is_exhaustive = count_starts(word) <= MAX_EXHAUSTIVE_STARTS
    return _enumerate_starts(word) if is_exhaustive else _sample_starts(word)


def count_optimal_moves(starts: StartStates) -> Indices:
    """Return the minimum number of moves that solves each of `starts`.

    That is one to remove each wrong block, and one to push each block that is not yet correct.
    """
    move_counts = np.full(len(starts), starts.shape[1], np.int8)
    is_correct = np.ones(len(starts), np.bool_)
    for height, blocks in enumerate(starts.T, 1):
        is_correct &= blocks == height
        move_counts += (blocks > 0) - 2 * is_correct.view(np.int8)
    return move_counts.astype(np.int64)


def format_stack(start: NDArray[np.uint8], word: str) -> str:
    """Return the letters of one `start` state of `word`, from the top down."""
    return "".join(word[-int(block)] for block in start[::-1] if block)


def parse_stacks(stacks: list[str], word: str) -> StartStates:
    """Return the start states for `stacks`, each a string of letters of `word`, top first."""
    starts = np.zeros((len(stacks), len(word)), np.uint8)
    for start, stack in zip(starts, stacks, strict=True):
        if not isinstance(stack, str):
            raise ValueError(f"A stack must be a string, such as {word[-2:]!r}, not {stack!r}.")
        letters = stack.upper()
        for letter in Counter(letters) - Counter(word):
            if letter not in word:
                raise ValueError(f"The stack {stack!r:.60} has {letter!r}, which is not in {word}.")
            raise ValueError(
                f"The stack {stack!r:.60} repeats {letter} too often: {word} has only "
                f"{word.count(letter)}."
            )
        start[: len(letters)] = [len(word) - word.index(letter) for letter in reversed(letters)]
    return _normalize_repeated_letters(starts, word)


def _normalize_repeated_letters(starts: StartStates, word: str) -> StartStates:
    """Renumber, in place, the blocks that share a letter, so that only the letters matter.

    The correct blocks come first, then those on the table, then the rest from the top down. The
    block that is needed next is thus the most accessible of those with its letter.
    """
    if len(set(word)) == len(word):
        return starts
    code_points = np.array([0, *map(ord, word[::-1])], np.int32)
    blocks = np.arange(len(word) + 1)
    stack_letters = code_points[starts]
    is_correct = np.logical_and.accumulate(stack_letters == code_points[1:], axis=1)
    np.copyto(starts, blocks[1:], casting="unsafe", where=is_correct)
    for letter in set(code_points[1:]):
        is_wrong = (stack_letters == letter) & ~is_correct
        occurrences = is_wrong.cumsum(1, np.int8)[is_wrong]
        starts[is_wrong] = blocks[code_points == letter][-occurrences]
    return starts


def _enumerate_starts(word: str) -> StartStates:
    # The lowest block with each letter represents all blocks with that letter.
    representatives = [word[::-1].index(letter) for letter in word]
    starts_by_height = [np.zeros((1, len(word)), np.uint8)]
    unused_counts = np.bincount(representatives)[None].astype(np.uint8)
    for level in range(len(word)):
        parents, blocks = np.nonzero(unused_counts)
        extended = starts_by_height[-1].take(parents, axis=0)
        extended[:, level] = blocks + 1
        starts_by_height.append(extended)
        unused_counts = unused_counts.take(parents, axis=0)
        unused_counts[np.arange(len(blocks)), blocks] -= 1
    return _normalize_repeated_letters(np.concatenate(starts_by_height), word)


def _sample_starts(word: str) -> StartStates:
    """Stratify by height and correct count, since a uniform sample is tall and all wrong."""
    block_count = len(word)
    size = VERIFICATION_SAMPLE_SIZE
    rng = np.random.default_rng(1)
    correct_counts, heights = np.sort(rng.integers(block_count + 1, size=(2, 2 * size)), axis=0)
    all_wrong = _draw_stacks(block_count, np.zeros(size, np.int64), np.full(size, block_count), rng)
    stratified = _draw_stacks(block_count, correct_counts, heights, rng)
    candidates = np.concatenate([generate_fitness_cases(word), stratified, all_wrong])
    return _deduplicate_starts(candidates, word)[:size]


def _draw_stacks(
    block_count: int, correct_counts: Indices, heights: Indices, rng: np.random.Generator
) -> StartStates:
    """Return random stacks of these `heights`, with exactly `correct_counts` correct blocks."""
    levels = np.arange(block_count, dtype=np.float32)
    sort_keys = rng.random((len(correct_counts), block_count), np.float32)
    sort_keys = np.where(levels < correct_counts[:, None], levels - block_count, sort_keys)
    starts = (sort_keys.argsort(axis=1, kind="stable") + 1).astype(np.uint8)
    # Where the next block is correct by chance, swap it with a higher one.
    rows = np.flatnonzero(correct_counts < block_count - 1)
    rows = rows[starts[rows, correct_counts[rows]] == correct_counts[rows] + 1]
    level = correct_counts[rows]
    other = rng.integers(level + 1, block_count)
    starts[rows, level], starts[rows, other] = starts[rows, other], starts[rows, level]
    starts[levels >= heights[:, None]] = 0
    return starts


def _deduplicate_starts(starts: StartStates, word: str) -> StartStates:
    keys = _normalize_repeated_letters(starts, word).view(f"S{starts.shape[1]}").ravel()
    first_indices = np.unique(keys, return_index=True)[1]
    return starts[np.sort(first_indices)]
