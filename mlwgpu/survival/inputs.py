"""The study's patients, from files."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlwgpu.io.atomic import PathLike
from mlwgpu.io.cohort import Cohort, read_cohort
from mlwgpu.io.log import ReadLog, examples
from mlwgpu.io.names import squash
from mlwgpu.io.numbers import is_number, to_numbers
from mlwgpu.io.options import ReadOptions
from mlwgpu.study.folds import given_split
from mlwgpu.survival.outcomes import check_outcome, parse_events, parse_times


@dataclass(frozen=True)
class Columns:
    """Which columns of the label files hold what."""

    time: Sequence[str]
    event: str
    event_values: Sequence[str] = ()
    clinical: Sequence[str] = ()
    split: str | None = None
    patient: str | None = None

    def __post_init__(self) -> None:
        outcome = {squash(name) for name in (*self.time, self.event)}
        if leaked := [name for name in self.clinical if squash(name) in outcome]:
            raise ValueError(f"{examples(leaked)} is part of the outcome, so it cannot be a clinical predictor.")

    @property
    def wanted(self) -> list[str]:
        return list(dict.fromkeys([*self.time, self.event, *self.clinical, *filter(None, [self.split])]))


@dataclass
class Inputs:
    """One sample for each patient who has expression and an outcome."""

    genes: pd.DataFrame
    y: np.ndarray
    images: pd.DataFrame
    clinical: pd.DataFrame | None
    validation: np.ndarray | None
    log: ReadLog


def _outcomes(cohort: Cohort, columns: Columns, options: ReadOptions) -> tuple[np.ndarray, np.ndarray]:
    events = parse_events(cohort.clinical[columns.event], columns.event_values)
    times = pd.concat([to_numbers(cohort.clinical[name], options) for name in columns.time], axis=1)
    return parse_times(times, events), events


def _known_outcomes(times: np.ndarray, events: np.ndarray, columns: Columns) -> np.ndarray:
    """Who has both. One of TCGA's two time columns alone would quietly keep only the dead, or only the living."""
    timed = ~np.isnan(times)
    for status, kind in ((0, "censored patients"), (1, "patients with an event")):
        if (members := events == status).any() and timed[members].mean() < 0.5:
            raise ValueError(
                f"{(members & ~timed).sum()} of the {members.sum()} {kind} have no time in {examples(columns.time)}. "
                "If the times are in two columns, name both: --time days_to_death,days_to_last_followup."
            )
    if np.isnan(events).all():
        raise ValueError(f"{columns.event!r} is empty for every patient.")
    return timed & ~np.isnan(events)


def _one_sample_each(cohort: Cohort) -> Cohort:
    """A patient's second sample would count twice, or validate a model that the first one trained."""
    without_images = ~cohort.ids.isin(cohort.data["images"].index)
    preferred = cohort.patients.iloc[np.lexsort((cohort.ids.to_numpy(str), without_images))]
    return cohort.subset(cohort.ids.isin(preferred.drop_duplicates().index), "is a further sample of its patient")


def _typed(column: pd.Series, options: ReadOptions) -> pd.Series:
    """Numbers if most cells are, so that a stray word is an error and does not turn ages into categories."""
    return to_numbers(column, options) if column.dropna().map(is_number).mean() > 0.5 else column


def read_inputs(
    images: PathLike,
    genes: PathLike,
    labels: Sequence[PathLike],
    columns: Columns,
    options: ReadOptions,
    keep_normal: bool = False,
) -> Inputs:
    cohort = read_cohort(
        {"genes": genes, "images": images},
        labels,
        columns=columns.wanted,
        keep_normal=keep_normal,
        patient_column=columns.patient,
        options=options,
    )
    cohort = cohort.subset(cohort.ids.isin(cohort.data["genes"].index), "has images but no expression")
    if cohort.data["images"].empty:
        raise ValueError(f"No patient is in both {images} and {genes}, and training needs patients with both.")
    known = _known_outcomes(*_outcomes(cohort, columns, options), columns)
    cohort = _one_sample_each(cohort.subset(known, "its time or event is missing"))
    y = check_outcome(_outcomes(cohort, columns, options))
    clinical = pd.DataFrame({name: _typed(cohort.clinical[name], options) for name in columns.clinical})
    validation = None
    if columns.split:
        (fold,) = given_split(cohort.clinical[columns.split], y["event"])
        validation = np.isin(np.arange(len(y)), fold.test)
    return Inputs(
        cohort.data["genes"], y, cohort.data["images"], clinical if columns.clinical else None, validation, cohort.log
    )
