"""`Program` and `Programs`, the public views of flat trees."""

import itertools
import operator
import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Indices, Ragged
from evolvent.ga.support.files import atomic_write

from . import drawing
from .ast_writers import InfixWriter
from .builder import TreeBuilder
from .drawing import HIGHLIGHT_COLOR, SECOND_HIGHLIGHT_COLOR
from .export import export_module
from .grammar import MAX_TREE_DEPTH, MAX_TREE_SIZE, Grammar
from .interpreter import Evaluator, StepLimitError, build_evaluator
from .parsing import parse_tree
from .primitives import Constants, parse_finite_number
from .structure import Nodes, compute_depths
from .translation import get_translator

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_INTERPRETED_CALLS = 64
"""Translating a program costs as much time as it saves in about twice this many calls."""


@dataclass(frozen=True, eq=False, repr=False)
class Program(partial[Any]):
    """An immutable, callable tree. ``str`` returns its S-expression, and ``len`` its node count.

    Call it with the world, if its primitives use one, and then the value of each variable, by
    position or by keyword. Nodes are indexed from 0 in prefix order, the order of the text.

    Examples
    --------
    >>> from operator import add, mul
    >>> from evolvent.gp import Trees
    >>> program = Trees([add, mul, "x", "y"]).parse("(add x (mul y y))")
    >>> program(1, y=3)
    10
    >>> print(program.draw())
    add
    ├── x
    └── mul
        ├── y
        └── y
    """

    nodes: Nodes
    grammar: Grammar

    @property
    def depth(self) -> int:
        """The number of edges on the longest path from the root to a leaf."""
        return int(compute_depths(self.nodes, np.array([0, len(self.nodes)]))[0])

    @property
    def labels(self) -> list[str]:
        """The text of each node, in prefix order."""
        symbols = [self.grammar.symbols[opcode] for opcode in self.nodes["op"].tolist()]
        return [
            repr(value).removesuffix(".0") if isinstance(symbol, Constants) else symbol.name
            for symbol, value in zip(symbols, self.nodes["value"].tolist(), strict=True)
        ]

    # Program subclasses partial, which forwards a call in under half the time of any __call__.
    def __new__(cls, nodes: Nodes, grammar: Grammar) -> Self:
        self = super().__new__(cls, cls._dispatch_call)
        self._set_call_target(self._dispatch_call)
        return self

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        return self  # Unlike a partial, a program in a class does not bind as a method.

    def _set_call_target(self, function: Callable[..., Any]) -> None:
        self.__setstate__((function, (), {}, vars(self)))  # type: ignore[attr-defined]

    def _dispatch_call(self, /, *args: Any, **kwargs: Any) -> Any:
        """Choose the interpreter or a translation for this and later calls, and run it."""
        translator = get_translator(self.grammar)
        if translator.is_hot and self.grammar.max_steps is None:  # A translation counts no steps.
            self._set_call_target(translator.translate_tree(self.nodes))
            return self(*args, **kwargs)
        evaluator = self._evaluator
        bind_inputs = self.grammar.bind_inputs
        call_counter = itertools.count()
        program = weakref.proxy(self)  # A cycle would leave the closures to the garbage collector.

        def interpret_call(*args: Any, **kwargs: Any) -> Any:
            if next(call_counter) == MAX_INTERPRETED_CALLS:
                translator.is_hot = True
                program._set_call_target(program._dispatch_call)
            return evaluator(bind_inputs(args, kwargs))

        self._set_call_target(interpret_call)
        return interpret_call(*args, **kwargs)

    @cached_property
    def _evaluator(self) -> Evaluator:
        return build_evaluator(self.nodes, self.grammar)

    def at(self, row: Any) -> Any:
        """Return ``program(*row)``. Of a long `row`, only the inputs in use are read.

        The keys of a mapping or a Series are matched to the inputs as columns are by `over`.
        """
        names = self.grammar.inputs
        if hasattr(row, "keys"):
            row = [row[key] for key in self._match_keys(row.keys())]
        if len(row) != len(names):
            raise TypeError(f"The program has {len(names)} input(s), but row has {len(row)}.")
        return self._evaluator(row) if len(self.nodes) < len(row) else self(*row)

    def over(self, rows: Any) -> NDArray[Any]:
        """Evaluate the program on each row. In compiled code, this is faster than a loop.

        Parameters
        ----------
        rows : array-like or DataFrame of shape (row_count, input_count)
            Columns are matched by name if there is one for each input. Otherwise they are matched
            by position, and a column with the name of another input raises `TypeError`.

        Returns
        -------
        ndarray of shape (row_count,)
        """
        if hasattr(rows, "columns"):
            rows = rows[self._match_keys(rows.columns)].to_numpy()
        return np.array([self.at(row) for row in rows])

    def attempt(self, default: Any, /, *inputs: Any) -> Any:
        """Return ``program(*inputs)``, or `default` if that raises an exception.

        Compiled code, which cannot use ``try``, then does not fall back to Python. So there an
        integer overflow returns `default` too.
        """
        try:
            return self(*inputs)
        except Exception:
            return default

    def exceeds_step_limit(self, /, *inputs: Any) -> bool:
        """Run the program, and return whether ``max_steps`` stops it. Other errors propagate."""
        try:
            self(*inputs)
        except StepLimitError:
            return True
        return False

    def _match_keys(self, keys: Iterable[Any]) -> list[Any]:
        """Return the key that holds each input, in the order of the inputs."""
        names = self.grammar.inputs
        keys = list(keys)
        missing = set(names).difference(keys)
        if not missing:
            return list(names)
        if any(key != name and key in names for key, name in zip(keys, names, strict=False)):
            raise TypeError(f"The program needs {sorted(missing)}, but the row has {keys}.")
        return keys

    def trace(self, callback: Callable[[int], object], /, *args: Any, **kwargs: Any) -> Any:
        """Return ``program(*args, **kwargs)``, and report each active node's index to `callback`.

        It is called before a node's function runs, and when a lazy primitive resumes after a child.
        """
        evaluator = build_evaluator(self.nodes, self.grammar, callback)
        return evaluator(self.grammar.bind_inputs(args, kwargs))

    def subtree(self, node: int) -> Program:
        """Return the subtree whose root has the index `node`."""
        span = self._get_span(node)
        return Program(self.nodes[span.start : span.stop].copy(), self.grammar)

    def replace(self, node: int, subtree: Program | str) -> Program:
        """Return a copy with `subtree` at the index `node`, whose type it must have."""
        builder = TreeBuilder(self.grammar, MAX_TREE_DEPTH, MAX_TREE_SIZE)
        points = np.array([self._get_span(node).start])
        type_id = int(builder.get_type_ids(self.nodes, points)[0])
        donor = parse_tree(str(subtree), builder, type_id)
        nodes = builder.splice_subtrees(
            Ragged.from_arrays([self.nodes]), points, donor, np.array([0])
        ).data
        if not np.array_equal(nodes[node : node + len(donor)], donor):
            raise ValueError(
                f"With subtree at node {node}, the program would exceed the limit of "
                f"{MAX_TREE_DEPTH} levels or {MAX_TREE_SIZE:,} nodes."
            )
        return Program(nodes, self.grammar)

    def cross(self, node: int, other: Program, other_node: int) -> tuple[Program, Program]:
        """Return both offspring of swapping the subtrees at `node` and at `other_node` of `other`.

        Examples
        --------
        >>> from operator import add, neg
        >>> from evolvent.gp import Trees
        >>> trees = Trees([add, neg, "x", "y"])
        >>> trees.parse("(add x x)").cross(2, trees.parse("(neg (neg y))"), 1)
        (Program('(add x (neg y))'), Program('(neg x)'))
        """
        subtree = self.subtree(node)
        other_subtree = other.subtree(other_node)
        return self.replace(node, other_subtree), other.replace(other_node, subtree)

    def _get_span(self, node: int) -> range:
        if not 0 <= operator.index(node) < len(self):
            raise IndexError(f"node must be an index from 0 to {len(self) - 1}, not {node}.")
        return range(node, node + self.nodes["size"][node])

    def to_infix(self) -> str:
        """Return the program in infix notation, as in ``2 * sin(x)``, with a line for each ADF."""
        return InfixWriter(self.grammar).format_tree(self.nodes)

    def to_python(self) -> str:
        """Return standalone Python source that defines ``program`` and its primitives."""
        return export_module(self.nodes, self.grammar)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the program's S-expression to the file `path`, for `Trees.load`."""
        with atomic_write(path) as file:
            file.write(f"{self}\n".encode())

    def draw(self, *, numbered: bool = False, most: int | None = None) -> str:
        """Return the tree as text, with a line for each node.

        Parameters
        ----------
        numbered : bool
            Prefix each node with its index.
        most : int, optional
            The maximum number of nodes to show. Deeper subtrees are collapsed.
        """
        labels = _prefix_indices(self.labels) if numbered else self.labels
        sizes = self.nodes["size"].tolist()
        if most is not None:
            labels, sizes, _ = drawing.collapse_tree(labels, sizes, most)
        return drawing.format_tree(labels, sizes)

    def plot(
        self, ax: Axes | None = None, *, numbered: bool = False, highlight: int | None = None
    ) -> Axes:
        """Plot the tree, with constants to four significant digits, and return the axes.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default, a new figure that fits the tree.
        numbered : bool
            Prefix each node with its index.
        highlight : int, optional
            The index of a node whose subtree is highlighted.
        """
        labels, sizes, highlights = self._make_diagram(highlight, HIGHLIGHT_COLOR)
        if numbered:
            labels = _prefix_indices(labels)
        return drawing.plot_tree(labels, sizes, highlights, ax)

    def _make_diagram(self, highlight: int | None, color: str) -> drawing.Diagram:
        labels = list(map(_round_label, self.labels))
        highlighted = () if highlight is None else self._get_span(highlight)
        return labels, self.nodes["size"].tolist(), dict.fromkeys(highlighted, color)

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.nodes, self.grammar)

    def __len__(self) -> int:
        return len(self.nodes)

    def __str__(self) -> str:
        tokens = self.labels
        for node, size in enumerate(self.nodes["size"].tolist()):
            if size > 1:
                tokens[node] = "(" + tokens[node]
                tokens[node + size - 1] += ")"
        return " ".join(tokens)

    def __repr__(self) -> str:
        return f"Program({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


