"""The largest inputs that the readers accept."""

import numpy as np
import psutil

MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000_000
MAX_CELLS = 2_000_000_000
MAX_DOUBLE_CELLS = 50_000_000
MAX_TEXT_CELLS = 25_000_000
MAX_LINE_CHARACTERS = 128 * 2**20
MAX_UNPACKED_BYTES = 32 * 2**30
MAX_PACKING_RATIO = 250
# Below this size a file may be packed as tightly as it likes.
HARMLESS_BYTES = 64 * 2**20


def check_shape(source: str, rows: int, columns: int) -> None:
    """Refuse a table past the limits, or one that cannot fit in this machine's memory."""
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise ValueError(f"{source} has at least {count:,} {unit}; the limit is {limit:,}. Use a part of it.")
    needed = rows * columns * 4
    if needed > HARMLESS_BYTES and needed > psutil.virtual_memory().total / 2:
        raise ValueError(f"{source} needs over {needed / 2**30:.1f} GiB, half of this machine's memory. Use a part.")


def check_text_cells(source: str, cells: int) -> None:
    """A cell takes many times more memory as text than as a number."""
    if cells > MAX_TEXT_CELLS:
        raise ValueError(f"{source} has over {MAX_TEXT_CELLS:,} cells to read as text, which is the limit.")


def check_unpacked(source: str, unpacked: int, packed: int) -> None:
    """Refuse a file that unpacks to too much, in all or for its size."""
    if unpacked > MAX_UNPACKED_BYTES:
        raise ValueError(f"{source} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB.")
    if unpacked > max(HARMLESS_BYTES, MAX_PACKING_RATIO * packed):
        raise ValueError(
            f"{source} unpacks to over {MAX_PACKING_RATIO} times its size, which is the limit. "
            "If it is a real table, unpack it first."
        )


def float_type(cells: int) -> type[np.floating]:
    """Single precision halves the memory of a large table, and keeps more digits than an assay measures."""
    return np.float64 if cells <= MAX_DOUBLE_CELLS else np.float32
