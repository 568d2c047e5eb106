"""`evolvent show`: a model as text, SQL, Python or a page."""

from collections.abc import Callable
from enum import StrEnum
from typing import Annotated

from typer import Option

from .. import options
from ..output import get_output_width, write_text
from ..paths import check_outputs


class Format(StrEnum):
    """What a model can be written as."""

    text = "text"
    sql = "sql"
    python = "python"
    html = "html"


class Output(StrEnum):
    """What exported code can give for a row."""

    prediction = "prediction"
    risk = "risk"
    rule = "rule"
    total = "total"


def show(
    model: options.Model,
    format: Annotated[
        Format | None, Option(help="What to write the model as. By default, text.")
    ] = None,
    dialect: Annotated[
        str | None,
        Option(metavar="NAME", help="The database, such as mysql, tsql, bigquery or snowflake."),
    ] = None,
    output: Annotated[
        Output, Option(help="What SQL or Python gives: also a list's rule, or a scorecard's total.")
    ] = Output.prediction,
    front: Annotated[
        bool, Option("--front", help="List the smaller models that were found on the way.")
    ] = False,
    bins: Annotated[
        bool, Option("--bins", help="List each feature's bins, with rows, rates and points.")
    ] = False,
    at_most: options.MaxConditions = None,
    out: options.Out = None,
) -> None:
    """Print a model, or export it as SQL, Python or HTML."""
    format = format or (Format.text if dialect is None else Format.sql)
    if front and format != Format.text:
        raise ValueError("--front lists models as text. To export one, use --at-most instead.")
    if bins and (front or format != Format.text):
        raise ValueError("--bins is a table of its own. Use it without --front and --format.")
    if dialect is not None and format != Format.sql:
        raise ValueError("--dialect is for --format sql.")
    if output != Output.prediction and format not in (Format.sql, Format.python):
        raise ValueError("--output is for --format sql and --format python.")
    check_outputs({"--out": out}, [model])

    from evolvent.estimators.evaluation.report import render_report
    from evolvent.estimators.evaluation.tables import make_bin_table
    from evolvent.gabil.text.printing import align_table

    from ..inputs import read_model
    from ..layout import format_front

    shown_model, models = read_model(model, at_most)
    if front and not (models and shown_model.training_scores):
        raise ValueError(f"{model} has no smaller models. Only a model that was learned has them.")
    if bins:
        table = make_bin_table(shown_model)
        write_text("\n".join(align_table(table)), out)
        return
    output_option = {} if output == Output.prediction else {"output": output.value}
    exports: dict[Format, Callable[[], str]] = {
        Format.text: lambda: (
            format_front(models) if front else shown_model.to_text(get_output_width())
        ),
        Format.sql: lambda: shown_model.to_sql(dialect, **output_option),
        Format.python: lambda: shown_model.to_python(**output_option),
        Format.html: lambda: render_report(shown_model, models, None),
    }
    write_text(exports[format](), out)
