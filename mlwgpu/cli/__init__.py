"""The `mlwgpu` command. One module a command; each imports its heavy libraries only when it runs."""

from typing import Annotated

import typer

import mlwgpu
from mlwgpu.cli.demo import demo
from mlwgpu.cli.enrich import enrich
from mlwgpu.cli.errors import run_guarded
from mlwgpu.cli.evaluate import evaluate
from mlwgpu.cli.fit import fit
from mlwgpu.cli.hierarchy import hierarchy
from mlwgpu.cli.info import info
from mlwgpu.cli.output import say
from mlwgpu.cli.predict import predict
from mlwgpu.cli.survival import survival

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (demo, evaluate, fit, predict, hierarchy, enrich, survival, info):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"mlwgpu {mlwgpu.__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Deep forests on GPUs and CPUs, and the studies built on them.

    \b
    Example:
      mlwgpu demo --out demo/
    """


def main(arguments: list[str] | None = None) -> None:
    """Always ends in SystemExit: 0 on success, 1 for bad input, 2 for bad usage, 130 after Ctrl-C."""
    run_guarded(lambda: app(arguments, prog_name="mlwgpu"))
