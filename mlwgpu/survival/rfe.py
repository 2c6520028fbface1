"""SVM-RFE (Guyon et al. 2002): recursive elimination of genes by a linear support vector machine."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.utils import Tags, check_scalar
from sklearn.utils.multiclass import check_classification_targets

from mlwgpu.device import CPU
from mlwgpu.forest.runtime import Runtime, count_threads
from mlwgpu.study.base import one_blas_thread
from mlwgpu.study.folds import inner_splits
from mlwgpu.study.linear import LinearClassifier, Standardiser
from mlwgpu.survival.state import check_masks, check_shapes
from mlwgpu.survival.svm_path import elimination_path

MIN_CLASS_SIZE = 2
FLAT = 0.01  # of a margin of 1


def _platt_sigmoid(decisions: np.ndarray, positive: np.ndarray) -> tuple[float, float]:
    """Its slope and offset. `CalibratedClassifierCV` would hold out samples that had helped to choose the genes."""
    target = np.where(positive, 1 - 1 / (positive.sum() + 2), 1 / ((~positive).sum() + 2))
    both_ways = np.tile(decisions, 2)[:, None], np.repeat([True, False], len(decisions))
    fitted = LogisticRegression(C=1e6, tol=1e-8).fit(*both_ways, sample_weight=np.concatenate([target, 1 - target]))
    if fitted.coef_.item() < FLAT:  # the folds saw no signal; a falling sigmoid would turn the ranking upside down
        return FLAT, logit(positive.mean())
    return fitted.coef_.item(), fitted.intercept_.item()


@dataclass(eq=False, repr=False)
class SVMRFE(LinearClassifier):
    """Drops the gene of least weight, one at a time, and keeps the number of genes with the fewest errors in folds.

    The elimination is repeated inside each fold. Among sizes with equally few errors, the largest is kept. Columns
    are imputed and standardised, and Platt's sigmoid, fitted on those folds' decisions, gives probabilities.

    Parameters
    ----------
    C : the SVM's cost of a margin violation.
    n_genes : how many genes to keep, instead of choosing by `n_folds` folds.
    n_jobs : threads for the folds; all cores by default.

    Attributes
    ----------
    support_ : the mask of kept genes.
    ranking_ : 1 for the last gene standing, 2 for the one dropped before it, and so on.
    cv_errors_ : the share of held-out samples misclassified with 1, 2, ... genes.
    """

    C: float = 2.0
    n_genes: int | None = None
    _: KW_ONLY
    n_folds: int = 5
    n_jobs: int | None = None
    random_state: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, labels = self._validated(X, y)
        positive = self._check_problem(labels)
        self.scaler_ = Standardiser().fit(values)
        Z = self.scaler_.apply(values)
        with one_blas_thread():
            sigmoid = _platt_sigmoid(*self._eliminate(Z, positive))
        self._refit(Z[:, self.support_], positive, *sigmoid)
        return self

    def _check_problem(self, labels: np.ndarray) -> np.ndarray:
        check_scalar(self.C, "C", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.n_folds, "n_folds", Integral, min_val=2)
        if self.n_genes is not None:
            check_scalar(self.n_genes, "n_genes", Integral, min_val=1, max_val=self.n_features_in_)
        check_classification_targets(labels)
        self.classes_, sizes = np.unique(labels, return_counts=True)
        if len(sizes) != 2 or sizes.min() < MIN_CLASS_SIZE:
            raise ValueError(
                f"Only binary classification is supported, with at least {MIN_CLASS_SIZE} samples of each class, "
                f"but y has {len(sizes)} class(es), of sizes {sizes[:5].tolist()}."
            )
        return labels == self.classes_[1]

    def _eliminate(self, Z: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the folds' held-out decisions at the size that is kept, and those samples' classes."""
        everyone, splits = np.arange(len(Z)), inner_splits(positive, self.n_folds, seed=self.random_state)
        parts, n_threads = [(everyone, everyone), *splits], count_threads(self.n_jobs)
        gram_bytes = sum(8 * len(train) * (len(train) + len(test)) for train, test in parts[:n_threads])
        Runtime(CPU).need(gram_bytes, f"SVM-RFE on {len(Z):,} samples", "It keeps a number for each pair of them.")
        (order, fitted), *paths = Parallel(n_threads, prefer="threads")(
            delayed(elimination_path)(Z[train], positive[train], self.C, Z[test]) for train, test in parts
        )
        truth = positive[np.concatenate([test for _, test in splits])]
        held_out = np.hstack([decisions for _, decisions in paths])
        self.ranking_, self.cv_errors_ = order.argsort() + 1, ((held_out > 0) != truth).mean(axis=1)
        # On a few genes the best SVM can be w = 0, which names the larger class and ranks nobody.
        errors = np.where(np.ptp(fitted, axis=1) > FLAT, self.cv_errors_, np.inf)
        size = self.n_genes or len(order) - int(errors[::-1].argmin())
        self.support_ = self.ranking_ <= size
        return held_out[size - 1], truth

    def _refit(self, Z: np.ndarray, positive: np.ndarray, slope: float, offset: float) -> None:
        """Folds the sigmoid into the SVM's coefficients, which leaves a plain logistic model."""
        svm = SVC(kernel="linear", C=self.C).fit(Z, positive)
        self.coef_ = np.zeros((1, self.n_features_in_))
        self.coef_[:, self.support_] = slope * svm.coef_
        self.intercept_ = slope * svm.intercept_ + offset

    def _check_state(self) -> None:
        super()._check_state()
        if hasattr(self, "coef_"):
            check_shapes(self, (1, self.n_features_in_), "coef_")
            check_masks(self, self.n_features_in_, "support_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
