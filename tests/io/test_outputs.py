import csv
import errno
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlwgpu import read_table
from mlwgpu.io.atomic import atomic_folder, atomic_path, check_output
from mlwgpu.io.safe_csv import escape, unescape, write_csv
from mlwgpu.io.tables import read_text_table
from tests.io.files import write

TEXTS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "'=x", "<b>x</b>", "a;=1+1", 'say "a,b"', "-1", "5' end"]
EARLIER = {"a.csv": "old a", "b.csv": "old b", "notes.txt": "mine"}


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if file.is_file()}


@pytest.fixture
def results(tmp_path):
    for name, text in EARLIER.items():
        write(tmp_path, text, name)
    return tmp_path


def test_no_cell_is_a_formula_and_numbers_stay_numbers(tmp_path):
    write_csv(pd.DataFrame({"=head": pd.Categorical(TEXTS), "p": -0.5}, index=TEXTS), tmp_path / "t.csv")
    text = (tmp_path / "t.csv").read_text()
    cells = [cell for row in csv.reader(text.splitlines()) for cell in row]
    assert {cell for cell in cells if cell.startswith(("=", "+", "-", "@"))} == {"-1", "-0.5"}
    assert '"a;=1+1"' in text
    assert pd.read_csv(tmp_path / "t.csv")["p"].tolist() == [-0.5] * len(TEXTS)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_our_readers_give_the_same_text_back(tmp_path, name):
    write_csv(pd.DataFrame({"=label": TEXTS, "p": 0.5}, index=TEXTS), tmp_path / name)
    assert read_text_table(tmp_path / name).to_dict("list") == {"id": TEXTS, "=label": TEXTS, "p": ["0.5"] * len(TEXTS)}
    assert list(read_table(tmp_path / name, ignore=["=label"]).index) == TEXTS


@given(st.text("'=+-@ \t1.a", max_size=5))
def test_escaping_can_be_undone(text):
    assert unescape(escape(text)) == text


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failed_write_changes_nothing(results, error):
    with pytest.raises(type(error)), atomic_path(results / "a.csv") as draft:
        draft.write_text("half")
        raise error
    with pytest.raises(type(error)), atomic_folder(results / "new" / "deeper") as drafts:
        (drafts / "a.csv").write_text("half")
        raise error
    assert contents(results) == EARLIER
    assert len(list(results.iterdir())) == len(EARLIER)


@pytest.mark.parametrize("renames", range(5))
def test_ctrl_c_among_the_renames_puts_the_earlier_set_back(results, monkeypatch, renames):
    replace, calls = os.replace, iter(range(100))

    def interrupted(source, target):
        replace(source, target)
        if next(calls) == renames:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt), atomic_folder(results) as drafts:
        for name in ("a.csv", "aa.csv", "b.csv"):
            (drafts / name).write_text("new")
    assert contents(results) == EARLIER


def test_a_kill_while_writing_leaves_earlier_results_whole(results):
    script = (
        "import os, sys; from mlwgpu.io.atomic import atomic_folder\n"
        "with atomic_folder(sys.argv[1]) as drafts:\n    (drafts / 'a.csv').write_text('half'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, results], check=False).returncode == 9
    assert contents(results) == EARLIER


KILLED_AMONG_THE_RENAMES = """
import contextlib, os, signal, subprocess, sys
from mlwgpu.io.atomic import atomic_folder

folder, renames, watcher = sys.argv[1:]
calls = iter(range(100))

def replace_then_die(source, target, replace=os.replace):
    replace(source, target)
    if next(calls) == int(renames):
        os.killpg(0, signal.SIGKILL)

os.replace = replace_then_die
if watcher == "dies too":
    subprocess.Popen = lambda *_, **__: contextlib.nullcontext()
with atomic_folder(folder) as drafts:
    for name in ("a.csv", "aa.csv", "b.csv"):
        (drafts / name).write_text("new")
"""


def kill_among_the_renames(folder, renames, watcher):
    """The watcher shares the captured output, so this returns once it has ended too."""
    command = [sys.executable, "-c", KILLED_AMONG_THE_RENAMES, folder, str(renames), watcher]
    assert subprocess.run(command, capture_output=True, start_new_session=True).returncode == -signal.SIGKILL


@pytest.mark.parametrize("renames", range(6))
def test_sigkill_among_the_renames_leaves_one_whole_set(results, renames):
    kill_among_the_renames(results, renames, "lives")
    finished = EARLIER | dict.fromkeys(["a.csv", "aa.csv", "b.csv"], "new")
    assert contents(results) == (finished if renames == 5 else EARLIER)
    assert not any(entry.is_dir() for entry in results.iterdir())


@pytest.mark.parametrize("renames", range(5))
def test_a_power_cut_among_the_renames_neither_mixes_nor_loses_files(results, renames):
    kill_among_the_renames(results, renames, "dies too")
    (earlier,) = results.glob("earlier-results-*")
    left = contents(results)
    assert not ("new" in left.values() and {"old a", "old b"} & set(left.values()))
    assert EARLIER.items() <= (left | contents(earlier)).items()


def test_new_results_replace_only_their_own_files(results):
    (results / "a.csv").chmod(0o600)
    with atomic_folder(results) as drafts:
        write(drafts, "new a", "a.csv")
        write(drafts, "c", "c.svg")
    assert contents(results) == EARLIER | {"a.csv": "new a", "c.svg": "c"}
    assert not any(entry.is_dir() for entry in results.iterdir())
    assert (results / "a.csv").stat().st_mode & 0o777 == 0o600


def test_an_output_that_cannot_be_written_is_refused_first(results):
    for path, folder in ((results, False), (results / "a.csv", True), (results / "a.csv" / "x.csv", False)):
        with pytest.raises(ValueError, match="The output"):
            check_output(path, folder=folder)
