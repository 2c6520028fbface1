"""AnnData (h5ad) and MuData (h5mu) files, whose layout on disk is the same for each modality."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlwgpu.extras import require
from mlwgpu.io import limits
from mlwgpu.io.hdf5_trial import check_readable
from mlwgpu.io.log import examples, unreadable_as


def modality_names(path: Path) -> list[str]:
    with _opened(path) as file:
        return list(file["mod"])


def read_observations(path: Path, modality: str | None) -> pd.DataFrame:
    """What the file says about each sample, as text. In an h5mu file, the shared columns come first."""
    with _opened(path) as file:
        parts = [_modality(path, file, modality)] if modality else list(file.get("mod", {}).values())
        frames = [_read(path, group["obs"]) for group in (file, *parts)]
        frames = [frame.astype(object).map(lambda cell: "" if pd.isna(cell) else str(cell)) for frame in frames]
        stacked = pd.concat(frames).fillna("")
        return stacked.set_axis(stacked.index.astype(str))


def read_measurements(path: Path, modality: str | None, layer: str | None) -> tuple[np.ndarray, list[str], list[str]]:
    """The dense values of `X` or of a layer, the samples' ids and the features' names."""
    with _opened(path) as file:
        group = _modality(path, file, modality)
        layers = group.get("layers", {})
        if layer not in (None, "X", *layers):
            raise ValueError(f"{path.name} has no layer {layer!r}. Its layers are {examples(['X', *layers])}.")
        element = layers[layer] if layer and layer in layers else group["X"]
        shape = tuple(map(int, element.attrs.get("shape", getattr(element, "shape", ()))))
        limits.check_shape(path.name, *shape)
        values = _read(path, element)
        if not isinstance(values, np.ndarray):
            values.check_format(full_check=True)  # a bad index would be written out of bounds
            values = values.toarray()
        samples, features = ([str(name) for name in _read(path, group[axis]).index] for axis in ("obs", "var"))
        if values.shape != (len(samples), len(features)):
            raise ValueError(f"{path.name} has {values.shape} values for {len(samples)} x {len(features)} names.")
        return values.astype(limits.float_type(values.size), copy=False), samples, features


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    h5py = require("h5py", "anndata")
    with unreadable_as(path.name, "an h5ad or h5mu file"):
        _try_once(path.resolve(), path.stat().st_mtime_ns)
        with h5py.File(path, "r") as file:
            yield file


@cache
def _try_once(path: Path, _modified: int) -> None:
    check_readable(path, limits.MAX_TEXT_CELLS)


def _modality(path: Path, file: Any, name: str | None) -> Any:
    if "mod" not in file:
        return file
    names = list(file["mod"])
    if name in names or (name is None and len(names) == 1):
        return file["mod"][name or names[0]]
    raise ValueError(f"{path.name} has the modalities {examples(names, 20)}. Name one: '{path.name}#{names[0]}'.")


def _read(path: Path, element: Any) -> Any:
    """Read one element, once its arrays have declared sizes that the file could hold."""
    parts = [element]
    if hasattr(element, "visititems"):
        element.visititems(lambda _, part: parts.append(part))
    limits.check_unpacked(path.name, sum(getattr(part, "nbytes", 0) for part in parts), path.stat().st_size)
    return require("anndata.io", "anndata").read_elem(element)
