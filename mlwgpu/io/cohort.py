"""Several tables of the same patients and their labels, matched by id."""

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mlwgpu.io.atomic import PathLike
from mlwgpu.io.ids import Keys
from mlwgpu.io.labels import Merges, clean_labels, missing_spellings
from mlwgpu.io.log import ReadLog, examples
from mlwgpu.io.matching import SheetIndex, look_up, match_samples
from mlwgpu.io.names import PATIENT_HEADINGS, no_such_column, squash
from mlwgpu.io.options import ReadOptions
from mlwgpu.io.study_files import StudyFiles, read_study_files
from mlwgpu.io.tables import align_columns

_TISSUE_HEADINGS = ("sampletype", "tissuetype", "samplessampletype", "samplestissuetype")
_YES_OR_NO = {"", "yes", "no", "y", "n", "true", "false", "0", "1"}


@dataclass
class Cohort:
    """The samples of a study. Everything is indexed by `ids`, and a frame in `data` holds only the samples it has."""

    ids: pd.Index
    data: dict[str, pd.DataFrame]
    labels: pd.Series | None
    clinical: pd.DataFrame
    patients: pd.Series
    log: ReadLog

    def subset(self, keep: ArrayLike, reason: str) -> "Cohort":
        """The samples where `keep` is true. The others go in the new cohort's log, with `reason`."""
        keep = np.asarray(keep, bool)
        log = deepcopy(self.log)
        log.drop("sample", "cohort", reason, self.ids[~keep])
        ids = self.ids[keep]
        data = {name: _rows(frame, np.flatnonzero(frame.index.isin(ids))) for name, frame in self.data.items()}
        labels = None if self.labels is None else self.labels[keep]
        return replace(
            self, ids=ids, data=data, labels=labels, clinical=self.clinical[keep], patients=self.patients[keep], log=log
        )


def read_cohort(
    data: Mapping[str, PathLike],
    labels: PathLike | Sequence[PathLike] | None = (),
    *,
    target: str | None = None,
    columns: Sequence[str] = (),
    merge: Merges | None = None,
    drop: Sequence[str] = (),
    keep_normal: bool = False,
    patient_column: str | None = None,
    features: Mapping[str, Iterable[str]] | None = None,
    options: ReadOptions | None = None,
) -> Cohort:
    """Read the tables of a study and match their samples.

    Parameters
    ----------
    data : a path for each modality.
    labels : clinical or CLS files. Without any, `target` and `columns` are looked for in the data.
    target : the column of classes. Samples that have none are left out.
    columns : further columns for `Cohort.clinical`.
    merge, drop : classes to join, as in `{"I": ["IA", "IB"]}`, and classes to leave out.
    keep_normal : keep samples of normal tissue.
    patient_column : the column that names each sample's patient, if it has an unusual name.
    features : for each modality, the columns that a fitted model needs. Only those are returned.
    """
    options, log = options or ReadOptions(), ReadLog()
    paths = [labels] if isinstance(labels, str | os.PathLike) else list(labels or ())
    needed = {name: list(map(str, names)) for name, names in (features or {}).items()}
    wanted = [name for name in (target, *columns, patient_column) if name]
    files = read_study_files(data, paths, target, wanted, needed, options, log)
    study = _Study(files, options, log)
    study.find_patients(patient_column, files.target)
    study.check_overlap()
    if not keep_normal:
        study.drop_normal_tissue(files.target)
    study.drop_unmeasured()
    study.drop_undescribed()
    classes = study.read_classes(files.target, merge, drop) if files.target else None
    ids = study.ids()
    clinical = pd.DataFrame({name: study.read_column(name) for name in columns}, ids, dtype=object)
    return Cohort(ids, study.take_frames(needed), classes, clinical, study.patients(), log)


