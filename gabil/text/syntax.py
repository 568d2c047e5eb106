"""Parse spans of rule text with the grammar in rules.lark, and describe syntax errors."""

import functools
import json
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedInput, UnexpectedToken
from lark.lark import PostLex

from .literals import KEYWORDS
from .source import Source, Span, make_syntax_error

_SCORECARD_SYMBOLS = [
    "header",
    "scorecard_rule",
    "odds",
    "decision",
    "special_values",
    "missing_points",
    "product",
    "floor",
    "hazard",
    "baseline",
]
_MAX_SENTENCE_LENGTH = 200_000
_TERMINAL_DESCRIPTIONS = {
    "WORD": "a name or a value",
    "OPERATOR": "a comparison such as >",
    "_IS": "'is'",
    "_IN": "'in'",
    "LBRACE": "'{'",
    "COMMA": "','",
    "RBRACE": "'}'",
    "RPAR": "')'",
    "_AND": "AND",
    "_THEN": "THEN",
    "_IF": "IF",
    "_ELSE": "ELSE",
}
_LINEAR_TERM_TERMINALS = {"QUANTITY", "_OF", "NAME", "_ABOVE", "_UP_TO", "_DOWN_TO", "_TO"}
_POINTS_MESSAGE = (
    "end a scorecard's rule with points, such as +5, -1,200, ×1.25 or 'cat: +5, dog: -2', or a "
    "list's rule with THEN and a class."
)


class _ConditionTerminals(PostLex):
    """Makes the contextual lexer try the terminals of conditions in every state.

    So conditions have the same tokens and reserved words in scorecards as in lists.
    """

    always_accept = (
        *("WORD", "STRING", "PART", "OPERATOR", "MISSING", "NOT"),
        *("_ALWAYS", "_AND", "_ELSE", "_IF", "_IN", "_IS", "_OR", "_THEN"),
        *("COMMA", "LBRACE", "RBRACE", "LPAR", "RPAR"),
    )

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


def decode_token(token: Token) -> str:
    """Return the unquoted text of `token`. A date part becomes a name like ``hour(last seen)``."""
    if token.type == "PART":
        column, part = split_date_part(token)
        return f"{part}({column})"
    if token.type != "STRING":
        return str(token)
    if token.startswith("'"):
        return token[1:-1]
    try:
        return str(json.loads(token, strict=False))
    except ValueError:
        raise make_syntax_error(token, r"inside double quotes, write a backslash as \\.") from None


def split_date_part(token: Token) -> tuple[str, Any]:
    """Return the column and the part that a `token` such as ``weekday(seen)`` names."""
    part, _, name = token[:-1].partition("(")
    name_token = token.update("STRING" if name[0] in "\"'" else "WORD", name)
    return decode_token(name_token), part.lower()


def parse_span(source: Source, span: Span, symbol: str) -> Any:
    """Return the syntax tree of `span` of `source`, for the grammar's start symbol `symbol`.

    Raises
    ------
    RuleTextError
        At the first token that the grammar does not accept.
    """
    start, end = span
    parser = _start_parser(source.remaining[start:end], symbol)
    tokens = [Token("", "", start, *source.locate(start))] * 2  # Errors refer to the last three.
    try:
        for token in parser.iter_parse():
            token.line, token.column = source.locate(start + token.start_pos)
            tokens.append(token)
        tokens.append(Token.new_borrow_pos("$END", "", tokens[-1]))
        return parser.feed_token(tokens[-1])
    except (UnexpectedCharacters, UnexpectedToken) as error:
        if isinstance(error, UnexpectedToken) and error.token is tokens[-1]:
            describe = _describe_list_error if symbol == "rules" else _describe_scorecard_error
            raise make_syntax_error(tokens[-1], describe(tokens, parser.accepts())) from None
        offset = start + (error.pos_in_stream or 0)
        raise source.make_error(offset, _describe_invalid_character(source.text[offset])) from None


