"""GABIL's bit strings: encode rules as bits, and decode them.

A rule is stored as a row of 64-bit words: a value mask for each field, then the class, then a word
for the two permission bits. Only the permission bits of a hypothesis's first rule are used.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evolvent.datasets.inference.schema import Attribute, TableSchema
from evolvent.ga.genomes import Indices

from ..models import RuleSet
from ..parsing import parse_rules
from ..rules.conditions import Condition
from ..rules.decision_list import Rule
from .fields import Field

type Words = NDArray[np.uint64]
CLASS, PERMISSIONS = -2, -1
"""The indices of the two words that follow a rule's value masks."""


@dataclass(frozen=True)
class Encoding:
    """The layout of a rule's bits.

    The class is a binary number, least significant bit first, modulo the number of classes. A rule
    that allows no value of some attribute matches no row. Every string of complete rules is
    therefore valid.

    Parameters
    ----------
    fields : tuple of Field
        The bits of each attribute, in order.
    classes : sequence
        The class labels.
    permissions : bool
        Whether a hypothesis ends with two bits that enable AddAlternative and DropCondition.

    Examples
    --------
    >>> encoding = Encoding.of(
    ...     {"Outlook": ["Sunny", "Overcast", "Rain"], "Wind": ["Strong", "Weak"]}, ["No", "Yes"]
    ... )
    >>> print(encoding.from_text("IF Outlook in {Overcast, Rain} AND Wind is Strong THEN Yes"))
    011 10 1
    >>> print(encoding.from_bits("011 10 1").to_rules(default="No"))
    IF      Outlook is not Sunny AND Wind is Strong  THEN Yes
    ELSE                                                  No
    """

    fields: tuple[Field, ...]
    classes: Sequence[Any]
    permissions: bool = False

    @classmethod
    def of(
        cls, values: Mapping[str, Sequence[str]], classes: Iterable[Any], permissions: bool = False
    ) -> Encoding:
        """Return the encoding of categorical attributes. `values` maps each name to its values."""
        fields = tuple(Field(name, values=tuple(values[name])) for name in values)
        return cls(fields, tuple(classes), permissions)

    @cached_property
    def widths(self) -> Indices:
        """The number of bits in each field, and then in the class."""
        class_width = max(1, (len(self.classes) - 1).bit_length())
        return np.array([*(field.width for field in self.fields), class_width])

    @cached_property
    def rule_length(self) -> int:
        """The number of bits in a rule."""
        return int(self.widths.sum())

    @cached_property
    def full_masks(self) -> Words:
        """The words of a rule whose bits are all 1, including any permission bits."""
        masks = [(1 << width) - 1 for width in self.widths.tolist()]
        return np.array([*masks, 0b11 if self.permissions else 0], np.uint64)

    @property
    def schema(self) -> TableSchema:
        """The schema of the encoded attributes."""
        attributes: dict[str, Attribute] = {}
        for field in self.fields:
            earlier_values = attributes[field.name].values if field.name in attributes else ()
            kind = "category" if field.kind == "ordered" else field.kind
            attributes[field.name] = Attribute(
                field.name,
                kind,
                earlier_values + field.values,
                field.missing,
                is_ordered=field.kind == "ordered",
            )
        return TableSchema(tuple(attributes.values()))

    def from_bits(self, bits: str | ArrayLike) -> Hypothesis:
        """Return the hypothesis for `bits`: a string such as ``"10 01 1 11 10 0"``, or an array."""
        if isinstance(bits, str):
            digits = "".join(bits.split())
        else:
            digits = "".join(f"{bit:g}" for bit in np.ravel(bits).tolist())
        rule_digits = digits[:-2] if self.permissions else digits
        rule_count, extra_bit_count = divmod(len(rule_digits), self.rule_length)
        if set(digits) - {"0", "1"} or extra_bit_count or not rule_count:
            suffix = ", and then 2 permission bits" if self.permissions else ""
            raise ValueError(
                f"bits must be one or more rules of {self.rule_length} bits each{suffix}, "
                f"not {digits!r}."
            )
        field_ends = np.cumsum(np.tile(self.widths, rule_count))[:-1]
        field_digits = np.split(np.array(list(rule_digits)), field_ends)
        masks = [int("".join(reversed(part)), 2) for part in field_digits]
        words = np.zeros((rule_count, len(self.full_masks)), np.uint64)
        words[:, :PERMISSIONS] = np.array(masks, np.uint64).reshape(rule_count, -1)
        if self.permissions:
            words[0, PERMISSIONS] = int(digits[-1] + digits[-2], 2)
        return Hypothesis(words, self)

    def from_text(self, text: str) -> Hypothesis:
        """Return the hypothesis for `text` such as ``IF Wind is Weak THEN Yes``, with no ELSE."""
        default_rule = f"ELSE {json.dumps(str(self.classes[0]), ensure_ascii=False)}"
        return self.from_rules(parse_rules(f"{text}\n{default_rule}", self.schema, self.classes))

    def from_rules(self, rules: RuleSet) -> Hypothesis:
        """Return the hypothesis for `rules`, without the default rule."""
        words = [self.encode_rule(rule.conditions, rule.label) for rule in rules.rules[:-1]]
        return Hypothesis(np.array(words, np.uint64).reshape(-1, len(self.full_masks)), self)

    def encode_rule(self, conditions: Iterable[Condition], label: int) -> Words:
        """Return the words of the rule with these `conditions` and the class index `label`."""
        rule = self.full_masks.copy()
        rule[CLASS] = label
        for condition in conditions:
            for index, field in enumerate(self.fields):
                if field.can_express(condition):
                    rule[index] &= np.uint64(field.encode_condition(condition))
                    break
            else:
                raise ValueError(
                    f"The encoding has no bits for the condition on {condition.column!r}."
                )
        return rule

    def decode_conditions(self, rule: Words) -> tuple[Condition, ...]:
        """Return the conditions of `rule`, an array of shape (field_count + 2,)."""
        constrained = np.flatnonzero(rule[:CLASS] != self.full_masks[:CLASS]).tolist()
        return tuple(
            condition
            for index in constrained
            for condition in self.fields[index].decode_conditions(int(rule[index]))
        )

    def realign_rules(self, rules: Words) -> Words:
        """Return `rules`, converted from an encoding of the same data with some other fields.

        `rules` has shape (rule_count, old_field_count + 2). Fields are matched by their order and
        their widths, and the old widths are inferred from the highest bits that are set.
        """
        used_bits = np.bitwise_or.reduce(rules[:, :CLASS]).tolist()
        old_widths = [mask.bit_length() for mask in used_bits]
        matcher = SequenceMatcher(None, old_widths, self.widths[:-1].tolist(), autojunk=False)
        words = np.tile(self.full_masks, (len(rules), 1))
        for old_start, new_start, count in matcher.get_matching_blocks():
            words[:, new_start : new_start + count] = rules[:, old_start : old_start + count]
        words[:, CLASS:] &= rules[:, CLASS:]
        return words


