"""Replacing several files as one set, although a file system renames only one at a time.

This file is also the program that undoes a swap whose process was killed, so it imports only the standard library.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path


def swap_in(drafts: Path, target: Path) -> None:
    """Move every file of `drafts` into `target`, or none. The files that they replace end up inside `drafts`.

    All earlier files leave before a new one arrives, so that `target` never holds some of each.
    """
    names = sorted(os.listdir(drafts))
    replaced = [name for name in names if os.path.lexists(target / name)]
    added = [name for name in names if name not in replaced]
    earlier = target / f"earlier-results-{drafts.name.rpartition('-')[2]}"
    # In its own session, the watcher outlives a kill of this process or its group, which closes its input.
    watcher = [sys.executable, "-I", "-S", __file__, str(drafts), str(earlier), *added]
    with subprocess.Popen(watcher, stdin=subprocess.PIPE, start_new_session=True):
        try:
            earlier.mkdir()
            for name in replaced:
                os.replace(target / name, earlier / name)
            for name in names:
                os.replace(drafts / name, target / name)
            os.replace(earlier, drafts / earlier.name)  # from here on, there is nothing to undo
        finally:
            _undo_unfinished(earlier, added)


def _undo_unfinished(earlier: Path, added: list[str]) -> None:
    """Safe to repeat, wherever an earlier attempt stopped."""
    if not earlier.exists():
        return
    target, moved = earlier.parent, os.listdir(earlier)
    for name in (*added, *moved):
        (target / name).unlink(missing_ok=True)
    for name in moved:
        os.replace(earlier / name, target / name)
    earlier.rmdir()


def _watch(drafts: str, earlier: str, *added: str) -> None:
    sys.stdin.read()
    _undo_unfinished(Path(earlier), list(added))
    shutil.rmtree(drafts, ignore_errors=True)


if __name__ == "__main__":
    _watch(*sys.argv[1:])
