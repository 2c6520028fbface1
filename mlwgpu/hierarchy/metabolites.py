"""A hierarchy that starts from molecules, and remembers which kind of descriptor it learnt from."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted, column_or_1d

from mlwgpu.hierarchy.classifier import HierarchicalClassifier
from mlwgpu.hierarchy.descriptors import compute_descriptors
from mlwgpu.hierarchy.molecules import parse_smiles
from mlwgpu.io.log import examples
from mlwgpu.io.tables import align_columns
from mlwgpu.saving import Saveable

KINDS = {"mordred": "SMILES", "padel": "a data frame of PaDEL descriptors"}


@dataclass(eq=False, repr=False)
class MetaboliteClassifier(ClassifierMixin, BaseEstimator, Saveable):
    """Sorts molecules, not patients. X is a list of SMILES, or with `descriptors="padel"` a frame of PaDEL's columns.

    The two programs give different values under the same names, so a model accepts only its own kind.

    Parameters
    ----------
    hierarchy : a `HierarchicalClassifier`, such as `Recipe().build(tree)`.
    cache, n_jobs, verbose : for computing descriptors from SMILES.

    Attributes
    ----------
    hierarchy_ : the fitted hierarchy.
    descriptor_names_ : the names of its columns.
    """

    hierarchy: HierarchicalClassifier
    _: KW_ONLY
    descriptors: str = "mordred"
    cache: bool = True
    n_jobs: int | None = -1
    verbose: bool = False

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        return self.fit_described(self._describe(X), y, groups)

    def fit_described(self, descriptors: pd.DataFrame, y: Any, groups: Any = None) -> Self:
        """`fit`, for a caller that has this model's kind of descriptors already."""
        self.hierarchy_ = clone(self.hierarchy).fit(descriptors.to_numpy(), y, groups=groups)
        self.descriptor_names_, self.classes_ = [str(name) for name in descriptors.columns], self.hierarchy_.classes_
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        by_stage = self.stage_proba(self._describe(X))
        return self.hierarchy_.multiply_paths(by_stage)

    def predict(self, X: Any) -> np.ndarray:
        by_stage = self.stage_proba(self._describe(X))
        return self.hierarchy_.route(by_stage)

    def stage_proba(self, descriptors: pd.DataFrame) -> list[np.ndarray]:
        """The hierarchy's `stage_proba`, with the columns found by name."""
        check_is_fitted(self)
        columns = align_columns(descriptors.rename(columns=str), self.descriptor_names_, "the descriptors")
        return self.hierarchy_.stage_proba(columns.to_numpy())

    def _describe(self, X: Any) -> pd.DataFrame:
        if self.descriptors not in KINDS:
            raise ValueError(f"descriptors must be 'mordred' or 'padel', not {self.descriptors!r}.")
        is_table = isinstance(X, pd.DataFrame) and pd.api.types.is_numeric_dtype(X.to_numpy())
        is_smiles = not is_table and np.shape(X)[1:] in [(), (1,)] and not isinstance(X, str)
        if self.descriptors == "padel" and is_table:
            return X.replace([np.inf, -np.inf], np.nan)
        if self.descriptors == "padel" or not is_smiles:
            raise ValueError(
                f"This model reads {KINDS[self.descriptors]}, a row a molecule, and no other kind of input."
            )
        molecules = parse_smiles(column_or_1d(np.asarray(X, dtype=object)))
        if bad := [f"row {row}: {molecule.problem}" for row, molecule in enumerate(molecules) if molecule.problem]:
            raise ValueError(f"{len(bad)} of the SMILES cannot be read. Counting from 0, {'; '.join(bad[:10])}.")
        return compute_descriptors([molecule.smiles for molecule in molecules], self.cache, self.n_jobs, self.verbose)

    def _check_state(self) -> None:
        if self.descriptors not in KINDS:
            raise ValueError(f"It reads an unknown kind of descriptor, {examples([self.descriptors])}.")
        if hasattr(self, "hierarchy_") and not np.array_equal(self.classes_, self.hierarchy_.classes_):
            raise ValueError("Its classes are not those of its hierarchy.")
