"""The contract of every crossover and mutation, in every space that it supports."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from evolvent import ga

SPACES = {
    "bits": ga.Bits,
    "integers": lambda length: ga.Integers(-2, np.arange(length) - 2),
    "categories": lambda length: ga.Categories("abc", length),
    "reals": lambda length: ga.Reals(0.1, 0.1 + 0.6 * np.arange(length)),
    "permutations": ga.Permutations,
}
CLASSES = [
    value
    for value in map(vars(ga).get, ga.__all__)
    if isinstance(value, type) and issubclass(value, ga.Crossover | ga.Mutation) and value.suits
]
OPERATORS = [cls(3) if cls is ga.NPointCrossover else cls() for cls in CLASSES] + [
    ga.UniformCrossover(0.2),
    ga.WholeArithmeticCrossover(None),
    ga.DiagonalCrossover(5),
    ga.Creep(1, step=None),
    ga.Gaussian(1, sigma=10),
    ga.Inversion(ga.Exactly(0.5)),
]


def apply_operator(operator, parents, space, seed):
    rng = np.random.default_rng(seed)
    if isinstance(operator, ga.Mutation):
        return [operator(parents[0], space, rng)]
    return list(operator(parents, space, rng))


@pytest.mark.parametrize(
    ("operator", "kind"),
    [(candidate, kind) for candidate in OPERATORS for kind in candidate.suits],
    ids=repr,
)
@settings(max_examples=12)
@given(length=st.integers(1, 12), count=st.integers(1, 7), seed=st.integers(0, 99))
def test_contract(operator, kind, length, count, seed):
    space = SPACES[kind](length)
    rng = np.random.default_rng(seed)
    parent_count, child_count = getattr(operator, "family", (1, 1))
    parents = [space.sample(count, rng) for _ in range(parent_count)]
    if hasattr(space, "limits"):
        for parent_index, genomes in enumerate(parents):
            genomes[0] = space.limits[parent_index % 2]
    before = np.array(parents)

    children = apply_operator(operator, parents, space, seed)

    assert_array_equal(parents, before)
    assert len(children) == child_count
    for batch in children:
        assert (batch.shape, batch.dtype) == (before.shape[1:], before.dtype)
        assert_array_equal(space.restore(batch), batch)
    assert_array_equal(
        apply_operator(pickle.loads(pickle.dumps(operator)), parents, space, seed), children
    )


@pytest.mark.parametrize("operator", OPERATORS, ids=repr)
def test_supported_and_unsupported_spaces(operator):
    role = {"mutate" if isinstance(operator, ga.Mutation) else "crossover": operator}
    for kind, space in SPACES.items():
        if kind in operator.suits:
            result = ga.maximize(len, space(5), population=7, generations=2, seed=0, **role)
            assert result.population.shape == (7, 5)
        else:
            with pytest.raises(ValueError, match=f"not on {kind}"):
                ga.maximize(pytest.fail, space(5), **role)


@pytest.mark.parametrize(
    "mutation_class", [candidate for candidate in CLASSES if issubclass(candidate, ga.Mutation)]
)
def test_mutation_rate(mutation_class):
    space = SPACES[mutation_class.suits[0]](6)
    rng = np.random.default_rng(0)
    genomes = space.sample(20, rng)
    assert_array_equal(mutation_class(rate=0)(genomes, space, rng), genomes)
    assert (mutation_class(rate=1)(genomes, space, rng) != genomes).any()
    with pytest.raises(ValueError, match="rate"):
        mutation_class(rate=1.5)


@pytest.mark.parametrize(
    "operator", [candidate for candidate in OPERATORS if hasattr(candidate, "family")], ids=repr
)
def test_crossover_of_identical_parents(operator):
    space = SPACES[operator.suits[0]](8)
    genomes = space.sample(5, np.random.default_rng(0))
    for children in apply_operator(operator, [genomes] * operator.family[0], space, 0):
        if isinstance(operator, ga.EdgeCrossover):
            assert list(map(get_edges, children)) == list(map(get_edges, genomes))
        else:
            np.testing.assert_allclose(children, genomes)


def get_edges(tour):
    return {frozenset(edge) for edge in zip(tour, np.roll(tour, 1), strict=True)}