@dataclass(frozen=True, eq=False, repr=False)
class Hypothesis:
    """A sequence of encoded rules. ``str`` returns the bits, and ``len`` the number of rules.

    Parameters
    ----------
    words : ndarray of shape (rule_count, field_count + 2)
    encoding : Encoding
    """

    words: Words
    encoding: Encoding

    def decode_rules(self) -> Iterator[Rule]:
        """Yield the rules in order, except those that allow no value of some attribute."""
        is_satisfiable = self.words[:, :CLASS].all(axis=1)
        for rule in self.words[is_satisfiable]:
            label = int(rule[CLASS]) % len(self.encoding.classes)
            yield Rule(self.encoding.decode_conditions(rule), label)

    def to_rules(self, default: Any) -> RuleSet:
        """Return a rule set that predicts the class `default` where no rule matches."""
        classes = tuple(self.encoding.classes)
        rules = drop_unreachable_rules([*self.decode_rules(), Rule((), classes.index(default))])
        return RuleSet(tuple(rules), self.encoding.schema, classes, (1.0,) * len(classes))

    def predict(self, X: Any, default: Any) -> NDArray[Any]:
        """Return the class of the first rule that matches each row of `X`, or else `default`."""
        return self.to_rules(default).predict(X)

    def __len__(self) -> int:
        return len(self.words)

    def __str__(self) -> str:
        widths = self.encoding.widths.tolist()
        parts = [pair for rule in self.words.tolist() for pair in zip(rule, widths, strict=False)]
        if self.encoding.permissions:
            parts.append((int(self.words[0, PERMISSIONS]), 2))
        return " ".join(f"{word:0{width}b}"[::-1] for word, width in parts)

    def __repr__(self) -> str:
        return f"Hypothesis({str(self)!r})"


class RuleSpace(Protocol):
    """The part of `RuleSets` that the operators use."""

    @property
    def encoding(self) -> Encoding: ...
    @property
    def max_rules(self) -> int: ...


def drop_unreachable_rules(rules: list[Rule]) -> list[Rule]:
    """Return `rules` up to and including the first one that has no conditions."""
    sizes = [rule.size for rule in rules]
    return rules[: sizes.index(0) + 1]
