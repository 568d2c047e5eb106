import math
from itertools import pairwise, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolvent import ga
from evolvent.ga.population import Population
from evolvent.problems import TSP
from evolvent.problems.tsp.crossover import EdgeAssembly
from evolvent.problems.tsp.local_search import TwoOptOrOpt


def make_random_points(count, seed=0):
    return np.random.default_rng(seed).random((count, 2))


def compute_tour_length(tour, distance):
    return sum(distance(a, b) for a, b in pairwise([*tour, tour[0]]))


def compute_geo_distance(p, q):
    """Return the GEO distance by the formula in TSPLIB's documentation."""
    lat, lon, other_lat, other_lon = (
        3.141592 * (int(x) + 5 * (x - int(x)) / 3) / 180 for x in (*p, *q)
    )
    q1 = math.cos(lon - other_lon)
    q2 = math.cos(lat - other_lat)
    q3 = math.cos(lat + other_lat)
    return int(6378.388 * math.acos(((1 + q1) * q2 - (1 - q1) * q3) / 2) + 1)


def compute_att_distance(p, q):
    exact = math.dist(p, q) / math.sqrt(10)
    return round(exact) + (round(exact) < exact)


DISTANCES = {
    "euclidean": math.dist,
    "EUC_2D": lambda p, q: int(math.dist(p, q) + 0.5),
    "CEIL_2D": lambda p, q: math.ceil(math.dist(p, q)),
    "ATT": compute_att_distance,
    "GEO": compute_geo_distance,
}


@pytest.mark.parametrize("metric", DISTANCES)
def test_lengths_match_published_formulas(metric):
    points = (make_random_points(200) * 160 - 80).round(2)
    tour = np.random.default_rng(0).permutation(200)
    expected = compute_tour_length(points[tour], DISTANCES[metric])
    tsp = TSP(points, metric)
    assert tsp.length(tour) == pytest.approx(expected, rel=1e-12)
    assert set(tsp.length([tour[::-1], np.roll(tour, 7)])) == {tsp.length(tour)}


def test_great_circle_distance_in_kilometres():
    octant = TSP([(0, 170), (0, -100), (90, 0)], "earth")
    assert octant.length([0, 1, 2]) == pytest.approx(3 * 10_007.56, rel=1e-6)


@pytest.mark.parametrize("count", range(1, 9))
def test_optimum_of_small_instances(count):
    weights = np.triu(np.random.default_rng(count).integers(100, size=(count, count)), 1)
    weights += weights.T
    tours = [(0, *rest) for rest in permutations(range(1, count))]
    shortest = min(compute_tour_length(tour, weights.item) for tour in tours)
    assert TSP(weights, "matrix").solve(seed=0).fitness == shortest


def test_optimum_of_lattice():
    lattice = np.random.default_rng(0).permutation(np.argwhere(np.ones((16, 20))))
    assert TSP(lattice).solve(seed=0).fitness == pytest.approx(320)


def test_crossover_gain_over_local_search():
    tsp = TSP(make_random_points(400))
    result = tsp.solve(seed=0)
    assert result.fitness < 0.99 * result.history.best[0]
    assert result.fitness == pytest.approx(tsp.solve(seed=1).fitness, rel=0.002)


@pytest.mark.parametrize("jitter", [0, 1e-7])
def test_duplicate_and_clustered_cities(jitter):
    locations = make_random_points(20)
    clustered_points = np.tile(locations, (15, 1)) + jitter * make_random_points(300)
    result = TSP(clustered_points).solve(seed=0)
    assert sorted(result.best) == list(range(300))
    assert result.fitness == pytest.approx(TSP(locations).solve(seed=0).fitness, rel=0.01)


def test_or_opt_improves_two_optimal_tours():
    tsp = TSP(make_random_points(8, 0))
    rng = np.random.default_rng(0)
    tours = np.array([(0, *rest) for rest in permutations(range(1, 8))], np.int32)
    lengths = tsp.length(tours)
    is_two_optimal = np.ones(len(tours), bool)
    for start in range(1, 8):
        for end in range(start + 2, 9):
            flipped = tours.copy()
            flipped[:, start:end] = tours[:, start:end][:, ::-1]
            is_two_optimal &= tsp.length(flipped) > lengths - 1e-9
    improved = (
        tsp.length(TwoOptOrOpt()(tours[is_two_optimal], tsp.space, rng))
        < lengths[is_two_optimal] - 1e-9
    )
    assert improved.any()


