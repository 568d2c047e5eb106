"""Options that several commands share."""

import csv
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Seed = Annotated[
    int, typer.Option(metavar="N", min=0, help="Random seed. The same seed gives the same result.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, for scripts.")]
Checkpoint = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Save checkpoints to this file, and resume from it."),
]
Jobs = Annotated[int, typer.Option(metavar="N", help="Cores to use, or -1 for all.")]

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV, Excel, OpenDocument, ARFF or Parquet table, or - for stdin.",
    ),
]
Model = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A saved model, or a text file of rules.")
]
MaxConditions = Annotated[
    int | None,
    typer.Option(metavar="N", min=0, help="Use the smaller model of at most N conditions."),
]
SampleRows = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        min=0,
        help="The size of the sample from a large CSV or Parquet table. 0 reads it whole.",
    ),
]
Out = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write to this file, not to standard output.")
]
Drop = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Exclude a column. Can be repeated.")
]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The text encoding. By default, it is detected."),
]
Decimal = Annotated[
    str | None, typer.Option(metavar=".|,", help="The decimal separator, if 1,234 is ambiguous.")
]

_FILE_OPTIONS = {
    "sheet": Annotated[str | None, typer.Option(metavar="NAME", help="The workbook's sheet.")],
    "header": Annotated[
        bool | None,
        typer.Option(
            "--header/--no-header", help="With no header, columns are 'column 1' and so on."
        ),
    ],
    "encoding": Encoding,
    "decimal": Decimal,
    "dayfirst": Annotated[
        bool | None,
        typer.Option("--dayfirst/--monthfirst", help="How to read dates such as 03/04/2025."),
    ],
}
_COLUMN_OPTIONS = {
    "drop": Drop,
    "categories": Annotated[
        list[str] | None,
        typer.Option("--category", metavar="COLUMN", help="Read as categorical. Can be repeated."),
    ],
    "numbers": Annotated[
        list[str] | None,
        typer.Option("--number", metavar="COLUMN", help="Read as numeric. Can be repeated."),
    ],
    "order": Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=A,B,C", help="Order a column's categories. Can be repeated."),
    ],
}

Command = Callable[..., None]
ReadOptions = dict[str, Any]
"""The table options that the user set, as keyword arguments of `load_table`."""


def add_table_options(*, for_training: bool = False) -> Callable[[Command], Command]:
    """Return a decorator that adds the table options to a command.

    They replace the command's keyword-only `reading` parameter, which receives their values.

    Parameters
    ----------
    for_training : bool, default=False
        Whether to add the options that drop columns and set their types, which training needs.
    """
    options = _COLUMN_OPTIONS | _FILE_OPTIONS if for_training else _FILE_OPTIONS

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run_command(**arguments: Any) -> None:
            values = {name: arguments.pop(name) for name in options}
            read_options = {
                name: value for name, value in values.items() if value not in (None, [])
            }
            if "order" in read_options:
                read_options["order"] = dict(map(_parse_order, read_options["order"]))
            command(**arguments, reading=read_options)

        parameters = dict(inspect.signature(command).parameters)
        placeholder = parameters.pop("reading")
        for name, annotation in options.items():
            parameters[name] = placeholder.replace(name=name, annotation=annotation, default=None)
        signature = inspect.Signature(list(parameters.values()))
        run_command.__signature__ = signature  # type: ignore[attr-defined]
        run_command.__annotations__ = {
            name: parameter.annotation for name, parameter in parameters.items()
        }
        return run_command

    return decorate


def select_file_options(reading: ReadOptions) -> ReadOptions:
    """Return the options of `reading` that describe a file's format, and not its columns."""
    return {name: reading[name] for name in reading.keys() & _FILE_OPTIONS.keys() - {"sheet"}}


def _parse_order(text: str) -> tuple[str, list[str]]:
    column, _, categories = text.partition("=")
    if not categories:
        raise ValueError(
            f"--order needs a column and its categories, as in size=S,M,L, not {text!r}."
        )
    return column, next(csv.reader([categories], skipinitialspace=True))
