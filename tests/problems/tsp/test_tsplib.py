import gzip
import os

import numpy as np
import pytest

from evolvent.problems import TSP
from evolvent.problems.tsp import tsplib

COORDINATE_INSTANCE = """NAME : tiny
COMMENT : one: two
COMMENT : three
TYPE : TSP (a remark)
DIMENSION: 3
EDGE_WEIGHT_TYPE : EUC_2D
NODE_COORD_SECTION
 2 3.0e+00 0
 1 0 0
 3\t3 4.2
EOF
"""
MATRIX = [[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]]
WEIGHTS = {
    "FULL_MATRIX": "9 1 2 3 1 9\n4 5 2 4 9 6 3 5 6 9",
    "UPPER_ROW": "1 2 3 4 5 6",
    "LOWER_ROW": "1 2 4 3 5 6",
    "UPPER_DIAG_ROW": "0 1 2 3 0 4 5 0 6 0",
    "LOWER_DIAG_ROW": "0 1 0 2 4 0 3 5 6 0",
    "UPPER_COL": "1 2 4 3 5 6",
    "LOWER_COL": "1 2 3 4 5 6",
    "UPPER_DIAG_COL": "0 1 0 2 4 0 3 5 6 0",
    "LOWER_DIAG_COL": "0 1 2 3 0 4 5 0 6 0",
}


def make_explicit_instance(layout):
    return (
        f"DIMENSION: 4\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout} \n"
        f"EDGE_WEIGHT_SECTION\n{WEIGHTS[layout]}\nDISPLAY_DATA_SECTION\n1 0 0\n2 0 1\n3 1 1\n4 1 0"
    )


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_coordinates_ordered_by_city_number(tmp_path, line_end):
    path = tmp_path / "tiny.tsp"
    path.write_bytes(
        COORDINATE_INSTANCE.replace("\n", line_end).replace("three", "Grötschel").encode("cp1252")
    )
    tsp = TSP.read(path)
    assert (tsp.name, tsp.cities.tolist()) == ("tiny", [[0, 0], [3, 0], [3, 4.2]])
    assert tsp.length([0, 1, 2]) == 12


@pytest.mark.parametrize("layout", WEIGHTS)
def test_matrix_layouts(layout):
    tsp = TSP.parse(make_explicit_instance(layout))
    assert (tsp.cities.tolist(), tsp.positions[2].tolist()) == (MATRIX, [1, 1])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("TSP (a remark)", "ATSP", "TYPE is 'ATSP'"),
        ("EUC_2D", "XRAY1", "XRAY1 cannot be read"),
        ("EUC_2D", "EXPLICIT", "no EDGE_WEIGHT_SECTION"),
        ("EOF", "FIXED_EDGES_SECTION\n1 2\n-1", "FIXED_EDGES_SECTION cannot be read"),
        ("DIMENSION: 3", "DIMENSION: 4", "only 3 cities"),
        ("DIMENSION: 3", "DIMENSION: 2", "Line 10: the city number must be from 1 to 2"),
        ("DIMENSION: 3", "DIMENSION: 99999999999", "the limit is 100,000"),
        ("DIMENSION: 3", "", "DIMENSION must be"),
        (" 1 0 0", " 2 0 0", "Line 9 repeats city 2"),
        (" 1 0 0", " 1 0", "Line 9 must be"),
        (" 1 0 0", " 1 0 nan", "Line 9 .* not a number"),
        ("NAME :", "NAME", "Line 1 is not"),
    ],
)
def test_parse_error_messages(old, new, message):
    with pytest.raises(ValueError, match=message):
        TSP.parse(COORDINATE_INSTANCE.replace(old, new))


@pytest.mark.filterwarnings("error")
def test_fuzzed_input():
    rng = np.random.default_rng(0)
    texts = [COORDINATE_INSTANCE, *map(make_explicit_instance, WEIGHTS)]
    fragments = [
        *"0189-.e: \n\0é²",
        "",
        "",
        "1e308",
        "9" * 5000,
        "EOF",
        "NODE_COORD_SECTION",
        "inf",
    ]
    outcomes = set()
    for _ in range(1000 * int(os.environ.get("FUZZ", "1"))):
        text = texts[rng.integers(len(texts)) * rng.integers(2)]
        for offset in rng.integers(len(text), size=rng.integers(1, 4)):
            text = (
                text[:offset]
                + fragments[rng.integers(len(fragments))]
                + text[offset + rng.integers(3) :]
            )
        try:
            tsp = TSP.parse(text)
        except ValueError as error:
            assert str(error).endswith(".") and len(str(error)) < 300
            outcomes.add("rejected")
        else:
            assert 0 <= tsp.length(np.arange(len(tsp))) < np.inf
            outcomes.add("read")
    assert outcomes == {"read", "rejected"}


def test_gzip_input_and_size_limits(tmp_path, monkeypatch):
    text = b"DIMENSION: 2\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 3 4\n"
    path = tmp_path / "two.tsp.gz"
    path.write_bytes(gzip.compress(text))
    assert TSP.read(path).length([0, 1]) == 10
    path.write_bytes(gzip.compress(text)[:-9])
    with pytest.raises(ValueError, match="truncated"):
        TSP.read(path)
    path.write_bytes(gzip.compress(text + b"\n" * 4_000_000))
    with pytest.raises(ValueError, match="limit of 3,000,000 lines"):
        TSP.read(path)
    monkeypatch.setattr(tsplib, "MAX_BYTES", 1_000_000)
    with pytest.raises(ValueError, match="limit of 1 MB"):
        TSP.read(path)