def plot_crossover(first: Program, node: int, second: Program, second_node: int) -> Figure:
    """Return a figure of two parents and the offspring ``first.cross(node, second, second_node)``.

    The swapped subtrees are highlighted.
    """
    first_child, second_child = first.cross(node, second, second_node)
    return drawing.plot_tree_grid(
        {
            "First parent": first._make_diagram(node, HIGHLIGHT_COLOR),
            "Second parent": second._make_diagram(second_node, SECOND_HIGHLIGHT_COLOR),
            "First child": first_child._make_diagram(node, SECOND_HIGHLIGHT_COLOR),
            "Second child": second_child._make_diagram(second_node, HIGHLIGHT_COLOR),
        }
    )


def _prefix_indices(labels: list[str]) -> list[str]:
    return [f"{node}: {label}" for node, label in enumerate(labels)]


def _round_label(label: str) -> str:
    number = parse_finite_number(label)
    return label if number is None or label.isdigit() else f"{number:.4g}"


@dataclass(frozen=True, eq=False, repr=False)
class Programs(Sequence[Program]):
    """A sequence of programs in flat storage, as passed to a vectorized fitness function."""

    trees: Ragged
    grammar: Grammar

    @property
    def sizes(self) -> Indices:
        """The number of nodes in each program."""
        return self.trees.lengths

    def __len__(self) -> int:
        return len(self.trees)

    def __repr__(self) -> str:
        return repr(list(self))

    def __iter__(self) -> Iterator[Program]:
        return (Program(nodes, self.grammar) for nodes in self.trees)

    @overload
    def __getitem__(self, index: int) -> Program: ...
    @overload
    def __getitem__(self, index: slice | Indices) -> Programs: ...
    def __getitem__(self, index: Any) -> Program | Programs:
        if isinstance(index, int | np.integer):
            return Program(self.trees[np.array([index])].data, self.grammar)
        return Programs(self.trees[index], self.grammar)
