"""Operations on strings."""

from .registry import COMMON, RARE, register


@register(COMMON)
def surround(before: str, text: str, after: str) -> str:
    return before + text + after


@register()
def upper(text: str) -> str:
    return text.upper()


@register()
def lower(text: str) -> str:
    return text.lower()


@register(RARE)
def capitalize(text: str) -> str:
    return text.capitalize()


@register(RARE)
def title(text: str) -> str:
    return text.title()


@register(RARE)
def strip(text: str) -> str:
    return text.strip()


@register(RARE)
def strip_left(text: str, characters: str) -> str:
    return text.lstrip(characters)


@register(RARE)
def strip_right(text: str, characters: str) -> str:
    return text.rstrip(characters)


@register(RARE)
def pad_zeros(text: str, width: int) -> str:
    return text.zfill(width)


@register()
def replace(text: str, old: str, new: str) -> str:
    return text.replace(old, new)


@register(COMMON)
def split(text: str, separator: str) -> list[str]:
    return text.split(separator)


@register()
def split_words(text: str) -> list[str]:
    return text.split()


@register(COMMON)
def get_field(text: str, separator: str, index: int) -> str:
    return text.split(separator)[index]


@register()
def get_word(text: str, index: int) -> str:
    return text.split()[index]


@register()
def take_before(text: str, separator: str) -> str:
    return text.split(separator)[0]


@register()
def take_after(text: str, separator: str) -> str:
    return text.partition(separator)[2]


@register(RARE)
def take_before_last(text: str, separator: str) -> str:
    return text.rpartition(separator)[0]


@register()
def join(separator: str, items: list[str]) -> str:
    return separator.join(items)


@register(RARE)
def list_characters(text: str) -> list[str]:
    return list(text)


@register(RARE)
def starts_with(text: str, prefix: str) -> bool:
    return text.startswith(prefix)


@register(RARE)
def ends_with(text: str, suffix: str) -> bool:
    return text.endswith(suffix)


@register()
def is_alpha(text: str) -> bool:
    return text.isalpha()


@register()
def is_digit(text: str) -> bool:
    return text.isdigit()


@register(RARE)
def is_alphanumeric(text: str) -> bool:
    return text.isalnum()


@register(RARE)
def is_upper(text: str) -> bool:
    return text.isupper()


@register()
def to_text(a: int) -> str:
    return str(a)


@register()
def parse_int(text: str) -> int:
    return int(text)


@register(COMMON)
def parse_float(text: str) -> float:
    return float(text)


@register()
def format_fixed(a: float, digits: int) -> str:
    return format(a, f".{digits}f")


@register(RARE)
def format_thousands(a: int) -> str:
    return format(a, ",")


@register()
def to_code(text: str) -> int:
    return ord(text)


@register(RARE)
def from_code(a: int) -> str:
    return chr(a)
