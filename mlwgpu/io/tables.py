"""Reading one table, in any supported format."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pandas as pd

from mlwgpu.io import gdc, limits, parquet
from mlwgpu.io.annotated import read_measurements, read_observations
from mlwgpu.io.atomic import PathLike
from mlwgpu.io.axes import Hints, choose_id_column
from mlwgpu.io.grid import Grid, text_frame
from mlwgpu.io.ids import loose, rough_keys
from mlwgpu.io.layouts import open_grid
from mlwgpu.io.log import ReadLog, examples
from mlwgpu.io.matrix import Matrix, read_matrix
from mlwgpu.io.names import ID_HEADINGS, find_columns, squash
from mlwgpu.io.numbers import NumberParser
from mlwgpu.io.options import ReadOptions
from mlwgpu.io.sources import ANNOTATED_SUFFIXES, PARQUET_SUFFIXES, Source
from mlwgpu.io.tidying import Table, tidy_matrix


def read_table(
    path: PathLike,
    *,
    sample_ids: Iterable[str] = (),
    feature_names: Iterable[str] = (),
    ignore: Sequence[str] = (),
    log: ReadLog | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Read a table of numbers, with samples in rows and NaN where a value is missing.

    Parameters
    ----------
    path : a file, `book.xlsx#Sheet`, `multi.h5mu#modality`, or a folder of GDC count files.
    sample_ids, feature_names : names known from elsewhere, which settle which way the samples run.
    ignore : columns to leave out, such as a numeric label.
    log : receives what was left out or changed. Without it, anything left out gives a warning.
    **options : the fields of `mlwgpu.io.options.ReadOptions`, such as `samples_in="columns"`.
    """
    ignored = [ignore] if isinstance(ignore, str) else list(ignore)
    hints = Hints(rough_keys(map(str, sample_ids)), set(map(str, feature_names)), ignored)
    record = log or ReadLog()
    table = load_table(Source.of(path), ReadOptions(**options), hints, record)
    for dropped in record.dropped if log is None else ():
        if unasked := [name for name in dropped.names if not any(find_columns([name], asked) for asked in ignored)]:
            warnings.warn(f"Left out of {dropped.source}: {examples(unasked)} ({dropped.reason}).", stacklevel=2)
    return table.values


def load_table(source: Source, options: ReadOptions, hints: Hints, log: ReadLog, name: str | None = None) -> Table:
    """`read_table`, with what the file says about its samples. `name` stands for the file in the log."""
    parser = NumberParser(source.name, options)
    before = len(log.dropped)
    matrix = _load_matrix(source, options, hints, parser, log)
    table = tidy_matrix(matrix, source.name, options.samples_in, hints, log)
    log.rename_source(before, name or source.name)
    log.count_missing(name or source.name, parser.missing)
    log.count_missing(name or source.name, parser.zeros, read_as="0")
    return table


def _load_matrix(source: Source, options: ReadOptions, hints: Hints, parser: NumberParser, log: ReadLog) -> Matrix:
    is_label = _label_test(hints)
    if source.path.is_dir():
        return gdc.read_download(source.path, parser, options.measure, log)
    if source.suffix in ANNOTATED_SUFFIXES:
        values, samples, features = read_measurements(source.path, source.part, options.measure)
        parser.blank_codes(values)
        matrix = Matrix("id", samples, features, values, samples_in="rows")
        matrix.annotations = read_observations(source.path, source.part)
        matrix.written_columns = {at: list(map(str, values[:, at])) for at, f in enumerate(features) if is_label(f)}
        return matrix
    if source.suffix in PARQUET_SUFFIXES:
        header, columns = parquet.read_columns(source)
        head = [list(row) for row in zip(*(parquet.as_text(column[:500]) for column in columns[:200]), strict=True)]
        if not head:
            raise ValueError(f"{source.name} is empty.")
        id_column = choose_id_column(header, head, hints, options.id_column)
        return parquet.parquet_matrix(header, columns, id_column, parser, is_label)
    grid = open_grid(source, log, options.measure)
    if gdc.is_count_file(grid.header):
        return gdc.read_count_file(grid, parser, options.measure, log)
    parser.decimal_if_unsure = grid.decimal_if_unsure
    return read_matrix(grid, _id_column(grid, hints, options), parser, is_label)


def _id_column(grid: Grid, hints: Hints, options: ReadOptions) -> int | None:
    return 0 if grid.samples_in else choose_id_column(grid.header, grid.head(), hints, options.id_column)


def _label_test(hints: Hints) -> Callable[[str], bool]:
    """Whether a column of this name is a label or a second id, which a model must never see as a feature."""
    wanted = {squash(name) for name in hints.text_columns}

    def is_label(name: str) -> bool:
        key = squash(name)
        if key in wanted and any(find_columns([name], asked) for asked in hints.text_columns):
            return True
        return key in _SECOND_IDS and name not in hints.features

    return is_label


# IDS is a gene.
_SECOND_IDS = (ID_HEADINGS - {"ids"}) | {"unnamed0", "indexlevel0"}


def read_text_table(path: PathLike) -> pd.DataFrame:
    """Every column as text, "" where empty, with nothing left out. The index is each row's line in the file."""
    source = Source.of(path)
    if source.suffix in PARQUET_SUFFIXES:
        header, columns = parquet.read_columns(source)
        limits.check_text_cells(source.name, sum(map(len, columns)))
        frame = pd.DataFrame(dict(enumerate(map(parquet.as_text, columns))), dtype=object)
        return frame.set_axis(header, axis="columns").set_axis(frame.index + 1)
    return text_frame(open_grid(source, ReadLog()))


def align_columns(frame: pd.DataFrame, names: Iterable[str], source: str = "the data") -> pd.DataFrame:
    """The columns called `names`, in that order. Case and punctuation may differ, where that leaves no doubt."""
    wanted = list(names)
    positions = frame.columns.get_indexer(wanted)
    if (positions < 0).any():
        spare = frame.columns[~frame.columns.isin(wanted)]
        lacking = pd.Index(wanted)[positions < 0]
        offered, asked = (pd.Series(axis, index=[loose(str(name)) for name in axis]) for axis in (spare, lacking))
        offered = offered[
            ~offered.index.duplicated(keep=False) & ~offered.index.isin(asked.index[asked.index.duplicated()])
        ]
        positions[positions < 0] = frame.columns.get_indexer(offered.reindex(asked.index))
    if absent := [name for name, position in zip(wanted, positions, strict=True) if position < 0]:
        raise ValueError(
            f"{len(absent)} of the {len(wanted)} columns that the model needs are missing from {source}: "
            f"{examples(absent)}. Its columns are {examples(frame.columns)}."
        )
    return frame.iloc[:, positions].set_axis(wanted, axis="columns")
