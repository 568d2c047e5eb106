import errno
import gzip
import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from evolvent.cli.app import app
from evolvent.problems import TSP

TSPLIB = "DIMENSION: 4\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 3 4\n3 3 0\n4 0 4\n"
EXPECTED_OUTPUT = {"length": 14, "tour": [1, 3, 2, 4]}


@pytest.fixture
def tsp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(text, *options):
        (tmp_path / "cities.txt").write_bytes(text.encode())
        return CliRunner().invoke(app, ["tsp", "cities.txt", *options], catch_exceptions=False)

    return invoke


@pytest.mark.parametrize(
    "text",
    [
        TSPLIB,
        "x,y\n0,0\n3,4\n3,0\n0,4\n",
        "0,0\n3,4\n3,0\n0,4",
        "0,0,\n3,4,\n3,0,\n0,4,\n",
        ",0,1\n0,0,0\n1,3,4\n2,3,0\n3,0,4\n",
        "My stops\r\n\r\n0,5;0\r\n3,5;4\r\n3,5;0\r\n0,5;4\r\n",
        "1,2\n4,6\n4,2\n1,6\n",
        "0,5,3,4\n5,0,4,3\n3,4,0,5\n4,3,5,0\n",
        "-;5;3;4\n5;-;4;3\n3;4;-;5\n4;3;5;-\n",
        ",5,3,4\n5,,4,3\n3,4,,5\n4,3,5,\n",
        "0,,,\n5,0,,\n3,4,0,\n4,3,5,0\n",
        "0,1,2,3\n0,5,3,4\n5,0,4,3\n3,4,0,5\n4,3,5,0\n",
        ",1,2,3,4\n1,0,5,3,4\n2,5,0,4,3\n3,3,4,0,5\n4,4,3,5,0\n",
        "From,To,km\n1,2,5\n1,3,3\n1,4,4\n2,3,4\n2,4,3\n3,4,5\n",
        " 1  0 0\n 2  3 4\n 3  3 0\n 4  0 4\n",
    ],
)
def test_same_tour_for_every_file_format(tsp, text):
    assert json.loads(tsp(text, "--json").stdout) == EXPECTED_OUTPUT


@pytest.mark.parametrize(
    "text",
    [
        "from,A,B,C,D\nA,0,5,9,4\nB,5,0,7,6\nC,9,7,0,3\nD,4,6,3,0\n",
        "A,B,C,D\n0,5,9,4\n5,0,7,6\n9,7,0,3\n4,6,3,0\n",
        "A,0,5,9,4\nB,5,0,7,6\nC,9,7,0,3\nD,4,6,3,0\n",
        ",A,B,C,D\nA,,,,\nB,5,,,\nC,9,7,,\nD,4,6,3,\n",
        "Miles\n\n,A,B,C,D\nA,x,5,9,4\nB,,x,7,6\nC,,,x,3\nD,,,,x\n",
        "from,to,km\nA,B,5\nA,C,9\nA,D,4\nB,C,7\nB,D,6\nC,D,3\n",
    ],
)
def test_distance_tables(tsp, text):
    output = json.loads(tsp(text, "--json").stdout)
    assert output == {"length": 19, "tour": [1, 2, 3, 4], "labels": list("ABCD")}


def test_workbook_parquet_and_gzip_input(evolvent, tmp_path):
    cities = pd.DataFrame([(0, 0), (3, 4), (3, 0), (0, 4)], columns=["0", "1"])
    cities.to_parquet("cities.parquet")
    with pd.ExcelWriter("cities.xlsx") as workbook:
        (2 * cities).to_excel(workbook, sheet_name="far")
        cities.to_excel(workbook, sheet_name="near", header=False, index=False)
    (tmp_path / "cities.gz").write_bytes(gzip.compress(TSPLIB.encode("utf-16")))
    for arguments in ["cities.parquet"], ["cities.xlsx", "--sheet", "near"], ["cities.gz"]:
        assert json.loads(evolvent("tsp", *arguments, "--json").out) == EXPECTED_OUTPUT


def test_plot_saved_despite_broken_pipe(tsp, tmp_path, monkeypatch):
    def raise_broken_pipe(result):
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")

    monkeypatch.setattr("evolvent.cli.commands.tsp.print_json", raise_broken_pipe)
    assert tsp(TSPLIB, "--json", "--plot", "tour.svg").exit_code == 1
    assert "<svg" in (tmp_path / "tour.svg").read_text()


def test_label_output(tsp):
    lines = tsp('A,0,0\n"B, C",3,4\nD\tE,3,0\nE,0,4\n').stdout.splitlines()
    assert lines[0] == "cities: 4 cities, length 14"
    assert [line.strip() for line in lines[1:]] == ["1  A", "3  D E", "2  B, C", "4  E"]


@pytest.mark.parametrize("first", ["NA,0", "0,1", ",0", "about 3,2"])
def test_ambiguous_first_row_error(tsp, first):
    with pytest.raises(ValueError, match=r"cities\.txt: "):
        tsp(f"{first}\n3.5,4\n3,0\n0,4\n")


def test_plot_checkpoint_and_islands(tsp, tmp_path):
    options = "--json", "--checkpoint", "run.npz", "--islands", "2", "--population", "8"
    assert json.loads(tsp(TSPLIB, *options, "--plot", "tour.svg").stdout) == EXPECTED_OUTPUT
    assert "<svg" in (tmp_path / "tour.svg").read_text()
    with pytest.raises(ValueError, match="seed was 0, not 1"):
        tsp(TSPLIB, *options, "--seed", "1")
    with pytest.raises(ValueError, match="--plot needs"):
        tsp(TSPLIB, "--plot", "tour.doc")


def test_best_tour_output_on_interrupt(tsp, monkeypatch):
    def raise_interrupt(result):
        raise KeyboardInterrupt

    solve = TSP.solve
    monkeypatch.setattr(
        TSP, "solve", lambda *_, **options: solve(*_, callback=raise_interrupt, **options)
    )
    result = tsp(TSPLIB, "--json")
    assert (result.exit_code, json.loads(result.stdout)) == (130, EXPECTED_OUTPUT)
