"""What commands print."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import typer

import mlwgpu

# Controls other than the newline, the marks that reverse a line, and the undecodable bytes of a file name.
_NOT_TEXT = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """With what a terminal would obey, such as an escape code in a label, spelled out as Python does."""
    return _NOT_TEXT.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str, err: bool = False) -> None:
    typer.echo(visible(text), err=err)  # noqa: TID251


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is aligned left and the others right. Brackets in users' text are not markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    names = enumerate(map(visible, header))
    columns = (Column(name, justify="right" if i else "left", overflow="fold") for i, name in names)
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(visible, row))
    Console(markup=False, highlight=False, emoji=False).print(table)


@contextmanager
def profiled(wanted: bool) -> Iterator[None]:
    """Serves `--profile`."""
    if not wanted:
        yield
        return
    with mlwgpu.profile() as profile:
        yield
    say(str(profile), err=True)
