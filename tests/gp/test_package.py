"""The names that `evolvent.gp` exports."""

import pytest

from evolvent import gp


@pytest.mark.parametrize("name", ["Formula", "OutlierWarning", "SymbolicRegressor"])
def test_lazy_export(name):
    assert name in gp.__all__
    assert getattr(gp, name).__name__ == name


def test_unknown_attribute_error():
    with pytest.raises(AttributeError, match="has no attribute 'Forest'"):
        _ = gp.Forest
