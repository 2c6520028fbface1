"""Downloads from the Genomic Data Commons: a file a sample, and a sample sheet that names them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlwgpu.io import limits
from mlwgpu.io.grid import Grid, text_frame
from mlwgpu.io.layouts import open_grid
from mlwgpu.io.log import ReadLog, examples
from mlwgpu.io.matrix import Matrix, read_matrix
from mlwgpu.io.names import find_column, find_columns
from mlwgpu.io.numbers import NumberParser, not_a_number
from mlwgpu.io.records import SEPARATOR
from mlwgpu.io.sources import Source


class _Kind(NamedTuple):
    ids: str
    default: str  # the column that is read, as log2(x + 1), unless the user names one


_SAMPLE_SHEETS = "*sample*sheet*"
_KINDS = (_Kind("gene_id", "tpm_unstranded"), _Kind("miRNA_ID", "reads_per_million_miRNA_mapped"))


def is_count_file(header: list[str]) -> bool:
    return _kind_of(header) is not None


def _kind_of(header: list[str]) -> _Kind | None:
    return next((kind for kind in _KINDS if all(find_columns(header[:20], name) for name in kind)), None)


def find_sample_sheet(folder: Path) -> Source:
    """The one in `folder` or, since the portal downloads it separately, beside it."""
    sheets = list(folder.glob(_SAMPLE_SHEETS)) or list(folder.absolute().parent.glob(_SAMPLE_SHEETS))
    if len(sheets) != 1:
        raise ValueError(
            f"{folder} is a folder, which is read as a GDC download. That needs one gdc_sample_sheet.*.tsv in it or "
            f"beside it, and there are {len(sheets)}."
        )
    return Source(sheets[0])


def read_sample_sheet(sheet: Source) -> pd.DataFrame:
    """The sheet's rows, indexed by sample id."""
    frame = text_frame(open_grid(sheet, ReadLog()))
    # Files made from several portions of a tumour list each: "TCGA-…-01A, TCGA-…-01A".
    frame = frame.map(lambda cell: ", ".join(dict.fromkeys(cell.split(", "))))
    return frame.set_axis([cell.split(",")[0] for cell in frame[find_column(frame.columns, "Sample ID", sheet.name)]])


def read_download(folder: Path, parser: NumberParser, measure: str | None, log: ReadLog) -> Matrix:
    """Every count file that the sheet lists. A sample that was sequenced twice gets the mean of its files."""
    sheet = find_sample_sheet(folder)
    samples = read_sample_sheet(sheet)
    files = _listed_files(folder, samples[find_column(samples.columns, "File Name", sheet.name)], sheet, log)
    ids = list(dict.fromkeys(files.index))
    first, how = _read_counts(open_grid(Source(files.iloc[0]), log), parser, measure)
    limits.check_shape(sheet.name, len(ids), len(first))
    values = np.zeros((len(ids), len(first)), limits.float_type(len(ids) * len(first)))
    repeats = files.index.value_counts()
    for sample, file in files.items():
        counts, _ = _read_counts(open_grid(Source(file), log), parser, measure)
        values[ids.index(sample)] += _in_order_of(first, counts, file) / repeats[sample]
    log.changes.append(f"{folder.absolute().name}: {how} was read from {len(files)} GDC files.")
    if repeats.max() > 1:
        log.changes.append(f"Samples with several GDC files were averaged: {examples(repeats.index[repeats > 1])}.")
    return Matrix("id", ids, list(first.index), values, samples_in="rows", annotations=samples)


def read_count_file(grid: Grid, parser: NumberParser, measure: str | None, log: ReadLog) -> Matrix:
    """One file alone is one sample, named after the file."""
    counts, how = _read_counts(grid, parser, measure)
    log.changes.append(f"{grid.source}: {how} was read.")
    return Matrix("id", [grid.source.split(".")[0]], list(counts.index), np.array([counts]), samples_in="rows")


def _listed_files(folder: Path, names: pd.Series, sheet: Source, log: ReadLog) -> pd.Series:
    on_disk = {file.name.removesuffix(".gz"): file for file in sorted(folder.rglob("*")) if file.is_file()}
    files = names.map(lambda name: on_disk.get(name.removesuffix(".gz")))
    if files.isna().all():
        raise ValueError(f"None of the files that {sheet.name} lists ({examples(names, 2)}) is in {folder}.")
    absent = files.index[files.isna()].difference(files.dropna().index)
    log.drop("sample", sheet.name, "its file is not in the folder", absent)
    return files.dropna()


def _read_counts(grid: Grid, parser: NumberParser, measure: str | None) -> tuple[pd.Series, str]:
    kind = _kind_of(grid.header)
    if kind is None:
        raise ValueError(f"{grid.source} is not a GDC gene or miRNA count file: it has {examples(grid.header)}.")
    column = find_column(grid.header, measure or kind.default, grid.source)
    grid.used_columns = [grid.header.index(column)]
    ids = grid.header.index(find_column(grid.header, kind.ids, grid.source))
    # N_unmapped and the like count the reads that belong to no gene.
    grid.body = (
        record for record in grid.body if not record[1].split(SEPARATOR, ids + 1)[ids].strip().startswith("N_")
    )
    matrix = read_matrix(grid, ids, parser, is_label=lambda name: False)
    counts = pd.Series(matrix.values[:, 0], index=matrix.rows, dtype=float)
    if len(matrix.texts):
        raise not_a_number(grid.source, matrix.texts[0].as_py(), counts.index[matrix.text_at[0, 0]], column)
    if (counts < 0).any():
        raise ValueError(f"{grid.source} has a negative {column} for {examples(counts.index[counts < 0])}.")
    return (counts, column) if measure else (np.log2(counts + 1), f"log2({column} + 1)")


def _in_order_of(first: pd.Series, counts: pd.Series, file: Path) -> np.ndarray:
    if counts.index.equals(first.index):
        return counts.to_numpy()
    differing = first.index.symmetric_difference(counts.index)
    if len(differing) or not (counts.index.is_unique and first.index.is_unique):
        raise ValueError(
            f"{file.name} lists other genes than the files before it ({examples(differing)}). "
            "It is cut short, or is of another data type or GDC release."
        )
    return counts[first.index].to_numpy()
