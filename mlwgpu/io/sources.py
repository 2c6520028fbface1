"""Paths as users give them, and the lines of text behind them."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from mlwgpu.io import limits
from mlwgpu.io.annotated import modality_names
from mlwgpu.io.atomic import PathLike
from mlwgpu.io.log import examples

Line = tuple[int, str]
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
PARQUET_SUFFIXES = (".parquet", ".pq")
ANNOTATED_SUFFIXES = (".h5ad", ".h5mu")


@dataclass(frozen=True)
class Source:
    """A file or folder, and the sheet or modality in it that `path#part` names."""

    path: Path
    part: str | None = None

    @classmethod
    def of(cls, given: PathLike) -> "Source":
        whole = Path(given).expanduser()
        if whole.exists():
            return cls(whole)
        file, _, part = os.fspath(whole).rpartition("#")
        if Path(file).is_file() and Path(file).suffix.lower() in (*WORKBOOK_SUFFIXES, ".h5mu"):
            return cls(Path(file), part)
        raise FileNotFoundError(f"There is no file or folder {os.fspath(given)!r}.")

    @property
    def name(self) -> str:
        return self.path.absolute().name + (f"#{self.part}" if self.part else "")

    @property
    def suffix(self) -> str:
        """The extension that names the format, in lower case, under any that names a compression."""
        name = Path(self.path.name.lower())
        return name.with_suffix("").suffix if name.suffix in _UNPACKERS else name.suffix


def named_paths(entries: Iterable[str]) -> dict[str, str]:
    """Read `name=path` entries. A bare path is named after its file, and an h5mu file gives each of its modalities."""
    paths: dict[str, str] = {}
    for name, path in (pair for entry in entries for pair in _name_entry(entry)):
        if name in paths:
            raise ValueError(f"Two tables are named {name!r}: {paths[name]} and {path}. Name each, as in rna=FILE.")
        paths[name] = path
    return paths


def _name_entry(entry: str) -> list[tuple[str, str]]:
    name, equals, path = entry.partition("=")
    if not equals or os.path.exists(entry):
        name, path = "", entry
    source = Source.of(path)
    if source.suffix == ".h5mu" and not source.part and not name:
        return [(part, f"{path}#{part}") for part in modality_names(source.path)]
    return [(name.strip() or source.part or source.name.split(".")[0] or source.name, path)]


def read_lines(source: Source) -> Iterator[Line]:
    """The numbered lines of a UTF-8 file, compressed or not, each ending in a plain newline except perhaps the last."""
    if source.suffix in (".tar", ".tgz"):
        raise ValueError(f"{source.name} is an archive. Unpack it, and name the table or folder inside.")
    size = source.path.stat().st_size
    limits.check_unpacked(source.name, size, size)
    unpack = _UNPACKERS.get(source.path.suffix.lower())
    with source.path.open("rb") as packed, _explained(source.name):
        text = io.TextIOWrapper(unpack(packed) if unpack else packed, encoding="utf-8-sig")
        with text:
            yield from _bounded_lines(text, source.name, packed if unpack else None)


def _bounded_lines(text: IO[str], name: str, packed: IO[bytes] | None) -> Iterator[Line]:
    number = characters = next_check = 0
    while line := text.readline(limits.MAX_LINE_CHARACTERS + 1):
        number += 1
        characters += len(line)
        if characters > next_check:
            next_check = characters + 2**18
            _check_so_far(name, number, line)
            limits.check_unpacked(name, characters, packed.tell() if packed else characters)
        if "\0" in line:
            raise ValueError(f"Line {number} of {name} holds a zero byte, so it is not UTF-8 text. {_SAVE_AS}")
        yield number, line


def _check_so_far(name: str, number: int, line: str) -> None:
    limits.check_shape(name, number, 1)
    if len(line) > limits.MAX_LINE_CHARACTERS:
        raise ValueError(f"Line {number} of {name} is longer than the limit of {limits.MAX_LINE_CHARACTERS:,}.")


_SAVE_AS = "Save it as 'CSV UTF-8' or xlsx. A compressed file must keep its ending, such as .gz."


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise ValueError(f"{name} is not UTF-8 text (byte {error.object[error.start]:#04x}). {_SAVE_AS}") from None
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise ValueError(f"{name} is damaged or cut short, or is not compressed as its name says: {error}") from error


def _only_member(packed: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(packed)
    names = [name for name in archive.namelist() if not name.endswith(("/", ".DS_Store")) and "__MACOSX" not in name]
    if len(names) != 1:
        raise ValueError(f"{packed.name} holds {len(names)} files ({examples(names)}). Unpack it, and name one.")
    return archive.open(names[0])


_UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda packed: pa.CompressedInputStream(packed, "zstd"),
    ".zip": _only_member,
}
