"""A trial reading of an HDF5 file in another process, since damage can make the library crash or loop for ever.

This file is that process's program, so it imports nothing of mlwgpu. It reads what goes through HDF5's heaps, where
those faults lie: names, attributes and text. It skips the arrays of numbers, which are the bulk.
"""

import faulthandler
import subprocess
import sys
from pathlib import Path
from typing import Any

_SECONDS_A_PART = 10
_SLOWEST_TEXTS_A_SECOND = 50_000


def check_readable(path: Path, most_texts: int) -> None:
    """Raises OSError for a file that the trial does not get through. Longer arrays of text are not tried."""
    command = [sys.executable, "-P", __file__, str(path), str(most_texts), str(_SECONDS_A_PART)]
    trial = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if trial.returncode:
        raise OSError(trial.stdout.strip() or "it is damaged, and makes the HDF5 library hang or crash.")


def _read_parts(path: str, most_texts: int, seconds: float) -> None:
    import h5py

    def read(_: str, part: Any) -> None:
        texts = (part.size or 0) if isinstance(part, h5py.Dataset) and part.dtype.hasobject else 0
        # This timer needs no interpreter, so it ends even a loop in C, and it works on every system.
        faulthandler.dump_traceback_later(seconds + min(texts, most_texts) / _SLOWEST_TEXTS_A_SECOND, exit=True)
        dict(part.attrs)
        if 0 < texts <= most_texts:
            part[()]

    faulthandler.dump_traceback_later(seconds, exit=True)
    with h5py.File(path, "r") as file:
        read("/", file)
        file.visititems(read)


if __name__ == "__main__":
    try:
        _read_parts(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
    except Exception as error:
        print(error)
        sys.exit(1)
