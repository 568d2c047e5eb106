"""Constants with a short exact form, such as 1/3, 2*pi or sqrt(2)."""

import bisect
import math
from functools import cache
from itertools import product
from operator import attrgetter
from typing import NamedTuple

_INTEGERS = (*range(1, 13), 16, 180)
_MAX_PI_POWER = 2
_MAX_DECIMAL_LENGTH = 9
"""A value with a decimal text of this length, such as 0.375, needs no closed form."""


class ClosedForm(NamedTuple):
    """The number ``numerator * pi**pi_power / denominator``, or its square root if `is_root`."""

    numerator: int
    denominator: int
    pi_power: int
    is_root: bool

    @property
    def value(self) -> float:
        """The float that its infix text evaluates to."""
        numerator = self.numerator * math.pi ** max(self.pi_power, 0)
        denominator = self.denominator * math.pi ** max(-self.pi_power, 0)
        return math.sqrt(numerator / denominator) if self.is_root else numerator / denominator

    @property
    def complexity(self) -> int:
        """Roughly the number of forms per decade that are at least as simple."""
        return self.numerator * self.denominator << (abs(self.pi_power) + 2 * self.is_root)

    @property
    def is_fraction(self) -> bool:
        """Whether its text has a division."""
        return self.denominator > 1 or self.pi_power < 0

    def list_factors(self, pi_texts: tuple[str, str]) -> tuple[list[str], list[str]]:
        """Return the factors above and below the fraction bar, given the texts of π and π²."""
        upper = [str(self.numerator)] if self.numerator > 1 or self.pi_power <= 0 else []
        lower = [str(self.denominator)] if self.denominator > 1 else []
        if self.pi_power:
            factors = upper if self.pi_power > 0 else lower
            factors.append(pi_texts[abs(self.pi_power) - 1])
        return upper, lower


def find_closed_form(value: float, tolerance: float = 0.0) -> ClosedForm | None:
    """Return the simplest form within `tolerance` of the magnitude of `value`, if there is one."""
    values, forms = _build_table()
    start = bisect.bisect_left(values, abs(value) - tolerance)
    end = bisect.bisect_right(values, abs(value) + tolerance)
    if not math.isfinite(value):
        return None
    return min(forms[start:end], key=attrgetter("complexity"), default=None)


@cache
def _build_table() -> tuple[list[float], list[ClosedForm]]:
    """Return the values of all forms in ascending order, and the forms."""
    pi_powers = range(-_MAX_PI_POWER, _MAX_PI_POWER + 1)
    forms = [
        ClosedForm(numerator, denominator, pi_power, is_root)
        for numerator, denominator in product(_INTEGERS, _INTEGERS)
        if math.gcd(numerator, denominator) == 1
        for pi_power, is_root in product(pi_powers, (False, True))
        if not (is_root and abs(pi_power) > 1)
    ]
    forms = [form for form in forms if len(repr(form.value)) > _MAX_DECIMAL_LENGTH]
    forms.sort(key=attrgetter("value"))
    return [form.value for form in forms], forms
