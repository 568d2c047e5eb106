"""`synthesize`: check the arguments, run the search, and test its result in Python."""

import functools
import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from evolvent import ga

from ..downsampling.rounds import Rounds, check_round_options
from ..primitives import Primitive, primitive
from ..program import Program
from .examples import MAX_EXAMPLE_CELLS, Examples, count_cells, read_examples
from .library import LIBRARY
from .machine.evaluator import MAX_CUSTOM_ARITY
from .result import Synthesis, SynthesizedFunction
from .search import TUNING, Search, SynthesisProgress
from .shortening import Shortener
from .task import Restart, Task
from .values import EMPTY_LIST_TYPE, TYPES, convert_value, infer_type, is_close, to_builtin

DEFAULT_SECONDS = 10.0
MIN_EXAMPLES_FOR_HOLDOUT = 15
HOLDOUT_FRACTION = 0.15
CUSTOM_POPULATION = 500
_MAX_CONSTANT_CELLS = MAX_EXAMPLE_CELLS // 2


def synthesize(
    examples: Iterable[Any] | Examples,
    *,
    constants: Sequence[Any] = (),
    functions: Sequence[Callable[..., Any] | Primitive] = (),
    names: Sequence[str] | None = None,
    tolerance: float = 1e-4,
    **options: Any,
) -> Synthesis:
    """Evolve a short Python function that maps each example's inputs to its output.

    Parameters
    ----------
    examples : iterable of tuple
        Each is ``(inputs, output)``.
        `inputs` is a tuple, and several outputs are a tuple too. A value is an int, a float, a
        bool, a str, or a list of one of those.
    constants : sequence
        Values that the function may need, besides small numbers and those found in the examples.
    functions : sequence of functions
        Further primitives, with type annotations and at most three parameters. They run in Python,
        within the limits of the program that calls them. An exception fails only that program.
    names : sequence of str, optional
        The names of the inputs in the source.
    tolerance : float
        The largest absolute error of a float that is still right.
    **options
        Those of `evolvent.ga.minimize`, such as ``seed``, ``population``, ``islands``, ``n_jobs``
        and ``checkpoint``. The search ends once it has a short function that fits, or at
        ``seconds``, ``evaluations`` or ``generations``. With none of these, ``seconds`` is 10.

    Returns
    -------
    Synthesis

    Raises
    ------
    ValueError
        If two examples contradict each other, or one has an unsupported type.
    evolvent.ga.Interrupted
        On Ctrl-C. Its ``result`` is the `Synthesis` so far.

    Examples
    --------
    >>> examples = [((word,), word[::-1]) for word in ["stop", "drawer", "evil", "ab"]]
    >>> print(synthesize(examples, seed=0).best)
    def program(text: str) -> str:
        return text[::-1]
    """
    if not (isinstance(tolerance, Real) and 0 <= tolerance < math.inf):
        raise ValueError(f"tolerance must be a number of at least 0, not {tolerance!r}.")
    options = check_round_options(options, {"seconds": DEFAULT_SECONDS})
    if not isinstance(examples, Examples):
        examples = read_examples(examples, tolerance)
    if names is not None and (isinstance(names, str) or len(names) != examples.input_count):
        raise ValueError(f"names must list {examples.input_count} name(s), not {names!r:.60}.")
    constants = _check_constants(constants, examples)
    primitives = list(map(_check_function, functions))

    identity = repr([examples, constants, [each.name for each in primitives], tolerance])
    chain = {"problem": "synthesis", "examples": hashlib.sha256(identity.encode()).hexdigest()}
    # With the user's slower functions, a generation is smaller, and is split to end on time.
    options = options | {"vectorized": not primitives}
    if primitives:
        options.setdefault("population", CUSTOM_POPULATION)
    _load_kernels()
    rounds = Rounds(SynthesisProgress, chain, options, TUNING.sample_size, TUNING.round_generations)
    progress = rounds.progress
    shuffled = np.random.default_rng(progress.seed).permutation(len(examples.rows))
    has_enough = len(shuffled) >= MIN_EXAMPLES_FOR_HOLDOUT
    holdout, training = np.split(shuffled, [round(HOLDOUT_FRACTION * len(shuffled)) * has_enough])
    tasks = [
        Task.from_examples(examples, index, training, constants, primitives, tolerance)
        for index in range(examples.output_count)
    ]
    solutions = Search(tasks, training, holdout, rounds).run()

    best = SynthesizedFunction(
        tuple(program for _, program in solutions),
        examples.types[: examples.input_count],
        None if names is None else tuple(map(str, names)),
        examples.container,
    )
    is_correct = _test_solutions(best, solutions, examples, tolerance)
    is_holdout_correct = is_correct[holdout] if progress.uses_holdout else is_correct[:0]
    result = Synthesis(
        best,
        example_count=len(is_correct),
        correct_count=int(is_correct.sum()),
        holdout_count=len(is_holdout_correct),
        holdout_correct_count=int(is_holdout_correct.sum()),
        evaluations=progress.evaluations,
        executions=progress.executions,
    )
    if rounds.is_interrupted:
        raise ga.Interrupted(result)
    return result


