"""Print a formula as LaTeX. A column name is only ever text, a letter or a subscript."""

import re
import unicodedata
from collections.abc import Sequence

from ...primitives import Primitive
from ...program import Program
from .closed_forms import ClosedForm, find_closed_form
from .functions import FUNCTION_NAMES
from .printing import (
    ATOM,
    POWER,
    PRODUCT,
    Fragment,
    escape_unprintable,
    format_constant,
    format_product,
    format_sum,
)
from .symbols import fold

_LATEX_PARENTHESES = r"\left({}\right)"
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"}\backslash\text{", "^": r"}\wedge\text{", "~": r"}\sim\text{"}
    | {character: "}" + character + r"\text{" for character in "<>|"}
)
# There is no pi, which would be mistaken for the constant.
_SYMBOL_NAMES = {
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa"),
    *("lambda", "mu", "nu", "xi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega"),
    *("Gamma", "Delta", "Theta", "Lambda", "Xi", "Sigma", "Upsilon", "Phi", "Psi", "Omega", "hbar"),
}
_SUBSCRIPTED_NAME = re.compile(r"(?P<base>[^\W\d_]+)(?:_?(?P<index>[0-9]+)|_(?P<label>[^\W_]+))?")


def to_latex(program: Program, variables: Sequence[str]) -> str:
    """Return `program` as LaTeX for amsmath, with the name ``variables[i]`` for feature i."""

    def format_number(value: float) -> Fragment:
        if form := find_closed_form(value):
            return _format_closed_form(form, "-" * (value < 0))
        mantissa, _, exponent = format_constant(value).partition("e")
        if exponent:
            return Fragment(rf"{mantissa} \cdot 10^{{{int(exponent)}}}", PRODUCT)
        return Fragment(mantissa)

    def format_variable(index: int) -> Fragment:
        return Fragment(_format_name(variables[index]))

    def format_call(primitive: Primitive, arguments: list[Fragment]) -> Fragment:
        name = primitive.name
        left = arguments[0]
        right = arguments[-1]
        if name in ("add", "sub"):
            return format_sum(name, left, right, _LATEX_PARENTHESES)
        if name == "mul":
            return format_product(left, right, r" \cdot ", _LATEX_PARENTHESES)
        if name == "div":
            return Fragment(rf"\frac{{{left.text}}}{{{right.text}}}", POWER)
        if name in ("pow", "square"):
            base = left.format_operand(ATOM, _LATEX_PARENTHESES)
            exponent = right.text if name == "pow" else "2"
            return Fragment(f"{{{base}}}^{{{exponent}}}", POWER)
        if name == "sqrt":
            return Fragment(rf"\sqrt{{{left.text}}}")
        if name == "abs":
            return Fragment(rf"\left|{left.text}\right|")
        command = "\\" + re.sub("^a", "arc", name) if name in FUNCTION_NAMES else _format_name(name)
        argument_list = ", ".join(argument.text for argument in arguments)
        return Fragment(command + _LATEX_PARENTHESES.format(argument_list), POWER)

    return fold(program, format_number, format_variable, format_call).text


def _format_closed_form(form: ClosedForm, sign: str) -> Fragment:
    upper, lower = form.list_factors((r"\pi", r"\pi^{2}"))
    text = "".join(upper)
    if lower:
        text = rf"\frac{{{text}}}{{{''.join(lower)}}}"
    if form.is_root:
        return Fragment(rf"{sign}\sqrt{{{text}}}")
    return Fragment(sign + text, ATOM if text == r"\pi" else POWER)


def _format_name(name: str) -> str:
    """Return a name such as x, m_1 or omega0 as a math variable, and any other as escaped text."""
    match = _SUBSCRIPTED_NAME.fullmatch(name)
    base = match and _format_letter(match["base"])
    if not (match and base):
        return _format_text(name)
    subscript = match["index"]
    if label := match["label"]:
        subscript = _format_letter(label) or _format_text(label)
    return f"{base}_{{{subscript}}}" if subscript else base


def _format_letter(name: str) -> str | None:
    """Return the LaTeX of a Latin letter, or of a Greek letter or its name, or else None."""
    if len(name) == 1:
        if name.isascii():
            return name
        character = unicodedata.normalize("NFKC", name)[0]  # The micro sign becomes mu.
        word = re.sub(r"^GREEK \w+ LETTER ", "", unicodedata.name(character, ""))
        word = word.replace("LAMDA", "LAMBDA")  # Unicode's spelling.
        name = word.lower() if character.islower() else word.title()
    return f"\\{name}" if name in _SYMBOL_NAMES else None


def _format_text(text: str) -> str:
    return rf"\text{{{escape_unprintable(text).translate(_LATEX_ESCAPES)}}}"
