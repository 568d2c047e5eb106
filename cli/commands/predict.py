"""`evolvent predict`: append a model's predictions to the rows of a table."""

from .. import options
from ..paths import check_outputs


@options.add_table_options()
def predict(
    model: options.Model,
    data: options.Data,
    out: options.Out = None,
    at_most: options.MaxConditions = None,
    *,
    reading: options.ReadOptions,
) -> None:
    """Add a model's predictions to the rows of a table.

    --out writes a workbook if its name ends in .xlsx, Parquet for .parquet, and otherwise CSV.
    """
    check_outputs({"--out": out}, [model, data])
    if out is not None and out.suffix.lower() in (".xls", ".xlsm", ".xlsb", ".ods", ".arff"):
        raise ValueError(f"--out writes .csv, .xlsx and .parquet files, but not {out.suffix}.")

    from ..inputs import read_model
    from ..predictions import write_predictions

    fitted_model, _ = read_model(model, at_most)
    write_predictions(fitted_model, data, out, reading)
