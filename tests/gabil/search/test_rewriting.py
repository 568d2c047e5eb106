"""The variants of terms, among which the final scorecard is reselected."""

import numpy as np

from evolvent.gabil import Encoding
from evolvent.gabil.genome.encoding import Hypothesis
from evolvent.gabil.search.scorecards.rewriting import list_term_variants


def test_variants_of_two_conditions():
    """Each condition is kept, negated or dropped."""
    encoding = Encoding.of({"a": "TF", "b": "TF"}, "FT")
    variants = list_term_variants(encoding.from_bits("10 01 1").words, encoding)
    masks = "10", "01", "11"
    expected = {f"{a} {b} 1" for a in masks for b in masks} - {"10 01 1"}
    assert {str(Hypothesis(term[np.newaxis], encoding)) for term in variants} == expected
