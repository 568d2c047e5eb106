"""Aliases, strings and forward references resolve to the same grammar types."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from evolvent import gp

if TYPE_CHECKING:
    import typing
    from decimal import Decimal

type Number = float
type Lazy[T] = Callable[[], T]


def test_type_alias_resolution():
    def is_less(a: Number, b: "Number") -> bool:  # noqa: UP037
        def subtract(a: Number) -> Decimal:
            return a - b

        return subtract(a) < 0

    @gp.lazy
    def IF[T](condition: Lazy[bool], a: Lazy[float], b: Callable[[], T]) -> Number:
        return a() if condition() else b()

    trees = gp.Trees(
        [is_less, IF, gp.Variable("x", Number), gp.Constants(0.0, 9.0)], returns=Number
    )
    assert trees.builder.grammar.types == [float, bool]
    program = trees.parse("(IF (is_less x 2) 2 x)")
    namespace = {}
    exec(program.to_python(), namespace)
    assert [program(1), namespace["program"](3)] == [2, 3]


def test_undefined_type_annotation():
    def wrap(world: Decimal, a: Decimal) -> list[Decimal]:
        return [a]

    @gp.lazy
    def get_first(items: typing.Callable[[], list[Decimal]], other: typing.Callable[[], Number]):
        return items()[0]

    trees = gp.Trees([wrap, get_first, "x", 1.5], returns="Decimal")
    assert trees.parse("(get_first (wrap x) 1.5)")(None, 7) == 7


def test_forward_reference_to_later_class():
    @gp.primitive
    def get_size(shape: Shape) -> int:
        return 4

    class Shape:
        pass

    trees = gp.Trees([get_size, gp.Variable("shape", Shape)], returns=int)
    assert trees.parse("(get_size shape)")(Shape()) == 4
