"""ARFF files are read as Weka reads them."""

import io
from datetime import datetime

import pytest

from evolvent.datasets import load_table, read_table

HEADER = "@relation r\n@attribute size integer [1,10]\n@attribute kind {a,'b c'}\n@data\n"


def load_text(text, **options):
    return load_table(io.BytesIO(text.encode()), **options)


def test_strings_dates_quotes_and_sparse_row():
    text = """% A comment
@RELATION 'a b'
@attribute 'the town' {Köln, 'New York'}
@attribute grade {1,2}
@attribute note string
@attribute day date "yyyy-MM-dd"
@attribute size real
@data
Köln,1,'a, b',2024-03-04,?
{0 'New York', 1 2, 2 c, 3 2024-03-05}
"""
    assert read_table(io.BytesIO(text.encode())).fillna({"size": -1}).to_dict("list") == {
        "the town": ["Köln", "New York"],
        "grade": ["1", "2"],
        "note": ["a, b", "c"],
        "day": [datetime(2024, 3, 4), datetime(2024, 3, 5)],
        "size": [-1, 0],
    }
    with pytest.raises(ValueError, match="line 11"):
        read_table(io.BytesIO(f"{text}45%,1,a,?,1\n".encode()))


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "1.5,a\n2,'b c'\n",
        HEADER + '1.5 a\n\n  2\t"b c"',
        HEADER + "1.5 , a, % it's one\n% {\n2,'b c'%two\n",
        HEADER + "{0 1.5}\n{0 2,1 'b c'}\n",
        HEADER + "1.5,a,{1}\n{0 2, 1 'b c'}, {1}\n",
        (HEADER + "1.5,a\n2,'b c'\n").replace("\n", "\r"),
        "@RELATION\tr\n@ATTRIBUTE\t'size'\tREAL % cm\n@Attribute kind{ a 'b c' }\n@DATA\n"
        "15e-1,a\n+2,'b\\ c'\n",
    ],
)
def test_equivalent_spellings(text):
    assert load_text(text).frame.to_dict("list") == {"size": [1.5, 2], "kind": ["a", "b c"]}


@pytest.mark.parametrize(
    ("declaration", "value"),
    [
        ("", "2024-03-04T14:05:00"),
        ('"dd/MM/yyyy HH:mm"', "'04/03/2024 14:05'"),
        ("'MM/dd/yy h:mm a'", "'03/04/24 2:05 PM'"),
        ("yyyyMMddHHmmssSSS", "20240304140500000"),
        ("\"d MMM yyyy 'at' HH:mmZ\"", "'4 Mar 2024 at 15:05+0100'"),
    ],
)
def test_declared_date_formats(declaration, value):
    frame = load_text(f"@relation r\n@attribute at date {declaration}\n@data\n{value}\n").frame
    assert frame["at"].tolist() == [datetime(2024, 3, 4, 14, 5)]


def test_instance_weights_only_on_request():
    text = HEADER + "1,a,{2.5}\n2,a\n"
    table = load_text(text)
    assert list(table.frame) == ["size", "kind"]
    assert "numbers=['instance weight']" in table.notes[0]
    assert load_text(text, numbers="instance weight").frame["instance weight"].tolist() == [2.5, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,z", "line 5: 'z' is invalid for the nominal attribute 'kind'"),
        (HEADER + "x,a", "'x' is invalid for the numeric attribute 'size'"),
        (HEADER + "1", "expected 2 values, not 1"),
        (HEADER + "1,'b c", "quote is never closed"),
        (HEADER + "{2 a}", "'2' is not the index"),
        (HEADER, "no rows"),
        ("@relation r\n@attribute bag relational\n", "line 2: the type of 'bag'"),
    ],
)
def test_error_messages(text, message):
    with pytest.raises(ValueError, match=message):
        load_text(text)
