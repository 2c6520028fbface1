"""The multi-omics classifier: select, fit and weigh each modality, then fuse."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from mlwgpu.deep import MLWGCForestClassifier
from mlwgpu.deep.vote import POWERS
from mlwgpu.io.log import examples
from mlwgpu.io.tables import align_columns
from mlwgpu.omics.fusion import fit_sharpness, fuse, fusion_weights
from mlwgpu.omics.layers import Layer, as_layers, per_sample
from mlwgpu.omics.modality import ModalityModel, Samples, select
from mlwgpu.omics.selection import LassoSelector
from mlwgpu.profiling import stage
from mlwgpu.progress import progress_bar
from mlwgpu.study.base import AcceptsMissing, ProbabilisticClassifier, one_blas_thread
from mlwgpu.study.folds import group_codes
from mlwgpu.study.linear import RidgeLogisticClassifier
from mlwgpu.study.predictions import prediction_frame
from mlwgpu.study.ranges import check_range


@dataclass(eq=False, repr=False)
class MultiOmicsClassifier(AcceptsMissing, ProbabilisticClassifier):
    """One model for each modality, fused by their inner-fold accuracies.

    In each modality, columns and samples that are over half missing are dropped, the rest is imputed, a lasso selects
    columns, and `MLWGCForestClassifier` is fitted with a ridge logistic voter. A sample that lacks a modality is
    predicted from the others.

    X is a dict of frames indexed by sample id, or one frame or array whose columns are grouped by `modalities` or by
    the first level of a `MultiIndex`. Results for a dict follow the ids' order of first appearance.

    Parameters
    ----------
    modalities : dict or None
        For one frame or array: each modality's columns, as names, positions, a slice or a prefix of the names.
    budget : int, "cv" or None
        Columns to keep in each modality; see `LassoSelector`.
    n_trees, n_cascade_trees : trees in each forest, as in `MLWGCForestClassifier`.
    extra_voters : classifiers, or (name, classifier) pairs, that vote beside ridge logistic regression.
    estimator : classifier or None
        Takes the place of the deep forest, and so of the three parameters above.
    inner_folds : folds that repeat the selection, to give the voters' weights and sharpness, γ and `sharpness_`.
    device, n_jobs, random_state, verbose : as in `MLWGCForestClassifier`.

    Attributes
    ----------
    gamma_ : the fusion weights, in the order of `modalities_`.
    sharpness_ : the powers that calibrate the fused probabilities of a sample with 2, 3, ... modalities.
    modalities_ : the modalities' names.
    selected_features_ : for each modality, the names (or, without names, positions) of the selected columns.
    models_ : for each modality, its `ModalityModel`; the deep forest is its `estimator_`.
    """

    modalities: Mapping[str, Any] | None = None
    _: KW_ONLY
    budget: int | str | None = 200
    n_trees: int = 300
    n_cascade_trees: int | None = None
    extra_voters: Sequence[Any] = ()
    estimator: Any = None
    inner_folds: int = 3
    device: str = "auto"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    def parts(self) -> tuple[LassoSelector, Any, int]:
        """The unfitted selector and estimator that each modality gets, and the seed of the inner folds."""
        if self.inner_folds < 2:
            raise ValueError(f"inner_folds must be at least 2, not {self.inner_folds}.")
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        selector = LassoSelector(self.budget, n_jobs=self.n_jobs, random_state=seed)
        if self.estimator is not None:
            return selector, self.estimator, seed
        forest = MLWGCForestClassifier(
            n_trees=self.n_trees,
            n_cascade_trees=self.n_cascade_trees,
            extra_voters=[("ridge_logistic", RidgeLogisticClassifier()), *self.extra_voters],
            device=self.device,
            n_jobs=self.n_jobs,
            random_state=seed,
        )
        return selector, forest, seed

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` names each sample's patient, whose samples then stay together in every inner fold."""
        layers, ids = as_layers(X, self.modalities)
        y = per_sample(y, layers, ids, "y")
        check_classification_targets(y)
        groups = group_codes(None if groups is None else per_sample(groups, layers, ids, "groups"), len(y))
        classes, y = np.unique(y, return_inverse=True)
        selector, estimator, seed = self.parts()
        models, held_out = {}, []
        with progress_bar("Fitting", len(layers), bool(self.verbose)) as advance, one_blas_thread():
            for name, layer in layers.items():
                with stage(name):
                    samples = Samples(layer.values(name), y[layer.rows], groups[layer.rows], layer.rows)
                    training = select(name, samples, selector, self.inner_folds, seed)
                    models[name] = ModalityModel(estimator, training, len(classes))
                    held_out.append(models[name].weigh(estimator, training, len(y)))
                advance(1)
        self.classes_, self.class_prior_ = classes, np.bincount(y) / len(y)
        self.models_, self.modalities_ = models, list(models)
        self.gamma_ = fusion_weights([model.accuracy_ for model in models.values()])
        self.sharpness_ = fit_sharpness(np.stack(held_out), self.gamma_, y)
        self.selected_features_ = {name: _names(layers[name], models[name].columns_) for name in layers}
        self.n_features_in_ = sum(model.n_columns_ for model in models.values())
        return self

    def _selected(self, name: str, layer: Layer) -> np.ndarray:
        model, wanted = self.models_[name], self.selected_features_[name]
        if wanted.dtype.kind != "i" and _has_names(layer):
            return Layer(align_columns(layer.frame, list(wanted), f"Modality {name!r}"), layer.rows).values(name)
        if layer.frame.shape[1] != model.n_columns_:
            raise ValueError(
                f"X has {layer.frame.shape[1]} features, but {type(self).__name__} is expecting {model.n_columns_} "
                f"features as input, in modality {name!r}."
            )
        return layer.values(name)[:, model.columns_]

    def _modality_proba(self, X: Any) -> tuple[np.ndarray, pd.Index]:
        check_is_fitted(self)
        layers, ids = as_layers(X, self.modalities)
        if len(layers) == len(self.models_) == 1 and not isinstance(X, Mapping):
            layers = dict(zip(self.models_, layers.values(), strict=True))
        if unknown := [name for name in layers if name not in self.models_]:
            raise ValueError(f"The model has no modality {examples(unknown)}; it has {examples(self.modalities_)}.")
        vectors = np.full((len(self.models_), len(ids), len(self.classes_)), np.nan)
        for name, layer in layers.items():
            if len(layer.rows):
                model, selected = self.models_[name], self._selected(name, layer)
                check_range(selected, model.lowest_, model.highest_, repr(name))
                vectors[self.modalities_.index(name), layer.rows] = model.proba(selected)
        return vectors, ids

    def modality_proba(self, X: Any) -> np.ndarray:
        """(modalities, samples, classes), with NaN where a sample lacks a modality or over half of its selection."""
        return self._modality_proba(X)[0]

    def _fuse(self, vectors: np.ndarray, ids: pd.Index, outcome: str) -> np.ndarray:
        if (empty := np.isnan(vectors).all(axis=(0, 2))).any():
            warnings.warn(
                f"{empty.sum()} samples are over half missing in every modality and {outcome}: {examples(ids[empty])}.",
                stacklevel=3,
            )
        return fuse(vectors, self.gamma_, self.class_prior_, self.sharpness_)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._fuse(*self._modality_proba(X), "get the training classes' shares")

    def predict_frame(self, X: Any) -> pd.DataFrame:
        """By sample id: the predicted class, its confidence, each class's probability and the modalities used."""
        vectors, ids = self._modality_proba(X)
        present = np.isfinite(vectors[:, :, 0]).T
        frame = prediction_frame(self._fuse(vectors, ids, "get no prediction"), self.classes_, ids)
        frame.loc[~present.any(axis=1)] = np.nan
        return frame.assign(modalities=[" ".join(np.array(self.modalities_)[row]) for row in present])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        layers, ids = as_layers(X, self.modalities)
        weights = None if sample_weight is None else per_sample(sample_weight, layers, ids, "sample_weight")
        return accuracy_score(per_sample(y, layers, ids, "y"), self.predict(X), sample_weight=weights)

    @property
    def feature_importances_(self) -> np.ndarray:
        """One value an input column, modality after modality: its importance there, times γ."""
        check_is_fitted(self)
        parts = [
            gamma * np.bincount(*model.used(), minlength=model.n_columns_)
            for gamma, model in zip(self.gamma_, self.models_.values(), strict=True)
        ]
        return np.concatenate(parts)

    def _check_state(self) -> None:
        if hasattr(self, "models_") and not (
            self.modalities_ == list(self.models_) == list(self.selected_features_)
            and self.gamma_.shape == (len(self.models_),)
            and self.sharpness_.shape == (len(self.models_) - 1,)
            and np.isin(self.sharpness_, POWERS).all()
            and all(model.n_classes_ == len(self.classes_) == len(self.class_prior_) for model in self.models_.values())
        ):
            raise ValueError("A multi-omics model's parts do not match each other.")


def _has_names(layer: Layer) -> bool:
    return layer.frame.columns.inferred_type == "string"


def _names(layer: Layer, columns: np.ndarray) -> np.ndarray:
    if not _has_names(layer):
        return columns
    names = layer.frame.columns
    if not names.is_unique:
        raise ValueError(f"Columns are matched by name, but some names repeat: {examples(names[names.duplicated()])}.")
    return np.asarray(names[columns], dtype=object)
