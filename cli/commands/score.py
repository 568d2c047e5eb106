"""`evolvent score`: how well a model does on a table, and how that differs from training."""

from pathlib import Path
from typing import Annotated

from typer import Option

from .. import options
from ..output import DeferredErrors, print_json, write_text
from ..paths import check_outputs


@options.add_table_options()
def score(
    model: options.Model,
    data: options.Data,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="The true values, if not the model's target.")
    ] = None,
    weight: Annotated[
        str | None, Option(metavar="COLUMN", help="Each row's relative weight.")
    ] = None,
    count: Annotated[
        str | None, Option(metavar="COLUMN", help="The observations in each row.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Rows that share it are not independent.")
    ] = None,
    exposure: Annotated[
        str | None, Option(metavar="COLUMN", help="The exposure, if not the model's.")
    ] = None,
    duration: Annotated[
        str | None, Option(metavar="COLUMN", help="The duration, if not the model's.")
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="VALUE", help="With a duration, the value of an event.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Also score each value of this column.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    at_most: options.MaxConditions = None,
    sample_rows: options.SampleRows = None,
    as_json: options.Json = False,
    *,
    reading: options.ReadOptions,
) -> None:
    """Score a model on a table, and show which rules and features have drifted.

    A table with no target column gets only the drift: its population stability.
    """
    check_outputs({"--report": report}, [model, data])

    from evolvent.estimators.evaluation.report import render_report

    from ..inputs import Roles, read_model
    from ..layout import format_drift, format_scores, format_weights_note, make_drift_json
    from ..scoring import ScoredTable
    from ..tables import open_table

    scored_model = read_model(model, at_most)[0]
    roles = Roles(weight, count, group, exposure=exposure, duration=duration)
    requires_target = target is not None or by is not None
    target = target or scored_model.target
    with open_table(data, sample_rows) as file:
        rows = ScoredTable(scored_model, file, target, roles, reading, requires_target)
    scores = None
    population = None
    if rows.table.target is None:
        population = rows.compare_population()
    else:
        scores = rows.compute_scores(by, positive)
    shift = scores or population
    assert shift is not None
    with DeferredErrors() as outputs:
        if as_json:
            outputs.run_step(print_json, make_drift_json(scored_model, shift, target))
        else:
            text = format_drift(scored_model, shift) + format_weights_note(weight or count)
            if scores is not None:
                text += f"\n{format_scores(scores)}"
            outputs.run_step(write_text, text, None)
        if report is not None:
            outputs.run_step(
                write_text, render_report(scored_model, (), scores, population), report
            )
