"""What commands print."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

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
