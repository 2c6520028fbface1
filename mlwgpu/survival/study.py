"""The whole study: train on patients with images, then validate on the others, beside simpler models."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from mlwgpu.profiling import stage
from mlwgpu.study.enrichment import enrich
from mlwgpu.study.folds import inner_splits
from mlwgpu.survival.indices import COX, SVM
from mlwgpu.survival.links import Links, enrich_pools, link_modules
from mlwgpu.survival.metrics import CumulativeAUC
from mlwgpu.survival.model import RadiogenomicSurvival
from mlwgpu.survival.outcomes import check_outcome
from mlwgpu.survival.ridge_cox import RidgeCox
from mlwgpu.survival.training import MIN_EVENTS, align_images, check_training_size
from mlwgpu.survival.validation import WHOLE, Validation, validate

WITHOUT_IMAGES, CLINICAL = "Without the image indices", "Clinical Cox"

GeneSets = Mapping[str, Collection[str]]


@dataclass
class SurvivalStudy:
    """What `run_study` found."""

    model: RadiogenomicSurvival
    horizon: float
    training: np.ndarray  # the training patients' outcomes
    predictions: pd.DataFrame  # of the validation patients, beside their outcomes
    validation: Validation
    links: Links  # of every feature in `model.screen_.table_`
    modules: pd.Series  # of the most variable genes, by name
    coefficients: pd.DataFrame  # the columns index, gene and coefficient, for each gene that an index uses
    enrichment: pd.DataFrame
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        model, seen = self.model, self.predictions
        return {
            "horizon": self.horizon,
            "preset": model.preset,
            "validation": {"patients": len(seen), "events": seen["event"].sum(), **self.validation.as_json()},
            "training": {
                "patients": len(self.training),
                "events": self.training["event"].sum(),
                "out_of_fold_c_index": dict(zip(model.index_names_, model.held_out_c_index_, strict=True)),
            },
            "weights": dict(zip(model.index_names_, model.weights_, strict=True)),
            "threshold": model.threshold_,
            "counts": {**model.counts_, "modules": model.wgcna_.n_modules_},
            "notes": self.notes,
        }


def _choose_validation(imaged: np.ndarray, y: np.ndarray, seed: int, notes: list[str]) -> np.ndarray:
    """Patients without images, and a third of the others too if those are too few."""
    validation = ~imaged
    if (n_events := y["event"][validation].sum()) < MIN_EVENTS:
        rows = np.flatnonzero(imaged)
        for _, third in inner_splits(y["event"][rows], 3, seed=seed)[:1]:
            validation[rows[third]] = True
        notes.append(
            f"The {(~imaged).sum()} patients without images have {n_events} events, too few to validate on, so a "
            "random third of the patients with images is held out as well."
        )
    return validation


def _check_validation(validation: ArrayLike, imaged: np.ndarray, y: np.ndarray, notes: list[str]) -> np.ndarray:
    mask = np.asarray(validation)
    if mask.dtype != bool or mask.shape != imaged.shape:
        raise ValueError(f"validation must be True or False for each of the {len(imaged)} patients.")
    if not y["event"][mask].any():
        raise ValueError(f"There are no events among the {mask.sum()} validation patients.")
    if unused := (~mask & ~imaged).sum():
        notes.append(f"{unused} patients are not used: they are outside the validation set, and have no images.")
    return mask


def _clinical_risk(clinical: pd.DataFrame, y: np.ndarray, train: np.ndarray, seed: int) -> np.ndarray:
    """A ridge Cox model, with an indicator for each category that the training patients show."""
    columns = []
    for name, column in clinical.items():
        if column[train].nunique() < 2:
            raise ValueError(f"The clinical column {name!r} does not vary among the training patients.")
        if pd.api.types.is_numeric_dtype(column):
            columns.append(column.astype(float))
        else:
            columns += [column.eq(level).astype(float).mask(column.isna()) for level in column[train].dropna().unique()]
    X = np.column_stack(columns)
    return RidgeCox(random_state=seed).fit(X[train], y[train]).predict(X)


def _risks(model: RadiogenomicSurvival, predictions: pd.DataFrame) -> pd.DataFrame:
    risks = predictions[["risk", *model.index_names_]].rename(columns={"risk": WHOLE})
    gene_weights = model.weights_ * np.isin(model.index_names_, [SVM, COX])
    if gene_weights.any() and (gene_weights != model.weights_).any():
        risks[WITHOUT_IMAGES] = predictions[model.index_names_].to_numpy() @ gene_weights
    return risks


def _coefficients(model: RadiogenomicSurvival, expressed: pd.Index) -> pd.DataFrame:
    tables = [
        pd.DataFrame({"index": index.name, "gene": expressed[index.genes], "coefficient": index.coefficients})
        .query("coefficient != 0")
        .sort_values("coefficient", key=np.abs, ascending=False)
        for index in model.indices_
    ]
    return pd.concat(tables, ignore_index=True)


def _enrichment(model: RadiogenomicSurvival, modules: pd.Series, pathways: GeneSets, notes: list[str]) -> pd.DataFrame:
    """Each linked feature's pooled genes, then each module, against the genes of the network."""
    features = [model.screen_.names_[column] for column in model.screen_.selected_]
    masks = dict(zip(features, model.links_.pools(modules.to_numpy(), model.link_p), strict=True))
    masks |= {f"Module {number}": modules == number for number in range(1, model.wgcna_.n_modules_ + 1)}
    try:
        return enrich_pools({name: modules.index[mask] for name, mask in masks.items()}, pathways, modules.index)
    except ValueError as error:  # no reason to lose the study
        notes.append(f"There is no enrichment. {error}")
        return enrich_pools({}, {}, ())


