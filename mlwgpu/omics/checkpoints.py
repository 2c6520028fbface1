"""Finished tasks kept on disk, so that an interrupted study goes on where it stopped."""

import contextlib
import shutil
from pathlib import Path

import joblib

import mlwgpu
from mlwgpu.omics.fold import FoldResult, Plan, Task


def _fingerprint(plan: Plan) -> str:
    """Of all that decides the results. The device and the number of threads do not."""
    return joblib.hash((mlwgpu.__version__, plan.on_one_core()), hash_name="sha1")[:20]


class Checkpoints:
    """Other data or settings get another subfolder, so they are never mixed up. Without a folder, nothing is kept."""

    def __init__(self, folder: Path | None, plan: Plan) -> None:
        self.folder = folder and folder / _fingerprint(plan)
        self.modalities = list(plan.values)

    def _name(self, task: Task) -> str:
        return f"fold-{task.fold}-modality-{self.modalities.index(task.modality)}.mlw"

    def read(self, tasks: list[Task]) -> dict[Task, FoldResult]:
        if not self.folder:
            return {}
        found = {}
        for task in tasks:
            with contextlib.suppress(FileNotFoundError, ValueError):  # a damaged one is computed again
                found[task] = mlwgpu.load(self.folder / self._name(task))
        return found

    def write(self, task: Task, result: FoldResult) -> None:
        if self.folder:
            result.save(self.folder / self._name(task))

    def remove(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)
            with contextlib.suppress(OSError):  # another run's folds may be there too
                self.folder.parent.rmdir()
