"""The layouts of tables in text files and workbooks: plain, GEO series matrix, GCT and Firehose."""

from collections.abc import Iterator
from itertools import chain, islice

import pandas as pd

from mlwgpu.io import limits
from mlwgpu.io.grid import Grid, find_grid
from mlwgpu.io.log import ReadLog, examples
from mlwgpu.io.names import FEATURE_HEADINGS, squash
from mlwgpu.io.numbers import is_number
from mlwgpu.io.records import Record, cells_of, choose_delimiter, peek, split_lines
from mlwgpu.io.sources import WORKBOOK_SUFFIXES, Source, read_lines
from mlwgpu.io.workbook import workbook_records

_FIREHOSE_CORNERS = ("hybridizationref", "sampleref")
# Of a sample's several columns, those that are comparable between samples, in order of preference.
_FIREHOSE_MEASURES = ("beta_value", "reads_per_million_miRNA_mapped", "normalized_count", "scaled_estimate", "RPKM")


def open_grid(source: Source, log: ReadLog, measure: str | None = None, *, samples_only: bool = False) -> Grid:
    """The table in `source`. With `samples_only`, a GEO file gives its samples' characteristics and no values."""
    if source.suffix in (".xls", ".ods", ".numbers", ".rds", ".rdata", ".rda"):
        raise ValueError(f"Files like {source.name} are not supported. Save the table as CSV or xlsx.")
    workbook = source.suffix in WORKBOOK_SUFFIXES
    delimiter, records = ("", workbook_records(source)) if workbook else _text_records(source)
    head, records = peek(records)
    opening = head[0][1].lstrip() if head else ""
    if _is_geo(opening):
        return _geo_grid(source.name, records, samples_only)
    if opening.startswith(("#1.2", "#1.3")) and cells_of(head[0])[0] in ("#1.2", "#1.3"):
        return _gct_grid(source.name, records, workbook)
    grid = find_grid(source.name, records, ragged=workbook)
    grid.decimal_if_unsure = "," if delimiter == ";" else None
    if squash(grid.header[0]) in _FIREHOSE_CORNERS:
        _choose_firehose_columns(grid, measure, log)
    return grid


def _is_geo(opening: str) -> bool:
    return opening.lstrip('"').lower().startswith(("!series_", "!sample_"))


def _text_records(source: Source) -> tuple[str, Iterator[Record]]:
    head, lines = peek(line for line in read_lines(source) if not line[1].isspace())
    delimiter = choose_delimiter(head)
    return delimiter, split_lines(lines, delimiter, source.name)


def _geo_grid(source: str, records: Iterator[Record], samples_only: bool) -> Grid:
    described = []
    for record in records:
        if record[1].lstrip().lower().startswith("!series_matrix_table_begin"):
            break
        if record[1].lstrip().lower().startswith("!sample_"):
            described.append(cells_of(record))
    annotations = _geo_characteristics(source, described)
    if samples_only:
        return Grid(source, [], iter(()), annotations=annotations)
    grid = find_grid(source, _geo_table(source, records))
    grid.samples_in, grid.annotations = "columns", annotations
    if not grid.head():
        raise ValueError(
            f"{source} describes its samples but holds no values, as is usual for sequencing. "
            "Give the series' supplementary table as the data, and this file as the labels."
        )
    return grid


def _geo_table(source: str, records: Iterator[Record]) -> Iterator[Record]:
    for record in records:
        if record[1].lstrip().lower().startswith("!series_matrix_table_end"):
            return
        yield record
    raise ValueError(f"{source} is cut short: it lacks the line !series_matrix_table_end. Download it again.")


def _geo_characteristics(source: str, rows: list[list[str]]) -> pd.DataFrame:
    """One row a sample. A line of characteristics may hold a different `key: value` for each, so cells go by key."""
    ids = next((row[1:] for row in rows if row[0].lower() == "!sample_geo_accession"), None)
    if not ids:
        raise ValueError(f"{source} lacks the line !Sample_geo_accession, which names its samples.")
    samples: list[dict[str, str]] = [{} for _ in ids]
    for field, *cells in sorted(rows, key=lambda row: "characteristics" not in row[0].lower()):
        field = field[len("!Sample_") :]
        for sample, cell in zip(samples, cells, strict=False):
            key, colon, value = cell.partition(":")
            if colon and field.lower().startswith("characteristics"):
                name = key.strip() + ("" if field.lower().endswith("ch1") else " (ch2)")
                sample[name] = f"{sample[name]}; {value.strip()}" if name in sample else value.strip()
            elif cell:
                sample.setdefault(field, cell)
    limits.check_text_cells(source, len(ids) * len(set(chain(*samples))))
    return pd.DataFrame(samples, index=ids, dtype=object).fillna("")[lambda frame: frame.index != ""]


def _gct_grid(source: str, records: Iterator[Record], ragged: bool) -> Grid:
    """Version 1.2 has a Description column. Version 1.3 states how many columns and rows of annotations it has."""
    sizes = [size for record in islice(records, 1, 2) for cell in cells_of(record) for size in cell.split()]
    if len(sizes) not in (2, 4) or not all(size.isdecimal() and len(size) < 19 for size in sizes):
        raise ValueError(f"Line 2 of {source} should give its numbers of rows and samples, not {examples(sizes)}.")
    rows, samples, described_by, annotated = [*map(int, sizes), 1, 0][:4]
    limits.check_shape(source, rows, samples)
    grid = find_grid(source, records, ragged=ragged)
    if len(grid.header) != 1 + described_by + samples:
        raise ValueError(f"{source} announces {samples} samples, but has {len(grid.header) - 1 - described_by}.")
    grid.samples_in, grid.used_columns = "columns", list(range(1 + described_by, len(grid.header)))
    annotations = {row[0]: row[1 + described_by :] for row in map(cells_of, islice(grid.body, annotated))}
    if annotations:
        grid.annotations = pd.DataFrame(annotations, index=grid.header[1 + described_by :], dtype=object)
    grid.body = _counted(source, grid.body, rows)
    return grid


def _counted(source: str, records: Iterator[Record], announced: int) -> Iterator[Record]:
    found = 0
    for record in records:
        found += 1
        yield record
    if found != announced:
        raise ValueError(f"{source} announces {announced} rows, but has {found}. It is cut short, or line 2 is stale.")


def _choose_firehose_columns(grid: Grid, measure: str | None, log: ReadLog) -> None:
    """A second header line says what each of a sample's columns holds."""
    grid.samples_in = "columns"
    repeats = len(set(grid.header)) < len(grid.header)
    if (
        not (head := grid.head())
        or any(map(is_number, head[0]))
        or not (repeats or squash(head[0][0]) in FEATURE_HEADINGS)
    ):
        return
    kinds = cells_of(next(grid.body))
    offered = list(dict.fromkeys(kinds[1:]))
    if len(offered) < 2:
        return
    by_name = {squash(kind): kind for kind in offered}
    wanted = [measure] if measure else _FIREHOSE_MEASURES
    chosen = next((by_name[squash(name)] for name in wanted if squash(name) in by_name), None)
    if chosen is None:
        raise ValueError(f"{grid.source} has several columns a sample: {examples(offered)}. Choose with --measure.")
    grid.used_columns = [position for position, kind in enumerate(kinds) if position and kind == chosen]
    log.changes.append(f"{grid.source}: of each sample's columns ({examples(offered)}), {chosen!r} was read.")
