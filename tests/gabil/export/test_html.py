from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from matplotlib.figure import Figure
from random_rules import rule_sets

from evolvent.estimators.evaluation.validation import evaluate_training_counts
from evolvent.gabil import evaluate, plot_calibration, plot_front, plot_gain
from evolvent.gabil.parsing import parse_rules
from evolvent.gabil.text.literals import format_class_label

ALLOWED_TAGS = {"html", "head", "meta", "title", "style", "body", "h1", "h2", "p", "div", "section"}
ALLOWED_TAGS |= {"table", "thead", "tbody", "tr", "th", "td", "span", "b", "i"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def front():
    table, labels = pd.DataFrame({"x": range(10)}), np.array([0] * 6 + [1, 1, 1, 0])
    texts = ["ALWAYS no", "IF x > 5 THEN yes ELSE no"]
    models = [parse_rules(text, classes=["no", "yes"]) for text in texts]
    return [
        replace(rules.attach_counts(rules.apply(table), labels), positive=1) for rules in models
    ]


@given(rule_sets())
def test_names_and_values_are_escaped(rules):
    for html in rules.to_html(), rules._repr_html_():
        page = Page(html)
        assert page.tags <= ALLOWED_TAGS
        assert all(text in page.text for text in rules.texts[:-1])
        assert all(format_class_label(rules.classes[rule.label]) in page.text for rule in rules)


def test_self_contained_training_report(front):
    html = front[-1].to_html(front)
    assert html.count("<svg") == 4
    assert "http:" not in html and "https:" not in html and "src=" not in html
    assert "Training AUC 0.93." in html and "Cross-validated" not in html


def test_report_with_evaluation(front):
    X = pd.DataFrame({"x": np.repeat([0, 9, 0, 9], [61, 9, 12, 18])})
    text = Page(front[-1].to_html((), evaluate(front[-1], X, ["no"] * 70 + ["yes"] * 30))).text
    assert "Accuracy 79.0% ± 4.1" in text and "Drift" in text
    assert "no619\nyes1218" in text


def test_scorecard_report():
    scorecard = parse_rules(
        """IF "<i>" > 50 +5
        ELSE IF "<i>" > 30 +3

        Odds of "<u>" to no are even at a total of 4, and double every 1 point."""
    )
    page = Page(scorecard.to_html())
    assert page.tags <= ALLOWED_TAGS
    assert '2 ELSE IF "<i>" > 30 +3 Total035 "<u>"6%33%67%' in " ".join(page.text.split())
    assert "double every 1 point" in page.text


def test_plotted_values(front):
    scores = replace(evaluate_training_counts(front[-1]), by_size={0: 0.7, 1: 0.5})
    lines = plot_front(front, Figure().subplots(), evaluation=scores).lines
    assert lines[0].get_ydata().tolist() == [rules.training_scores["log_loss"] for rules in front]
    assert lines[1].get_xydata().tolist() == [[0, 0.7], [1, 0.5]]
    gain = plot_gain(scores, Figure().subplots()).lines[0].get_xydata()
    np.testing.assert_allclose(gain[[10, 40, 100]], [[10, 25], [40, 100], [100, 100]])
    assert plot_calibration(scores, Figure().subplots()).lines[0].get_ydata() == pytest.approx(30)
    with pytest.raises(ValueError, match="no front"):
        plot_front([parse_rules("ALWAYS no")])
