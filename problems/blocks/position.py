"""The state of the world at one step of a run."""

from typing import NamedTuple


class Position(NamedTuple):
    """The blocks, and the values of the sensors.

    Attributes
    ----------
    stack, table : str
        The letters in each. The stack is listed from the top down.
    correct : int
        The number of correct blocks at the bottom of the stack.
    cs, tb, nn : str or None
        The letter that each sensor returns, or None for F.
    node : int or None
        The index, in prefix order, of the program's node that made the last move.
    """

    stack: str
    table: str
    correct: int
    cs: str | None
    tb: str | None
    nn: str | None
    node: int | None
