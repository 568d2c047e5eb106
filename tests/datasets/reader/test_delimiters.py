"""The choice among several delimiters that each occur in most lines."""

from io import BytesIO

import pytest

from evolvent.datasets import load_table


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("a;b\n1,5;2,5\n3,5;4,25\n", ";", id="decimal commas"),
        pytest.param("tags,n\nx;y,u\nx;y;z,v\nx;z,w\n", ",", id="lists of varying length"),
        pytest.param("tags,n\nx|y|z,u\nx|z|y,v\ny|x|z,w\n", ",", id="lists of equal length"),
        pytest.param("cost, net;n\n1,5;2\n2,5;3\n", ";", id="comma in every line"),
        pytest.param("a;b,n\nx;y,1\nx;z,2\n", ",", id="semicolon in every line"),
        pytest.param("a,\tb\nx,\t1\ny,\t2\n", ",", id="tab as padding"),
        pytest.param("a,b,c;\nx,y,z;\nu,v,w;\n", ",", id="trailing semicolon"),
        pytest.param("last, first\ttown\nDoe, Jo\tEly\nRoe, Al\tRye\n", "\t", id="full tie"),
        pytest.param("Sales, by town\na;b\nx;1,5\ny;2,5,0\nz;3,5\n", ";", id="title"),
    ],
)
def test_delimiter_among_several_candidates(text, expected):
    assert load_table(BytesIO(text.encode())).dialect.delimiter == expected
