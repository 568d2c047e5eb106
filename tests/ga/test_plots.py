import matplotlib.pyplot as plt
import pytest
from numpy.testing import assert_array_equal

from evolvent import ga


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_plotted_history_values():
    tracker = ga.SchemaTracker("11******", 0.7, 0.01)
    result = ga.simple_ga(sum, ga.Bits(8), 0.7, 0.01, generations=9, callback=tracker, seed=0)
    _, ax = plt.subplots()
    assert ga.plot_fitness(result, ax) is ax
    assert_array_equal([line.get_ydata() for line in ax.lines], result.history[["best", "mean"]].T)
    assert_array_equal(ga.plot_diversity(result).lines[0].get_ydata(), result.history["diversity"])
    count, bound, _ = ga.plot_schemata(tracker).lines
    assert_array_equal(
        [count.get_ydata(), bound.get_ydata()], tracker.history[["count", "bound"]].T
    )


def test_shared_axes_with_labels():
    for plot in ga.plot_fitness, ga.plot_diversity:
        _, ax = plt.subplots()
        for size in 4, 8:
            plot(ga.maximize(sum, ga.Bits(size), generations=2, seed=0), ax, f"{size} bits")
        assert [text.get_text() for text in ax.get_legend().texts] == ["4 bits", "8 bits"]


def test_logarithmic_fitness_scale():
    result = ga.minimize(lambda x: x @ x, ga.Reals(-1, 1, 3), generations=30, seed=0)
    assert ga.plot_fitness(result).get_yscale() == "log"


def test_front_as_points_or_lines():
    two = ga.minimize(lambda x: (x, 1 - x), ga.Reals(0, 1), objectives=2, generations=2)
    assert ga.plot_front(two).lines[0].get_xydata().tolist() == two.front_fitnesses.tolist()
    three = ga.minimize(lambda x: (x, -x, x * x), ga.Reals(0, 1), objectives=3, generations=2)
    assert len(ga.plot_front(three).lines) == len(three.front)


def test_linkage_matrix_shape():
    result = ga.gomea(sum, ga.Bits(9), generations=30, seed=0)
    assert ga.plot_linkage(result).images[0].get_array().shape == (9, 9)
