"""Compare symbolic regression with Operon, on one thread, on known equations and real datasets.

python benchmarks/formulas.py laws feynman.csv [--noise 0.01] [--half held-out]
python benchmarks/formulas.py laws benchmarks/easy_laws.csv
python benchmarks/formulas.py measured srsd.csv [--noise 0.1 --rows 30]
python benchmarks/formulas.py tables DIRECTORY [--learners evolvent]

A file of equations has the format of laws.csv. Its formulas are executed as Python. For
`measured`, a variable is ``name:distribution:low:high:signs``, such as ``r:log:0.1:10:+-``.
A table is a CSV file with a column ``target``. The tuning half is the first, third, ... in order
of name. With ``--learners operon``, the script runs in a Python that has no Evolvent.
"""

import argparse
import time
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

HALVES = {"all": slice(None), "tuning": slice(0, None, 2), "held-out": slice(1, None, 2)}
ROW_COUNT = 1000


def fit_evolvent(X, y, noise_std, options):
    """Return a fitted model's predict function, its measurements and its text."""
    from evolvent.gp import SymbolicRegressor

    model = SymbolicRegressor(random_state=options.seed)
    measurements = {"seconds": time_fit(model, X, y), "size": len(model.formula_)}
    # A constant is a mistake if the front has a formula with under a quarter of its error.
    min_error = model.front_[-1].training_scores["error"]
    measurements["wrong_constant"] = not model.formula_.inputs and min_error < 0.25
    return model.predict, measurements, f"{model.formula_} [{model.noise_.kind} noise]"


def fit_operon(X, y, noise_std, options):
    """Return the same as `fit_evolvent`, for NSGA-II with model selection by description length.

    Operon gets one-hot encoding, median imputation, and the true or estimated `noise_std`.
    """
    from pyoperon.sklearn import SymbolicRegressor

    X_encoded = pd.get_dummies(X, dtype=float)

    def encode(rows):
        rows = pd.get_dummies(rows, dtype=float).reindex(columns=X_encoded.columns, fill_value=0)
        return np.array(rows.fillna(X_encoded.median()), float, order="F")  # It must be writable.

    if noise_std is None:
        forest = RandomForestRegressor(30, max_features=0.3, oob_score=True, random_state=0)
        noise_std = np.std(y - forest.fit(encode(X), y).oob_prediction_)
    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,pow,square,sqrt,exp,log,sin,cos,tanh,constant,variable",
        objectives=["r2", "length"],
        optimizer_iterations=5,
        max_evaluations=options.evaluations,
        uncertainty=[max(noise_std, 1e-3 * y.std())],
        random_state=options.seed,
    )
    seconds = time_fit(model, encode(X), np.array(y, float))
    # Its `length` counts "2.5*x" as one node. Its `complexity` counts three, as we do.
    measurements = {"seconds": seconds, "size": model.stats_["model_complexity"]}
    return lambda rows: model.predict(encode(rows)), measurements, ""


LEARNERS = {"evolvent": fit_evolvent, "operon": fit_operon}


def time_fit(model, X, y):
    start_time = time.process_time()
    model.fit(X, y)
    return time.process_time() - start_time


def generate_equation_tasks(options):
    """Yield the name, X, y, noise level and scoring function of each equation."""
    table = pd.read_csv(options.data, index_col="name")
    for name in select_names(table.index, options):
        rng = np.random.default_rng([options.seed, zlib.crc32(name.encode())])
        equation = table.loc[name]
        names, *bounds = zip(*(part.split(":") for part in equation.variables.split()), strict=True)
        low, high = np.array(bounds, float)
        X = pd.DataFrame(rng.uniform(low, high, (ROW_COUNT, len(names))), columns=names)
        # Up to half a range beyond each end, but never across zero.
        lower = np.maximum(1.5 * low - 0.5 * high, np.where(low < 0, -np.inf, 0))
        upper = np.minimum(1.5 * high - 0.5 * low, np.where(high > 0, np.inf, 0))
        X_test = pd.DataFrame(rng.uniform(lower, upper, (4 * ROW_COUNT, len(names))), columns=names)
        y, y_true = (eval(equation.formula, dict(vars(np)), dict(rows)) for rows in (X, X_test))
        is_test = ((X_test < low) | (X_test > high)).any(axis=1) & np.isfinite(y_true)
        noise_std = options.noise * np.sqrt(np.mean(y**2))

        def score(predict, X_test=X_test[is_test], y_true=y_true[is_test]):
            return {
                "recovered": is_recovered(np.asarray(predict(X_test), float), y_true.to_numpy())
            }

        yield name, X, y + noise_std * rng.standard_normal(ROW_COUNT), noise_std, score


