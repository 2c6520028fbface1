"""From scikit-learn's tree parameters to the rule that the kernels follow."""

import math
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from numbers import Real
from typing import Any

from mlwgpu.forest.checks import count_or_share, one_of, whole
from mlwgpu.forest.windows import Windows
from mlwgpu.kernels.layout import ENTROPY, GINI, MAX_WEIGHT, SQUARED_ERROR, Rule

CLASS_CRITERIA = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY}
TARGET_CRITERIA = {"squared_error": SQUARED_ERROR, "friedman_mse": SQUARED_ERROR}  # both choose the same splits
FOREST_KINDS = ("random", "completely_random", "extra_trees")


@cache
def _next_prime(least: int) -> int:
    return next(n for n in count(max(least, 2)) if all(n % factor for factor in range(2, math.isqrt(n) + 1)))


@dataclass(frozen=True)
class TreeSettings:
    criterion: str = "gini"
    max_features: Any = "sqrt"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    random_cuts: bool = False
    min_weight_fraction_leaf: float = 0.0

    def of_kind(self, kind: str) -> "TreeSettings":
        tries = 1 if one_of("a forest's kind", kind, FOREST_KINDS) == "completely_random" else self.max_features
        return replace(self, random_cuts=kind != "random", max_features=tries)

    def n_tries(self, n_features: int) -> int:
        if self.max_features is None or isinstance(self.max_features, str):
            choices = {"sqrt": math.isqrt(n_features), "log2": n_features.bit_length() - 1, None: n_features}
            tries: float = choices[one_of("max_features, unless it is a number,", self.max_features, choices)]
        else:
            tries = count_or_share("max_features", self.max_features, 1, n_features)
        return min(max(1, int(tries)), n_features)

    def rule(
        self, windows: Windows, n_rows: int, weight: float, n_outputs: int, *, regression: bool, may_miss: bool
    ) -> Rule:
        """`weight` is that of a tree's bag, on average."""
        share = self.min_weight_fraction_leaf
        if not isinstance(share, Real) or not 0 <= float(share) <= 0.5:
            raise ValueError(f"min_weight_fraction_leaf must be a number from 0 to 0.5; it is {share!r}.")
        min_weight = max(1, math.ceil(float(share) * weight))
        criteria = TARGET_CRITERIA if regression else CLASS_CRITERIA
        n_tries = self.n_tries(windows.n_features)
        min_leaf = math.ceil(count_or_share("min_samples_leaf", self.min_samples_leaf, 1, n_rows))
        min_split = math.ceil(count_or_share("min_samples_split", self.min_samples_split, 2, n_rows))
        return Rule(
            criterion=criteria[one_of("criterion", self.criterion, criteria)],
            random_cuts=int(self.random_cuts),
            blind=int(self.random_cuts and n_tries == 1 and min_leaf == min_weight == 1),
            counts_rows=int(min_leaf > 1),
            weighted=0,
            n_outputs=n_outputs,
            n_tries=n_tries,
            may_miss=int(may_miss),
            two_ways=int(may_miss and not self.random_cuts),
            min_split=min(max(min_split, 2 * min_leaf), n_rows + 2),
            min_leaf=min(min_leaf, n_rows),
            min_weight=min_weight,
            max_depth=MAX_WEIGHT if self.max_depth is None else min(whole("max_depth", self.max_depth), MAX_WEIGHT),
            n_features=windows.n_features,
            prime=_next_prime(windows.n_features),
            run=windows.run,
            gap=windows.line - windows.run if windows.shape[0] > 1 else 0,
        )
