"""The blocks world for one word."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Unpack

from evolvent import ga, gp
from evolvent.gp.primitives import Primitive

from .evolution import Evolution
from .primitives import MAX_BLOCKS, MAX_CUSTOM_STEPS, PRIMITIVES
from .scores import FitnessCases, Proof, Score, verify_program
from .search import StackingSearch
from .start_states import format_stack, generate_fitness_cases, parse_stacks
from .trace import Trace, trace_program


class BlocksWorld:
    """Koza's block-stacking problem, as in section 9.5.2 of Mitchell's *Machine Learning*.

    There is one stack, and a table. A program must make the stack spell `word` from the top down.
    Methods take a program or its text.

    Parameters
    ----------
    word : str
        Up to 26 letters, which may repeat. It is converted to upper case.
    primitives : sequence of functions, optional
        Replaces Koza's eight. Each takes and returns blocks or Booleans, and is compiled as by
        `evolvent.gp.compiled`. One whose first parameter is ``world`` can pass that to Koza's
        primitives, to read the sensors and to move blocks.
    cases : iterable of str, optional
        The fitness cases: initial stacks, each from the top down. By default, Koza's 166.

    Attributes
    ----------
    space : evolvent.gp.Trees
        The search space of `evolve`.

    Examples
    --------
    >>> world = BlocksWorld("UNIVERSAL")
    >>> world.score("(DU (MS NN) (NOT NN))").solved
    10
    >>> world.run("(DU (MS NN) (NOT NN))", "IVERSAL").moves
    ['N to stack', 'U to stack']
    >>> from evolvent.problems.blocks import CS, MT
    >>> def POP(world):
    ...     return MT(world, CS(world))
    >>> primitives = [*world.space.primitives, POP]
    >>> custom_world = BlocksWorld("BANANA", primitives=primitives, cases=["", "BA"])
    >>> custom_world.run("(EQ POP (MS NN))", "BA").moves
    ['B to table', 'N to stack']
    """

    space = gp.Trees(PRIMITIVES, max_size=60, initial_depth=(2, 5))

    def __init__(
        self,
        word: str = "UNIVERSAL",
        *,
        primitives: Sequence[Any] | None = None,
        cases: Iterable[str] | None = None,
    ) -> None:
        self.word = _validate_word(word)
        if cases is None:
            self._cases = FitnessCases(self.word, generate_fitness_cases(self.word))
        else:
            self._cases = self._parse_cases(cases)
            if not self._cases:
                raise ValueError('cases must contain at least one stack. The empty stack is "".')
        if primitives is not None and tuple(primitives) != PRIMITIVES:
            symbols = tuple(map(_to_int_primitive, primitives))
            self.space = replace(self.space, primitives=symbols, max_steps=MAX_CUSTOM_STEPS)
            inputs = self.space.builder.grammar.inputs
            if inputs != ["world"]:
                raise ValueError(
                    "primitives must be functions, and one must have the first parameter 'world', "
                    f"but the programs' inputs would be {inputs}."
                )

    @property
    def cases(self) -> list[str]:
        """The initial stacks, each from the top down. By default 166, or all if there are fewer."""
        return [format_stack(start, self.word) for start in self._cases.starts]

    def __repr__(self) -> str:
        return f"BlocksWorld({self.word!r})"

    def parse(self, text: str) -> gp.Program:
        """Return the program for `text`, ignoring case. It can have 5,000 nodes and depth 100."""
        names = [symbol.name for symbol in self.space.builder.grammar.symbols]
        names_by_lower_case = {name.lower(): name for name in names}

        def normalize_case(match: re.Match[str]) -> str:
            token = match[0]
            return token if token in names else names_by_lower_case.get(token.lower(), token)

        return self._parsing_space.parse(re.sub(r"[^\s()]+", normalize_case, text))

    def score(self, program: gp.Program | str, cases: Iterable[str] | None = None) -> Score:
        """Return the `Score` of `program` on the stacks `cases`, by default the world's."""
        fitness_cases = self._cases if cases is None else self._parse_cases(cases)
        return fitness_cases.score_program(self._to_program(program))

    def fitness(self, programs: gp.Program | gp.Programs | str) -> Any:
        """Return the number of cases that each of `programs` solves, for a custom search."""
        return self._compute_solved_mask(programs).sum(axis=-1)

    def errors(self, programs: gp.Program | gp.Programs | str) -> Any:
        """Return 1 for each case that each of `programs` fails, or else 0, for lexicase selection.

        The shape is (program_count, case_count), or (case_count,) for a single program.
        """
        return 1 - self._compute_solved_mask(programs)

    def verify(self, program: gp.Program | str) -> Proof:
        """Return the `Proof` of `program` on every start state.

        If there are over a million, a fixed sample of 200,000 is used.
        """
        return verify_program(self._to_program(program), self.word)

    def run(self, program: gp.Program | str, stack: str = "") -> Trace:
        """Return the `Trace` of `program` from the initial `stack`, listed from the top down."""
        return trace_program(self._to_program(program), parse_stacks([stack], self.word), self.word)

    def evolve(self, *, koza: bool = False, **options: Unpack[ga.Options]) -> Evolution:
        """Evolve a program that solves every start state, then minimize its moves, then its size.

        Before size, it prefers a program whose loops end by their own tests, and not at a limit.

        Parameters
        ----------
        koza : bool
            Use Koza's settings instead: 300 programs, fitness-proportionate selection, 90%
            crossover and 10% reproduction, until one solves all the cases or for 50 generations.
        **options
            Those of `evolvent.ga.maximize`. By default there are 500 programs and at most 1,000
            generations. ``generations``, ``evaluations`` and ``seconds`` count over all rounds,
            and a ``callback`` receives the `Evolution` so far. With an explicit ``patience``, a
            search that stagnates ends instead of restarting.

        Returns
        -------
        Evolution

        Raises
        ------
        evolvent.ga.Interrupted
            On Ctrl-C. Its ``result`` is the `Evolution` so far.
        """
        search_options: dict[str, Any] = dict(options)
        initial = search_options.get("initial")
        if isinstance(initial, Iterable) and not isinstance(initial, str):
            search_options["initial"] = [self._to_program(program) for program in initial]
        return StackingSearch(self._cases, self.space, koza, search_options).run()

    @cached_property
    def _parsing_space(self) -> gp.Trees:
        return replace(self.space, max_depth=100, max_size=5000)

    def _to_program(self, program: gp.Program | str) -> gp.Program:
        if isinstance(program, gp.Program) and program.grammar.inputs == ["world"]:
            return program
        return self.parse(str(program))

    def _parse_cases(self, cases: Iterable[str]) -> FitnessCases:
        if isinstance(cases, str):
            raise ValueError(f"cases must be a list of stacks, such as [{cases!r}].")
        return FitnessCases(self.word, parse_stacks(list(cases), self.word))

    def _compute_solved_mask(self, programs: gp.Program | gp.Programs | str) -> Any:
        programs = self.parse(programs) if isinstance(programs, str) else programs
        return self._cases.run_programs(programs)[..., 0]


def _to_int_primitive(entry: Any) -> Any:
    """Type a function's arguments and result as `int`, even if it is annotated with `bool`."""
    if not callable(entry) and not isinstance(entry, Primitive):
        return entry
    primitive = entry if isinstance(entry, Primitive) else gp.primitive(entry)
    return replace(primitive, takes=(int,) * len(primitive.takes), returns=int)


def _validate_word(word: str) -> str:
    if not isinstance(word, str) or not word:
        raise ValueError(f"word must be a string of letters, such as UNIVERSAL, not {word!r}.")
    word = word.upper()
    if len(word) > MAX_BLOCKS:
        raise ValueError(f"word must have at most {MAX_BLOCKS} letters, not {len(word):,}.")
    for character in word:
        if not character.isalpha():
            raise ValueError(f"word must contain only letters, but {word!r} has {character!r}.")
    return word
