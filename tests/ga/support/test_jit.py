import ast
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from evolvent.ga.support.jit import count_trailing_zeros, draw_word, kernel, popcount

ROOT = Path(__file__).parents[3]
SEARCHES = """
from evolvent import ga
for space, options in [
    (ga.Bits(70), {}),
    (ga.Bits(70), {"select": ga.Roulette(), "crossover": ga.TwoPointCrossover()}),
    (ga.Integers(0, 99, 9), {}),
    (ga.Reals(0, 5, 4), {}),
    (ga.Permutations(12), {}),
]:
    result = ga.maximize(
        lambda genome: sum(genome[::2]), space, population=12, generations=3, seed=0, **options
    )
    print(result.best.round(9).tolist(), result.evaluations)
"""


def run_python(program, **environment):
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", program]
    return subprocess.check_output(command, text=True, env=os.environ | environment)


@kernel
def count_bits(word):
    return popcount(word), count_trailing_zeros(word)


@kernel
def draw(rng_state):
    return draw_word(rng_state)


@given(st.integers(0, 2**64 - 1))
@example(0)
def test_bit_instructions_match_binary_digits(word):
    digits = f"1{word:064b}"[::-1]
    assert count_bits(np.uint64(word)) == (digits.count("1") - 1, digits.index("1"))


def test_splitmix64_reference_values():
    rng_state = np.array([1234567], np.uint64)
    assert [draw(rng_state), draw(rng_state)] == [6457827717110365317, 3203168211198807973]


def test_same_results_without_jit(capsys):
    exec(SEARCHES, {})
    assert run_python(SEARCHES, NUMBA_DISABLE_JIT="1") == capsys.readouterr().out


def test_compilation_without_numba_private_classes(tmp_path):
    program = """
import numba.core.codegen, numpy
del numba.core.codegen.JITCodeLibrary
from evolvent.ga.genomes import hash_genomes
print(len(set(hash_genomes(numpy.array([[0, 1], [1, 0], [0, 1]])))))
"""
    assert run_python(program, NUMBA_CACHE_DIR=str(tmp_path)) == "2\n"


def test_numba_internals_confined_to_two_directories():
    public = {"numba", "numba.extending", "numba.types", "numba.typed"}
    importers = set()
    for package in "cli", "datasets", "estimators", "ga", "gabil", "gp", "problems":
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Import):
                    modules = {alias.name for alias in node.names}
                else:
                    modules = {node.module or ""} if isinstance(node, ast.ImportFrom) else set()
                if any(name.startswith(("numba", "llvmlite")) for name in modules - public):
                    importers.add(path.relative_to(ROOT).as_posix())
    outside = {path for path in importers if not path.startswith(("ga/support/", "gp/compiler/"))}
    assert importers and not outside
