"""Koza's Boolean benchmarks for genetic programming. Each word holds 64 fitness cases."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolvent import ga, gp
from evolvent.ga.support.checks import check_count

from .programs import ProgramProblem

Word = np.uint64
Words = NDArray[Word]
MAX_INPUTS = 20


def AND(a: Word, b: Word) -> Word:
    """Return the bitwise AND of `a` and `b`."""
    return a & b


def OR(a: Word, b: Word) -> Word:
    """Return the bitwise OR of `a` and `b`."""
    return a | b


def NOT(a: Word) -> Word:
    """Return the bitwise complement of `a`."""
    return ~a


def NAND(a: Word, b: Word) -> Word:
    """Return the bitwise NAND of `a` and `b`."""
    return ~(a & b)


def NOR(a: Word, b: Word) -> Word:
    """Return the bitwise NOR of `a` and `b`."""
    return ~(a | b)


def IF(condition: Word, then: Word, otherwise: Word) -> Word:
    """Return the bits of `then` where `condition` is set, and those of `otherwise` elsewhere."""
    return (condition & then) | (~condition & otherwise)


def _compute_error_bits(
    program: gp.Program, inputs: Words, targets: Words, case_mask: Word
) -> Words:
    error_bits: Words = (program.over(inputs) ^ targets) & case_mask
    return error_bits


def _count_errors(program: gp.Program, inputs: Words, targets: Words, case_mask: Word) -> int:
    count = 0
    for word in _compute_error_bits(program, inputs, targets, case_mask):
        while word:  # This compiles to a population-count instruction.
            word &= word - np.uint64(1)
            count += 1
    return count


_compute_error_bits_compiled = gp.compiled(_compute_error_bits, cache=True)
_count_errors_compiled = gp.compiled(_count_errors, cache=True)


class TruthTable(ProgramProblem):
    """Find a program that equals a Boolean function. The error counts the misclassified cases.

    Input i is bit i of a case's index. Programs also run on NumPy's ``bool`` arrays.
    """

    def __init__(
        self, space: gp.Trees, function: Callable[[NDArray[np.bool_]], NDArray[np.bool_]]
    ) -> None:
        input_count = len(space.builder.grammar.inputs)
        self.space = space
        self.cases = 2**input_count
        bit_indices = np.arange(input_count)[:, None]
        table = ((np.arange(self.cases) >> bit_indices) & 1) > 0
        inputs = _pack_bits(table).T
        targets = _pack_bits(function(table)[None])[0]
        case_mask = Word(2 ** min(self.cases, 64) - 1)
        self._table = (inputs, targets, case_mask)

    def error(self, programs: gp.Program | gp.Programs) -> Any:
        return _count_errors_compiled(programs, *self._table)

    def errors(self, programs: gp.Program | gp.Programs) -> Any:
        error_bits = _compute_error_bits_compiled(programs, *self._table).view(np.uint8)
        return np.unpackbits(error_bits, axis=-1, count=self.cases, bitorder="little")


class Multiplexer(TruthTable):
    """Evolve a multiplexer: the data bit D*k* at the address A0, A1, ..., with A0 the lowest bit.

    Parameters
    ----------
    address_bits : int
        From 1 to 4. Koza's 11-multiplexer has 3, and 2,048 cases.

    Examples
    --------
    >>> problem = Multiplexer(1)
    >>> int(problem.error(problem.space.parse("(IF A0 D1 D0)")))
    0
    """

    settings = ga.Options(population=4000)

    def __init__(self, address_bits: int = 3) -> None:
        check_count(1, address_bits=address_bits)
        if address_bits > 4:
            raise ValueError(f"address_bits must be at most 4, not {address_bits}.")
        names = [f"A{i}" for i in range(address_bits)] + [f"D{i}" for i in range(2**address_bits)]

        def select_data_bits(table: NDArray[np.bool_]) -> NDArray[np.bool_]:
            case = np.arange(table.shape[1])
            return np.asarray(table[address_bits + case % 2**address_bits, case])

        super().__init__(gp.Trees([AND, OR, NOT, IF, *names], max_size=300), select_data_bits)


class EvenParity(TruthTable):
    """Evolve the even-parity function: whether an even number of the inputs D*k* are true.

    Parameters
    ----------
    bits : int
        From 2 to 20.
    adfs : sequence of int
        The arity of each automatically defined function, ADF0, ADF1 and so on.

    Examples
    --------
    >>> problem = EvenParity(2)
    >>> int(problem.error(problem.space.parse("(OR (AND D0 D1) (NOR D0 D1))")))
    0
    """

    settings = ga.Options(population=4000)

    def __init__(self, bits: int = 5, adfs: Sequence[int] = ()) -> None:
        check_count(2, bits=bits)
        if bits > MAX_INPUTS:
            raise ValueError(f"bits must be at most {MAX_INPUTS}, not {bits}.")
        names = [f"D{i}" for i in range(bits)]
        definitions = [gp.ADF(f"ADF{i}", arity) for i, arity in enumerate(adfs)]
        space = gp.Trees([AND, OR, NAND, NOR, *names, *definitions], max_size=500)
        super().__init__(space, lambda table: ~np.logical_xor.reduce(table))


def _pack_bits(rows: NDArray[np.bool_]) -> Words:
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 64)))
    return np.packbits(padded, axis=1, bitorder="little").view(Word)
