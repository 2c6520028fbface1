import errno
import subprocess
import sys

import pytest

import mlwgpu
from mlwgpu.cli import app
from tests.cli.commands import run

COMMANDS = [command.callback.__name__ for command in app.registered_commands]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example(command, capsys):
    assert run(command, "--help") == 0
    assert f"mlwgpu {command}" in capsys.readouterr().out.partition("Example")[2]


def test_help_imports_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mlwgpu", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert all(command in done.stdout for command in COMMANDS)
    assert not imported & {"numpy", "pandas", "numba", "sklearn", "matplotlib"}


def test_info_gives_the_device_and_version(capsys):
    assert run("info") == run("--version") == 0
    printed = capsys.readouterr().out
    assert printed.split()[:2] == ["device:", mlwgpu.device.resolve_device().name]
    assert f"mlwgpu {mlwgpu.__version__}" in printed


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyboardInterrupt(), 130, ""),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "Error: No space left on device"),
        (KeyError("x"), 1, "MLWGPU_TRACEBACK"),
    ],
)
def test_a_failure_is_one_line_and_a_status(error, status, message, capsys, monkeypatch):
    def fail():
        raise error

    monkeypatch.setattr(sys.modules["mlwgpu.cli.info"], "resolve_device", fail)
    assert run("info") == status
    printed = capsys.readouterr().err.strip()
    assert message in printed
    assert "\n" not in printed


def test_the_demo_compares_forests_and_writes_a_report(tmp_path, capsys):
    assert run("demo", "--trees", 6, "--out", tmp_path, "--quiet") == 0
    printed = capsys.readouterr().out
    row = next(line for line in printed.splitlines() if "mlwgpu deep forest" in line)
    assert float(row.split()[-2]) > 0.85
    assert "scikit-learn random forest" in printed
    assert "predicts diagnosis with" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_kill_among_the_final_renames_puts_the_earlier_results_back(tmp_path):
    script = """
import os, signal, sys
from mlwgpu.cli.errors import run_guarded
from mlwgpu.io.atomic import atomic_folder

def replace_then_die(source, target, replace=os.replace):
    replace(source, target)
    os.replace = replace
    os.kill(os.getpid(), signal.SIGTERM)

def command():
    with atomic_folder(sys.argv[1]) as draft:
        for name in "ab":
            (draft / name).write_text("new")

os.replace = replace_then_die
run_guarded(command)
"""
    for name in "ab":
        (tmp_path / name).write_text("earlier")
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 143
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a": "earlier", "b": "earlier"}


def test_commands_agree_on_the_names_of_shared_options(capsys):
    for option, commands in {
        "--protocol": "evaluate hierarchy survival",
        "--pathways": "enrich survival",
        **dict.fromkeys(["--device", "--jobs", "--quiet", "--profile"], "demo evaluate fit predict hierarchy survival"),
    }.items():
        for command in commands.split():
            run(command, "--help")
            assert f"  {option} " in capsys.readouterr().out
