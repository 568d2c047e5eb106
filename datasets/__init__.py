"""The reader of tables, small built-in tables, and generators of classic concepts."""

from .concepts import monks, multiplexer, ndmc, parity, tic_tac_toe
from .exceptions import ConversionWarning, SetAsideWarning, WeightWarning
from .notation import Notation
from .reader.column_types import ColumnType
from .reader.layout import Dialect
from .reader.read import Table, load_table, read_table
from .samples import loans, play_tennis
from .synthetic import planted

__all__ = [
    "ColumnType",
    "ConversionWarning",
    "Dialect",
    "Notation",
    "SetAsideWarning",
    "Table",
    "WeightWarning",
    "load_table",
    "loans",
    "monks",
    "multiplexer",
    "ndmc",
    "parity",
    "planted",
    "play_tennis",
    "read_table",
    "tic_tac_toe",
]
