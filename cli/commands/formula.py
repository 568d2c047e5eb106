"""`evolvent formula`: from a table to a formula, and how well it does on rows it has not seen."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer
from typer import Option

from .. import options
from ..output import INTERRUPTED_EXIT_CODE, get_output_width, print_json, print_note, write_text
from ..paths import check_outputs

if TYPE_CHECKING:
    from evolvent.estimators.evaluation.scores import Evaluation
    from evolvent.gp.symbolic.regressor import SymbolicRegressor


@options.add_table_options(for_training=True)
def formula(
    data: options.Data,
    target: Annotated[str, Option(metavar="COLUMN", help="The column of numbers to predict.")],
    model: Annotated[Path | None, Option(metavar="FILE", help="Save the model as JSON.")] = None,
    functions: Annotated[
        str | None,
        Option(
            metavar="NAMES",
            help="What to use besides add and mul, separated by commas: sub, div, pow, square, "
            "sqrt, exp, log, min, max, tanh, sin, cos, asin, atan, abs, tan, acos. By default, "
            "all but the last three.",
        ),
    ] = None,
    max_size: Annotated[int, Option(min=1, max=100, help="Limit the formula's nodes.")] = 60,
    loss: Annotated[
        str,
        Option(
            metavar="NAME",
            help="The error: robust, squared, absolute or relative. auto adapts it to the noise.",
        ),
    ] = "auto",
    sigma_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The known standard deviation of each target.")
    ] = None,
    units: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=UNIT", help="A column's physical unit. Can be repeated."),
    ] = None,
    target_unit: Annotated[
        str | None, Option(metavar="UNIT", help="The target's physical unit, such as m/s.")
    ] = None,
    guesses: Annotated[
        list[str] | None,
        Option("--guess", metavar="FORMULA", help="Start from this formula. Can be repeated."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Use a column that looks like an identifier."),
    ] = None,
    weight: Annotated[
        str | None, Option(metavar="COLUMN", help="Each row's relative weight.")
    ] = None,
    count: Annotated[
        str | None, Option(metavar="COLUMN", help="The observations in each row.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Test on unseen values of this.")
    ] = None,
    population: Annotated[int, Option(min=1, help="The formulas that survive.")] = 50,
    generations: Annotated[int, Option(min=0, help="The maximum generations.")] = 200,
    patience: Annotated[int, Option(min=1, help="Stop after this many without progress.")] = 60,
    effort: Annotated[float, Option(min=0.01, max=1e6, help="2 searches twice as long.")] = 1.0,
    seconds: Annotated[float | None, Option(min=0, help="Stop searching after this time.")] = None,
    holdout: Annotated[
        float, Option(min=0, max=0.9, help="The fraction of rows held out for testing.")
    ] = 0.2,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    checkpoint: options.Checkpoint = None,
    as_json: options.Json = False,
    *,
    reading: options.ReadOptions,
) -> None:
    """Find a short formula for a column of numbers in a table."""
    check_outputs({"--model": model, "--checkpoint": checkpoint}, [data])
    units_by_column = None if units is None else dict(map(_split_unit_option, units))

    from evolvent.estimators.evaluation.splits import hold_out_rows
    from evolvent.estimators.evaluation.validation import evaluate_dataset
    from evolvent.gp.symbolic.regressor import SymbolicRegressor

    from ..inputs import Roles
    from ..learning import fit_interruptibly
    from ..notes import print_warnings_as_notes
    from ..task import read_task

    roles = Roles(weight, count, group)
    task = read_task(data, target, roles, keep or [], reading, target_type="regression")
    with print_warnings_as_notes():
        task.data.warn_of_assumptions()
    training_data, test_data = hold_out_rows(task.data, holdout, seed)
    if holdout and test_data is None:
        print_note("There are too few rows to hold some out, so the formula is not tested.")

    regressor = SymbolicRegressor(
        max_size=max_size,
        loss=cast(Any, loss),
        sigma_column=sigma_column,
        units=units_by_column,
        target_unit=target_unit,
        guesses=guesses,
        keep=task.keep or None,
        weight_type=roles.weight_type,
        population=population,
        generations=round(effort * generations),
        patience=max(1, round(effort * patience)),
        seconds=seconds,
        n_jobs=jobs,
        checkpoint=checkpoint,
        progress=True,
        random_state=seed,
    )
    if functions is not None:
        regressor.functions = functions.replace(",", " ").split()
    note = "Interrupted. This is the best formula so far."
    is_interrupted = fit_interruptibly(regressor, training_data, note)

    scores = {"training": evaluate_dataset(regressor.formula_, training_data, "training")}
    if test_data is not None:
        scores["held_out"] = evaluate_dataset(regressor.formula_, test_data)
    # A failed save must not lose the formula, nor a closed pipe the file.
    try:
        if as_json:
            print_json(_make_json(regressor, scores))
        else:
            write_text(_format_text(regressor, scores), None)
    finally:
        if model is not None:
            regressor.save(model)
    if is_interrupted:
        raise typer.Exit(INTERRUPTED_EXIT_CODE)


def _split_unit_option(text: str) -> tuple[str, str]:
    column, separator, unit = text.rpartition("=")
    if not separator:
        raise ValueError(f"--units takes COLUMN=UNIT, such as speed=m/s, not {text!r}.")
    return column, unit


def _format_text(regressor: SymbolicRegressor, scores: dict[str, Evaluation]) -> str:
    """Return the equation and its scores. Beside held-out rows, training rows get a line."""
    from evolvent.estimators.evaluation.summary import format_summary

    lines = format_summary(scores["training"])
    if "held_out" in scores:
        first, *others = format_summary(scores["held_out"])
        lines[1:] = [f"On held-out rows: {first}", *others]
    return "\n".join([regressor.formula_.to_text(get_output_width()), "", *lines])


def _make_json(regressor: SymbolicRegressor, scores: dict[str, Evaluation]) -> dict[str, Any]:
    constants = regressor.constants_
    return {
        "target": regressor.target_name_,
        "formula": str(regressor.formula_),
        "latex": regressor.formula_.to_latex(),
        "size": len(regressor.formula_),
        "constants": constants.astype(object).where(constants.notna(), None).to_dict("records"),
        "noise": regressor.noise_ and regressor.noise_._asdict(),
        "front": regressor.front_.to_frame().to_dict("records"),
        "outliers": len(regressor.outliers_),
        "held_out": None,
    } | {name: part.to_dict() for name, part in scores.items()}