@given(st.integers(1, 70), st.sampled_from(["euclidean", "EUC_2D", "matrix"]), st.integers(0, 99))
def test_operators_never_lengthen_tours(count, metric, seed):
    rng = np.random.default_rng(seed)
    weights = rng.integers(4, size=(count, count))
    tsp = TSP(
        weights + weights.T if metric == "matrix" else 6 * make_random_points(count, seed), metric
    )
    parents = [ga.Permutations(count).sample(10, rng) for _ in range(2)]
    original_parents = np.array(parents)
    (children,) = EdgeAssembly()(parents, tsp.space, rng)
    for tours in (children, TwoOptOrOpt()(parents[0], tsp.space, rng)):
        assert (tsp.length(tours) <= tsp.length(parents[0])).all()
    assert (original_parents == parents).all()


def test_determinism_across_threads_islands_and_resume(tmp_path):
    tsp = TSP(np.tile(make_random_points(150), (2, 1)))
    path = tmp_path / "run.npz"
    for options in ({"n_jobs": 2}, {"islands": ga.Islands(2, interval=2)}):
        options |= {"population": 12, "seed": 0, "checkpoint": path}
        tsp.solve(generations=3, **options)
        resumed = tsp.solve(generations=6, **options)
        unbroken = tsp.solve(generations=6, **options | {"checkpoint": None, "n_jobs": 1})
        assert (resumed.population == unbroken.population).all()
        with pytest.raises(ValueError, match="the problem or its fitness function has changed"):
            TSP(2 * tsp.cities).solve(**options)
        path.unlink()


def test_n_jobs_validation_with_islands():
    with pytest.raises(ValueError, match="n_jobs must be"):
        TSP(make_random_points(9)).solve(islands=2, n_jobs=0)


def test_custom_operators_and_initial_tours():
    tsp = TSP(np.tile(make_random_points(30), (2, 1)))
    initial_result = tsp.solve(seed=0)
    options = {"crossover": ga.OrderCrossover(), "mutate": ga.Inversion(), "learning": None}
    result = tsp.solve(initial=[initial_result.best], generations=2, seed=0, **options)
    assert result.fitness == pytest.approx(initial_result.fitness)
    with pytest.raises(ValueError, match="needs the space of a TSP"):
        ga.minimize(sum, ga.Permutations(5), crossover=EdgeAssembly())


def test_edge_distance():
    tours = np.array([[0, 1, 2, 3, 4], [2, 1, 0, 4, 3], [0, 2, 1, 3, 4]], np.int32)
    assert TSP(make_random_points(5)).space.distance(tours[[0, 0]], tours[1:]).tolist() == [0, 0.4]


@pytest.mark.parametrize(
    ("cities", "metric", "message"),
    [
        ([], "euclidean", "at least one city"),
        ([(0, 0), (1,)], "euclidean", "rows of numbers"),
        ([(0, 0), (1, np.nan)], "euclidean", "City 2 .* missing"),
        (np.ones((5, 5)), "euclidean", "metric='matrix'"),
        ([(0, 1), (2, 0)], "matrix", "symmetric"),
        ([(0, -1), (-1, 0)], "matrix", "negative"),
        ([(120, 30)], "earth", "latitude"),
        ([(0, 0)], "taxi", "metric must be"),
        (np.zeros((100_001, 2)), "euclidean", "the limit is 100,000"),
    ],
)
def test_invalid_cities(cities, metric, message):
    with pytest.raises(ValueError, match=message):
        TSP(cities, metric)


@pytest.mark.parametrize("tour", [[0, 1], [0, 1, 1], [1, 2, 3], [0, 1, -1], [0, 1, 1.5]])
def test_invalid_tour(tour):
    with pytest.raises(ValueError):
        TSP(make_random_points(3)).length(tour)


@pytest.mark.parametrize(
    ("columns", "metric", "first_city"),
    [
        (["Lon (deg)", "demand", "Lat (deg)"], "earth", [5, 1]),
        (["y", "x", "demand"], "euclidean", [3, 1]),
        (["x", "y", "z"], "euclidean", [1, 3, 5]),
        (["stop", "east", "north"], "euclidean", [3, 5]),
    ],
)
def test_coordinate_column_detection(columns, metric, first_city):
    table = pd.DataFrame([[1, 3, 5], [2, 7, 9]], columns=columns).assign(name=["a", "b"])
    tsp = TSP.from_table(table)
    assert (tsp.metric, tsp.cities[0].tolist(), tsp.labels) == (metric, first_city, ["a", "b"])


