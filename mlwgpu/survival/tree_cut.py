"""The hybrid dynamic tree cut (Langfelder, Zhang and Horvath 2008), at its usual sensitivity (deepSplit = 2)."""

from dataclasses import dataclass, field

import numpy as np

CORE_SCATTER = 0.82  # shares of the range from the reference height to the cut
GAP = 0.135
ROWS_AT_ONCE = 512


@dataclass
class _Branch:
    """A basic branch lists its genes in the order that they joined. A composite one only counts them."""

    genes: list[int] = field(default_factory=list)
    size: int = 0
    basic: bool = True
    absorbed: bool = False
    only_small: bool = False  # absorbed for its size alone
    attached_at: float | None = None


class _Cut:
    """The thresholds of one cut, and the tests that a branch must pass."""

    def __init__(self, heights: np.ndarray, similarity: np.ndarray, min_size: int) -> None:
        self.similarity, self.min_size = similarity, min_size
        self.reference = heights[max(round(0.05 * len(heights)), 1) - 1]
        span = 0.99 * (heights[-1] - self.reference)
        self.top = self.reference + span
        self.max_scatter = self.reference + CORE_SCATTER * span
        self.min_gap = GAP * span

    def scatter(self, branch: _Branch) -> float:
        """The mean distance between the first genes to have joined."""
        base = self.min_size / 2 + 1
        core = branch.genes[: int(base + np.sqrt(branch.size - base))] if branch.size > base else branch.genes
        distances = 1 - self.similarity[np.ix_(core, core)].astype(np.float64)
        return distances.sum() / (len(core) * (len(core) - 1))

    def absorb(self, branch: _Branch, into: _Branch, height: float) -> bool:
        """Moves `branch` into the other unless it can stand alone."""
        if not branch.basic:
            return False
        scatter = self.scatter(branch)
        loose = scatter > self.max_scatter or height - scatter < self.min_gap
        if not (loose or branch.size < self.min_size or height < self.reference):
            return False
        branch.absorbed, branch.only_small = True, not loose
        into.size += branch.size
        if into.basic:
            into.genes.extend(branch.genes)
        return True

    def is_module(self, branch: _Branch) -> bool:
        if branch.absorbed or branch.size < self.min_size:
            return False
        scatter = self.scatter(branch)
        height = self.top if branch.attached_at is None else branch.attached_at
        return scatter < self.max_scatter and height - scatter > self.min_gap


def _meet(cut: _Cut, first: _Branch, second: _Branch, height: float) -> _Branch:
    small, large = sorted((first, second), key=lambda branch: branch.size)
    if cut.absorb(small, large, height):
        return large
    if cut.absorb(large, small, height):
        return small
    small.attached_at = large.attached_at = height
    return _Branch(size=small.size + large.size, basic=False)


def _basic_branches(cut: _Cut, linkage: np.ndarray) -> list[_Branch]:
    """Goes up the merges, and returns every basic branch in order of birth."""
    n_genes = len(linkage) + 1
    branch_of: dict[int, _Branch] = {}
    born = []
    for node, (left, right, height, _) in enumerate(linkage[linkage[:, 2] <= cut.top].tolist(), start=n_genes):
        low, high = sorted((int(left), int(right)))
        if high < n_genes:
            branch = _Branch([low, high], size=2)
            born.append(branch)
        elif low < n_genes:
            branch = branch_of.pop(high)
            branch.size += 1
            if branch.basic:
                branch.genes.append(low)
        else:
            branch = _meet(cut, branch_of.pop(low), branch_of.pop(high), height)
        branch_of[node] = branch
    return born


def _distances_to_modules(similarity: np.ndarray, modules: list[list[int]]) -> np.ndarray:
    """Each gene's mean distance to each module: (genes, modules)."""
    totals = np.zeros((len(modules), len(similarity)))
    for total, genes in zip(totals, modules, strict=True):
        for start in range(0, len(genes), ROWS_AT_ONCE):
            total += similarity[genes[start : start + ROWS_AT_ONCE]].sum(axis=0, dtype=np.float64)
    return 1 - totals.T / [len(genes) for genes in modules]


def _adopt_strays(cut: _Cut, labels: np.ndarray, modules: list[list[int]], branches: list[_Branch]) -> None:
    """Gives unlabelled genes to the nearest module, if near enough. Branches that were only small move whole."""
    distances = _distances_to_modules(cut.similarity, modules)
    diameters = [distances[genes, k].max() * len(genes) / (len(genes) - 1) for k, genes in enumerate(modules)]
    reach = np.maximum(diameters, cut.top)
    party = np.arange(len(labels))
    for number, branch in enumerate(branches, start=len(labels)):
        if branch.only_small:
            party[branch.genes] = number
    strays = np.flatnonzero(labels == 0)
    _, party_of, sizes = np.unique(party[strays], return_inverse=True, return_counts=True)
    means = np.zeros((len(sizes), len(modules)))
    np.add.at(means, party_of, distances[strays] / sizes[party_of, None])
    nearest = means.argmin(axis=1)
    labels[strays] = np.where(means.min(axis=1) < reach[nearest], nearest + 1, 0)[party_of]


def number_by_size(labels: np.ndarray) -> np.ndarray:
    """Renumbers modules 1, 2, ... from the largest down. 0 stays 0."""
    sizes = np.bincount(labels)
    renumbered = np.zeros(len(sizes), dtype=np.int64)
    renumbered[1 + np.argsort(-sizes[1:], kind="stable")] = np.arange(1, len(sizes))
    return renumbered[labels]


def dynamic_tree_cut(linkage: np.ndarray, similarity: np.ndarray, min_size: int = 50) -> np.ndarray:
    """A module number for each gene, 1 for the largest module and 0 for none.

    `linkage` is SciPy's clustering of the distances 1 − `similarity`, a square matrix with a unit diagonal.
    """
    n_genes = len(linkage) + 1
    if similarity.shape != (n_genes, n_genes):
        raise ValueError(f"The tree has {n_genes} leaves, but the similarity matrix has shape {similarity.shape}.")
    cut = _Cut(linkage[:, 2], similarity, min_size)
    branches = _basic_branches(cut, linkage)
    modules = [branch.genes for branch in branches if cut.is_module(branch)]
    labels = np.zeros(n_genes, dtype=np.int64)
    for number, genes in enumerate(modules, start=1):
        labels[genes] = number
    if modules:
        _adopt_strays(cut, labels, modules, branches)
    return number_by_size(labels)
