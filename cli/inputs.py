"""Read a command's model and its table, naming the file in any error."""

import datetime
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from evolvent.datasets.inference.exposure import encode_events
from evolvent.datasets.inference.weights import WeightType
from evolvent.datasets.reader.names import require_name
from evolvent.datasets.reader.source import read_text
from evolvent.estimators.documents import read_format
from evolvent.estimators.front import Front
from evolvent.estimators.model import Model
from evolvent.gabil.parsing import parse_rules
from evolvent.gabil.storage import load_model
from evolvent.gabil.text.source import MAX_TEXT_LENGTH

from .tables import prefix_errors

_MAX_BYTES_PER_CHARACTER = 4


class Roles(NamedTuple):
    """The columns that the options of these names give a role other than feature or target."""

    weight: str | None = None
    count: str | None = None  # type: ignore[assignment]
    group: str | None = None
    time: str | None = None
    exposure: str | None = None
    duration: str | None = None

    @property
    def weight_type(self) -> WeightType:
        """What the column of weights means."""
        return "importance" if self.count is None else "frequency"


class RoleColumns(NamedTuple):
    """The columns that `Roles` names."""

    weights: pd.Series | None
    groups: pd.Series | None
    times: pd.Series | None
    exposure: pd.Series | None
    durations: pd.Series | None

    def make_survival_target(self, labels: pd.Series, positive: str | None) -> pd.DataFrame:
        """Return the events in `labels`, as `encode_events` reads them, beside the durations."""
        return pd.concat([encode_events(labels, positive), self.durations], axis=1)

    @property
    def names(self) -> list[str]:
        """Their names, as the file spells them."""
        return list(dict.fromkeys(str(column.name) for column in self if column is not None))


def is_saved_model(path: Path) -> bool:
    """Return whether `path` holds JSON, and not rule text.

    Only a regular file can be inspected and then read again.
    """
    if path.suffix.lower() == ".json" or not path.is_file():
        return path.suffix.lower() == ".json"
    with path.open("rb") as file:
        return file.read(100).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")


def read_model(path: Path, at_most: int | None = None) -> tuple[Any, Front[Any]]:
    """Return the model saved or written at `path`, and its front. `at_most` picks from that."""
    model: Any
    if not is_saved_model(path):
        with prefix_errors(path):
            model = parse_rules(read_rule_text(path))
        front = Front[Any]()
    elif read_format(path) == "evolvent.formula":
        # Imported here, since rules do not need the formula package.
        from evolvent.gp.symbolic.formula.storage import load_formula

        model, front = load_formula(path)
    else:
        model, front = load_model(path)[:2]
    if at_most is not None:
        model = Front(front or [model]).get_best_within(at_most)
    return model, front


def make_reader_options(model: Model, target: str | None = None) -> dict[str, Any]:
    """Return the reader's `types` and `notation` for the inputs of `model`, and for `target`."""
    attributes = [model.schema[name] for name in model.inputs]
    types = {a.name: a.values if a.kind == "category" else a.kind for a in attributes}
    if target is not None and not model.is_survival:
        has_date_labels = any(isinstance(label, datetime.date) for label in model.classes)
        types[target] = "date" if has_date_labels else model.classes or "number"
    return {"types": types, "notation": {a.name: a.notation for a in attributes if a.notation}}


def select_role_columns(frame: pd.DataFrame, target: str | None, roles: Roles) -> RoleColumns:
    """Return the columns of `frame` that `roles` names, or raise `ValueError`."""
    if roles.weight is not None and roles.count is not None:
        raise ValueError("Choose one of weight= and count=.")
    if roles.exposure is not None and roles.duration is not None:
        raise ValueError("Choose one of exposure= and duration=.")
    columns = {}
    for role, name in roles._asdict().items():
        if name is not None:
            columns[role] = select_column(frame, name, role)
            if columns[role].name == target:
                raise ValueError(f"{role}= cannot name the target, {target!r}.")
    weights = columns.get("weight", columns.get("count"))
    if weights is not None and not (weights.dtype.kind in "iuf" and (weights >= 0).all()):
        raise ValueError(
            f"The weights in {weights.name!r} must be numbers from 0, with none missing."
        )
    return RoleColumns(weights, *map(columns.get, ["group", "time", "exposure", "duration"]))


def read_rule_text(path: Path) -> str:
    """Return the text at `path`, in any encoding, unless it is far too large to be rules."""
    max_bytes = _MAX_BYTES_PER_CHARACTER * MAX_TEXT_LENGTH
    with path.open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise ValueError("This is too large to be rules. Name the model first, then the table.")
    return read_text(BytesIO(content))


def select_column(frame: pd.DataFrame, name: str, parameter: str) -> pd.Series:
    """Return the column `name` of `frame`, or raise a `ValueError` that names `parameter`."""
    return frame[require_name(name, list(frame.columns), parameter)]
