"""Parquet files."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mlwgpu.io import limits
from mlwgpu.io.log import unreadable_as
from mlwgpu.io.matrix import Matrix
from mlwgpu.io.numbers import NumberParser
from mlwgpu.io.records import tidy_all
from mlwgpu.io.sources import Source


def read_columns(source: Source) -> tuple[list[str], list[pa.ChunkedArray]]:
    """The names and the columns. An index that pandas stored comes first."""
    with unreadable_as(source.name, "a Parquet file"):
        table = _read_within_limits(source)
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        pairs = sorted(zip(table.column_names, table.columns, strict=True), key=lambda pair: pair[0] not in index)
        for counter in (level for level in index if isinstance(level, dict) and level["name"]):
            numbers = counter["start"] + counter["step"] * np.arange(table.num_rows)
            pairs.insert(0, (str(counter["name"]), pa.chunked_array([numbers])))
        return tidy_all([name for name, _ in pairs]), [column for _, column in pairs]


def _read_within_limits(source: Source) -> pa.Table:
    """Text is read as dictionaries, since one stored text can fill any number of cells."""
    size = source.path.stat().st_size
    # The description of half a million columns is longer than Arrow allows by default.
    with pq.ParquetFile(source.path, thrift_string_size_limit=min(size + 1, 2**31 - 1)) as file:
        about = file.metadata
    limits.check_shape(source.name, about.num_rows, about.num_columns)
    stored = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    limits.check_unpacked(source.name, max(stored, 4 * about.num_rows * about.num_columns), size)
    texts = [column.path for column in about.schema if column.physical_type == "BYTE_ARRAY"]
    with pq.ParquetFile(source.path, metadata=about, read_dictionary=texts) as file:
        table = file.read()
    table.validate(full=True)
    chunks = [chunk for column in table.columns if pa.types.is_dictionary(column.type) for chunk in column.chunks]
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in chunks)
    limits.check_unpacked(source.name, sum(pc.sum(length).as_py() or 0 for length in lengths), size)
    return table


def as_text(column: pa.ChunkedArray) -> list[str]:
    return tidy_all(_strings(column).to_pylist())


def _strings(column: pa.ChunkedArray) -> pa.Array:
    try:
        return pc.cast(column, pa.large_string()).fill_null("").combine_chunks()
    except pa.ArrowException:  # lists and the like, which no model can use
        return pa.array([str(column.type)] * len(column), pa.large_string())


def parquet_matrix(
    header: list[str],
    columns: list[pa.ChunkedArray],
    id_column: int | None,
    parser: NumberParser,
    is_label: Callable[[str], bool],
) -> Matrix:
    height = len(columns[0])
    corner, rows = ("", None) if id_column is None else (header.pop(id_column), as_text(columns.pop(id_column)))
    values = np.empty((height, len(columns)), limits.float_type(height * len(columns)), order="F")
    text_at, texts = [np.empty((2, 0), np.intp)], []
    for at, column in enumerate(columns):
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            values[:, at] = column.to_numpy()
            continue
        cells = _strings(column)
        values[:, at], text = parser.parse(cells)
        text_at.append(np.array([text, np.full(len(text), at)]))
        texts.append(cells.take(text))
    parser.blank_codes(values)
    matrix = Matrix(corner, rows, header, values, np.hstack(text_at), pa.chunked_array(texts, pa.large_string()))
    matrix.written_columns = {at: as_text(columns[at]) for at, name in enumerate(header) if is_label(name)}
    for at in (at for at, name in enumerate(rows or ()) if is_label(name)):
        matrix.written_rows[at] = [as_text(column.slice(at, 1))[0] for column in columns]
    return matrix
