"""Trace one run of a program, move by move."""

import os
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

from evolvent import gp

from .animation import save_animation
from .position import Position
from .primitives import (
    CS,
    FIRST_BLOCK,
    NN,
    TB,
    WORLD_DTYPE,
    F,
    compute_max_steps,
    create_world,
    run_cases,
)
from .start_states import StartStates


@dataclass(frozen=True)
class Trace:
    """One run of a program.

    Attributes
    ----------
    word : str
    positions : tuple of Position
        The start state, and the state after each move.
    program : evolvent.gp.Program
    limits : tuple of int
        The indices of the positions at which a limit ended a loop, and not the loop's own test.
    aborted : bool
        Whether the step limit stopped the whole program, in a loop that omits ``take_turn``.
    """

    word: str
    positions: tuple[Position, ...]
    program: gp.Program = field(repr=False)
    limits: tuple[int, ...] = ()
    aborted: bool = False

    @property
    def solved(self) -> bool:
        """Whether the final stack spells the word, and the program ran to its end."""
        return self.positions[-1].stack == self.word and not self.aborted

    @property
    def moves(self) -> list[str]:
        """A description of each move, such as "L to stack"."""
        return [
            f"{after.stack[0]} to stack"
            if len(after.stack) > len(before.stack)
            else f"{before.stack[0]} to table"
            for before, after in pairwise(self.positions)
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write to `path` a GIF of the blocks, the sensors, and the node that makes each move."""
        captions = ["Start", *(f"Move {i}: {move}" for i, move in enumerate(self.moves, 1))]
        captions[-1] += ". Solved" if self.solved else ". Not solved"
        for index in self.limits:
            captions[index] += ". Loop limit"
        save_animation(path, self.word, self.program, self.positions, captions)


class _RecordingWorld:
    """A world of plain Python values that records its position whenever `move_count` is set."""

    height: int
    correct_count: int
    stack: list[int]
    step_count: int
    active_node: int | None = None

    def __init__(self, word: str, max_steps: int) -> None:
        record = create_world(word, skips_cycles=False)
        vars(self).update({name: record[name].tolist() for name in WORLD_DTYPE.names or ()})
        self.max_steps = max_steps
        self.letter_by_block = {F: None} | dict(enumerate(word[::-1], FIRST_BLOCK))
        self.word = word
        self.positions: list[Position] = []
        self.limits: set[int] = set()

    def set_active_node(self, node: int) -> None:
        self.active_node = node

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "move_count":
            self.positions.append(self._get_position())
        elif name == "reached_limit" and value:
            self.limits.add(len(self.positions) - 1)

    def _get_position(self) -> Position:
        blocks = self.stack[self.height : 0 : -1]
        stack = "".join(str(self.letter_by_block[block]) for block in blocks)
        table = "".join(sorted((Counter(self.word) - Counter(stack)).elements()))
        snapshot = SimpleNamespace(vars(self), step_count=0)  # These reads must not count as steps.
        cs, tb, nn = (self.letter_by_block[sensor(snapshot)] for sensor in (CS, TB, NN))
        return Position(stack, table, self.correct_count, cs, tb, nn, self.active_node)


@dataclass(frozen=True)
class _TracedProgram:
    """A program for `run_cases` that reports its active node to the world."""

    program: gp.Program

    def __call__(self, world: _RecordingWorld) -> Any:
        return self.program.trace(world.set_active_node, world)

    def attempt(self, default: int, world: _RecordingWorld) -> None:
        try:
            self(world)
        except gp.StepLimitError:
            world.step_count = world.max_steps + 1
        except RuntimeError:
            if world.step_count <= world.max_steps:
                raise


def trace_program(program: gp.Program, start: StartStates, word: str) -> Trace:
    """Return the trace of `program` from `start`, which has the shape (1, len(`word`)).

    The primitives run uncompiled, and no loop cycle is skipped.
    """
    world = _RecordingWorld(word, compute_max_steps(len(program)))
    run_cases(_TracedProgram(program), world, start)
    is_aborted = world.step_count > world.max_steps
    return Trace(word, tuple(world.positions), program, tuple(sorted(world.limits)), is_aborted)
