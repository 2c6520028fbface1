"""Reading the files of a study, each with what the others say about its ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from mlwgpu.io.atomic import PathLike
from mlwgpu.io.axes import Hints
from mlwgpu.io.clinical import Sheet, read_cls, read_label_file
from mlwgpu.io.ids import rough_keys
from mlwgpu.io.log import ReadLog, examples
from mlwgpu.io.names import PATIENT_HEADINGS, find_columns, squash
from mlwgpu.io.options import ReadOptions
from mlwgpu.io.sources import Source
from mlwgpu.io.tables import load_table
from mlwgpu.io.tidying import Table


@dataclass
class StudyFiles:
    frames: dict[str, pd.DataFrame]
    label_sheets: list[Sheet]
    data_sheets: list[Sheet]  # what the data files say about their own samples
    target: str | None


def read_study_files(
    data: Mapping[str, PathLike],
    labels: Sequence[PathLike],
    target: str | None,
    wanted: Sequence[str],
    features: Mapping[str, Sequence[str]],
    options: ReadOptions,
    log: ReadLog,
) -> StudyFiles:
    if not data:
        raise ValueError("A study needs at least one table of data.")
    sources = {name: Source.of(path) for name, path in data.items()}
    label_sources = [Source.of(path) for path in labels]
    # The label files are small: reading them first gives the data their ids, and shows a fault before a long read.
    files = [read_label_file(source) for source in label_sources if source.suffix != ".cls"]
    known = rough_keys(name for file in files for name in file.possible_ids(wanted))
    tables: dict[str, Table] = {}
    for name, source in sources.items():
        if tables:
            known = known | rough_keys(next(reversed(tables.values())).file_order)
        hints = Hints(known, set(features.get(name, ())), wanted, categories=target is not None)
        tables[name] = load_table(source, options, hints, log, name)
        if not tables[name].has_ids and len(sources) + len(files) > 1:
            raise ValueError(
                f"{source.name} has no column of sample ids among {examples(tables[name].values.columns)}, and files "
                "are matched by id. Add one, or name it with --id-column."
            )
    in_data = rough_keys(name for table in tables.values() if files for name in _samples_and_patients(table))
    sheets = [file.by_id(Hints(in_data, (), wanted, one_row_an_id=False), options) for file in files]
    for source in (source for source in label_sources if source.suffix == ".cls"):
        elsewhere = target and any(find_columns(sheet.frame.columns, target) for sheet in sheets)
        target = target or "class"
        sheets.append(_by_position(source, tables, "class" if elsewhere else target))
    inside = [Sheet(sources[name].name, table.annotations) for name, table in tables.items()]
    return StudyFiles({name: table.values for name, table in tables.items()}, sheets, inside, target)


def _samples_and_patients(table: Table) -> list[str]:
    patients = [squash(name) in PATIENT_HEADINGS for name in table.annotations.columns]
    return [*table.file_order, *table.annotations.loc[:, patients].to_numpy().ravel()]


def _by_position(source: Source, tables: Mapping[str, Table], column: str) -> Sheet:
    """A CLS file has no ids, so it takes those of the data that have as many samples."""
    classes = read_cls(source)
    orders = {tuple(table.file_order) for table in tables.values() if len(table.file_order) == len(classes)}
    if not orders:
        sizes = ", ".join(f"{name} has {len(table.file_order)}" for name, table in tables.items())
        raise ValueError(f"{source.name} has {len(classes)} labels, which go by position, but {sizes} samples.")
    if len(orders) > 1:
        raise ValueError(f"{source.name} goes by position, but the tables list their samples in different orders.")
    return Sheet(source.name, pd.DataFrame({column: classes}, index=list(orders.pop()), dtype=object))
