"""The report as Chromium shows it."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from mlwgpu import MultiOmicsClassifier
from mlwgpu.io.log import ReadLog
from mlwgpu.omics import evaluate
from mlwgpu.report.omics import omics_page
from tests.omics.cohorts import make_cohort

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
MARKUP = "<b>x</b>"

# The report allows no script, so a page of the test's own looks into it, at a desktop's and a phone's width.
INSPECTOR = """<!doctype html><pre id="found"></pre>
<iframe src="report.html" width="1200"></iframe><iframe src="report.html" width="380"></iframe>
<script>onload = () => found.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, folded = page.querySelector("details"), closed = folded.offsetHeight;
  folded.querySelector("summary").click();
  return {
    text: page.body.innerText,
    hidden: page.body.textContent,
    foreign: page.querySelectorAll("b, script, link, [src]:not([src^='data:']), [href]:not([href^='#'])").length,
    widths: [...page.images].map(image => image.naturalWidth),
    links: [...page.links].map(link => !!page.querySelector(link.hash)),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    opens: folded.offsetHeight > closed,
  };
}))</script>"""


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on the PATH")
def test_the_report_is_whole_fits_the_screen_and_shows_markup_as_text(tmp_path):
    layers, y = make_cohort(classes=(MARKUP, "$\\frac$", "_腺癌"))
    layers = {MARKUP: layers["rna"].add_prefix("<script>"), "meth": layers["meth"]}
    study = evaluate(MultiOmicsClassifier(budget=8, n_trees=6, inner_folds=2, random_state=0), layers, y, folds=2)
    log = ReadLog()
    log.drop("sample", "labels", "has no data", ["<img src=x>", *(f"TCGA-{number}" for number in range(3000))])
    (tmp_path / "report.html").write_text(omics_page(study, MARKUP, log, {"seed": 7}).render(), encoding="utf-8")
    (tmp_path / "inspector.html").write_text(INSPECTOR)
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
        *("--disable-component-update", "--disable-sync", "--allow-file-access-from-files"),
        f"--user-data-dir={tmp_path / 'profile'}",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    address = (tmp_path / "inspector.html").as_uri()
    shown = subprocess.run([CHROMIUM, *flags, "--dump-dom", address], capture_output=True, check=True, timeout=180)
    for view in json.loads(html.unescape(re.search(r'"found">(.*?)</pre>', shown.stdout.decode(), re.S)[1])):
        assert view["text"].startswith(f"Multi-omics study of {MARKUP}\n\nmlwgpu predicts {MARKUP} with")
        assert all(word in view["text"] for word in ("<img src=x>", "HUM", "α RF", "β", "γ", "seed", "numpy"))
        assert (view["foreign"], view["overflow"], view["opens"]) == (0, 0, True)
        assert len(view["widths"]) == 8
        assert "TCGA-2999" in view["hidden"]
        assert all(view["widths"])
        assert all(view["links"])
