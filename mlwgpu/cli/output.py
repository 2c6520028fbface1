"""What commands print."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import typer

import mlwgpu


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is aligned left and the others right. Brackets in users' text are not markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(name, justify="right" if i else "left", overflow="fold") for i, name in enumerate(header))
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, emoji=False).print(table)


@contextmanager
def profiled(wanted: bool) -> Iterator[None]:
    """Serves `--profile`."""
    if not wanted:
        yield
        return
    with mlwgpu.profile() as profile:
        yield
    typer.echo(str(profile), err=True)


def check_not_input(out: Path, inputs: Iterable[str | Path]) -> None:
    """Refuse to write a result over one of the command's `[NAME=]FILE[#PART]` inputs."""
    for entry in map(str, inputs):
        paths = (entry, entry.partition("=")[2])
        if out.resolve() in [Path(file).expanduser().resolve() for p in paths for file in (p, p.rpartition("#")[0])]:
            raise ValueError(f"The output {out} is also an input, which would be lost. Name another file.")
