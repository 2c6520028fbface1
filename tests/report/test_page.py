import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import escape

from mlwgpu.report.classification import add_errors
from mlwgpu.report.page import Page, format_value
from mlwgpu.study.metrics import Estimate, score_classes


def page_with(text):
    page = Page(text, text, {text: text})
    section = page.section(text)
    section.text(text)
    section.note(text)
    section.facts({text: text})
    section.table(pd.DataFrame({text: [text]}), text)
    return page.render()


@given(st.text("<>&\"'{}%/b script", min_size=1))
def test_text_never_becomes_markup(text):
    assert page_with(text) == page_with("PLACE").replace("PLACE", str(escape(text)))


def test_labels_stay_text_in_figures():
    classes = ["$x^2$", "<b>x</b>", "_腺癌"]
    page = Page("title", "answer")
    add_errors(page.section("errors"), "model", score_classes([0, 1, 2] * 2, np.tile(np.eye(3), (2, 1))), classes)
    figures = re.findall(r'base64,([^"]+)', page.render())
    assert len(figures) == 2
    for figure in figures:
        shown = " ".join(ElementTree.fromstring(base64.b64decode(figure)).itertext())
        assert all(name in shown for name in classes)


def test_numbers_and_intervals_are_readable():
    assert [format_value(value) for value in (0.12345, 2e-9, np.int64(12345), np.nan)] == [
        "0.123",
        "2.0e-09",
        "12,345",
        "–",
    ]
    assert "0.400 to 0.600" in Page("title", "answer", {"accuracy": Estimate(0.5, 0.4, 0.6)}).render()


def test_a_class_that_was_not_tested_has_no_roc_curve():
    page = Page("title", "answer")
    add_errors(page.section("errors"), "model", score_classes([0, 1] * 3, np.tile(np.eye(3)[:2], (3, 1))), list("abc"))
    roc = " ".join(ElementTree.fromstring(base64.b64decode(re.findall(r'base64,([^"]+)', page.render())[0])).itertext())
    assert re.findall(r"(\w) \(AUC (.*?)\)", roc) == [("a", "1.00"), ("b", "1.00")]
