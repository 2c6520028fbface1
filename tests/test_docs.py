"""Runs each page's examples, top to bottom, in an empty folder."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.forest.oracles import run_python

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]
NEEDS = {
    "engines.md": ["treelite"],
    "export.md": ["treelite"],
    "hierarchy.md": ["torch", "rdkit", "mordred", "openTSNE"],
    "scaling.md": ["distributed"],
    "sparse.md": ["skglm", "imblearn"],
    "survival.md": ["statsmodels"],
}


def examples(page):
    """As Python: its own blocks, and the shell blocks that hold only our commands."""
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        commands = [line for line in code.replace("\\\n", " ").splitlines() if line.strip() and line[0] != "#"]
        if language == "python":
            yield code
        elif language == "sh" and all(command.startswith("mlwgpu") for command in commands):
            yield f"__import__('subprocess').run(['sh', '-ec', {code!r}], check=True)\n"


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    for module in NEEDS.get(page.name, ()):
        pytest.importorskip(module)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    run_python("\n".join(examples(page)), cwd=tmp_path, env=os.environ | {"PATH": path})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", re.sub(r"(?s)```.*?```", "", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []
