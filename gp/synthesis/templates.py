"""Split text outputs that share a format, such as ``"({}) {}-{}"``, into fields.

Each field is much easier to find than the whole, and together they read as one f-string.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..primitives import Terminal

MIN_FIELDS = 2
MAX_FIELDS = 6
_TOKEN_PATTERN = re.compile(r"\d+|[^\W\d_]+|[\W_]+")


@dataclass(frozen=True)
class Template:
    """The `literals` before, between and after the fields. Only the outer two may be empty."""

    literals: tuple[str, ...]

    @property
    def field_count(self) -> int:
        """The number of fields."""
        return len(self.literals) - 1

    def split_text(self, text: str) -> list[str]:
        """Return the fields of `text`. They are all empty if it does not have this format."""
        prefix, *separators, suffix = self.literals
        fields = []
        remainder = text.removeprefix(prefix).removesuffix(suffix)
        for separator in separators:
            field, _, remainder = remainder.partition(separator)
            fields.append(field)
        fields.append(remainder)
        pairs = zip(self.literals, [*fields, ""], strict=True)
        is_match = "".join(literal + field for literal, field in pairs) == text
        return fields if is_match else [""] * self.field_count

    def join_programs(self, field_programs: Sequence[str]) -> str:
        """Return the S-expression of the whole text, given that of each field."""
        prefix, *separators, suffix = (Terminal(literal).name for literal in self.literals)
        text = field_programs[0]
        for separator, field in zip(separators, field_programs[1:], strict=True):
            text = f"(surround {text} {separator} {field})"
        return f"(surround {prefix} {text} {suffix})"


def find_template(texts: Sequence[str]) -> Template | None:
    """Return the format of `texts`, or None if they have none with a few fields.

    Its literals are the words and the punctuation that occur equally often in every text.
    """
    token_lists = list(map(_TOKEN_PATTERN.findall, texts))
    first_counts, *other_counts = map(Counter, token_lists)
    fixed_tokens = {
        token
        for token, count in first_counts.items()
        if not token.isdigit() and all(counts[token] == count for counts in other_counts)
    }
    templates = {_make_template(tokens, fixed_tokens) for tokens in token_lists}
    template = templates.pop()
    return template if not templates and MIN_FIELDS <= template.field_count <= MAX_FIELDS else None


def _make_template(tokens: list[str], fixed_tokens: set[str]) -> Template:
    literals = [""]
    for token in tokens:
        if token in fixed_tokens:
            literals[-1] += token
        elif literals[-1] or len(literals) == 1:
            literals.append("")
    return Template(tuple(literals))
