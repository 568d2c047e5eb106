"""Initialise the fields of a frozen dataclass."""


def set_fields(frozen: object, **fields: object) -> None:
    """Assign `fields` to the `frozen` dataclass instance, during its initialisation."""
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)
