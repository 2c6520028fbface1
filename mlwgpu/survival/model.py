"""The radiogenomic survival model: images teach it which genes matter, and it predicts from genes alone."""

import warnings
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_array, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from mlwgpu.io.log import examples
from mlwgpu.io.tables import align_columns
from mlwgpu.profiling import stage
from mlwgpu.progress import progress_bar
from mlwgpu.saving import Saveable
from mlwgpu.study.base import AcceptsMissing
from mlwgpu.study.linear import Standardiser
from mlwgpu.study.ranges import check_range
from mlwgpu.survival.blend import fit_blend, out_of_fold, reproduced
from mlwgpu.survival.genes import GeneFilter, NormalScores
from mlwgpu.survival.indices import COX, SVM, Findings, Index, Patients, Recipe, fit_indices
from mlwgpu.survival.links import Links
from mlwgpu.survival.metrics import concordance_index
from mlwgpu.survival.outcomes import check_outcome
from mlwgpu.survival.rfe import SVMRFE
from mlwgpu.survival.screen import ImageScreen
from mlwgpu.survival.state import check_shapes
from mlwgpu.survival.swarm import ParticleSwarm
from mlwgpu.survival.training import align_images, check_training_size
from mlwgpu.survival.wgcna import WGCNA


@dataclass(eq=False, repr=False)
class RadiogenomicSurvival(AcceptsMissing, BaseEstimator, Saveable):
    """A weighted sum of risk indices, each computed from gene expression.

    The image indices are lassos that predict prognostic image features from the gene modules linked to them.
    The others are an SVM on genes chosen by RFE, and a ridge Cox model. A particle swarm finds the weights with
    the best C-index on out-of-fold indices.

    Parameters
    ----------
    preset : "default", or "paper", which gives the Cox index no weight, labels the SVM's patients by their last
        status, and standardises genes instead of taking their normal scores.
    svm_labels : a time by which the event must have happened, "median" for the median time of the training
        events, or "status" for dead or alive at last contact. By default the preset decides.
    link_p : a feature is linked to the modules that it correlates with at a lower p-value.
    screen, gene_filter, wgcna, svm, swarm : those steps, where their default settings are not wanted.
    n_folds : the folds that give out-of-fold indices.
    device, n_jobs, random_state : used by every step that does not set its own.

    Attributes
    ----------
    indices_, index_names_, weights_ : the indices, their names and their weights, which sum to 1.
    held_out_c_index_ : each index's C-index on the out-of-fold training predictions.
    threshold_ : the median out-of-fold risk, which parts high risk from low.
    gene_filter_, wgcna_, screen_, links_ : the fitted steps.
    counts_ : what was left after each step, by kind.
    notes_ : the steps that left nothing, and whatever else `fit` warned of.
    """

    preset: str = "default"
    _: KW_ONLY
    svm_labels: str | float | None = None
    link_p: float = 0.05
    screen: ImageScreen | None = None
    gene_filter: GeneFilter | None = None
    wgcna: WGCNA | None = None
    svm: SVMRFE | None = None
    swarm: ParticleSwarm | None = None
    n_folds: int = 5
    device: str = "auto"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool = False

    def fit(self, X: ArrayLike, y: Any, images: ArrayLike) -> Self:
        """Learns from the patients who have images. No step sees the others, so they are left for validation.

        X is patients by genes, and y has an outcome for each of its rows. `images` is a frame that shares X's
        index, or an array with a row of NaN for each patient without images.
        """
        genes, y, images = self._training_patients(X, y, images)
        seed = int(check_random_state(self.random_state).randint(2**31))
        with progress_bar("Survival study", self.n_folds + 2, self.verbose) as advance:
            expression, eigengenes = self._fit_genes(genes)
            patients, recipe = Patients(expression, eigengenes, images, y), self._recipe(seed)
            advance(1)
            self._keep(fit_indices(patients, recipe))
            advance(1)
            roles = [index.role for index in self.indices_]
            self._fit_weights(out_of_fold(roles, patients, recipe, self.n_folds, advance), patients, seed)
        for note in self.notes_:
            warnings.warn(note, stacklevel=2)
        return self

    def _training_patients(self, X: ArrayLike, y: Any, images: ArrayLike) -> tuple[np.ndarray, np.ndarray, Any]:
        self._check_parameters()
        genes = self._validated(X, dtype=[np.float64, np.float32])
        y, aligned = check_outcome(y, len(genes)), align_images(images, X)
        imaged = aligned.notna().any(axis=1).to_numpy()
        check_training_size(y[imaged])
        return genes[imaged], y[imaged], aligned[imaged]

    def _check_parameters(self) -> None:
        if self.preset not in ("default", "paper"):
            raise ValueError(f"preset must be 'default' or 'paper', not {self.preset!r}.")
        a_time = isinstance(self.svm_labels, Real) and float(self.svm_labels) > 0
        if not a_time and self.svm_labels not in (None, "median", "status"):
            raise ValueError(f"svm_labels must be a positive time, 'median' or 'status', not {self.svm_labels!r}.")
        check_scalar(self.link_p, "link_p", Real, min_val=0, max_val=1)
        check_scalar(self.n_folds, "n_folds", Integral, min_val=2)

    def _step(self, given: Any, default: type, **shared: Any) -> Any:
        """A fresh copy of a step, with our settings wherever it left its own at their defaults."""
        step = default() if given is None else clone(given)
        return step.set_params(**{k: value for k, value in shared.items() if getattr(step, k) in (None, "auto")})

    def _fit_genes(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The steps that read no outcome. Returns the scaled expressed genes, and the eigengenes."""
        self.gene_filter_ = self._step(self.gene_filter, GeneFilter).fit(genes)
        scaler = Standardiser() if self.preset == "paper" else NormalScores()
        self.scaler_ = scaler.set_output(transform="default")
        expressed = genes[:, self.gene_filter_.expressed_]
        self.lowest_, self.highest_ = np.nanmin(expressed, axis=0), np.nanmax(expressed, axis=0)
        expression = self.scaler_.fit_transform(expressed)
        variable = expression[:, self._variable]
        with stage("WGCNA"):
            self.wgcna_ = self._step(self.wgcna, WGCNA, device=self.device).fit(variable)
        return expression, np.asarray(self.wgcna_.transform(variable))

    @property
    def _variable(self) -> np.ndarray:
        """Where the most variable genes are among the expressed ones."""
        return np.flatnonzero(self.gene_filter_.support_[self.gene_filter_.expressed_])

    def _recipe(self, seed: int) -> Recipe:
        return Recipe(
            screen=self._step(self.screen, ImageScreen),
            svm=self._step(self.svm, SVMRFE, n_jobs=self.n_jobs, random_state=seed),
            svm_labels=self.svm_labels or ("status" if self.preset == "paper" else "median"),
            link_p=self.link_p,
            variable=self._variable,
            modules=self.wgcna_.labels_,
            seed=seed,
        )

    def _keep(self, found: Findings) -> None:
        self.screen_, self.indices_, self.notes_ = found.screen, found.indices, found.notes
        self.link_r_, self.link_p_ = found.links
        if not self.wgcna_.n_modules_:
            self.notes_.insert(
                0,
                f"WGCNA found no module of at least {self.wgcna_.min_module_size} among {len(self._variable)} genes, "
                "so no image feature can be linked to genes.",
            )

    def _fit_weights(self, held_out: np.ndarray, patients: Patients, seed: int) -> None:
        tested = reproduced(held_out)
        allowed = np.array([self.preset != "paper" or index.role != COX for index in self.indices_], dtype=bool)
        if untested := [name for name, ok in zip(self.index_names_, tested, strict=True) if not ok]:
            self.notes_.append(f"No fold reproduced the index {examples(untested)}, so it has no weight.")
        if not (weighed := tested & allowed).any():
            raise ValueError(" ".join(["No index is left to predict with.", *self.notes_]))
        swarm = self._step(self.swarm, ParticleSwarm, random_state=seed)
        blend = fit_blend(held_out, self._raw_indices(patients.expression), weighed, patients.y, swarm)
        self.low_, self.span_, self.weights_, self.held_out_c_index_, self.threshold_ = blend

    def _raw_indices(self, expression: np.ndarray) -> np.ndarray:
        return np.column_stack([index(expression) for index in self.indices_])

    def _expression(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "weights_")
        if isinstance(X, pd.DataFrame) and self.needed_genes_ is not None:
            genes = check_array(align_columns(X, self.needed_genes_, "X"), ensure_all_finite="allow-nan")
        else:
            genes = self._validated(X, reset=False)[:, self.gene_filter_.expressed_]
        if (blank := np.isnan(genes).all(axis=1)).any():
            names = X.index[blank] if isinstance(X, pd.DataFrame) else np.flatnonzero(blank)
            raise ValueError(f"A risk needs expression, but every gene is missing for {examples(names)}.")
        check_range(genes, self.lowest_, self.highest_, "expression")
        return self.scaler_.transform(genes)

    def eigengenes(self, X: ArrayLike) -> np.ndarray:
        """Patients by the modules of `wgcna_`."""
        return np.asarray(self.wgcna_.transform(self._expression(X)[:, self._variable]))

    def predict_indices(self, X: ArrayLike) -> np.ndarray:
        """Patients by `index_names_`, on the scale where the out-of-fold training values run from 0 to 1."""
        return (self._raw_indices(self._expression(X)) - self.low_) / self.span_

    def predict_table(self, X: ArrayLike) -> pd.DataFrame:
        """A row for each patient: `risk`, `group` ("high" or "low"), and each index."""
        indices = self.predict_indices(X)
        risk = indices @ self.weights_
        columns = {"risk": risk, "group": np.where(risk > self.threshold_, "high", "low")}
        columns |= dict(zip(self.index_names_, indices.T, strict=True))
        return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The risk: higher means an earlier event. It ranks patients, and is not a probability."""
        return self.predict_indices(X) @ self.weights_

    def score(self, X: ArrayLike, y: Any) -> float:
        """The C-index."""
        return concordance_index(y, self.predict(X))

    @property
    def needed_genes_(self) -> np.ndarray | None:
        """The columns that a data frame must have, in any order; None after fitting without names."""
        names = getattr(self, "feature_names_in_", None)
        return None if names is None else names[self.gene_filter_.expressed_]

    @property
    def index_names_(self) -> list[str]:
        return [index.name for index in self.indices_]

    @property
    def links_(self) -> Links:
        return Links(self.link_r_, self.link_p_)

    @property
    def counts_(self) -> dict[str, dict[str, int]]:
        kept, roles = self.gene_filter_, {index.role: index for index in self.indices_}
        images = {
            **self.screen_.counts_,
            f"Linked to a module, p < {self.link_p:g}": int((self.link_p_ < self.link_p).any(axis=1).sum()),
            "Predicted from genes": len(roles.keys() - {SVM, COX}),
        }
        genes = {
            "Genes": self.n_features_in_,
            f"Expressed in {kept.min_expressed:.0%} of the patients": int(kept.expressed_.sum()),
            f"Top {kept.top_variance:.0%} by variance": int(kept.support_.sum()),
            "Of those, in a module": int((self.wgcna_.labels_ > 0).sum()),
            "Of those most variable, kept by SVM-RFE": int(roles[SVM].model.support_.sum()) if SVM in roles else 0,
        }
        return {"images": images, "genes": genes}

    def _check_state(self) -> None:
        if not hasattr(self, "weights_"):
            return
        check_shapes(self, (len(self.indices_),), "weights_", "low_", "span_")
        n_expressed = self.gene_filter_.expressed_.sum()
        check_shapes(self, (n_expressed,), "lowest_", "highest_")
        sound = self.gene_filter_.n_features_in_ == self.n_features_in_ and self.scaler_.n_features_in_ == n_expressed
        sound = sound and all(isinstance(index, Index) and index.genes.max() < n_expressed for index in self.indices_)
        if not (sound and (self.span_ > 0).all() and (self.weights_ >= 0).all() and np.isclose(self.weights_.sum(), 1)):
            raise ValueError("The indices of a RadiogenomicSurvival do not match its genes or its weights.")