class _Study:
    """The samples that are still in, while the steps of `read_cohort` leave some out."""

    def __init__(self, files: StudyFiles, options: ReadOptions, log: ReadLog) -> None:
        self.frames, self.options, self.log = files.frames, options, log
        ids = {name: frame.index.tolist() for name, frame in self.frames.items()}
        self.keys = Keys([*ids.values(), *(sheet.frame.index.tolist() for sheet in files.label_sheets)])
        self.everyone = self.samples = match_samples(ids, self.keys)
        self.label_sheets = [SheetIndex(sheet, self.keys) for sheet in files.label_sheets]
        self.data_sheets = [SheetIndex(sheet, self.keys) for sheet in files.data_sheets]
        self.missing = missing_spellings(options)

    def ids(self) -> pd.Index:
        return pd.Index([sample.id for sample in self.samples], name="id")

    def cells(self, column: str) -> pd.Series:
        """A column for every sample, from the label files or else from the data."""
        for sheets in (self.label_sheets, self.data_sheets):
            if any(sheet.has(column) for sheet in sheets):
                return pd.Series(look_up(self.samples, sheets, column, self.missing), self.ids(), object, column)
        searched = [index.sheet for index in self.label_sheets or self.data_sheets]
        offered = [name for sheet in searched for name in sheet.frame.columns]
        offered += [] if self.label_sheets else [name for frame in self.frames.values() for name in frame.columns]
        raise no_such_column(offered, column, " or ".join(sheet.source for sheet in searched))

    def headings(self, kinds: Iterable[str], target: str | None) -> list[str]:
        """The columns of these kinds that the files have, other than the target."""
        columns = (name for index in (*self.label_sheets, *self.data_sheets) for name in index.sheet.frame.columns)
        return [
            name for name in dict.fromkeys(columns) if squash(name) in kinds and squash(name) != squash(target or "")
        ]

    def drop(self, unwanted: ArrayLike, reason: str | None) -> None:
        gone = np.asarray(unwanted, bool)
        if reason:
            self.log.drop("sample", "cohort", reason, (sample.id for sample in compress(self.samples, gone)))
        self.samples = list(compress(self.samples, ~gone))

    def find_patients(self, asked: str | None, target: str | None) -> None:
        if asked:
            self.link_patients(self.cells(asked), overrule=True)
        linking = [index for index in (*self.label_sheets, *self.data_sheets) if not index.sheet.about_patients]
        for column in self.headings(PATIENT_HEADINGS, target):
            if all(sample.patient for sample in self.samples):
                return
            cells = pd.Series(look_up(self.samples, linking, column, self.missing), name=column)
            # A column called "patient" may only say whether the sample is a patient's.
            if not set(cells.str.lower()) <= _YES_OR_NO:
                self.link_patients(cells, overrule=False)

    def link_patients(self, cells: pd.Series, overrule: bool) -> None:
        for sample, cell in zip(self.samples, cells, strict=True):
            if cell.lower() not in self.missing and (overrule or not sample.patient):
                sample.patient = cell
        self.log.changes.append(f"Samples with the same {cells.name!r} are one patient's.")

    def check_overlap(self) -> None:
        """Each file must share a sample with the others, or it is the wrong file or spells its ids another way."""
        for index in self.label_sheets:
            if not any(map(index.rows_of, self.samples)):
                raise _no_match(index.sheet.source, index.sheet.frame.index, "the data", self.ids())
        for name, frame in self.frames.items():
            own = [sample for sample in self.samples if name in sample.rows]
            if self.label_sheets and not any(index.rows_of(sample) for index in self.label_sheets for sample in own):
                sheet = self.label_sheets[0].sheet
                raise _no_match(f"the {name} data", frame.index, sheet.source, sheet.frame.index)

    def drop_normal_tissue(self, target: str | None) -> None:
        if target and squash(target) in _TISSUE_HEADINGS:
            return
        normal = np.array([bool(sample.barcode and sample.barcode.is_normal) for sample in self.samples])
        uncoded = np.array([sample.barcode is None for sample in self.samples])
        for column in self.headings(_TISSUE_HEADINGS, target) * bool(uncoded.any()):
            normal |= uncoded & self.cells(column).str.contains(r"\bnormal\b", case=False).to_numpy(bool)
        if normal.all():
            raise ValueError(f"Every sample is normal tissue ({examples(self.ids())}). Use --keep-normal to keep them.")
        self.drop(normal, "normal tissue")

    def drop_unmeasured(self) -> None:
        """A row with no value at all is the same as no row."""
        for name, frame in self.frames.items():
            empty = np.isnan(frame.to_numpy()).all(axis=1)
            lacking = [sample for sample in self.samples if name in sample.rows and empty[sample.rows[name]]]
            self.log.drop("sample", name, "has no values in this table", (sample.id for sample in lacking))
            for sample in lacking:
                del sample.rows[name]
        self.drop([not sample.rows for sample in self.samples], reason=None)

    def drop_undescribed(self) -> None:
        for index in self.label_sheets:
            used = {row for sample in self.everyone for row in index.rows_of(sample)}
            unused = (name for row, name in enumerate(index.sheet.frame.index.tolist()) if row not in used)
            self.log.drop("sample", index.sheet.source, "has no data", dict.fromkeys(unused))
        if self.label_sheets:
            found = [any(index.rows_of(sample) for index in self.label_sheets) for sample in self.samples]
            self.drop(np.logical_not(found), "is in no label file")

    def read_classes(self, target: str, merge: Merges | None, drop: Sequence[str]) -> pd.Series:
        cells = self.cells(target)
        before = len(self.log.dropped)
        classes = clean_labels(cells, merge=merge, drop=drop, options=self.options, log=self.log, source=target)
        on_request = [name for entry in self.log.dropped[before:] for name in entry.names]
        self.log.drop("sample", target, "its label is missing", classes.index[classes.isna()].difference(on_request))
        if classes.nunique() < 2:
            raise ValueError(self.too_few_classes(target, cells, classes))
        self.drop(classes.isna(), reason=None)
        return classes.dropna()

    def too_few_classes(self, target: str, cells: pd.Series, classes: pd.Series) -> str:
        message = (
            f"{target!r} needs two classes or more, but the matched samples have {examples(classes.dropna().unique())}."
        )
        if absent := [cell for cell in cells.unique() if cell and cell.lower() in self.missing]:
            message += f" {examples(absent)} was read as missing; --not-missing makes it a class."
        if any(entry.reason == "normal tissue" for entry in self.log.dropped):
            message += " Normal tissue was left out; --keep-normal keeps it."
        return message

    def read_column(self, column: str) -> pd.Series:
        return clean_labels(self.cells(column), options=self.options, log=self.log, source=column)

    def patients(self) -> pd.Series:
        spelled: dict[str, str] = {}
        names = (sample.patient or sample.id for sample in self.samples)
        return pd.Series([spelled.setdefault(self.keys[name], name) for name in names], self.ids(), object, "patient")

    def take_frames(self, needed: Mapping[str, list[str]]) -> dict[str, pd.DataFrame]:
        """Each modality's rows in the cohort's order. The frames as read are let go one by one, to save memory."""
        taken = {}
        for name in list(self.frames):
            frame = self.frames.pop(name)
            own = [sample for sample in self.samples if name in sample.rows]
            if not own:
                raise ValueError(
                    f"No sample of the {name} data ({examples(frame.index, 3)}) is left. Each is normal tissue, "
                    f"is empty, or matches no labelled id ({examples(self.ids(), 3)})."
                )
            if name in needed:
                frame = align_columns(frame, needed[name], f"the {name} data")
            taken[name] = _rows(frame, [sample.rows[name] for sample in own], [sample.id for sample in own])
            if len(own) < len(self.samples):
                self.log.changes.append(f"{len(self.samples) - len(own)} of {len(self.samples)} samples lack {name}.")
        return taken


def _rows(frame: pd.DataFrame, positions: ArrayLike, ids: Sequence[str] | None = None) -> pd.DataFrame:
    """Some rows of a numeric frame, with no copy if they are all of them."""
    positions = np.asarray(positions, np.intp)
    values = frame.to_numpy()
    if not np.array_equal(positions, np.arange(len(frame))):
        values = values[positions]
    index = frame.index[positions] if ids is None else pd.Index(ids, name="id")
    return pd.DataFrame(values, index, frame.columns, copy=False)


def _no_match(one: str, its_ids: Iterable[str], other: str, other_ids: Iterable[str]) -> ValueError:
    return ValueError(
        f"No sample ids match between {one} ({examples(its_ids, 3)}) and {other} ({examples(other_ids, 3)}). "
        "If the ids are elsewhere in a file, use --id-column or --samples-in."
    )