def find_sentence_end(source: Source, start: int, symbol: str) -> int | None:
    """Return the end of the longest `symbol` that starts at the offset `start` and ends a line.

    Return None if there is none. A sentence can span lines, and prose can follow it.
    """
    limit = start + _MAX_SENTENCE_LENGTH
    parser = _start_parser(source.remaining[start:limit], symbol)
    sentence_end = None
    try:
        for token in parser.lexer_thread.lex(parser.parser_state):
            parser.feed_token(token)
            token_end = start + token.end_pos
            if source.is_line_end(token_end) and "$END" in parser.accepts():
                sentence_end = token_end
    except UnexpectedInput:
        pass
    return sentence_end


def _start_parser(text: str, symbol: str) -> Any:
    parser = _load_list_parser() if symbol == "rules" else _load_scorecard_parser()
    return parser.parse_interactive(text, symbol)


@functools.cache
def _load_list_parser() -> Lark:
    return Lark(_read_grammar(), parser="lalr", lexer="basic", start="rules")


@functools.cache
def _load_scorecard_parser() -> Lark:
    return Lark(
        _read_grammar(),
        parser="lalr",
        lexer="contextual",
        postlex=_ConditionTerminals(),
        start=_SCORECARD_SYMBOLS,
    )


def _read_grammar() -> str:
    return (files(__package__) / "rules.lark").read_text("utf-8")


def _describe_invalid_character(character: str) -> str:
    if character in "\"'":
        return "this quote is not closed on its line."
    if character in "“”‘’":
        return 'write straight quotes (") in place of curly ones.'
    return f"{character!r} is not valid here. Put a name or value that contains it in quotes."


def _describe_list_error(tokens: list[Token], accepted: set[str]) -> str:
    """Return the message for the last of `tokens`, where the parser expected one of `accepted`."""
    token = tokens[-1]
    if "$END" in accepted:
        return f"{token[:40]!r} follows the ELSE rule, which must be the last, with one class."
    if token.type == "$END" and "_ELSE" in accepted:
        return "the rules must end with ELSE and the class of all other rows."
    if token.type == "_STATISTICS" and "WORD" in accepted:
        return "the class is missing before these statistics."
    return _describe_unexpected_token(tokens, accepted)


def _describe_scorecard_error(tokens: list[Token], accepted: set[str]) -> str:
    """Return the message for the last of `tokens`, where the parser expected one of `accepted`."""
    previous, token = tokens[-2:]
    if accepted & _LINEAR_TERM_TERMINALS:
        return "write a linear term as 'PER 10 of age above 40, up to 90'."
    if "$END" in accepted and token.line != previous.line:
        return "a scorecard's rule starts with IF, PER or START."
    if token == "," and "_AND" in accepted and previous[-1:].isdigit():
        return _describe_unexpected_token(tokens, accepted)
    if accepted & {"POINTS", "LABEL", "$END"}:
        found = "the rule ends" if token.type == "$END" else f"found {token[:40]!r}"
        hint = _suggest_fix(tokens, accepted) if token[:1].isalpha() or token == "(" else ""
        return f"{_POINTS_MESSAGE} Here, {found}. {hint}".rstrip()
    return _describe_unexpected_token(tokens, accepted)


def _describe_unexpected_token(tokens: list[Token], accepted: set[str]) -> str:
    previous, token = tokens[-2:]
    if token == "," and previous[-1:].isdigit():
        return "write numbers with a decimal point, and with no commas."
    descriptions = [text for name, text in _TERMINAL_DESCRIPTIONS.items() if name in accepted]
    *others, last = descriptions or ["a rule"]
    expected = f"{', '.join(others)} or {last}" if others else last
    found = "the text ends" if token.type == "$END" else f"found {token[:40]!r}"
    return f"expected {expected}, but {found}. {_suggest_fix(tokens, accepted)}".rstrip()


def _suggest_fix(tokens: list[Token], accepted: set[str]) -> str:
    before_previous, previous, token = tokens[-3:]
    if previous.type == "WORD" and token.type in ("WORD", "LPAR") and token.line == previous.line:
        return "Put a name or value of several words in quotes."
    if previous.type == token.type == "OPERATOR":
        return "The comparisons are < <= > >= = and !=."
    if "WORD" in accepted and token.lower() in KEYWORDS:
        return "Put it in quotes if it is a name or a value."
    if before_previous.type == "_OR":
        return "List several values as in 'colour in {red, blue}'."
    return "Start a comment with #." if "_IF" in accepted and token.type == "WORD" else ""
