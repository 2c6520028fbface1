"""The risk indices of the study. Everything that reads outcomes is here, so that a fold can repeat all of it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from mlwgpu.io.log import examples
from mlwgpu.profiling import stage
from mlwgpu.saving import Saveable
from mlwgpu.survival.links import GeneLasso, Links, link_modules
from mlwgpu.survival.metrics import Concordance
from mlwgpu.survival.outcomes import median_event_time, status_at
from mlwgpu.survival.rfe import MIN_CLASS_SIZE, SVMRFE
from mlwgpu.survival.ridge_cox import RidgeCox
from mlwgpu.survival.screen import ImageScreen

SVM, COX = "SVM", "Cox"


@dataclass
class Index(Saveable):
    """One model of risk from genes, signed so that higher is riskier and standardised on its training patients."""

    name: str
    role: str  # the same in every fold, although "image 1" may be another feature there
    genes: np.ndarray  # the columns that the model reads
    model: Any
    centre: float = 0.0
    scale: float = 1.0  # negative if low values of the model are the risky ones

    def __call__(self, expression: np.ndarray) -> np.ndarray:
        X = expression[:, self.genes]
        value = self.model.predict_proba(X)[:, 1] if self.role == SVM else self.model.predict(X)
        return (value - self.centre) / self.scale

    @property
    def coefficients(self) -> np.ndarray:
        """Of `genes`, per standard deviation, and positive where more expression means more risk."""
        return self.model.coef_.ravel() * np.sign(self.scale)

    def _check_state(self) -> None:
        sound = isinstance(self.model, SVMRFE if self.role == SVM else GeneLasso | RidgeCox)
        sound = sound and self.genes.dtype.kind == "i" and self.genes.shape == (self.model.n_features_in_,)
        if not (sound and self.genes.min() >= 0 and np.isfinite([self.centre, self.scale]).all() and self.scale != 0):
            raise ValueError(f"The index {self.name!r:.80} does not match its model.")


class Patients(NamedTuple):
    expression: np.ndarray  # the expressed genes, scaled
    eigengenes: np.ndarray
    images: pd.DataFrame
    y: np.ndarray

    def take(self, rows: np.ndarray) -> "Patients":
        return Patients(self.expression[rows], self.eigengenes[rows], self.images.iloc[rows], self.y[rows])


class Recipe(NamedTuple):
    """How indices are fitted. It holds nothing that was learned from outcomes."""

    screen: ImageScreen
    svm: SVMRFE
    svm_labels: str | float
    link_p: float
    variable: np.ndarray  # the columns of the most variable genes
    modules: np.ndarray  # the module of each of those
    seed: int


@dataclass
class Findings:
    """The indices of one set of patients, and what was seen on the way."""

    screen: ImageScreen
    links: Links
    notes: list[str]
    indices: list[Index] = field(default_factory=list)

    def add(self, index: Index, patients: Patients, sign: float = 1.0) -> None:
        values = index(patients.expression)
        if np.ptp(values) <= 1e-9 * np.abs(values).max():
            self.notes.append(f"The index {index.name!r} is dropped: no gene predicts it, so it came out constant.")
            return
        index.centre, index.scale = float(values.mean()), float(sign * values.std())
        self.indices.append(index)


def _add_image_indices(found: Findings, patients: Patients, recipe: Recipe) -> None:
    features = patients.images.iloc[:, found.screen.selected_]
    pools = found.links.pools(recipe.modules, recipe.link_p)
    if unlinked := list(features.columns[~pools.any(axis=1)]):
        found.notes.append(f"The link step (p < {recipe.link_p:g}) found no module for {examples(unlinked)}.")
    for (name, feature), pool in zip(features.items(), pools, strict=True):
        if not pool.any():
            continue
        seen, genes = feature.notna().to_numpy(), recipe.variable[pool]
        values = feature.to_numpy()[seen]
        lasso = GeneLasso(random_state=recipe.seed).fit(patients.expression[np.ix_(seen, genes)], values)
        # The feature's own direction: beside others in the Cox model, its coefficient may have the other sign.
        sign = -1.0 if Concordance(patients.y[seen])(values) < 0.5 else 1.0
        found.add(Index(f"Image: {name}", f"image {len(found.indices) + 1}", genes, lasso), patients, sign)


def _add_svm_index(found: Findings, patients: Patients, recipe: Recipe) -> None:
    if recipe.svm_labels == "status":
        cases, controls, when = patients.y["event"], ~patients.y["event"], "at any time"
    else:
        horizon = median_event_time(patients.y) if recipe.svm_labels == "median" else float(recipe.svm_labels)
        (cases, controls), when = status_at(patients.y, horizon), f"by time {horizon:g}"
    if min(cases.sum(), controls.sum()) < MIN_CLASS_SIZE:
        found.notes.append(
            f"There is no SVM index: {cases.sum()} patients had the event {when} and {controls.sum()} are known not "
            f"to have, and it needs {MIN_CLASS_SIZE} of each."
        )
        return
    known = cases | controls
    svm = clone(recipe.svm).fit(patients.expression[np.ix_(known, recipe.variable)], cases[known])
    found.add(Index(SVM, SVM, recipe.variable, svm), patients)


def fit_indices(patients: Patients, recipe: Recipe) -> Findings:
    """The image indices, strongest feature first, then the SVM index and the Cox index."""
    with stage("image indices"):
        screen = clone(recipe.screen)._screen(patients.images, patients.y)
        links = link_modules(patients.eigengenes, patients.images.iloc[:, screen.selected_])
        found = Findings(screen, links, list(screen.notes_))
        _add_image_indices(found, patients, recipe)
    with stage("SVM index"):
        _add_svm_index(found, patients, recipe)
    with stage("Cox index"):
        cox = RidgeCox(random_state=recipe.seed).fit(patients.expression, patients.y)
        found.add(Index(COX, COX, np.arange(cox.n_features_in_), cox), patients)
    return found
