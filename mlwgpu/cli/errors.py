"""How every command fails and warns: one line on standard error, with no traceback."""

import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mlwgpu.cli.output import say

_EXPECTED = (ValueError, OSError, ImportError, MemoryError, RuntimeError)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if isinstance(error, _EXPECTED):
        return str(error) or type(error).__name__
    return f"{type(error).__name__}: {error}. This is a fault in mlwgpu; set MLWGPU_TRACEBACK=1 to see where."


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    say(f"Warning: {message}", err=True)


def _stop(number: int, _: object) -> None:
    raise SystemExit(128 + number)


@contextmanager
def _kills_unwind() -> Iterator[None]:
    """`kill`, a scheduler's time limit and a closed terminal then undo a half-made change, as Ctrl-C does."""
    known = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    fatal = [number for number in known if signal.getsignal(number) is signal.SIG_DFL]  # nohup ignores one
    numbers = fatal if threading.current_thread() is threading.main_thread() else []
    for number in numbers:
        signal.signal(number, _stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def run_guarded(command: Callable[[], object]) -> None:
    try:
        with warnings.catch_warnings(), _kills_unwind():
            warnings.showwarning = _show_warning
            command()
    except Exception as error:
        if os.environ.get("MLWGPU_TRACEBACK"):
            raise
        say(f"Error: {_describe(error)}", err=True)
        raise SystemExit(1) from None
