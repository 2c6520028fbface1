"""Model files: one safetensors file that holds a JSON description and arrays, under a version and a checksum."""

import json
import zlib
from collections.abc import Iterable

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

import mlwgpu
from mlwgpu.io.atomic import PathLike, atomic_path
from mlwgpu.io.model_classes import public_name
from mlwgpu.io.model_graph import Reader, Tensors, Writer
from mlwgpu.saving import Saveable

FORMAT = 1


def save(model: Saveable, path: PathLike) -> None:
    """Write `model` to one file, atomically. A model that would not load again is refused."""
    try:
        public_name(type(model))
        writer = Writer()
        tensors = writer.write(model)
        Reader(tensors, trusted=writer.foreign_types).read()
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"This {type(model).__name__} cannot be saved: {_describe(error)}") from error
    header = {"format": FORMAT, "release": mlwgpu.__version__, "crc32": _checksum(mlwgpu.__version__, tensors)}
    with atomic_path(path) as draft:
        draft.touch()
        usual_mode = draft.stat().st_mode
        try:
            save_file(tensors, draft, metadata={"mlwgpu": json.dumps(header)})
        except SafetensorError as error:
            raise OSError(f"{path} could not be written: {error}") from error
        draft.chmod(usual_mode)  # safetensors ignores the umask


def load(path: PathLike, trusted: Iterable[str | type] = ()) -> Saveable:
    """Read a model file. Nothing is unpickled, and a file that is damaged, foreign or too new raises ValueError.

    `trusted` names types, beyond those that skops trusts, that your own estimators in the model may consist of.
    """
    if isinstance(trusted, str | bool):
        raise TypeError(f"trusted must be a list of types or of their full names, not {trusted!r}.")
    names = {name if isinstance(name, str) else f"{name.__module__}.{name.__name__}" for name in trusted}
    open(path, "rb").close()  # the usual errors for a file that is absent or forbidden
    try:
        return Reader(_read_tensors(path), trusted=names).read()
    except ImportError:
        raise
    except Exception as error:  # the content is arbitrary, and so are the ways in which building from it fails
        raise ValueError(f"{path} cannot be loaded: {_describe(error)}") from error


def _read_tensors(path: PathLike) -> Tensors:
    try:
        with safe_open(path, framework="np") as file:
            header = _read_header(file.metadata() or {})
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise ValueError(
            f"It is cut short, damaged, or not an mlwgpu model file ({error}). "
            "A model that was written by pickle or joblib is read by them."
        ) from error
    if any(tensor.dtype != np.uint8 or tensor.ndim != 1 for tensor in tensors.values()):
        raise ValueError("It is damaged: its tensors are not plain bytes.")
    if header["crc32"] != _checksum(header["release"], tensors):
        raise ValueError("Its checksum does not match, so it was damaged or altered after it was saved.")
    return tensors


def _read_header(metadata: dict[str, str]) -> dict:
    if "mlwgpu" not in metadata:
        raise ValueError("It is a safetensors file, but not an mlwgpu model.")
    header = json.loads(metadata["mlwgpu"])
    if header["format"] not in range(1, FORMAT + 1):
        raise ValueError(
            f"It has format {header['format']}, from mlwgpu {header.get('release')}, and mlwgpu {mlwgpu.__version__} "
            f"reads formats up to {FORMAT}. Upgrade mlwgpu."
        )
    return header


def _checksum(release: str, tensors: Tensors) -> int:
    crc = zlib.crc32(release.encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].data, zlib.crc32(f"{name}:{tensors[name].size}:".encode(), crc))
    return crc


def _describe(error: Exception) -> str:
    cause = str(error) if type(error) is ValueError else f"Its content is not valid ({type(error).__name__}: {error})."
    return " ".join([cause, *getattr(error, "__notes__", [])[:1]])
