"""The paper's first step: keep the metabolites that a study reported as altered."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Filter:
    """Keeps rows with p ≤ `max_p` and a fold change ≥ `min_fold_change`.

    `log2` says that the fold changes are logarithms; `min_fold_change` is a ratio even so. `both_directions` also
    keeps falls to 1 / `min_fold_change` or less.
    """

    max_p: float = 0.05
    min_fold_change: float = 1.2
    log2: bool = False
    both_directions: bool = False

    def keeps(self, p_values: Any = None, fold_changes: Any = None) -> np.ndarray:
        """Which rows pass. One with a missing value does not."""
        passed = []
        if p_values is not None:
            passed.append(self._is_significant(np.asarray(p_values, dtype=float)))
        if fold_changes is not None:
            passed.append(self._is_large(np.asarray(fold_changes, dtype=float)))
        if not passed or passed[0].shape != passed[-1].shape:
            raise ValueError("Give p-values, fold changes, or one of each for every row.")
        return passed[0] & passed[-1]

    def _is_significant(self, p: np.ndarray) -> np.ndarray:
        if not 0 <= self.max_p <= 1:
            raise ValueError(f"The largest p-value to keep must lie between 0 and 1, not {self.max_p}.")
        if (wrong := p[(p < 0) | (p > 1)]).size:
            raise ValueError(f"P-values lie between 0 and 1, and one is {wrong[0]:g}. Is the column -log10(p)?")
        return p <= self.max_p

    def _is_large(self, change: np.ndarray) -> np.ndarray:
        least = self.min_fold_change
        if not least >= 1:
            raise ValueError(f"The least fold change to keep is a ratio of 1 or more, not {least}.")
        if not self.log2 and (negative := change[change < 0]).size:
            raise ValueError(f"A fold change is a ratio, and one is {negative[0]:g}. For logarithms, use --log2.")
        rise, fall = (np.log2(least), -np.log2(least)) if self.log2 else (least, 1 / least)
        return (change >= rise) | (self.both_directions & (change <= fall))
