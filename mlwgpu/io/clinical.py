"""Files that describe samples: clinical tables, CLS files, and the annotations inside data files."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from mlwgpu.io import gdc
from mlwgpu.io.annotated import read_observations
from mlwgpu.io.axes import Hints, choose_id_column, samples_axis
from mlwgpu.io.grid import text_frame
from mlwgpu.io.ids import rough_keys
from mlwgpu.io.layouts import open_grid
from mlwgpu.io.log import ReadLog, examples
from mlwgpu.io.names import ID_HEADINGS, PATIENT_HEADINGS, find_columns, squash
from mlwgpu.io.numbers import is_number
from mlwgpu.io.options import ReadOptions
from mlwgpu.io.sources import ANNOTATED_SUFFIXES, PARQUET_SUFFIXES, Source, read_lines
from mlwgpu.io.tables import read_text_table


@dataclass
class Sheet:
    """Text about samples or patients, by id. An id may come more than once."""

    source: str
    frame: pd.DataFrame
    id_heading: str = "id"

    @property
    def about_patients(self) -> bool:
        return squash(self.id_heading) in PATIENT_HEADINGS


@dataclass
class LabelFile:
    """A label file's text, before the data have shown where its ids are."""

    source: str
    frame: pd.DataFrame
    samples_in: str | None = None  # where the format settles it

    def possible_ids(self, wanted: Sequence[str]) -> list[str]:
        """The names that may be ids, which is enough to show which way a table of data runs."""
        header = list(self.frame.columns)
        if self.samples_in == "columns" or any(find_columns(self.frame.iloc[:, 0], name) for name in wanted):
            return header[1:]
        columns = (self.frame.iloc[:, at].tolist() for at in range(len(header)))
        named = (at == 0 or squash(name) in ID_HEADINGS for at, name in enumerate(header))
        return [
            cell for cells, is_id in zip(columns, named, strict=True) if is_id or _are_names(cells) for cell in cells
        ]

    def by_id(self, hints: Hints, options: ReadOptions) -> Sheet:
        """The ids are wherever the data's ids are found, in a column or in the header."""
        header = list(self.frame.columns)
        position = choose_id_column(header, self.frame.to_numpy().tolist(), hints, options.id_column)
        if position is None and not rough_keys(header) & hints.samples:
            raise ValueError(
                f"{self.source} has no column of sample ids among {examples(header, 8)}, and labels are matched by "
                "id. Add one, or name it with --id-column."
            )
        position = position or 0
        ids = self.frame.iloc[:, position].tolist()
        others = [at for at in range(len(header)) if at != position]
        axis = self.samples_in or samples_axis(self.source, header[position], ids, [header[at] for at in others], hints)
        if axis == "columns":
            return Sheet(self.source, self.frame.iloc[:, others].set_axis(ids).T)
        return Sheet(self.source, self.frame.set_axis(ids), header[position])


def _are_names(cells: list[str]) -> bool:
    return 2 * len(set(cells)) > len(cells) and not any(map(is_number, cells[:20]))


def read_label_file(source: Source) -> LabelFile:
    if source.path.is_dir():
        described = gdc.read_sample_sheet(gdc.find_sample_sheet(source.path))
    elif source.suffix in ANNOTATED_SUFFIXES:
        described = read_observations(source.path, source.part)
    elif source.suffix in PARQUET_SUFFIXES:
        return LabelFile(source.name, read_text_table(source.path))
    else:
        grid = open_grid(source, ReadLog(), samples_only=True)
        if grid.annotations is None:
            return LabelFile(source.name, text_frame(grid), grid.samples_in)
        described = grid.annotations
    # The ids become a column like any other, since a GEO series' own tables often name samples by title instead.
    return LabelFile(source.name, described.reset_index(names="id", allow_duplicates=True), "rows")


def read_cls(source: Source) -> list[str]:
    """The labels of a categorical CLS file, one for each sample in the order of its data file."""
    lines = [line.strip() for _, line in read_lines(source) if line.strip()]
    sizes = lines[0].split() if lines else []
    if len(lines) < 2 or len(sizes) < 2 or not all(size.isdecimal() and len(size) < 19 for size in sizes):
        raise ValueError(
            f"{source.name} is not a categorical CLS file, which starts with its numbers of samples and classes. "
            f"It starts with {examples(lines[:1])}."
        )
    names = _fields(lines.pop(1)[1:], int(sizes[1])) if lines[1].startswith("#") else []
    labels = _fields("\t".join(lines[1:]), int(sizes[0]))
    if len(labels) != int(sizes[0]):
        raise ValueError(f"{source.name} announces {sizes[0]} samples, but has {len(labels)} labels.")
    return _named(labels, names, source.name) if names else labels


def _fields(line: str, expected: int) -> list[str]:
    """Names may hold spaces where tabs separate them."""
    by_tab = [field.strip() for field in line.split("\t") if field.strip()]
    return by_tab if len(by_tab) == expected else line.split()


def _named(labels: list[str], names: Sequence[str], source: str) -> list[str]:
    """Labels are the classes' names, or their numbers, or else any symbols in order of first appearance."""
    symbols = list(dict.fromkeys(labels))
    if {symbol.casefold() for symbol in symbols} <= {name.casefold() for name in names}:
        return labels
    for first in (0, 1):
        numbered = {str(number): name for number, name in enumerate(names, first)}
        if set(symbols) <= set(numbered):
            return [numbered[label] for label in labels]
    if len(symbols) != len(names):
        raise ValueError(f"{source} names the classes {examples(names)}, but its labels are {examples(symbols)}.")
    return list(map(dict(zip(symbols, names, strict=True)).__getitem__, labels))
