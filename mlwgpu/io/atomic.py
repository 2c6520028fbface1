"""Writing results so that a kill, a full disk or Ctrl-C leaves the earlier ones whole."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlwgpu.io.swap import swap_in

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, *, folder: bool = False) -> None:
    """Refuse a place that cannot be written, so that a command can say so before its long work. Creates nothing."""
    target = Path(path).resolve()
    if target.exists() and not (target.is_dir() if folder else target.is_file()):
        raise ValueError(f"The output {path} exists and is not a {'folder' if folder else 'file'}. Name another.")
    home = next(place for place in (target, *target.parents)[0 if folder else 1 :] if place.exists())
    if not home.is_dir() or not os.access(home, os.W_OK | os.X_OK):
        raise ValueError(f"The output {path} cannot be written: {home} is not a writable folder.")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yields a scratch path to write. It replaces `path` in one step if the block ends without an error."""
    check_output(path)
    target = Path(path).resolve()
    with _scratch_folder(target.parent) as scratch:
        draft = scratch / Path(path).name
        yield draft
        _settle(draft, target)
        os.replace(draft, target)


@contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """Yields a scratch folder. Its files move into `path` together if the block ends without an error.

    Other files in `path` are never touched.
    """
    check_output(path, folder=True)
    target = Path(path).resolve()
    with _scratch_folder(target) as drafts:
        yield drafts
        for draft in drafts.iterdir():
            check_output(target / draft.name)
            _settle(draft, target / draft.name)
        swap_in(drafts, target)


@contextmanager
def _scratch_folder(home: Path) -> Iterator[Path]:
    """A hidden folder on the same file system as the results, since only there is a rename atomic."""
    created = [place for place in (home, *home.parents) if not place.exists()]
    scratch = home / f".mlwgpu-unfinished-{uuid.uuid4().hex[:12]}"
    scratch.mkdir(parents=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        for place in created:
            if not any(place.iterdir()):
                place.rmdir()


def _settle(draft: Path, target: Path) -> None:
    """Force the draft onto the disk, where a lack of space shows, and give it the permissions of what it replaces."""
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    if target.exists():
        shutil.copymode(target, draft)
