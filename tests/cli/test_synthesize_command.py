import json
from pathlib import Path

EMAILS = ["ann@one.org", "bo@two.com", "carla@x.io", "d.e@mail.four.net", "efe@five.fr"]


def test_column_with_empty_targets(evolvent):
    rows = [f"{email},{email.split('@')[1]}" for email in EMAILS]
    Path("people.csv").write_text("\n".join(["E-mail,domain", *rows, "zoë@six.de,"]), "utf-8")
    result = evolvent("synthesize", "people.csv", "--target", "domain", "--out", "domain.py")
    assert result.status == 0 and "Filled in 1 of the 1 rows" in result.err
    assert result.out.splitlines() == ["E-mail,domain", *rows, "zoë@six.de,six.de"]
    namespace = {}
    exec(Path("domain.py").read_text("utf-8"), namespace)
    assert namespace["program"](E_mail="a@b.c") == "b.c"


def test_json_lines(evolvent):
    lists = [[1, 5], [2, 9, 4], [7, 7, 30, 1], []]
    records = [{"inputs": [values], "output": sum(values)} for values in lists]
    Path("sums.jsonl").write_text("\n".join(map(json.dumps, [*records, {"inputs": [[8, 3]]}])))
    result = evolvent("synthesize", "sums.jsonl", "--filled", "all.jsonl")
    assert "return sum(values)" in result.out
    assert json.loads(Path("all.jsonl").read_text().splitlines()[-1])["output"] == 11


def test_contradiction_and_poor_fit(evolvent):
    Path("t.csv").write_text("x,y\n1,977\n2,-3114\n3,15\n1,5\n")
    assert (
        "data row 4 contradicts data row 1" in evolvent("synthesize", "t.csv", "--target", "y").err
    )
    assert "no column 'z'" in evolvent("synthesize", "t.csv", "--target", "z").err
    Path("t.csv").write_text("x,y\n1,977\n2,-3114\n3,15\n4,\n")
    result = evolvent("synthesize", "t.csv", "--target", "y", "--seconds", 0, "--out", "f.py")
    assert result.status == 1 and "Fits only" in result.out and not Path("f.py").exists()
