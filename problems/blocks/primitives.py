"""The semantics of Koza's eight primitives. The same functions run in Python and compiled.

Values are integers. F is 0 and T is 1, so Python's Booleans work as values. The blocks follow from
`FIRST_BLOCK`, in their goal order from the bottom up. ``stack[0]`` is a sentinel that holds F.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolvent import gp

MAX_BLOCKS = 26
F = 0
T = 1
FIRST_BLOCK = 2
MAX_CUSTOM_STEPS = 20_000
"""The ``max_steps`` of a world with custom primitives, for a loop that calls no sensor or move."""
_RAISED = -1

WORLD_DTYPE = np.dtype(
    [
        ("block_count", np.int64),
        ("max_loop_iterations", np.int64),
        ("max_total_iterations", np.int64),
        ("skips_cycles", np.int64),  # Whether a loop whose state repeats is fast-forwarded.
        ("max_steps", np.int64),
        ("table_mask", np.int64),  # Bit b is set while block b is on the table.
        ("height", np.int64),
        ("correct_count", np.int64),
        ("move_count", np.int64),
        ("iteration_count", np.int64),  # Summed over all loops.
        ("step_count", np.int64),  # Calls of sensors and moves since the last counted iteration.
        ("reached_limit", np.int64),  # Whether a limit ended some loop, and not its own test.
        ("stack", np.int64, MAX_BLOCKS + 1),
        ("letters", np.int64, FIRST_BLOCK + MAX_BLOCKS),  # The code point of each block.
    ]
)

Thunk = Callable[[], int]


def compute_max_steps(node_count: int) -> int:
    """Return a step limit that a program of `node_count` nodes needs only in an uncounted loop."""
    return max(5000, 10 * node_count)


def create_world(word: str, skips_cycles: bool) -> Any:
    """Return a `WORLD_DTYPE` record for `word`. `skips_cycles` needs Koza's primitives only.

    Koza's iteration limits, 25 per loop and 100 in total for nine blocks, scale with longer words.
    """
    max_loop_iterations = max(25, math.ceil(25 * len(word) / 9))
    world = np.zeros(1, WORLD_DTYPE)
    world["block_count"] = len(word)
    world["skips_cycles"] = skips_cycles
    world["max_steps"] = compute_max_steps(1)
    world["max_loop_iterations"] = max_loop_iterations
    world["max_total_iterations"] = 4 * max_loop_iterations
    world["letters"][0, FIRST_BLOCK : FIRST_BLOCK + len(word)] = list(map(ord, word[::-1]))
    return world.view(np.recarray)[0]  # This makes its fields attributes in Python too.


def _count_step(world: Any) -> None:
    """Count a call of a sensor or a move. Raising here stops a loop that omits `take_turn`."""
    world.step_count += 1
    if world.step_count > world.max_steps:
        raise RuntimeError("A loop that does not call take_turn(world) exceeded the step limit.")


def CS(world: Any) -> int:
    """Current stack: return the top block, or F if the stack is empty."""
    _count_step(world)
    top: int = world.stack[world.height]
    return top


def TB(world: Any) -> int:
    """Top correct block: return the highest block with a correct stack up to it, or F."""
    _count_step(world)
    top_correct: int = world.stack[world.correct_count]
    return top_correct


def NN(world: Any) -> int:
    """Next needed: return the block that belongs above `TB`, or F if the goal is complete."""
    _count_step(world)
    next_block: int = FIRST_BLOCK + world.correct_count
    return next_block if world.correct_count < world.block_count else F


def MS(world: Any, x: int) -> int:
    """Move to stack: if `x` is on the table, push it and return T. Otherwise return F."""
    _count_step(world)
    if not (_is_block(world, x) and world.table_mask >> x & 1):
        return F
    if world.correct_count == world.height and world.letters[x] == world.letters[NN(world)]:
        x = NN(world)  # Blocks with the same letter are interchangeable.
        world.correct_count += 1
    world.height += 1
    world.stack[world.height] = x
    world.table_mask ^= 1 << x
    world.move_count += 1
    return T


def MT(world: Any, x: int) -> int:
    """Move to table: if `x` is anywhere in the stack, pop the top block and return T, or else F."""
    _count_step(world)
    if not _is_block(world, x) or world.table_mask >> x & 1:
        return F
    world.table_mask |= 1 << CS(world)
    world.height -= 1
    world.correct_count = min(world.correct_count, world.height)
    world.move_count += 1
    return T


def EQ(x: int, y: int) -> int:
    """Return T if `x` equals `y`, and otherwise F."""
    return T if x == y else F


def NOT(x: int) -> int:
    """Return T if `x` is F, and otherwise F."""
    return T if x == F else F


def take_turn(world: Any) -> bool:
    """Count one loop iteration and return True, or return False if `world` is at its limit.

    All loops share that limit, and the count is reset for each start state.
    """
    if world.iteration_count == world.max_total_iterations:
        world.reached_limit = 1
        return False
    world.iteration_count += 1
    world.step_count = 0
    return True


@gp.lazy
def DU(world: Any, x: Thunk, y: Thunk) -> int:
    """Do until: evaluate `x` until `y` is true, and return T. Return F at an iteration limit."""
    iteration = 0
    while True:
        previous_table_mask = world.table_mask
        previous_correct_count = world.correct_count
        previous_move_count = world.move_count
        previous_iteration_count = world.iteration_count
        if y() != F:
            return T
        if iteration == world.max_loop_iterations:
            world.reached_limit = 1
            return F
        if not take_turn(world):
            return F
        iteration += 1
        x()
        # Koza's primitives can push only NN, so an equal table and correct count imply an equal
        # stack. Every further iteration then repeats this one, until it would exceed a limit.
        if (
            world.skips_cycles
            and world.table_mask == previous_table_mask
            and world.correct_count == previous_correct_count
        ):
            cycle_iterations = world.iteration_count - previous_iteration_count
            cycle_count = min(
                world.max_loop_iterations - iteration,
                (world.max_total_iterations - world.iteration_count) // cycle_iterations,
            )
            iteration += cycle_count
            world.iteration_count += cycle_count * cycle_iterations
            world.move_count += cycle_count * (world.move_count - previous_move_count)


PRIMITIVES = (CS, TB, NN, MS, MT, EQ, NOT, DU)


def run_cases(program: Any, world: Any, starts: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Run `program` in `world` from each of `starts`, of shape (case_count, block_count).

    Returns
    -------
    ndarray of shape (case_count + 1, 3)
        For each case: whether it was solved, the move count, and whether a limit was reached. A run
        that the step limit stops is not solved. The last row holds the column sums, since computing
        them in NumPy would add a fifth to the time.
    """
    results = np.empty((len(starts) + 1, 3), np.int64)
    solved_count = 0
    move_count = 0
    limited_count = 0
    for case in range(len(starts)):
        _reset_world(world, starts, case)
        has_raised = program.attempt(_RAISED, world) == _RAISED
        is_aborted = world.step_count > world.max_steps
        if has_raised and not is_aborted:
            # Run it again, so that a custom primitive's exception reaches the caller.
            _reset_world(world, starts, case)
            is_aborted = program.exceeds_step_limit(world)
        if is_aborted:
            world.reached_limit = 1
        is_solved = world.correct_count == world.block_count and not is_aborted
        results[case, 0] = is_solved
        results[case, 1] = world.move_count
        results[case, 2] = world.reached_limit
        solved_count += is_solved
        move_count += world.move_count
        limited_count += world.reached_limit
    results[-1, 0] = solved_count
    results[-1, 1] = move_count
    results[-1, 2] = limited_count
    return results


def _reset_world(world: Any, starts: NDArray[np.uint8], case: int) -> None:
    table_mask = ((1 << world.block_count) - 1) << FIRST_BLOCK
    height = 0
    correct_count = 0
    for level in range(starts.shape[1]):  # With no early exit, no branch is mispredicted.
        goal_height = int(starts[case, level])
        block = FIRST_BLOCK - 1 + goal_height
        world.stack[level + 1] = block
        table_mask &= ~(1 << block)
        height += goal_height > 0
        correct_count += (correct_count == level) & (goal_height == level + 1)
    world.table_mask = table_mask
    world.height = height
    world.correct_count = correct_count
    world.iteration_count = 0
    world.step_count = 0
    world.reached_limit = 0
    world.move_count = 0  # Last, because a trace records the position on this assignment.


def _is_block(world: Any, x: int) -> bool:
    return bool(FIRST_BLOCK <= x < FIRST_BLOCK + world.block_count)
