"""`evolvent synthesize`: write a Python function from examples, and fill in a column with it."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from .. import options
from ..output import INTERRUPTED_EXIT_CODE, print_note, write_text
from ..paths import check_outputs


@options.add_table_options()
def synthesize(
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="A table, or JSON Lines in a .jsonl file.")
    ],
    target: Annotated[
        str, Option(metavar="COLUMN", help="The column or key to compute.")
    ] = "output",
    inputs: Annotated[
        list[str] | None,
        Option("--input", metavar="COLUMN", help="Use only these columns. Can be repeated."),
    ] = None,
    constants: Annotated[
        list[str] | None,
        Option("--constant", metavar="VALUE", help="A number or text to use. Can be repeated."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Save the function as Python.")] = None,
    filled: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the completed rows here, not to standard output."),
    ] = None,
    tolerance: Annotated[float, Option(min=0, help="The error allowed in a float.")] = 1e-4,
    seconds: Annotated[float, Option(min=0, help="Stop searching after this time.")] = 10,
    seed: options.Seed = 0,
    checkpoint: options.Checkpoint = None,
    *,
    reading: options.ReadOptions,
) -> None:
    """Write a Python function that computes a column, from the rows that have it.

    The rows that lack it are then filled in. The exit status is 1 if no function fits.
    """
    check_outputs({"--out": out, "--filled": filled, "--checkpoint": checkpoint}, [data])
    if filled is not None and filled.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet"):
        raise ValueError(f"--filled writes CSV or JSON Lines, but not {filled.suffix}.")

    from evolvent import ga, gp
    from evolvent.gp.synthesis.examples import read_examples

    from ..example_files import parse_constant, read_example_file

    file = read_example_file(data, target, inputs, reading)
    examples = read_examples(file.examples, tolerance, file.labels)
    result: Any
    is_interrupted = False
    try:
        result = gp.synthesize(
            examples,
            constants=list(map(parse_constant, constants or [])),
            names=file.input_names,
            tolerance=tolerance,
            seconds=seconds,
            seed=seed,
            checkpoint=checkpoint,
        )
    except ga.Interrupted as interruption:
        result = interruption.result
        is_interrupted = True
        print_note("Interrupted. This is the best function so far.")

    writes_rows = result.is_exact and (filled is not None or bool(file.pending_inputs))
    if writes_rows and filled is None:
        print_note(str(result))
    else:
        write_text(str(result), None)
    if result.is_exact and out is not None:
        write_text(result.best.to_python(), out)
    if writes_rows:
        outputs = result.best.map_rows(file.pending_inputs)
        write_text(file.format_rows(outputs), filled)
        filled_count = sum(output is not None for output in outputs)
        print_note(f"Filled in {filled_count:,} of the {len(outputs):,} rows without {target}.")
    if is_interrupted:
        raise typer.Exit(INTERRUPTED_EXIT_CODE)
    if not result.is_exact:
        print_note("Nothing was saved or filled in. Check the examples, or raise --seconds.")
        raise typer.Exit(1)
