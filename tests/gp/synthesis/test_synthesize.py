"""`gp.synthesize`, from the examples to the exported function."""

import pickle

import joblib
import pytest

from evolvent import ga, gp
from evolvent.gp.synthesis.constants import find_constants
from evolvent.gp.synthesis.task import SearchErrors
from evolvent.gp.synthesis.templates import find_template

LISTS = [[(7 * row + 13 * item**2) % 41 - 20 for item in range(1 + row % 6)] for row in range(40)]
NOISE = [((row,), row**3 * 7919 % 1009) for row in range(30)]


def load_function(result):
    namespace = {}
    exec(result.best.to_python(), namespace)
    return namespace["program"]


@pytest.mark.parametrize("seed", range(2))
def test_loop_over_list(seed):
    examples = [((values,), [abs(x) for x in values]) for values in LISTS]
    result = gp.synthesize(examples, evaluations=1_000_000, seed=seed)
    assert result.is_exact and result.holdout_count == result.holdout_correct_count == 6
    assert load_function(result)([-100, 5]) == result.best([-100, 5]) == [100, 5]
    assert pickle.loads(pickle.dumps(result)).best([-1]) == [1]


def test_several_outputs():
    examples = [((values,), (max(values), len(values) * 1.0)) for values in LISTS]
    result = gp.synthesize(examples, names=["max"], evaluations=1_000_000, seed=0)
    assert load_function(result)([1, 90, 2]) == (90, 3.0)
    assert "(max_2: list[int]) -> tuple[int, float]:" in result.best.to_python()


def test_text_with_quotes_and_braces():
    prefix = "{a}'\"\\\n# "
    examples = [((word,), prefix + word) for word in ["one", "two", "three", "x"]]
    result = gp.synthesize(examples, evaluations=500_000, seed=0)
    assert load_function(result)("new") == prefix + "new" and result.holdout_count == 0


def scramble(text: str, shift: int) -> str:
    return "".join(chr(ord(character) ^ shift) for character in text)


def test_custom_function():
    examples = [((word,), scramble(word, 2)) for word in ["one", "two", "three", "x"]]
    result = gp.synthesize(examples, functions=[scramble], evaluations=500_000, seed=0)
    assert load_function(result)("new") == scramble("new", 2)


def count_up(n: int) -> int:
    total = 0
    while total != n:  # This never ends for a negative or an odd n.
        try:
            total += 2
        except Exception:
            continue
    return total // 2


def power(a: int, b: int) -> int:
    return a**b


def test_custom_functions_without_bounds():
    options = {"population": 100, "evaluations": 300, "seed": 0}
    result = gp.synthesize(NOISE[:6], functions=[count_up, power], **options)
    assert result.evaluations == 300


def test_text_with_template():
    dates = [(1931 + 7 * row, 1 + 5 * row % 12, 1 + 11 * row % 28) for row in range(12)]
    examples = [((f"{y}{m:02}{d:02}",), f"{d:02}/{m:02} ({y})") for y, m, d in dates]
    result = gp.synthesize(examples, evaluations=500_000, population=1000, seed=0)
    assert load_function(result)("17760704") == "04/07 (1776)"
    assert "return f" in result.best.to_python()


@pytest.mark.parametrize(
    ("texts", "literals"),
    [
        (["(12) 3-4", "(5) 67-89"], ("(", ") ", "-", "")),
        (["J. Smith", "O. Al-Farsi"], ("", ". ", "")),
        (["2h 5m", "10h 35m"], ("", "h ", "m")),
        (["a-b", "c-d-e"], None),
        (["a-b.c", "d.e-f"], None),
        (["Dear Jo", "Dear Al"], None),
    ],
)
def test_templates(texts, literals):
    template = find_template(texts)
    assert (template and template.literals) == literals
    if template:
        assert "{}".join(literals).format(*template.split_text(texts[1])) == texts[1]
        assert not any(template.split_text("other"))


def test_examples_without_short_program():
    result = gp.synthesize(NOISE, evaluations=5000, seed=0)
    assert not result.is_exact and result.evaluations == 5000
    assert result.format_summary().startswith("Fits only")


def test_checkpoint_islands_and_workers(tmp_path, monkeypatch):
    options = {"generations": 50, "population": 100, "islands": 2, "seed": 0}
    expected = gp.synthesize(NOISE, **options)
    evaluate = SearchErrors.__call__
    calls = iter(range(1000))

    def raise_or_evaluate(self, *args):
        if next(calls) == 25:
            raise KeyboardInterrupt
        return evaluate(self, *args)

    monkeypatch.setattr(SearchErrors, "__call__", raise_or_evaluate)
    with pytest.raises(ga.Interrupted) as interruption:
        gp.synthesize(NOISE, checkpoint=tmp_path / "run.npz", **options)
    assert not interruption.value.result.is_exact
    assert gp.synthesize(NOISE, checkpoint=tmp_path / "run.npz", **options) == expected
    with joblib.parallel_config("threading"):
        assert gp.synthesize(NOISE, n_jobs=2, **options) == expected
    with pytest.raises(ga.CheckpointMismatchError):
        gp.synthesize(NOISE[1:], checkpoint=tmp_path / "run.npz", **options)


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ([((1,), 2), ((2,), 3), ((1,), 4)], r"examples\[2\] contradicts examples\[0\]"),
        ([((1,), 2), (({},), 3)], r"In examples\[1\], \{\} is not an int"),
        ([((1,), 2), (("a",), 3)], r"In examples\[1\], the types int and str are mixed"),
        ([(([[1]],), 2)], r"In examples\[0\], \[\[1\]\] is not"),
        ([((1,), float("nan"))], "not a finite number"),
        ([((1,), 2), ((1, 2), 3)], r"examples\[1\] has 2 input"),
        ([(("a" * 600_000,), 1)], "at most 524,288"),
        ([], "at least one"),
    ],
)
def test_invalid_examples(examples, message):
    with pytest.raises(ValueError, match=message):
        gp.synthesize(examples)


def test_constants_in_examples():
    rows = [(f"Dear {name[0]}. ({len(name)})", f"{name};x") for name in ["Kim", "Louis", "Jo"]]
    assert {"Dear ", ". (", ")", ";"} <= set(find_constants(rows))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(round(1.8 * x + 32, 1), x) for x in (-7.3, 0.4, 21.9, 35.1, 80.2)], {1.8, 32}),
        ([(x / 2.54, x) for x in (3.0, 17.0, 40.0, 91.0)], {2.54}),
        ([(24 * a + b, f"{a}d {b}h") for a, b in ((1, 5), (3, 20), (0, 7), (9, 1))], {24}),
        ([("high" if x >= 250 else "low", x) for x in (3, 120, 247, 254, 600, 910)], {250}),
    ],
)
def test_coefficients_and_thresholds(rows, expected):
    assert expected <= set(find_constants(rows))
