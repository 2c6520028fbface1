"""How every command fails and warns: one line on standard error, with no traceback."""

import os
import warnings
from collections.abc import Callable

import typer

_EXPECTED = (ValueError, OSError, ImportError, MemoryError, RuntimeError)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if isinstance(error, _EXPECTED):
        return str(error) or type(error).__name__
    return f"{type(error).__name__}: {error}. This is a fault in mlwgpu; set MLWGPU_TRACEBACK=1 to see where."


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    typer.echo(f"Warning: {message}", err=True)


def run_guarded(command: Callable[[], object]) -> None:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            command()
    except Exception as error:
        if os.environ.get("MLWGPU_TRACEBACK"):
            raise
        typer.echo(f"Error: {_describe(error)}", err=True)
        raise SystemExit(1) from None
