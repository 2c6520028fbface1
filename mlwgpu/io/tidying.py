"""From a matrix as the file had it to a frame of samples by features, with each name once."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlwgpu.io import categories, names
from mlwgpu.io.axes import Hints, samples_axis
from mlwgpu.io.ids import parse_barcode
from mlwgpu.io.log import ReadLog, examples
from mlwgpu.io.matrix import Matrix
from mlwgpu.io.numbers import is_dressed_number, is_number, not_a_number
from mlwgpu.io.records import tidy

_TOTALS = ("total", "totals", "grand total")
_SUMMARIES = (*_TOTALS, "sum", "mean", "average")  # which could name a feature, but not a sample
_NO_GENE = ("", "NA", "nan", "---", "?")
_FEWEST_MEASURED_VALUES = 4


@dataclass
class Table:
    """One file's numbers, and what else it says about its samples."""

    values: pd.DataFrame
    annotations: pd.DataFrame  # text, by sample id
    file_order: list[str]  # every sample, for labels that go by position
    has_ids: bool


class _Axis:
    """The rows or the columns of a matrix, and which of them are still in."""

    def __init__(self, labels: list[str], text_at: np.ndarray, written: dict[int, list[str]]) -> None:
        self.names = np.array(labels, dtype=object)
        self.text_at = text_at
        self.written = written
        self.kept = np.ones(len(labels), bool)


