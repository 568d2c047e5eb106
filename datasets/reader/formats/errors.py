"""The errors that the readers of binary formats share."""

from collections.abc import Iterator
from contextlib import contextmanager


def check_cell_count(count: int, limit: int) -> None:
    """Raise ValueError if a table's `count` of cells exceeds `limit`."""
    if count > limit:
        raise ValueError(f"The table spans more than {limit:,} cells, which is the limit.")


@contextmanager
def translate_errors(format_name: str, *error_types: type[Exception]) -> Iterator[None]:
    """Re-raise a library's `error_types` as a ValueError that names the format."""
    try:
        yield
    except MemoryError:  # pyarrow's is also an ArrowException.
        raise
    except BaseException as error:
        # A panic in a Rust library is an exception whose class cannot be imported.
        if not isinstance(error, error_types) and type(error).__name__ != "PanicException":
            raise
        raise ValueError(f"The {format_name} is corrupt, or in another format: {error}") from None
