"""Calling, editing, tracing and saving one program."""

import math
import pickle
from dataclasses import dataclass
from operator import add, lt, mul, neg, sub

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolvent import gp
from evolvent.gp.program import MAX_INTERPRETED_CALLS

REPEATED_CALLS = range(MAX_INTERPRETED_CALLS + 3)  # The last calls run a translation.
TREES = gp.Trees([add, sub, mul, neg, "x", "y", 2, math.pi, gp.Constants(-1.0, 1.0)])
LESS = gp.primitive(lt, takes=[float, float], returns=bool)


def sample_programs(count, seed):
    return TREES.decode(TREES.sample(count, np.random.default_rng(seed)))


@given(st.integers(0, 2**32), st.integers(0), st.integers(0))
def test_cross_matches_text_substitution(seed, first_point, second_point):
    parents = sample_programs(2, seed)
    nodes = first_point % len(parents[0]), second_point % len(parents[1])
    subtrees = [str(parent.subtree(node)) for parent, node in zip(parents, nodes, strict=True)]
    children = parents[0].cross(nodes[0], parents[1], nodes[1])
    for parent, node, child, (old, new) in zip(
        parents, nodes, children, (subtrees, subtrees[::-1]), strict=True
    ):
        tokens = str(parent).split()
        assert " ".join(tokens[node:]).startswith(old)
        assert str(child) == " ".join(
            [*tokens[:node], " ".join(tokens[node:]).replace(old, new, 1)]
        )


def test_replace_validates_type_index_and_depth():
    program = gp.Trees([LESS, gp.Variable("x", float), 1], returns=bool).parse("(lt x 1)")
    assert (program.subtree(1)(5), str(program.replace(2, "x"))) == (5, "(lt x x)")
    with pytest.raises(gp.ProgramError, match="lt returns bool, where float is expected"):
        program.replace(1, program)
    with pytest.raises(IndexError, match="0 to 2"):
        program.subtree(3)
    deep = TREES.parse("(neg x)").replace(1, "(neg " * 99 + "x" + ")" * 99)
    assert {deep(1, 0) for _ in REPEATED_CALLS} == {1}
    with pytest.raises(ValueError, match="100 levels"):
        deep.replace(100, "(neg x)")


def test_subtree_with_adf_call_rejection():
    trees = gp.Trees([mul, "x", gp.ADF("F", 1)])
    program = trees.parse("(PROGRAM (DEFINE-F ARG0) (RESULT (F (mul x x))))")
    assert program.subtree(5)(3) == 9
    with pytest.raises(ValueError, match="rest of its program"):
        program.subtree(4)(3)


def test_crossover_plot_highlights():
    figure = gp.plot_crossover(TREES.parse("(add x (neg y))"), 2, TREES.parse("(mul 2 x)"), 1)
    colors = [[text.get_bbox_patch().get_facecolor() for text in ax.texts] for ax in figure.axes]
    assert [text.get_text() for text in figure.axes[3].texts] == ["mul", "neg", "y", "x"]
    assert colors[0][2:] == colors[3][1:3] != colors[0][:2]
    assert colors[1][1] == colors[2][2] != colors[0][2]
    assert TREES.parse("(neg x)").draw(numbered=True) == "0: neg\n└── 1: x"


def test_input_binding_across_backends():
    @gp.lazy
    def minus(a, b):
        return a() - b()

    program = gp.Trees([minus, "x", "if", "a-b"]).parse("(minus if a-b)")
    for _ in REPEATED_CALLS:
        assert program(0, **{"a-b": 1, "if": 5}) == program(0, 5, 1) == 4
        assert program.at(np.array([0, 5, 1])) == program.at(pd.Series([0, 5, 1], [2, 0, 1])) == 4
    for invalid_call in (lambda p: p(1), lambda p: p(1, 2, 3, x=1), lambda p: p.at([1, 2, 3, 4])):
        for target in program, program.subtree(0):
            with pytest.raises(TypeError, match="program"):
                invalid_call(target)
    assert program.over(pd.DataFrame([[0, 5, 1], [0, 1, 2]])).tolist() == [4, -1]
    frame = pd.DataFrame({"a-b": [1], "other": [9], "if": [5], "x": [0]})
    assert program.over(frame)[0] == program.at(frame.iloc[0]) == 4


def test_long_row_partial_read():
    class Row(list):
        __iter__ = None

    program = gp.Trees([sub, *"abcdefgh"]).parse("(sub h b)")
    assert program.at(Row(range(8))) == 6


def test_in_place_code_change_detection():
    def combine(a, b):
        return a + b

    program = gp.Trees([combine, "x"]).parse("(combine x x)")
    assert {program(3) for _ in REPEATED_CALLS} == {6}
    combine.__code__ = (lambda a, b: a * b).__code__
    assert program(3) == program.at([3]) == 9


def test_equal_callables_keep_separate_translators():
    @dataclass
    class Scale:
        factor: int

        def __call__(self, a):
            return self.factor * a

    scales = Scale(2), Scale(2)
    programs = [gp.Trees([gp.primitive(scale, "f"), "x"]).parse("(f x)") for scale in scales]
    assert {program(1) for program in programs for _ in REPEATED_CALLS} == {2}
    scales[1].factor = 3
    assert [program(1) for program in programs] == [2, 3]


def test_pickling_and_class_attribute_access():
    class Owner:
        program = TREES.parse("(sub x y)")

    assert Owner().program(3, 1) == pickle.loads(pickle.dumps(Owner.program))(3, 1) == 2


def test_trace_reports_active_nodes():
    @gp.lazy
    def IF(condition, then, otherwise):
        return then() if condition() else otherwise()

    active_nodes = []
    assert gp.Trees([IF, neg, "x"]).parse("(IF x x (neg x))").trace(active_nodes.append, 0) == 0
    assert active_nodes == [0, 1, 0, 4, 3, 0]


def test_save_load_round_trip(tmp_path):
    path = tmp_path / "program.txt"
    for program in sample_programs(10, 0):
        program.save(path)
        assert path.read_text() == f"{program}\n"
        assert (TREES.load(path).nodes == program.nodes).all()
    path.write_bytes(b"\x80\x04 not a program")
    with pytest.raises(gp.ProgramError):
        TREES.load(path)


def test_missing_column_name_rejection():
    program = TREES.parse("(sub x y)")
    assert program.at({"a": 5, "b": 1}) == program.at({"x": 5, "b": 1}) == 4
    with pytest.raises(TypeError, match=r"needs \['x'\]"):
        program.over(pd.DataFrame({"y": [1], "X": [5]}))


def test_programs_repr():
    assert repr(TREES.decode(TREES.encode(["(neg x)"]))) == "[Program('(neg x)')]"