@pytest.mark.parametrize("columns", [["a", "b", "c"], ["x1", "x2", "y"]])
def test_ambiguous_coordinate_columns(columns):
    with pytest.raises(ValueError, match=r"Cannot tell|could be the x"):
        TSP.from_table(pd.DataFrame([[4, 3, 5], [2, 7, 9]], columns=columns))


def test_closed_tour_plot():
    corners = np.array([(0, 0), (3, 4), (3, 0), (0, 4)])
    ax = TSP(corners, labels=["$a", "b$", r"$\x$", "d"]).plot([1, 2, 0, 3])
    assert ax.lines[0].get_xydata().tolist() == corners[[0, 2, 1, 3, 0]].tolist()
    ax.figure.canvas.draw()
    matrix = np.linalg.norm(corners[:, None] - corners, axis=2)
    drawn = TSP(matrix, "matrix").plot([1, 2, 0, 3]).lines[0].get_xydata()
    assert np.linalg.norm(np.diff(drawn, axis=0), axis=1) == pytest.approx([3, 4, 3, 4])


DISTANCE_MATRIX = np.array([[0, 5, 9, 4], [5, 0, 7, 6], [9, 7, 0, 3], [4, 6, 3, 0]])
SQUARE = pd.DataFrame(DISTANCE_MATRIX, list("ABxy"), list("ABxy"))
EDGE_LIST = SQUARE.where(np.tri(4, k=-1) > 0).T.stack().dropna().reset_index()


@pytest.mark.parametrize(
    "table",
    [
        SQUARE,
        SQUARE.reset_index(),
        SQUARE[list("yBAx")].reset_index(),
        SQUARE.where(np.tri(4, k=-1) > 0).reset_index(),
        SQUARE.where(np.tri(4) > 0, 0).reset_index(),
        SQUARE.astype(str).replace("0", "-").reset_index(),
        SQUARE.replace(0, 9999).reset_index(),
        EDGE_LIST,
    ],
)
def test_distance_table_detection(table):
    tsp = TSP.from_table(table)
    assert (tsp.metric, tsp.labels, tsp.cities.tolist()) == (
        "matrix",
        list("ABxy"),
        DISTANCE_MATRIX.tolist(),
    )


def test_unlabelled_square_as_matrix_or_coordinates():
    assert TSP.from_table(pd.DataFrame(DISTANCE_MATRIX)).labels is None
    assert (
        TSP.from_table(pd.DataFrame(DISTANCE_MATRIX[:3, :3], columns=list("xyz"))).metric
        == "euclidean"
    )
    assert TSP.from_table(pd.DataFrame(DISTANCE_MATRIX[:2, :2])).metric == "euclidean"
    assert (
        TSP.from_table(pd.DataFrame([("A", 1, 2), ("B", 0, 4), ("C", 4, 0)])).metric == "euclidean"
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (SQUARE.replace(7, np.nan), "from B to x is missing"),
        (SQUARE.assign(y=[4, 6, 8, 0]), "from x to y differs from the reverse distance"),
        (EDGE_LIST[:-1], "from x to y is missing"),
        (pd.concat([EDGE_LIST, EDGE_LIST[:1].replace(5, 6)]), "two distances from A to B"),
    ],
)
def test_invalid_distance_table_messages(table, message):
    with pytest.raises(ValueError, match=message):
        TSP.from_table(table)


@pytest.mark.parametrize("jobs", [1, 2])
def test_timeout_during_first_generation(jobs):
    tsp = TSP(make_random_points(2000))
    result = tsp.solve(seconds=0, n_jobs=jobs)
    assert (result.stopped_by, result.evaluations) == ("seconds", 1)
    assert result.fitness == tsp.length(result.best) < 0.2 * tsp.length(np.arange(2000))


def test_interrupt_during_first_generation():
    def repair(tour, rng):
        repaired_tours.append(tour)
        if len(repaired_tours) == 3:
            raise KeyboardInterrupt
        return tour

    tsp = TSP(make_random_points(40))
    repaired_tours = []
    best = tsp.solve(seed=0)
    with pytest.raises(ga.Interrupted) as interruption:
        tsp.solve(repair=repair, initial=iter([np.arange(40), best.best]))
    assert interruption.value.result.fitness == best.fitness


def test_round_robin_mating_uses_every_tour_as_first_parent():
    space = TSP(make_random_points(9)).space
    rng = np.random.default_rng(0)
    population = Population(space.sample(12, rng), rng.random(12), np.zeros(12, int))
    matings = space.defaults()["mate"](population, ga.Tournament(3), (12, 2), space, rng)
    assert sorted(matings[:, 0]) == list(range(12))
