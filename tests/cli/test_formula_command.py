import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evolvent.gp.symbolic.search.insertion import Insertion


@pytest.fixture
def table(evolvent):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 5, (100, 2)).round(2), columns=["mass", "speed (m/s)"])
    table["energy"] = table.mass * table["speed (m/s)"] ** 2 / 2
    table.to_csv("data.csv", index=False)
    return table


def test_formula_save_show_and_predict(evolvent, table):
    result = evolvent("formula", "data.csv", "--target", "Energy", "--model", "m.json")
    equation = "energy = 0.5*mass*`speed (m/s)`**2"
    assert result.status == 0 and result.out.startswith(equation)
    assert "On held-out rows: R² 1.000" in result.out
    assert equation in evolvent("show", "m.json").out
    assert evolvent("predict", "m.json", "data.csv", "--out", "out.csv").status == 0
    assert np.allclose(pd.read_csv("out.csv").prediction, table.energy)


def test_held_out_rows_leave_fit(evolvent, table):
    def run():
        table.to_csv("data.csv", index=False)
        return json.loads(evolvent("formula", "data.csv", "--target", "energy", "--json").out)

    clean = run()
    table.loc[np.random.default_rng(0).permutation(100)[:20], "energy"] += 1000
    spoiled = run()
    assert (clean["front"], clean["training"]) == (spoiled["front"], spoiled["training"])
    assert spoiled["held_out"]["rmse"] == pytest.approx(1000) and spoiled["held_out"]["r2"] < 0


def test_known_errors_and_units(evolvent, table):
    table["error"] = 0.01 * table.energy
    table["energy"] += np.random.default_rng(1).normal(0, table.error)
    table.to_csv("data.csv", index=False)
    options = ["--sigma-column", "error", "--effort", 0.05, "--model", "m.json", "--json"]
    units = ["--units", "mass=g", "--units", "speed (m/s)=m/s", "--target-unit", "J"]
    result = json.loads(evolvent("formula", "data.csv", "--target", "energy", *options, *units).out)
    (constant,) = result["constants"]
    assert constant["standard_error"] == pytest.approx(0.005 / 80**0.5, rel=0.02)
    assert constant["unit"] == "s**2*J/g/m**2" and result["noise"]["kind"] == "known"
    assert "± 0.00056 s**2*J/g/m**2" in evolvent("show", "m.json").out


def test_small_table_is_not_tested(evolvent, table):
    table[:8].to_csv("data.csv", index=False)
    result = evolvent("formula", "data.csv", "--target", "energy", "--json", "--effort", 0.1)
    assert json.loads(result.out)["held_out"] is None and "too few rows" in result.err


def test_business_table(evolvent):
    n = np.arange(300)
    plan, months = np.array(["basic", "plus", "secret"])[n * 7 % 11 % 3], 1 + n * 13 % 36
    fee = 20 * months + 150 * (plan == "plus") + 0.5
    emails = [f"user{i * 31 % 997}@example.org" for i in n]
    table = pd.DataFrame({"email": emails, "plan": plan, "term": months, "fee": fee})
    table = table.sort_values("fee").assign(term=lambda t: t.term.astype(str) + " months")
    table.reset_index(drop=True).to_csv("data.csv", index_label="n")
    result = evolvent("formula", "data.csv", "--target", "fee", "--model", "m.json")
    assert result.out.startswith("fee = 150*(plan == 'plus') + 20*term + 0.5")
    assert "'n'" in result.err and "'email'" in result.err and "--keep" in result.err
    assert not any(word in Path("m.json").read_text() for word in ("example.org", "secret"))

    Path("new.csv").write_text("plan,term\nplus,2 months\nother,1 month\n")
    assert evolvent("predict", "m.json", "new.csv", "--out", "out.csv").status == 0
    assert pd.read_csv("out.csv").prediction.tolist() == [190.5, 20.5]
    Path("new.csv").write_text("plan,term\nplus,10 years\n")
    rejected = evolvent("predict", "m.json", "new.csv")
    assert rejected.status == 1 and "years" in rejected.err


def test_duplicates_leave_formula(evolvent, table):
    def run(rows):
        rows.to_csv("data.csv", index=False)
        result = evolvent("formula", "data.csv", "--target", "energy", "--json", "--effort", 0.05)
        return json.loads(result.out)

    table["energy"] += np.random.default_rng(1).normal(0, 3, 100)
    once, thrice = run(table), run(table.loc[table.index.repeat(3)])
    assert once["formula"] == thrice["formula"]
    assert once["held_out"]["r2"] == pytest.approx(thrice["held_out"]["r2"])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (["--loss", "huber"], "--loss must"),
        (["--guess", "2*weight"], "weight is not"),
        (["--units", "kg"], "COLUMN=UNIT"),
        (["--units", "mass=kg"], "--target-unit"),
    ],
)
def test_invalid_option_errors(evolvent, table, option, message):
    result = evolvent("formula", "data.csv", "--target", "energy", *option)
    assert result.status == 1 and message in result.err


def test_input_is_not_overwritten(evolvent, table):
    result = evolvent("formula", "data.csv", "--target", "energy", "--model", "data.csv")
    assert result.status == 1 and "overwrite" in result.err


def test_interrupt_keeps_best_formula(evolvent, table, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Insertion, "__call__", interrupt)
    result = evolvent("formula", "data.csv", "--target", "energy", "--model", "m.json")
    assert result.status == 130 and "Interrupted" in result.err
    assert result.out.startswith("energy = ") and Path("m.json").exists()
