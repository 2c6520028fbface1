"""Stratified folds that keep a group's samples together, or the split that a user gives."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

Split = tuple[np.ndarray, np.ndarray]

TRAIN_WORDS = ("train", "training", "discovery")
TEST_WORDS = ("test", "testing", "validation", "holdout")


class Fold(NamedTuple):
    repeat: int
    number: int
    train: np.ndarray
    test: np.ndarray


def group_codes(groups: ArrayLike | None, n_samples: int) -> np.ndarray:
    """Groups numbered from 0 in order of appearance. Without groups, each sample is its own."""
    if groups is None:
        return np.arange(n_samples)
    groups = np.asarray(groups)
    if groups.shape != (n_samples,):
        raise ValueError(f"groups has shape {groups.shape}, but there are {n_samples} samples.")
    return pd.factorize(groups, use_na_sentinel=False)[0]


def class_sizes(y: ArrayLike, groups: ArrayLike | None = None) -> pd.Series:
    """How many groups hold each class."""
    y = np.asarray(y)
    return pd.Series(group_codes(groups, len(y))).groupby(y).nunique()


def _split(y: np.ndarray, n_folds: int, groups: ArrayLike | None, seed: int | None) -> list[Split]:
    codes = group_codes(groups, len(y))
    labels = pd.factorize(y)[0]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # the callers have settled that
        if codes.max() + 1 == len(y):
            return list(StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(labels, labels))
        # Before scikit-learn 1.8, shuffle=True loses the stratification, so shuffle the groups' numbers instead.
        shuffled = np.random.default_rng(seed).permutation(codes.max() + 1)[codes]
        return list(StratifiedGroupKFold(n_folds).split(labels, labels, shuffled))


def check_class_sizes(y: ArrayLike, n_folds: int, groups: ArrayLike | None = None) -> None:
    sizes = class_sizes(y, groups)
    if len(sizes) < 2:
        raise ValueError(f"Cross-validation needs at least 2 classes, but the labels hold only {list(sizes.index)}.")
    small = sizes[sizes < n_folds]
    if len(small):
        listed = ", ".join(f"{str(name)!r} has {size}" for name, size in small.head(5).items())
        advice = f"Merge or drop such classes{', or use fewer folds' * (n_folds > 3)}."
        if len(small) > 10 and pd.to_numeric(sizes.index.to_series(), errors="coerce").notna().all():
            advice = "The label looks like a measurement. Cut it into a few classes first."
        raise ValueError(
            f"{len(small)} of the {len(sizes)} classes {'is' if len(small) == 1 else 'are'} too small for {n_folds} "
            f"folds, which need {n_folds} independent samples of each class: {listed}. {advice}"
        )


def stratified_folds(
    y: ArrayLike, n_folds: int = 5, n_repeats: int = 1, groups: ArrayLike | None = None, seed: int = 0
) -> list[Fold]:
    """Outer folds. Each repeat tests every sample once; a class with fewer groups than folds is an error."""
    if n_folds < 2 or n_repeats < 1:
        raise ValueError(f"Cross-validation needs at least 2 folds and 1 repeat, not {n_folds} and {n_repeats}.")
    check_class_sizes(y, n_folds, groups)
    seeds = np.random.SeedSequence(seed).generate_state(n_repeats)
    return [
        Fold(repeat, number, train, test)
        for repeat in range(n_repeats)
        for number, (train, test) in enumerate(_split(np.asarray(y), n_folds, groups, int(seeds[repeat])))
    ]


def inner_splits(y: ArrayLike, n_folds: int = 3, groups: ArrayLike | None = None, seed: int | None = 0) -> list[Split]:
    """(train, test) pairs for choices made inside a training set; also valid as scikit-learn's `cv`.

    Small classes are no error here. A class held by one group is never tested, so every training part has every
    class. The list is empty if nothing can be held out.
    """
    y = np.asarray(y)
    codes = group_codes(groups, len(y))
    n_folds = min(n_folds, int(class_sizes(y, codes).max()))
    if n_folds < 2:
        return []
    splits = []
    for train, test in _split(y, n_folds, codes, seed):
        needed = np.isin(codes[test], codes[test][~np.isin(y[test], y[train])])
        if not needed.all():
            splits.append((np.sort(np.concatenate([train, test[needed]])), test[~needed]))
    return splits


def given_split(parts: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> list[Fold]:
    """The one fold described by a column that says "train" or "test" for each sample."""
    words = pd.Series(np.asarray(parts)).astype(str).str.strip().str.lower()
    unknown = words[~words.isin(TRAIN_WORDS + TEST_WORDS)]
    if len(unknown):
        raise ValueError(f"The split must say 'train' or 'test' for each sample, not {list(unknown.unique()[:5])}.")
    if words[words.isin(TEST_WORDS)].nunique() > 1:
        raise ValueError(f"The split has several held-out parts, {list(words.unique())}. Name just two: train, test.")
    train, test = np.flatnonzero(words.isin(TRAIN_WORDS)), np.flatnonzero(words.isin(TEST_WORDS))
    if not len(train) or not len(test):
        raise ValueError(f"The split has {len(train)} training and {len(test)} test samples; it needs both.")
    y = np.asarray(y)
    if len(unseen := np.setdiff1d(y[test], y[train])):
        raise ValueError(f"The test part has classes that the training part lacks: {unseen[:5].tolist()}.")
    if groups is not None and len(both := np.intersect1d(np.asarray(groups)[train], np.asarray(groups)[test])):
        raise ValueError(
            f"The split puts samples of the same patient on both sides, which inflates scores: {both[:5].tolist()}."
        )
    return [Fold(0, 0, train, test)]
