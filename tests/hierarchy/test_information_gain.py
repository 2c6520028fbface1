from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score

from mlwgpu.hierarchy import InformationGainSelector, information_gain, selection

# What WEKA 3.9.7 printed for `weka_case`: java weka.attributeSelection.InfoGainAttributeEval -s ...Ranker
WEKA = np.array(
    [
        *(0, 0, 0, 0.25076, 0, 0.21729, 0.32083, 0.34812, 0.59782, 0.59285, 0.62454, 0.51656, 0.76035, 0.75986),
        *(0.99546, 1.00743, 0, 0, 0, 0, 0, 0, 0, 0.14191, 0, 0.13196, 0.1484, 0.21468, 0.24219, 0.20703, 0.15326),
        0.16635,
    ]
)


def weka_case():
    random = np.random.RandomState(0)  # its draws never change between NumPy versions
    y = random.randint(4, size=120)
    strength = np.linspace(0, 1.5, 16)
    smooth = np.round(random.normal(size=(120, 16)) + strength * y[:, None], 3)
    coarse = np.round(random.normal(size=(120, 16)) + strength * (y[:, None] % 2))  # few candidate cuts, many ties
    return np.hstack([smooth, coarse]), y


def bits(y):
    return entropy(np.bincount(y), base=2)


def exhaustive_cuts(x, y):
    midpoints = [(low + high) / 2 for low, high in pairwise(np.unique(x))]
    if not midpoints:
        return []
    gains = [bits(y) - np.mean(x < cut) * bits(y[x < cut]) - np.mean(x > cut) * bits(y[x > cut]) for cut in midpoints]
    cut = midpoints[np.argmax(np.array(gains) > max(gains) - 1e-12)]
    left, right = y[x < cut], y[x > cut]
    delta = np.log2(3 ** len(set(y)) - 2) - (len(set(y)) * bits(y) - sum(len(set(s)) * bits(s) for s in (left, right)))
    if max(gains) <= (np.log2(len(midpoints)) + delta) / len(y):
        return []
    return [*exhaustive_cuts(x[x < cut], left), cut, *exhaustive_cuts(x[x > cut], right)]


def test_gains_equal_wekas():
    assert information_gain(*weka_case())[0] == pytest.approx(WEKA, abs=6e-6)  # it prints five decimals


@given(seed=st.integers(0, 10_000), n=st.integers(2, 70), n_classes=st.integers(1, 5), decimals=st.integers(0, 2))
def test_cuts_equal_an_exhaustive_search_and_gains_the_bins_mutual_information(seed, n, n_classes, decimals):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n)
    X = np.round(y[:, None] + rng.normal(size=(n, 3)) * [0.1, 0.4, 2], decimals)
    for x, gain, cuts in zip(X.T, *information_gain(X, y), strict=True):
        assert cuts.tolist() == pytest.approx(exhaustive_cuts(x, y))
        assert gain == pytest.approx(mutual_info_score(y, np.digitize(x, cuts)) / np.log(2), abs=1e-7)


def test_blocks_threads_and_row_order_change_nothing(monkeypatch):
    X, y = weka_case()
    expected = information_gain(X, y, n_jobs=1)[0]
    monkeypatch.setattr(selection, "CELLS_PER_TASK", 500)
    assert np.array_equal(information_gain(X[::-1], y[::-1], n_jobs=2)[0], expected)


def test_a_thousand_classes_do_not_overflow_the_rule():
    y = np.repeat(np.arange(1000), 20)
    assert information_gain(y[:, None], y)[0] == pytest.approx([np.log2(1000)])


def test_the_selector_keeps_what_gains_or_the_best_of_it():
    X, y = weka_case()
    assert np.array_equal(InformationGainSelector().fit(X, y).get_support(), WEKA > 0)
    capped = InformationGainSelector(3).fit(X, y)
    assert capped.selected_.tolist() == [15, 14, 12]
    assert np.array_equal(capped.transform(X), X[:, [12, 14, 15]])


def test_with_no_gain_it_keeps_all_and_warns():
    X, y = weka_case()
    with pytest.warns(UserWarning, match="No column has any information gain"):
        assert InformationGainSelector(2).fit_transform(X[:, :3], y).shape == (120, 3)