def is_recovered(y_pred, y_true):
    """Return whether 99% of `y_pred` is within 1e-5 of `y_true`, up to one factor or offset."""
    forms = y_pred * np.nanmedian(y_true / y_pred), y_pred + np.nanmedian(y_true - y_pred)
    return any(np.mean(np.abs(form - y_true) <= 1e-5 * np.abs(y_true)) >= 0.99 for form in forms)


def generate_measurement_tasks(options):
    """Yield the same as `generate_equation_tasks`, for wide ranges and proportional noise."""
    table = pd.read_csv(options.data, index_col="name")
    for name in select_names(table.index, options):
        rng = np.random.default_rng([options.seed, zlib.crc32(name.encode())])
        X, y = sample_equation(table.loc[name], options.rows, rng)
        X_test, y_true = sample_equation(table.loc[name], 4 * ROW_COUNT, rng)

        def score(predict, X_test=X_test, y_true=y_true):
            is_close = np.abs(predict(X_test) - y_true) <= 0.01 * np.abs(y_true)
            return {"recovered": is_close.mean() >= 0.95}

        noise = options.noise * y * rng.standard_normal(len(y))
        yield name, X, y + noise, noise.std(), score


def sample_equation(equation, row_count, rng):
    """Return X and y of `row_count` random rows on which `equation` is finite."""
    columns = {}
    for variable in equation.variables.split():
        name, distribution, low, high, signs = variable.split(":")
        low, high = float(low), float(high)
        fractions = rng.random(10 * row_count)
        values = low + fractions * (high - low)
        if distribution == "log":
            values = low * (high / low) ** fractions
        elif distribution == "integer":
            values = np.floor(values)
        columns[name] = values * rng.choice([float(f"{sign}1") for sign in signs], len(values))
    X = pd.DataFrame(columns)
    y = eval(equation.formula, dict(vars(np)), columns)
    indices = np.flatnonzero(np.isfinite(y))[:row_count]
    return X.iloc[indices], y[indices]


def generate_table_tasks(options):
    """Yield five folds per table. A fold fails if R² is negative or a prediction is not finite."""
    for name in select_names([path.stem for path in options.data.glob("*.csv")], options):
        X = pd.read_csv(options.data / f"{name}.csv", keep_default_na=False, na_values=[""])
        y = X.pop("target")
        for train, test in list(KFold(5, shuffle=True, random_state=0).split(X))[: options.folds]:

            def score(predict, X=X.iloc[test], y=y.iloc[test]):
                y_pred = predict(X)
                r2 = r2_score(y, y_pred) if np.isfinite(y_pred).all() else -np.inf
                return {"r2": max(r2, 0), "failed": r2 < 0}

            yield name, X.iloc[train], y.iloc[train], None, score


TASK_GENERATORS = {
    "laws": generate_equation_tasks,
    "measured": generate_measurement_tasks,
    "tables": generate_table_tasks,
}


def select_names(names, options):
    return options.only or sorted(names)[HALVES[options.half]]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=TASK_GENERATORS)
    parser.add_argument("data", type=Path)
    parser.add_argument("--noise", type=float, default=0, help="as a fraction of the target's RMS")
    parser.add_argument("--rows", type=int, default=ROW_COUNT, help="for measured")
    parser.add_argument("--half", choices=HALVES, default="all")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--folds", type=int, default=5, help="how many of the five folds to run")
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--evaluations", type=int, default=100_000, help="Operon's budget")
    options = parser.parse_args(arguments)
    results = []
    if "evolvent" in options.learners:  # Load the kernels.
        fit_evolvent(np.arange(20.0)[:, None] ** 0.5, np.arange(20.0), None, options)
    for name, X, y, noise_std, score in TASK_GENERATORS[options.part](options):
        for learner in options.learners:
            predict, measurements, text = LEARNERS[learner](X, y, noise_std, options)
            scores = score(predict) | measurements
            results.append({"learner": learner} | scores)
            fields = [f"{key}={value:.3g}" for key, value in scores.items()]
            print(name, learner, *fields, text, flush=True)
    print(pd.DataFrame(results).groupby("learner").mean().round(4))


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
