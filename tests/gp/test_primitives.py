import math
from operator import add, lt, mul

import numpy as np
import pytest

from evolvent import gp

LESS = gp.primitive(lt, takes=[float, float], returns=bool)


def test_terminal_value_preservation():
    trees = gp.Trees([add, mul, math.sin, "x", 2, True, math.pi, gp.Terminal(math.e, "e")])
    values = [trees.parse(text)(0) for text in ("2", "2.0", "True", repr(math.pi), "e")]
    assert list(map(repr, values)) == ["2", "2", "True", repr(math.pi), repr(math.e)]
    with pytest.raises(gp.ProgramError, match="'3' is not a primitive"):
        trees.parse("(add x 3)")


@pytest.mark.parametrize("adfs", [[], [gp.ADF("F", [float])]])
@pytest.mark.parametrize("constants", [gp.Constants(0.0, 100.0), gp.Constants(0, 100), 50, 50.0])
def test_constant_type_inference_in_boolean_program(constants, adfs):
    trees = gp.Trees([LESS, gp.Variable("x", float), constants, False, *adfs], returns=bool)
    template = "(PROGRAM (DEFINE-F False) (RESULT {}))" if adfs else "{}"
    program = trees.parse(template.format("(lt x 50)"))
    assert (program(49), program(51)) == (True, False)
    with pytest.raises(gp.ProgramError, match="returns float, where bool is expected"):
        trees.parse(template.format("50"))


def test_untyped_variable_rejection_in_boolean_program():
    with pytest.raises(ValueError, match=r"Variable\('x', float\)"):
        gp.Trees([LESS, "x", gp.Constants(0.0, 100.0)], returns=bool)


def test_constants_in_unannotated_grammar():
    trees = gp.Trees([lt, "x", gp.Constants(0.0, 100.0)], returns=bool)
    assert trees.parse("(lt x 50.5)")(50) is True


@pytest.mark.parametrize(("function", "takes"), [(np.where, 3), (np.clip, 3), (max, 2)])
def test_overloaded_function_requires_arity(function, takes):
    with pytest.raises(ValueError, match="takes="):
        gp.Trees([function, "x"])
    trees = gp.Trees([gp.primitive(function, "f", takes=takes), "x"])
    assert trees.parse(f"(f{' x' * takes})")(2) == 2


@pytest.mark.parametrize(("function", "takes"), [(add, 3), (np.sin, 2), (add, [float]), (add, -1)])
def test_invalid_arity_rejection(function, takes):
    with pytest.raises(ValueError, match="takes"):
        gp.primitive(function, takes=takes)
