"""The text being parsed, with the line and column of each offset, and the parser's exception."""

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterable

from lark import Token

from .literals import QUOTED

MAX_TEXT_LENGTH = 2_000_000
ATOM = r"""(?:["']_*["']|[^\s{}(),<>=!"']+)"""
"""A word or a quoted string, in `Source.masked`."""
LINE_START = r"^[^\S\n]*+"

type Span = tuple[int, int]

_STRING_OR_COMMENT = re.compile(rf"(?<!\w)(?:{QUOTED}|#.*)")
_TARGET = re.compile(rf"\btarget\s+({QUOTED})")
_LINE_END = re.compile(r"[^\S\n]*+$", re.MULTILINE)
_PARAGRAPH = re.compile(rf"(?:{LINE_START}\S.*\n?)+", re.MULTILINE)


class RuleTextError(ValueError):
    """Rule text is not valid.

    Attributes
    ----------
    cause : str
        The message, without the position.
    line, column : int
        The position of the error, counted from 1.
    """

    def __init__(self, cause: str, line: int, column: int) -> None:
        super().__init__(cause, line, column)
        self.cause = cause
        self.line = line
        self.column = column

    def __str__(self) -> str:
        return f"Line {self.line}, column {self.column}: {self.cause}"


def make_syntax_error(token: Token, message: str) -> RuleTextError:
    """Return an error with `message` at the position of `token`."""
    return RuleTextError(message, token.line or 1, token.column or 1)


def compile_phrase(pattern: str) -> re.Pattern[str]:
    """Return `pattern` as a case-insensitive regex, in which a space matches any whitespace."""
    return re.compile(pattern.replace(" ", r"\s++"), re.IGNORECASE | re.MULTILINE)


def make_atom(text: str, start: int, line: int | None, column: int | None) -> Token:
    """Return a STRING, PART or WORD token for `text` at the offset `start`, `line` and `column`."""
    if text[0] in "\"'":
        return Token("STRING", text, start, line, column)
    return Token("PART" if text.endswith(")") else "WORD", text, start, line, column)


class Source:
    """Rule text, in three versions that have the same offsets.

    Attributes
    ----------
    text : str
        The whole text, with normalized line endings.
    remaining : str
        `text` with spaces in place of the statements that have been removed.
    masked : str
        `remaining` with spaces in place of comments, and underscores inside quoted strings. A
        search for a keyword in it finds no false match.
    """

    def __init__(self, text: str) -> None:
        if len(text) > MAX_TEXT_LENGTH:
            raise ValueError(
                f"The rule text has {len(text):,} characters, but the limit is {MAX_TEXT_LENGTH:,}."
            )
        self.text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
        self.remaining = self.text
        self.masked = _STRING_OR_COMMENT.sub(_mask_match, self.text)
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", self.text))]

    def locate(self, offset: int) -> tuple[int, int]:
        """Return the line and the column of `offset`, counted from 1."""
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def is_line_end(self, offset: int) -> bool:
        """Return whether only whitespace or a comment follows `offset` on its line."""
        return _LINE_END.match(self.masked, offset) is not None

    def make_error(self, offset: int, message: str) -> RuleTextError:
        """Return an error with `message` at `offset`."""
        return RuleTextError(message, *self.locate(offset))

    def make_token(self, span: Span) -> Token:
        """Return the name or value at `span` as a token of the grammar."""
        start, end = span
        return make_atom(self.text[start:end], start, *self.locate(start))

    def remove(self, spans: Iterable[Span]) -> None:
        """Replace `spans`, which are ascending and disjoint, with spaces."""
        spans = list(spans)
        self.masked = _replace_with_spaces(self.masked, spans)
        self.remaining = _replace_with_spaces(self.remaining, spans)

    def find_rule_span(self, rule_pattern: re.Pattern[str]) -> Span | None:
        """Return the span from the first to the last paragraph that matches `rule_pattern`."""
        paragraphs = [match.span() for match in _PARAGRAPH.finditer(self.remaining)]
        spans = [span for span in paragraphs if rule_pattern.search(self.masked[slice(*span)])]
        return (spans[0][0], spans[-1][1]) if spans else None

    def find_target(self, end: int) -> str | None:
        """Return the target named in the heading that `evolvent learn` prints, before `end`."""
        match = _TARGET.search(self.text, 0, end)
        if match is None:
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                return str(ast.literal_eval(match[1]))
        except SyntaxError, ValueError:
            return None


def _mask_match(match: re.Match[str]) -> str:
    text = match[0]
    if text.startswith("#"):
        return " " * len(text)
    return text[0] + "_" * (len(text) - 2) + text[0]


def _replace_with_spaces(text: str, spans: list[Span]) -> str:
    pieces = []
    offset = 0
    for start, end in spans:
        pieces += [text[offset:start], re.sub(".", " ", text[start:end])]  # Newlines stay.
        offset = end
    return "".join(pieces) + text[offset:]