def _check_constants(constants: Sequence[Any], examples: Examples) -> list[Any]:
    """Return `constants` as built-in values, with a float for each int if floats are in use."""
    if not isinstance(constants, list | tuple):
        raise ValueError(f"constants must be a list, such as [{constants!r:.60}].")
    if count_cells(constants) > _MAX_CONSTANT_CELLS:
        raise ValueError(f"constants must have at most {_MAX_CONSTANT_CELLS:,} items in total.")
    values = []
    for index, value in enumerate(map(to_builtin, constants)):
        try:
            type_ = infer_type(value)
        except ValueError as error:
            raise ValueError(f"In constants[{index}], {error}.") from None
        if type_ is not EMPTY_LIST_TYPE:  # A slice makes one of any type.
            values.append(convert_value(value, type_))
        if type_ is int and {float, list[float]} & set(examples.types):
            values.append(float(value))
    return values


def _check_function(function: Callable[..., Any] | Primitive) -> Primitive:
    symbol = function if isinstance(function, Primitive) else primitive(function)
    is_typed = all(type_ in TYPES for type_ in (symbol.returns, *symbol.takes))
    if not is_typed or symbol.lazy or symbol.uses_world or len(symbol.takes) > MAX_CUSTOM_ARITY:
        raise ValueError(
            f"In functions, {symbol.name} must have at most {MAX_CUSTOM_ARITY} parameters. "
            "Annotate each, and the result, as int, float, bool, str or a list of one of those."
        )
    is_taken = any(symbol.name == each.__name__ for each in LIBRARY)
    return replace(symbol, name=f"{symbol.name}_") if is_taken else symbol


@functools.cache
def _load_kernels() -> None:
    """Run a tiny search, so that compiling or loading kernels does not use up ``seconds``."""
    indices = np.arange(2)
    task = Task.from_examples(read_examples([(0, "a"), (1, "bc")], 0), 0, indices)
    options = {"population": 50, "generations": 2, "seed": 0, "vectorized": True}
    restart = task.build_restart(0, 0)
    rounds = Rounds(SynthesisProgress, None, options)
    rounds.run_round(restart.search_errors, restart.space, indices)
    shortener = Shortener(restart, indices[:0], is_overdue=lambda: False)
    shortener.shorten_exact(restart.space.parse("(upper '')"), seed=0)


def _test_solutions(
    best: SynthesizedFunction,
    solutions: list[tuple[Restart, Program]],
    examples: Examples,
    tolerance: float,
) -> Any:
    """Return whether `best` is right on each example, as Python computes it.

    Python has no step limit, so it runs only the examples on which the machine code is right.
    """
    indices = np.arange(len(examples.rows))
    errors = [restart.compute_errors(program, indices) for restart, program in solutions]
    is_correct = ~np.any(errors, axis=0)
    for index in np.flatnonzero(is_correct):
        row = examples.rows[index]
        try:
            output = best(*row[: examples.input_count])
        except Exception:
            is_correct[index] = False
        else:
            outputs = output if examples.container else [output]
            is_correct[index] = is_close(outputs, row[examples.input_count :], tolerance)
    return is_correct
