import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from evolvent import ga

SPACES = [
    ga.Bits(9),
    ga.Integers(-3, [0, 5, 2**53]),
    ga.Categories(["a", None, 3, (1, 2)], 5),
    ga.Categories([True, False], 2),
    ga.Reals([0, -1e300, 2], [1, 1e300, 2]),
    ga.Permutations(300),
    ga.Permutations("mississippi"),
    ga.Permutations([[1], [2, 3], {"a": 4}]),
    ga.Permutations(np.eye(3)),
    ga.Binary(ga.Integers(-2, [-2, 7, 1000])),
    ga.Gray(ga.Reals(-1, 1, 3), bits=20),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("space", SPACES, ids=lambda space: type(space).__name__)
def test_contract(space):
    genomes = space.sample(20, np.random.default_rng(0))
    decoded = space.decode(genomes)
    assert not np.shares_memory(decoded, genomes)
    assert decoded.dtype in (np.int64, np.float64, object, bool)
    assert_array_equal(space.decode(space.encode(decoded)), decoded)
    assert_array_equal(space.restore(genomes), genomes)
    distances = space.distance(genomes, genomes[::-1].copy())
    assert 0 < distances.max() <= 1
    assert not space.distance(genomes, genomes).any()
    assert pickle.loads(pickle.dumps(space)) == space
    assert "..." not in repr(space)
    assert len(ga.maximize(len, space, population=3, generations=3).population) == 3


@pytest.mark.parametrize(
    ("space", "genome"),
    [
        (ga.Bits(2), [0, 2]),
        (ga.Bits(2), [0]),
        (ga.Bits(2), "0x"),
        (ga.Integers(0, 3, 2), [0, 4]),
        (ga.Integers(0, 3, 2), [0, 0.5]),
        (ga.Reals(0, 1, 2), [0, np.nan]),
        (ga.Reals(0, 1, 2), ["a", "b"]),
        (ga.Categories("ab", 2), "ac"),
        (ga.Permutations(3), [0, 1, 1]),
        (ga.Permutations(3), [1, 2, 3]),
        (ga.Permutations("aab"), "abb"),
        (ga.Permutations("abc"), 5),
        (ga.Gray(ga.Integers(0, 9, 1)), [10]),
    ],
)
def test_initial_genome_outside_space(space, genome):
    with pytest.raises(ValueError):
        ga.maximize(len, space, initial=[genome])


@pytest.mark.parametrize(
    "make_space",
    [
        lambda: ga.Bits(0),
        lambda: ga.Reals(0, 1, log=True),
        lambda: ga.Reals(1, 0, 3),
        lambda: ga.Reals(0, np.inf, 3),
        lambda: ga.Reals([0, 0], [1, 1, 1]),
        lambda: ga.Integers(0, 1.5, 3),
        lambda: ga.Categories([], 3),
        lambda: ga.Permutations(2.5),
        lambda: ga.Binary(ga.Reals(0, 1, 1)),
        lambda: ga.Binary(ga.Integers(0, 16, 1), bits=4),
        lambda: ga.Gray(ga.Integers(0, 2**31, 1)),
    ],
)
def test_invalid_space_parameters(make_space):
    with pytest.raises(ValueError):
        make_space()


def enumerate_bit_patterns(bits):
    return np.array(list(np.ndindex(*[2] * bits)), np.uint8)


def test_binary_reals_even_spacing():
    decoded = ga.Binary(ga.Reals(-1, 2, 1), bits=4).decode(enumerate_bit_patterns(4))
    assert_allclose(decoded[:, 0], -1 + 3 * np.arange(16) / 15)


def test_surplus_bit_patterns_even_distribution():
    counts = np.bincount(ga.Binary(ga.Integers(0, 9, 1)).decode(enumerate_bit_patterns(4))[:, 0])
    assert (len(counts), counts.min(), counts.max()) == (10, 1, 2)


def test_gray_code_adjacency():
    codes = ga.Gray(ga.Integers(0, 255, 1)).encode(np.arange(256)[:, None])
    assert ((codes[1:] != codes[:-1]).sum(axis=1) == 1).all()
    assert ["".join(map(str, code[-2:])) for code in codes[:4]] == ["00", "01", "11", "10"]


def test_import_without_heavy_libraries_or_compilation():
    script = """
import sys, evolvent.ga
from numba.extending import is_jitted
assert not {"pandas", "matplotlib", "sklearn", "rich"} & sys.modules.keys()
namespaces = [vars(module) for name, module in sys.modules.items() if name.startswith("evolvent")]
assert not any(is_jitted(f) and f.signatures for names in namespaces for f in names.values())
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_64_bit_items_without_rounding():
    space = ga.Permutations([2**63 + 1, 2**63 + 2, 1])
    assert space.decode(np.array([[1, 2, 0]])).tolist() == [[2**63 + 2, 1, 2**63 + 1]]


def test_unhashable_item_lookup_once_per_batch():
    class Job:
        comparisons = 0
        __hash__ = None

        def __eq__(self, other):
            Job.comparisons += 1
            return self is other

    space = ga.Permutations([Job() for _ in range(20)])
    genomes = space.sample(50, np.random.default_rng(0))
    assert_array_equal(space.encode(space.decode(genomes)), genomes)
    assert Job.comparisons <= 20 * 20
