"""The options for reading tables, and what commands say of the reading."""

from dataclasses import fields
from typing import Any

from mlwgpu.cli.output import say
from mlwgpu.io.log import ReadLog, examples
from mlwgpu.io.options import ReadOptions


def read_options(given: dict[str, Any]) -> ReadOptions:
    """From those of a command's options that are about reading."""
    return ReadOptions(**{field.name: given[field.name] for field in fields(ReadOptions) if field.name in given})


def print_dropped(log: ReadLog) -> None:
    for entry in log.dropped:
        count = f"{len(entry.names):,} {entry.kind}{'s' * (len(entry.names) > 1)}"
        say(f"Left out of {entry.source}: {count} ({entry.reason}): {examples(entry.names, 3)}", err=True)


def print_changes(log: ReadLog) -> None:
    for change in log.changes:
        say(change, err=True)