def run_study(
    genes: pd.DataFrame,
    y: Any,
    images: Any,
    horizon: float,
    *,
    model: RadiogenomicSurvival | None = None,
    validation: ArrayLike | None = None,
    clinical: pd.DataFrame | None = None,
    pathways: GeneSets | None = None,
    seed: int = 0,
) -> SurvivalStudy:
    """Fits a copy of `model` and scores it on the validation patients.

    Parameters
    ----------
    genes, y, images : as in `RadiogenomicSurvival.fit`.
    horizon : the time of the AUC and the accuracy.
    validation : a mask of the rows of `genes` to hold out. By default, the patients without images.
    clinical : numeric or categorical columns for a Cox model to compare with, matched to `genes` by index.
    pathways : gene sets for enrichment.
    seed : of the intervals and the clinical model, and of `model` unless it has its own.
    """
    if not (np.isfinite(horizon) and horizon > 0):
        raise ValueError(f"The horizon must be a positive time, not {horizon!r}.")
    notes: list[str] = []
    aligned = align_images(images, genes)
    genes = pd.DataFrame(genes).rename(columns=str)
    y, images = check_outcome(y, len(genes)), aligned.set_axis(genes.index)
    imaged = images.notna().any(axis=1).to_numpy()
    if validation is None:
        test = _choose_validation(imaged, y, seed, notes)
    else:
        test = _check_validation(validation, imaged, y, notes)
    train = imaged & ~test

    # What can be refused is refused before the long work.
    check_training_size(y[train])
    auc = CumulativeAUC(y[test], horizon, y[train])
    if pathways is not None:
        enrich(genes.columns, pathways, genes.columns)
    baselines = (
        {} if clinical is None else {CLINICAL: _clinical_risk(clinical.reindex(genes.index), y, train, seed)[test]}
    )

    model = RadiogenomicSurvival() if model is None else clone(model)
    model.set_params(random_state=seed if model.random_state is None else model.random_state)
    model.fit(genes[train], y[train], images[train])
    predictions = model.predict_table(genes[test]).assign(**baselines)
    with stage("validation"):
        high = (predictions["group"] == "high").to_numpy()
        scores = validate(_risks(model, predictions).assign(**baselines), high, y[test], auc, seed)

    modules = pd.Series(model.wgcna_.labels_, genes.columns[model.gene_filter_.support_].rename("gene"), name="module")
    enrichment = enrich_pools({}, {}, ()) if pathways is None else _enrichment(model, modules, pathways, notes)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return SurvivalStudy(
        model=model,
        horizon=horizon,
        training=y[train],
        predictions=predictions.assign(time=y["time"][test], event=y["event"][test].astype(int)),
        validation=scores,
        links=link_modules(model.eigengenes(genes[train]), images[train].iloc[:, model.screen_.passed_]),
        modules=modules,
        coefficients=_coefficients(model, genes.columns[model.gene_filter_.expressed_]),
        enrichment=enrichment,
        notes=[*model.notes_, *notes],
    )
