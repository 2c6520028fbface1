"""Mordred's 2-D descriptors: computed in parallel, once a molecule, and kept in a cache on disk."""

import hashlib
import sqlite3
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from mlwgpu.extras import require
from mlwgpu.kernels.cache import cache_folder
from mlwgpu.progress import progress_bar

# These two walk every path of a ring system. On a cage they run for minutes, or stop on a clock and so do not repeat.
UNBOUNDED_FAMILIES = ("mordred.DetourMatrix", "mordred.MolecularId")
MOLECULES_PER_TASK = 8
VALUE = np.dtype("<f4")


@cache
def _calculator() -> Any:
    families = require("mordred.descriptors", "hierarchy").all
    bounded = [family for family in families if family.__name__ not in UNBOUNDED_FAMILIES]
    return require("mordred", "hierarchy").Calculator(bounded, ignore_3D=True)


def descriptor_names() -> list[str]:
    return [str(descriptor) for descriptor in _calculator().descriptors]


def compute_descriptors(
    smiles: Sequence[str], cache: bool = True, n_jobs: int | None = -1, verbose: bool = False
) -> pd.DataFrame:
    """One row for each canonical SMILES, with NaN where a descriptor is undefined."""
    distinct = list(dict.fromkeys(smiles))
    with closing(_Cache(cache_folder() if cache else None)) as store:
        known = store.read(distinct)
        new = [text for text in distinct if text not in known]
        with progress_bar("Descriptors", len(new), show=verbose and bool(new)) as advance:
            for batch in _describe_in_parallel(new, n_jobs):
                store.write(batch)  # as they come, so that an interrupted run keeps its work
                known |= batch
                advance(len(batch))
    values = np.array([known[text] for text in smiles], dtype=np.float32).reshape(len(smiles), len(_calculator()))
    return pd.DataFrame(values, columns=descriptor_names(), copy=False)


def _describe_in_parallel(smiles: list[str], n_jobs: int | None) -> Iterator[dict[str, np.ndarray]]:
    batches = [smiles[start : start + MOLECULES_PER_TASK] for start in range(0, len(smiles), MOLECULES_PER_TASK)]
    pool = Parallel(n_jobs if len(batches) > 4 else 1, return_as="generator_unordered")  # workers take seconds to start
    return pool(delayed(_describe)(batch) for batch in batches)


def _describe(smiles: list[str]) -> dict[str, np.ndarray]:
    chem = require("rdkit.Chem", "hierarchy")
    described = {}
    with warnings.catch_warnings(action="ignore"), require("rdkit.rdBase", "hierarchy").BlockLogs():
        for text in smiles:
            values = np.array(list(_calculator()(chem.MolFromSmiles(text)).fill_missing()), dtype=VALUE)
            described[text] = np.where(np.isfinite(values), values, np.nan).astype(VALUE)
    return described


class _Cache:
    """Rows of descriptors in SQLite, by a hash of the SMILES. A cache that cannot be used costs only time."""

    def __init__(self, folder: Path | None) -> None:
        self.database: sqlite3.Connection | None = None
        if folder is None:
            return
        # The names, and the libraries' versions, say what a row means.
        recipe = _digest(" ".join([*descriptor_names(), version("mordredcommunity"), _rdkit_version()])).hex()[:16]
        self.path = folder / f"descriptors-{recipe}.sqlite"
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            self.database = sqlite3.connect(self.path, timeout=60)
            self.database.execute("CREATE TABLE IF NOT EXISTS rows (molecule BLOB PRIMARY KEY, descriptors BLOB)")
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def read(self, smiles: list[str]) -> dict[str, np.ndarray]:
        found: dict[str, np.ndarray] = {}
        if self.database is None:
            return found
        query = "SELECT descriptors FROM rows WHERE molecule = ? AND length(descriptors) = ?"
        try:
            for text in smiles:
                if row := self.database.execute(query, (_digest(text), len(_calculator()) * VALUE.itemsize)).fetchone():
                    found[text] = np.frombuffer(row[0], dtype=VALUE)
        except sqlite3.Error as error:
            self._give_up(error)
        return found

    def write(self, described: dict[str, np.ndarray]) -> None:
        if self.database is None:
            return
        rows = [(_digest(text), values.tobytes()) for text, values in described.items()]
        try:
            with self.database:
                self.database.executemany("INSERT OR REPLACE INTO rows VALUES (?, ?)", rows)
        except sqlite3.Error as error:
            self._give_up(error)

    def close(self) -> None:
        if self.database is not None:
            self.database.close()
        self.database = None

    def _give_up(self, error: Exception) -> None:
        self.close()
        warnings.warn(f"Going on without the descriptor cache {self.path}: {error}.", stacklevel=2)


def _rdkit_version() -> str:
    return require("rdkit", "hierarchy").__version__


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
