import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlwgpu.study.folds import given_split, inner_splits, stratified_folds


@pytest.mark.parametrize("per_patient", [1, 3])
def test_each_repeat_tests_every_sample_once_with_patients_whole_and_classes_even(per_patient):
    y, groups = np.repeat(["a", "b", "c"], np.array([50, 25, 10]) * per_patient), np.arange(85).repeat(per_patient)
    folds = stratified_folds(y, 5, 2, groups, seed=1)
    for repeat in range(2):
        tested = np.concatenate([fold.test for fold in folds if fold.repeat == repeat])
        assert sorted(tested) == list(range(len(y)))
    for fold in folds:
        assert not set(groups[fold.train]) & set(groups[fold.test])
        assert list(np.unique(y[fold.test], return_counts=True)[1]) == [n * per_patient for n in (10, 5, 2)]
    assert set(folds[0].test) not in [set(fold.test) for fold in folds[5:]]


def test_the_seed_decides_the_folds():
    y = np.arange(40) % 2
    first, same, other = (stratified_folds(y, seed=seed)[0].test for seed in (0, 0, 1))
    assert list(first) == list(same) != list(other)


def test_a_class_is_measured_in_patients_not_samples():
    y, groups = ["rare"] * 6 + ["usual"] * 6, [0, 0, 0, 1, 1, 1, *range(2, 8)]
    with pytest.raises(ValueError, match=r"too small for 5 folds.*'rare' has 2"):
        stratified_folds(y, 5, groups=groups)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=2, max_size=30), st.integers(2, 10))
def test_inner_splits_always_train_on_every_class_and_keep_groups_whole(samples, n_folds):
    y, groups = np.array(samples).T
    for train, test in inner_splits(y, n_folds, groups):
        assert set(y[train]) == set(y)
        assert len(test)
        assert sorted([*train, *test]) == list(range(len(y)))
        assert not set(groups[train]) & set(groups[test])


def test_a_given_split_is_read_in_any_case():
    (fold,) = given_split([" Train", "TEST", "training", "test"], [0, 1, 1, 0])
    assert (list(fold.train), list(fold.test)) == ([0, 2], [1, 3])


@pytest.mark.parametrize(
    ("parts", "y", "groups", "message"),
    [
        (["train", "test", "0"], [0, 0, 1], None, "'0'"),
        (["train", "test", "validation"], [0, 0, 0], None, "several held-out parts"),
        (["train", "train", "train"], [0, 0, 1], None, "0 test samples"),
        (["train", "train", "test"], [0, 0, 1], None, "training part lacks"),
        (["train", "train", "test"], [0, 1, 1], ["p", "q", "q"], "both sides.*'q'"),
    ],
)
def test_a_faulty_split_is_refused(parts, y, groups, message):
    with pytest.raises(ValueError, match=message):
        given_split(parts, y, groups)
