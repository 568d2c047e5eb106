"""Workbooks and Parquet files are read as the equivalent CSV file is."""

import io
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evolvent.datasets import read_table

CSV = """zip,town,cost,count,opened,open,class
00420,Köln,1.234,1,2024-01-31,true,yes
10115,Köln,,2,2024-02-01 12:30,false,no
20095,New York,0.45,3,2024-03-04,true,no
"""
TABLE = read_table(io.BytesIO(CSV.encode()))


@pytest.mark.parametrize("format", ["xlsxwriter", "odf", "parquet"])
def test_same_table_from_every_format(format):
    file = io.BytesIO()
    if format == "parquet":
        TABLE.to_parquet(file)
    else:
        TABLE.to_excel(file, engine=format, index=False)
    pd.testing.assert_frame_equal(read_table(io.BytesIO(file.getvalue()), decimal=","), TABLE)


def test_parquet_declared_types():
    file = io.BytesIO()
    columns = {
        "metal": pd.Categorical(["gold", None], ["tin", "gold"], ordered=True),
        "code": pd.Categorical(["1", "2"]),
        "id": [2**60 + 1, 2**60],
        "price": [Decimal("1.234"), None],
        "day": [date(2024, 3, 4), None],
        "at": pd.to_datetime(["2024-03-04 01:00+01:00", None]),
        "ok": [None, True],
        "tags": [["a"], ["a", "b"]],
    }
    pq.write_table(pa.table(columns), file)
    frame = read_table(io.BytesIO(file.getvalue()))
    assert frame.metal.cat.ordered and list(frame.metal.cat.categories) == ["tin", "gold"]
    day = datetime(2024, 3, 4)
    assert frame.iloc[0, :6].tolist() == ["gold", "1", 2**60 + 1, 1.234, day, day]
    assert list(frame.columns[frame.isna().any()]) == ["metal", "price", "day", "at", "ok"]
    with pytest.raises(ValueError, match="corrupt"):
        read_table(io.BytesIO(file.getvalue()[:-20]))
