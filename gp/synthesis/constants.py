"""Find constants in the examples: recurring values and text, coefficients and thresholds."""

import difflib
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from .numeric_constants import find_coefficients, find_thresholds

MAX_FOUND_CONSTANTS = 16
MAX_SCANNED_ROWS = 500
MAX_TEXT_LENGTH = 200
_MIN_OUTPUT_FRACTION = 0.1
_MIN_SEPARATOR_FRACTION = 0.5
_MAX_ALPHABET_SIZE = 8
_MAX_ALIGNED_ROWS = 20


def find_constants(rows: Sequence[Sequence[Any]]) -> list[Any]:
    """Return the likely constants for `rows`, each of which is an output and then its inputs."""
    rows = rows[:MAX_SCANNED_ROWS]
    outputs = [row[0] for row in rows]
    input_texts = ["\0".join(_iterate_texts(row[1:])) for row in rows]
    counts: Counter[Any] = Counter()
    for output, input_text in zip(outputs, input_texts, strict=True):
        counts.update(dict.fromkeys(_iterate_literals(output, input_text), 1))
    min_count = max(min(2, len(rows)), _MIN_OUTPUT_FRACTION * len(rows))
    literals = [literal for literal, count in counts.most_common() if count >= min_count]
    affixes = []
    if isinstance(outputs[0], str) and len(rows) > 1:
        reversed_outputs = [output[::-1] for output in outputs]
        affixes = [_find_common_prefix(outputs), _find_common_prefix(reversed_outputs)[::-1]]
    offsets = _find_offsets(outputs, input_texts) if isinstance(outputs[0], str) else []
    numbers = [*find_coefficients(rows), *find_thresholds(rows)]
    constants = [
        constant
        for constant in dict.fromkeys(
            [*affixes, *numbers, *_find_separators(input_texts), *offsets, *literals]
        )
        if not isinstance(constant, str) or 0 < len(constant) <= MAX_TEXT_LENGTH
    ]
    return constants[:MAX_FOUND_CONSTANTS]


def _find_common_prefix(texts: list[str]) -> str:
    columns = itertools.takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False))
    return "".join(column[0] for column in columns)


def _find_offsets(outputs: list[str], input_texts: list[str]) -> list[int]:
    """Return the indices in the input at which most outputs begin or end a copy of it."""
    counts: Counter[int] = Counter()
    pairs = list(zip(outputs, input_texts, strict=True))[:_MAX_ALIGNED_ROWS]
    for output, text in pairs:
        matcher = difflib.SequenceMatcher(None, text[:MAX_TEXT_LENGTH], output[:MAX_TEXT_LENGTH])
        blocks = [block for block in matcher.get_matching_blocks() if block.size > 1]
        counts.update({end for block in blocks for end in (block.a, block.a + block.size)})
    min_count = _MIN_SEPARATOR_FRACTION * len(pairs)
    return sorted(offset for offset, count in counts.items() if offset and count > min_count)


def _iterate_texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _iterate_texts(item)


def _iterate_literals(output: Any, input_text: str) -> Iterator[Any]:
    """Yield `output` if it is a number, and otherwise the pieces of its text that look fixed."""
    if type(output) in (int, float):
        yield output
    folded_input = input_text.casefold()

    def remove_if_copied(word: re.Match[str]) -> str:
        return "\0" if word[0].isdigit() or word[0].casefold() in folded_input else word[0]

    for text in _iterate_texts(output):
        text = text[:MAX_TEXT_LENGTH]
        yield from re.sub(r"\d+|[^\W\d_]+", remove_if_copied, text).split("\0")
        yield from (part for part in re.findall(r"[\W_]+", text) if part not in input_text)


def _find_separators(input_texts: list[str]) -> list[str]:
    """Return the punctuation that most inputs have, or all their characters if those are few."""
    counts: Counter[str] = Counter()
    for text in input_texts:
        runs = re.findall(r"[^\w\0]+", text)
        counts.update(dict.fromkeys([*text.replace("\0", ""), *runs], 1))
    characters = [text for text in counts if len(text) == 1]
    if len(characters) <= _MAX_ALPHABET_SIZE:
        return characters
    min_count = _MIN_SEPARATOR_FRACTION * len(input_texts)
    return [
        text for text, count in counts.most_common() if count >= min_count and not text.isalnum()
    ]