class _Tidier:
    def __init__(self, matrix: Matrix, source: str, samples_in: str | None, hints: Hints, log: ReadLog) -> None:
        self.matrix, self.source, self.hints, self.log = matrix, source, hints, log
        row_names = matrix.rows or [f"row {number + 1}" for number in range(len(matrix.values))]
        self.rows = _Axis(row_names, matrix.text_at[0], matrix.written_rows)
        self.columns = _Axis(matrix.columns, matrix.text_at[1], matrix.written_columns)
        axis = matrix.samples_in or samples_axis(source, matrix.corner, row_names, matrix.columns, hints, samples_in)
        self.transposed = axis == "columns"
        if self.transposed and matrix.rows is None:
            raise ValueError(f"{source} has samples in columns, but no column that names its rows. Add one.")
        self.samples, self.features = (self.columns, self.rows) if self.transposed else (self.rows, self.columns)
        self.values = matrix.values.T if self.transposed else matrix.values

    def tidy(self) -> Table:
        self.drop_what_is_not_data()
        indicators = self.take_categories()
        self.drop_text()
        self.append_features(indicators)
        self.drop_footer()
        self.check_samples()
        file_order = self.samples.names[self.samples.kept].tolist()
        annotations = self.annotations()
        self.drop_repeated_samples()
        self.average_repeated_features()
        if self.transposed:
            self.log.changes.append(f"{self.source}: samples were read from the columns.")
        elif names.squash(self.matrix.corner) not in names.HEADINGS:
            self.log.changes.append(f"{self.source}: sample ids were read from the column {self.matrix.corner!r}.")
        return Table(self.frame(), annotations, file_order, self.matrix.rows is not None)

    def drop(self, axis: _Axis, which: np.ndarray, reason: str) -> None:
        place = "row" if axis is self.rows else "column"
        gone = [axis.names[at] or f"({place} {at + 1})" for at in np.flatnonzero(which & axis.kept)]
        self.log.drop("sample" if axis is self.samples else "column", self.source, reason, gone)
        axis.kept &= ~which

    def drop_what_is_not_data(self) -> None:
        if self.transposed:
            described = np.array([names.squash(name) in names.ANNOTATION_HEADINGS for name in self.columns.names], bool)
            if len(described) and names.squash(self.columns.names[0]) in names.INDEX_HEADINGS:
                described[0] = True  # pandas' row numbers, beside the genes' names
            self.log.drop("column", self.source, "describes the features", self.columns.names[described])
            self.columns.kept &= ~described
        written = np.isin(np.arange(len(self.features.names)), list(self.features.written))
        self.drop(self.features, written, "holds ids or labels, so it is not a feature")
        self.drop(
            self.features, pd.Index(self.features.names).isin(_NO_GENE if self.transposed else [""]), "has no name"
        )

    def take_categories(self) -> pd.DataFrame:
        """Indicators in place of the columns of categories: those that a model needs, or a clinical table's."""
        features = self.features
        chosen = categories.needed_categories(self.hints.features, features.names[features.kept])
        if chosen:
            texts = self.category_keys(pd.Index(features.names).isin(chosen))
        elif self.hints.categories and len(self.live_text()):
            numbers = (~np.isnan(self.values)).sum(axis=0, where=self.samples.kept[:, None])
            wordy = self.count_words(features) > numbers
            enough = wordy.sum() >= categories.LEAST_SHARE_OF_COLUMNS * features.kept.sum()
            texts = self.category_keys(wordy & enough)
            chosen = categories.found_categories(texts, features.kept.sum())
        if not chosen:
            return pd.DataFrame()
        features.kept &= ~pd.Index(features.names).isin(chosen)
        self.log.changes.append(f"{self.source}: {examples(chosen, 50)} became a column of 0 and 1 for each category.")
        indicators = categories.indicators(texts, chosen)
        blank = np.isnan(self.values).all(axis=1, where=features.kept)
        indicators.loc[blank & np.all([texts[column] == "" for column in chosen], axis=0)] = np.nan
        return indicators

    def category_keys(self, which: np.ndarray) -> dict[str, pd.Series]:
        keys = {}
        for at in np.flatnonzero(which & self.features.kept):
            cells = np.flatnonzero(self.features.text_at == at)
            texts = [tidy(self.matrix.texts[cell].as_py()) for cell in cells.tolist()]
            found = categories.category_keys(self.values[:, at], self.samples.text_at[cells], texts)
            keys[self.features.names[at]] = found.where(self.samples.kept, "")
        return keys

    def append_features(self, frame: pd.DataFrame) -> None:
        if len(frame.columns):
            self.values = np.hstack([self.values, frame.to_numpy(self.values.dtype)])
            self.features.names = np.append(self.features.names, frame.columns.to_numpy(object))
            self.features.kept = np.append(self.features.kept, np.ones(len(frame.columns), bool))

    def drop_text(self) -> None:
        """Text features and the columns that describe features go. Text among numbers is an error."""
        if not len(self.live_text()):
            return
        present = ~np.isnan(self.matrix.values)
        if self.transposed:
            numbers = present.sum(axis=1, where=self.columns.kept)
            self.drop(self.rows, self.count_words(self.rows) * (numbers == 0) > 0, "holds text")
        words = self.count_words(self.columns) > present.sum(axis=0, where=self.rows.kept[:, None])
        self.log.drop("column", self.source, "holds text", self.columns.names[words & self.columns.kept])
        self.columns.kept &= ~words
        if len(stray := self.live_text()):
            row, column = self.matrix.text_at[:, stray[0]]
            text = self.matrix.texts[stray[0]].as_py().strip()
            raise not_a_number(self.source, text, self.rows.names[row], self.columns.names[column])

    def live_text(self) -> np.ndarray:
        return np.flatnonzero(self.rows.kept[self.rows.text_at] & self.columns.kept[self.columns.text_at])

    def count_words(self, axis: _Axis) -> np.ndarray:
        """The cells of text along `axis`, except where they are spoilt numbers, which call for an error."""
        live = self.live_text()
        places, texts = axis.text_at[live], self.matrix.texts.take(live).combine_chunks()
        counts = np.bincount(places, minlength=len(axis.names))
        spellings = pd.Series(texts.dictionary_encode().indices.to_numpy()).groupby(places).nunique()
        lines = self.matrix.values if axis is self.rows else self.matrix.values.T
        for at, first, distinct in zip(*np.unique(places, return_index=True), spellings, strict=True):
            if _are_spoilt_numbers(texts[first].as_py().strip(), distinct, lines[at]):
                counts[at] = 0
        return counts

    def annotations(self) -> pd.DataFrame:
        written, kept = self.features.written, self.samples.kept
        if not written:
            return pd.DataFrame() if self.matrix.annotations is None else self.matrix.annotations
        cells = np.array(list(written.values()), dtype=object).reshape(len(written), len(kept)).T[kept]
        found = pd.DataFrame(cells, self.samples.names[kept], self.features.names[list(written)], dtype=object)
        if (given := self.matrix.annotations) is None:
            return found
        return pd.concat([given, found.loc[:, ~found.columns.duplicated()]]).fillna("")

    def drop_footer(self) -> None:
        """Totals and remarks below the table, which a spreadsheet pads to full rows."""
        footer, as_filed = np.zeros_like(self.rows.kept), self.values.T if self.transposed else self.values
        for at in reversed(range(len(footer))):
            name, cells = self.rows.names[at], as_filed[at, self.columns.kept]
            remark = " " in name and np.isnan(cells).all()
            total = name.lower() in (_TOTALS if self.transposed else _SUMMARIES) and name not in self.hints.features
            if not (remark or total):
                break
            footer[at] = True
        self.drop(self.rows, footer, "is a total or a remark below the table")

    def check_samples(self) -> None:
        if not self.features.kept.any():
            raise ValueError(f"{self.source} has no column of numbers. It has {examples(self.features.names)}.")
        empty = np.isnan(self.values).all(axis=1, where=self.features.kept)
        if empty[self.samples.kept].all():
            raise ValueError(f"{self.source} has no sample with a value.")
        self.drop(self.samples, empty & (self.samples.names == ""), "has no id and no values")
        if len(unnamed := np.flatnonzero(self.samples.kept & (self.samples.names == ""))):
            place = "column" if self.transposed else "row"
            raise ValueError(f"In {self.source}, {place} {unnamed[0] + 1} of the data has values but no sample id.")

    def drop_repeated_samples(self) -> None:
        first_at: dict[object, int] = {}
        repeated, used = np.zeros_like(self.samples.kept), self.features.kept
        for at in np.flatnonzero(self.samples.kept).tolist():
            name = self.samples.names[at]
            first = first_at.setdefault(parse_barcode(name) or name, at)
            repeated[at] = first != at
            if repeated[at] and not np.array_equal(self.values[first, used], self.values[at, used], equal_nan=True):
                raise ValueError(
                    f"{self.source} has the sample {name!r} more than once, with different values. Remove or rename "
                    "one. If these names are not samples, use --samples-in or --id-column."
                )
        self.drop(self.samples, repeated, "repeats an identical sample")

    def average_repeated_features(self) -> None:
        """The mean does not depend on the order of the repeats, so it is the same in any later file."""
        kept = np.flatnonzero(self.features.kept)
        labels = pd.Index(self.features.names[kept])
        if labels.is_unique:
            return
        involved = labels.duplicated(keep=False)
        means = pd.DataFrame(self.values[:, kept[involved]].T).groupby(labels[involved], sort=False).mean()
        self.values[:, kept[involved & ~labels.duplicated()]] = means.to_numpy().T
        later = np.isin(np.arange(len(self.features.kept)), kept[labels.duplicated()])
        self.drop(self.features, later, "repeats a name, and was averaged with the first of that name")

    def frame(self) -> pd.DataFrame:
        samples, features = self.samples.kept, self.features.kept
        values = self.values if samples.all() and features.all() else self.values[np.ix_(samples, features)]
        index = pd.Index(self.samples.names[samples].tolist(), name="id")
        return pd.DataFrame(values, index, self.features.names[features].tolist(), copy=False)


def _are_spoilt_numbers(first: str, distinct: int, numbers: np.ndarray) -> bool:
    """Such as 12%, a number with the other decimal mark, or one word such as ND in the gaps between measurements."""
    if is_dressed_number(first) or is_number(first):
        return True
    return distinct == 1 and len(np.unique(numbers[~np.isnan(numbers)])) >= _FEWEST_MEASURED_VALUES


def tidy_matrix(matrix: Matrix, source: str, samples_in: str | None, hints: Hints, log: ReadLog) -> Table:
    if not len(matrix.values):
        raise ValueError(
            f"{source} has a header ({examples(filter(None, [matrix.corner, *matrix.columns]))}) but no rows."
        )
    return _Tidier(matrix, source, samples_in, hints, log).tidy()
