import numpy as np
import pandas as pd
import pint
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolvent.gp import SymbolicRegressor
from evolvent.gp.symbolic.formula.features import Feature
from evolvent.gp.symbolic.formula.symbols import fold
from evolvent.gp.symbolic.units.parsing import parse_unit_system

REGISTRY = pint.get_application_registry()
UNITS = {"mass": "kg", "speed": "m/s", "height": "m"}


def make_system(units, target_unit):
    return parse_unit_system(
        dict(zip("abc", units, strict=True)), target_unit, [*map(Feature, "abc")], [*"abc"]
    )


def assert_units_equal(actual, expected):
    ratio = REGISTRY.Quantity(1.0, actual / expected).to_root_units()
    assert ratio.magnitude == pytest.approx(1)
    assert np.allclose(list(ratio.dimensionality.values()), 0)


def compute_unit(program, feature_units, constant_units):
    """Return the unit of `program` in Pint's arithmetic, and assert that each node allows it."""
    remaining_units = list(constant_units)

    def visit_call(primitive, arguments):
        (left, _), (right, exponent) = arguments[0], arguments[-1]
        name = primitive.name
        if name in ("mul", "div"):
            return left * right ** (1 if name == "mul" else -1), None
        if name in ("add", "sub", "min", "max", "abs"):
            assert_units_equal(left, right)
            return left, None
        power = {"square": 2, "sqrt": 0.5, "pow": exponent}.get(name)
        for unit, _ in arguments[1 if power else 0 :]:
            assert_units_equal(unit, REGISTRY.Unit(""))
        return left ** (power or 1), None

    return fold(
        program,
        lambda value: (REGISTRY.Unit(remaining_units.pop()), value),
        lambda index: (REGISTRY.Unit(feature_units[index]), None),
        visit_call,
    )[0]


@settings(max_examples=40)
@given(st.integers(0, 2**32))
def test_random_trees_are_consistent_in_pint(space, seed):
    units = ["km", "m/s", "deg"]
    system = make_system(units, "N")
    for program in space.decode(space.sample(3, np.random.default_rng(seed))):
        consistent = system.make_consistent(program)
        actual = compute_unit(consistent, units, system.format_constant_units(consistent))
        assert_units_equal(actual, REGISTRY.newton)


@pytest.mark.parametrize(
    ("text", "units", "target_unit", "infix", "expected"),
    [
        ("(div (mul 7 (mul #0 #1)) (square #2))", "kg kg m", "N", None, ["N*m**2/kg**2"]),
        ("(mul 0.5 (mul #0 (square #1)))", "kg m/s m", "J", None, [""]),
        ("(div (mul 7 #0) (add #0 3))", "mol/L s s", "1/s", None, ["1/s", "mol/L"]),
        ("(add #0 (mul 1000 #1))", "m km s", "m", None, ["m/km"]),
        (
            "(add (mul 1.8 #0) 32)",
            "degC s s",
            "degF",
            None,
            ["delta_degF/delta_degC", "delta_degF"],
        ),
        ("(add #0 273.15)", "degC s s", "K", None, ["K"]),
        ("(sin (mul 0.017 #0))", "deg s s", "", None, ["1/deg"]),
        ("(sin #0)", "rad s s", "", None, []),
        ("(log #0)", "m s s", "", "log(1*a)", ["1/m"]),
    ],
)
def test_constant_units(space, formula, text, units, target_unit, infix, expected):
    system = make_system(units.split(), target_unit)
    program = system.make_consistent(space.parse(text))
    assert str(formula(program)) == (infix or str(formula(text)))
    for actual, unit in zip(system.format_constant_units(program), expected, strict=True):
        assert_units_equal(REGISTRY.Unit(actual), REGISTRY.Unit(unit))


def test_dimensionless_groups():
    system = make_system(["m", "m/s**2", "m/s"], "s")
    factor, group = system.draw_dimensionless_groups(np.random.default_rng(0))
    assert np.allclose(factor @ system.dimensions[:-1], system.dimensions[-1])
    assert group.any() and np.allclose(group @ system.dimensions[:-1], 0)
    assert make_system("mmm", "s").draw_dimensionless_groups(np.random.default_rng(0)) is None


def test_fit_with_units_and_round_trip(table, tmp_path):
    y = table.mass * table.speed**2 / 2 + 9.81 * table.mass * table.height
    model = SymbolicRegressor(units=UNITS, target_unit="J", random_state=0).fit(table, y)
    model.save(tmp_path / "m.json")
    loaded = SymbolicRegressor.load(tmp_path / "m.json")
    assert loaded.units == UNITS and loaded.score(table, y) > 1 - 1e-12
    assert loaded.formula_.to_text() == model.formula_.to_text()
    for member in loaded.front_:
        units = [UNITS[feature.name] for feature in member.features]
        actual = compute_unit(member.program, units, member.tabulate_constants().unit)
        assert_units_equal(actual, REGISTRY.joule)


@pytest.mark.parametrize(("target_unit", "expected"), [("m", "a"), ("s", "b")])
def test_units_decide_between_collinear_columns(target_unit, expected):
    rng = np.random.default_rng(0)
    y = rng.uniform(1, 5, 20)
    X = pd.DataFrame({name: y + rng.normal(0, 1e-3, 20) for name in "ab"})
    model = SymbolicRegressor(units={"a": "m", "b": "s"}, target_unit=target_unit, generations=5)
    assert (
        str(model.set_params(random_state=0).fit(X, y + rng.normal(0, 0.1, 20)).formula_)
        == expected
    )


def test_omitted_unit_warning(table):
    with pytest.warns(UserWarning, match="omits 'speed', 'height'"):
        SymbolicRegressor(units={"mass": "kg"}, target_unit="g", generations=0).fit(
            table, table.mass
        )


@pytest.mark.parametrize(
    ("units", "target_unit", "message"),
    [
        ({"mas": "kg"}, "m", "Did you mean 'mass'"),
        ({"mass": "EUR"}, "m", "'EUR' is not defined"),
        ({"mass": "m**9**9**9"}, "m", "not a unit"),
        ({"mass": "m**1e9"}, "m", "exponent beyond 20"),
        ({"mass": "m*" * 99}, "m", "198 characters"),
        ({"mass": "dBm"}, "m", "logarithmic"),
        ({"mass": "Np/m"}, "m", "logarithmic"),
        (UNITS, "(m", "target_unit= is"),
        (UNITS, None, "both units= and target_unit="),
        (["kg"], "m", "must map column names"),
    ],
)
def test_invalid_unit_rejection(table, units, target_unit, message):
    with pytest.raises(ValueError, match=message):
        SymbolicRegressor(units=units, target_unit=target_unit).fit(table, table.mass)
