"""SVM-RFE (Guyon et al. 2002): recursive elimination of genes by a linear support vector machine."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.special import logit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.svm import SVC
from sklearn.utils import Tags, check_scalar
from sklearn.utils.multiclass import check_classification_targets

from mlwgpu.study.folds import inner_splits
from mlwgpu.study.linear import LinearClassifier, Standardiser
from mlwgpu.survival.state import check_masks, check_shapes
from mlwgpu.survival.svm_path import elimination_path

MIN_CLASS_SIZE = 2
FLAT = 0.01  # of a margin of 1


class SVMRFE(LinearClassifier):
    """Drops the gene of least weight, one at a time, and keeps the number of genes with the fewest errors in folds.

    The elimination is repeated inside each fold. Among sizes with equally few errors, the largest is kept. Columns
    are imputed and standardised, and Platt's sigmoid turns the final SVM's decision into a probability.

    Parameters
    ----------
    C : the SVM's cost of a margin violation.
    n_genes : how many genes to keep, instead of choosing by `n_folds` folds.
    n_jobs : threads for the folds; all cores by default.

    Attributes
    ----------
    support_ : the mask of kept genes.
    ranking_ : 1 for the last gene standing, 2 for the one dropped before it, and so on.
    cv_errors_ : the share of held-out samples misclassified with 1, 2, ... genes; empty if `n_genes` is given.
    """

    def __init__(
        self,
        C: float = 2.0,
        n_genes: int | None = None,
        *,
        n_folds: int = 5,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.n_genes = n_genes
        self.n_folds = n_folds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, labels = self._validated(X, y)
        positive = self._check_problem(labels)
        self.scaler_ = Standardiser().set_output(transform="default").fit(values)
        Z = self.scaler_.transform(values)
        splits = inner_splits(positive, self.n_folds, seed=self.random_state)
        self._eliminate(Z, positive, splits if self.n_genes is None else [])
        self._calibrate(Z[:, self.support_], positive, splits)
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

    def _eliminate(self, Z: np.ndarray, positive: np.ndarray, splits: list) -> None:
        everyone = np.arange(len(Z))
        (order, fitted), *paths = Parallel(self.n_jobs or -1, prefer="threads")(
            delayed(elimination_path)(Z[train], positive[train], self.C, Z[test])
            for train, test in [(everyone, everyone), *splits]
        )
        self.ranking_, self.cv_errors_, size = order.argsort() + 1, np.empty(0), self.n_genes
        if size is None:
            truth = positive[np.concatenate([test for _, test in splits])]
            self.cv_errors_ = ((np.hstack([decisions for _, decisions in paths]) > 0) != truth).mean(axis=1)
            # On a few genes the best SVM can be w = 0, which names the larger class and ranks nobody.
            errors = np.where(np.ptp(fitted, axis=1) > FLAT, self.cv_errors_, np.inf)
            size = len(order) - int(errors[::-1].argmin())
        self.support_ = self.ranking_ <= size

    def _calibrate(self, Z: np.ndarray, positive: np.ndarray, splits: list) -> None:
        """Folds Platt's sigmoid into the SVM's coefficients, which leaves a plain logistic model."""
        fitted = CalibratedClassifierCV(SVC(kernel="linear", C=self.C), cv=splits, ensemble=False).fit(Z, positive)
        svm, (sigmoid,) = fitted.calibrated_classifiers_[0].estimator, fitted.calibrated_classifiers_[0].calibrators
        slope, offset = -sigmoid.a_, -sigmoid.b_
        if slope < FLAT:  # the folds saw no signal; a falling sigmoid would turn the SVM's ranking upside down
            slope, offset = FLAT, logit(positive.mean())
        self.coef_ = np.zeros((1, self.n_features_in_))
        self.coef_[:, self.support_] = slope * svm.coef_
        self.intercept_ = slope * svm.intercept_ + offset

    def _prepare(self, X: np.ndarray) -> np.ndarray:
        return self.scaler_.transform(X)

    def _check_state(self) -> None:
        super()._check_state()
        if hasattr(self, "coef_"):
            check_shapes(self, (1, self.n_features_in_), "coef_")
            check_masks(self, self.n_features_in_, "support_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
