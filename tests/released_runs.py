"""Write the fixtures in tests/released, which has one directory for each release.

To add a release, install it and run ``python tests/released_runs.py tests/released/VERSION``.
Never regenerate the fixtures of an existing release with later code.
"""

import json
import sys
from pathlib import Path

import released_models as models
from released_searches import SEARCHES
from released_tables import write_order_csv

from evolvent.gabil import Scorecard
from evolvent.gp import SymbolicRegressor

CHECKPOINT_GENERATION = 4
FINAL_GENERATION = 8
HISTORY_COLUMNS = ["best", "mean", "evaluations"]


def get_history(history):
    return {column: history[column].tolist() for column in HISTORY_COLUMNS}


def compute_front_predictions(model, X):
    """Map each size limit at which `at_most` changes its predictions to those predictions."""
    predictions = {}
    for size in range(61):
        try:
            values = model.at_most(size).predict(X).tolist()
        except ValueError:  # No member of the front is within this size.
            continue
        if values not in predictions.values():
            predictions[size] = values
    return predictions


def list_export_outputs(model):
    if isinstance(model, SymbolicRegressor):
        return ["prediction"]
    is_scorecard, class_count = isinstance(model.rules_, Scorecard), len(model.rules_.classes)
    outputs = ["prediction"]
    if class_count == 2 and model.rules_.positive is not None:
        outputs.append("risk")
    if not is_scorecard:
        outputs.append("rule")
    elif class_count == 2:
        outputs.append("total")
    return outputs


def write_model(name, directory):
    """Write the model and its text, and return the outputs of the reloaded model."""
    case, path = models.MODELS[name], directory / f"{name}.json"
    case.build_model(*case.load_table(directory)).save(path)
    model = case.estimator_class.load(path)
    path.with_suffix(".txt").write_text(f"{models.get_exportable(model)}\n", encoding="utf-8")
    X, rows = models.load_inputs(name, directory), models.load_export_inputs(name, directory)
    outputs = list_export_outputs(model)
    expected = {
        "predict": model.predict(X).tolist(),
        "at_most": compute_front_predictions(model, X[: models.FRAME_ROW_COUNT]),
        "python": {output: models.run_python_export(model, rows, output) for output in outputs},
    }
    if hasattr(model, "predict_proba"):
        expected["predict_proba"] = model.predict_proba(X).tolist()
    if "full-width" not in name:  # to_sql rejects full-width digits.
        expected["sql"] = {output: models.run_sql_export(model, rows, output) for output in outputs}
    return expected


def write_search_checkpoint(name, directory):
    """Write the checkpoint, and return the history of an uninterrupted run."""
    SEARCHES[name](directory / f"{name}.npz", CHECKPOINT_GENERATION)
    return get_history(SEARCHES[name](None, FINAL_GENERATION).history)


def write_estimator_checkpoint(name, directory):
    """Write the checkpoint, and return the history of an uninterrupted fit."""
    models.fit_estimator(name, directory / f"{name}.npz", generations=CHECKPOINT_GENERATION)
    return get_history(models.fit_estimator(name, None, generations=FINAL_GENERATION).history_)


def round_floats(value):
    """Round to 13 significant digits, which shortens the files."""
    return json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.13g}"))


def write_fixtures(directory):
    directory.mkdir(parents=True)
    write_order_csv(directory / models.CSV_NAME)
    for file_name, write, names in [
        ("expected-models.json", write_model, models.MODELS),
        ("expected-searches.json", write_search_checkpoint, SEARCHES),
        ("expected-estimators.json", write_estimator_checkpoint, models.ESTIMATORS),
    ]:
        expected = round_floats({name: write(name, directory) for name in names})
        (directory / file_name).write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    write_fixtures(Path(sys.argv[1]))
