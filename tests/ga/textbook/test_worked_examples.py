"""The worked examples of Mitchell, of Eiben and Smith, and of Goldberg."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from evolvent import ga, problems
from evolvent.ga import by_hand

FIRST = "123456789"
SECOND = "937826514"
X = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
Y = [0.3, 0.2, 0.3, 0.2, 0.3, 0.2, 0.3, 0.2, 0.3]


@pytest.mark.parametrize(
    ("mask", "children"),
    [
        ("11111000000", ("11101010101", "00001001000")),
        ("00111110000", ("00101000101", "11001011000")),
        ("10011010011", ("10001000100", "01101011001")),
    ],
)
def test_mask_crossover(mask, children):
    assert by_hand.mask_crossover("11101001000", "00001010101", mask) == children


def test_order_crossover():
    assert by_hand.order_crossover(FIRST, SECOND, 4, 7) == ("382456719", "347826591")


def test_partially_mapped_crossover():
    assert by_hand.partially_mapped_crossover(FIRST, SECOND, 4, 7) == ("932456718", "173826549")


def test_cycle_crossover():
    assert by_hand.cycle_crossover(FIRST, SECOND) == ("137426589", "923856714")


def test_edge_crossover():
    children = {by_hand.edge_crossover(FIRST, SECOND, start=1, seed=seed) for seed in range(100)}
    assert "156287394" in children
    assert all("56" in child or "65" in child for child in children)


def test_permutation_mutations():
    assert by_hand.insert(FIRST, 2, 5) == "125346789"
    assert by_hand.insert(FIRST, 5, 2) == "134256789"
    assert by_hand.swap(FIRST, 2, 5) == "153426789"
    assert by_hand.inversion(FIRST, 2, 5) == "154326789"
    scrambled = {by_hand.scramble(FIRST, 2, 5, seed) for seed in range(300)}
    assert len(scrambled) == 24
    assert {genome[0] + genome[5:] for genome in scrambled} == {"16789"}


def test_arithmetic():
    assert_allclose(by_hand.single_arithmetic(X, Y, 8), [[*X[:7], 0.5, 0.9], [*Y[:7], 0.5, 0.3]])
    tail = [0.5, 0.5, 0.6]
    assert_allclose(by_hand.simple_arithmetic(X, Y, after=6), [X[:6] + tail, Y[:6] + tail])
    assert_allclose(by_hand.whole_arithmetic(X, Y), [[0.2, 0.2, 0.3, 0.3, 0.4, 0.4, *tail]] * 2)
    assert_allclose(by_hand.whole_arithmetic([0], [1], alpha=0.25), [[0.25], [0.75]])


def test_diagonal_crossover():
    children = by_hand.diagonal_crossover(["aaaaa", "bbbbb", "ccccc"], cuts=[1, 3])
    assert children == ("abbcc", "bccaa", "caabb")


def test_goldberg_generation():
    bits = ga.Bits(5)
    fitness = problems.x_squared(bits.encode(["01101", "11000", "01000", "10011"]))
    assert fitness.tolist() == [169, 576, 64, 361]
    assert_allclose(ga.Roulette().probabilities(fitness), [0.14, 0.49, 0.06, 0.31], atol=0.006)
    children = by_hand.mask_crossover("01101", "11000", "11110")
    children += by_hand.mask_crossover("11000", "10011", "11000")
    assert children == ("01100", "11001", "11011", "10000")
    assert problems.x_squared(bits.encode(children)).sum() == 1754


def test_linear_ranking():
    assert_allclose(ga.LinearRanking(2).probabilities([1, 5, 4]), [0, 2 / 3, 1 / 3])
    assert_allclose(ga.LinearRanking(1.5).probabilities([1, 5, 4]), [1 / 6, 1 / 2, 1 / 3])


def test_list_input_gives_list_output():
    assert by_hand.swap(["x", "y", "z"], 1, 3) == ["z", "y", "x"]
    assert by_hand.mask_crossover([1, 2], [3, 4], np.array([1, 0])) == ([1, 4], [3, 2])


@pytest.mark.parametrize(
    "call",
    [
        lambda: by_hand.swap(FIRST, 0, 5),
        lambda: by_hand.inversion(FIRST, 2, 10),
        lambda: by_hand.insert(FIRST, 2, 2),
        lambda: by_hand.order_crossover(FIRST, "123456788", 4, 7),
        lambda: by_hand.mask_crossover("10", "101", "10"),
        lambda: by_hand.mask_crossover("10", "01", "1"),
        lambda: by_hand.edge_crossover(FIRST, SECOND, start=0),
        lambda: by_hand.whole_arithmetic(X, Y[1:]),
    ],
)
def test_invalid_arguments(call):
    with pytest.raises(ValueError):
        call()
