"""What an object needs in order to go into a model file."""

import os

import mlwgpu


class Saveable:
    """Keeps its whole state in `__dict__`, as plain values, arrays and other saveable objects."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one model file, atomically. `mlwgpu.load` reads it."""
        mlwgpu.save(self, path)

    def _check_state(self) -> None:
        """Called after loading. Raises ValueError if the state could crash a kernel or mislead a prediction."""
