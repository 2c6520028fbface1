"""Bin edges, codes and window views."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.lib.stride_tricks import sliding_window_view

from mlwgpu.device import CPU
from mlwgpu.forest import Bins, Windows
from mlwgpu.forest.runtime import Runtime
from mlwgpu.forest.table import Table
from tests.forest.oracles import codes_of

VALUES = st.floats(width=32, allow_infinity=False) | st.just(np.nan)


def binned(X, n_channels=None):
    bins = Bins.fit(Table(X), Runtime(CPU), n_channels)
    bins._check_state()
    codes = bins.encode(Table(X), Runtime(CPU))
    np.testing.assert_array_equal(codes.array, codes_of(bins, X))
    assert (codes.array <= codes.top_codes).all() and codes.may_miss == np.isnan(X).any()
    return bins.edges, codes.array


@given(arrays(np.float32, st.tuples(st.integers(2, 255), st.integers(1, 3)), elements=VALUES))
def test_few_values_get_a_bin_each_with_edges_midway(X):
    for column, edges, codes in zip(X.T, binned(X)[0], binned(X)[1].T, strict=True):
        present = ~np.isnan(column)
        values, ranks = np.unique(column[present].astype(float), return_inverse=True)
        own_codes, code_ranks = np.unique(codes[present].astype(int), return_inverse=True)
        np.testing.assert_array_equal(code_ranks, ranks)
        middles = edges[(own_codes[1:] + own_codes[:-1] - 1) // 2]  # a wide gap has several edges
        np.testing.assert_allclose(middles, (values[1:] + values[:-1]) / 2, rtol=2e-7, atol=2e-45)


@given(st.sampled_from([300, 5000, 40_000]), st.floats(0.1, 8), st.floats(0, 0.9), st.integers(0, 99))
def test_many_values_share_the_bins_evenly_however_skewed(n_rows, spread, zeros, seed):
    rng = np.random.default_rng(seed)
    values = np.append(rng.lognormal(0, spread, n_rows), np.zeros(int(n_rows * zeros / (1 - zeros))))
    values = rng.permutation(values)
    (edges,), codes = binned(values[:, None])
    assert 150 < np.isfinite(edges).sum() <= 254 and (np.diff(edges[edges < np.inf]) > 0).all()
    assert np.bincount(codes[values > 0, 0]).max() < 0.03 * n_rows


def test_neighbouring_floats_are_told_apart():
    X = (np.float32(1) + np.arange(6, dtype=np.float32) * np.finfo(np.float32).eps)[:, None]
    np.testing.assert_array_equal(binned(X)[1][:, 0], range(6))


def test_one_rare_value_among_many_rows_gets_its_own_bin():
    X = np.zeros((200_000, 2))
    X[12_345, 0], X[54_321, 1] = 1, -1
    codes = binned(X)[1]
    assert (codes != codes[0]).sum(axis=0).tolist() == [1, 1]


def test_columns_of_one_channel_share_their_edges():
    X = np.random.default_rng(0).integers(0, 9, (30, 10, 3)) * [1, 10, 100]
    edges, codes = binned(X.reshape(30, -1), n_channels=3)
    assert len(edges) == 3
    np.testing.assert_array_equal(codes.reshape(X.shape), X // [1, 10, 100])


@pytest.mark.parametrize("one_line", [True, False])
@given(data=st.data())
def test_windows_are_those_of_sliding_window_view(one_line, data):
    sides = (1 if one_line else data.draw(st.integers(2, 7)), data.draw(st.integers(1, 9)))
    shape, stride = (tuple(data.draw(st.integers(1, side)) for side in sides) for _ in range(2))
    windows = Windows((*sides, data.draw(st.integers(1, 3))), shape, stride)
    X = np.arange(2 * windows.width).reshape(2, *windows.sample_shape)
    expected = np.moveaxis(sliding_window_view(X, shape, axis=(1, 2))[:, :: stride[0], :: stride[1]], 3, -1)
    assert windows.grid == expected.shape[1:3] and windows.reach == windows.taps.max() + 1
    expected, flat = expected.reshape(2, -1, windows.n_features), X.reshape(2, -1)
    np.testing.assert_array_equal(flat[:, windows.starts[:, None] + windows.taps], expected)
    np.testing.assert_array_equal(windows.view(flat).reshape(expected.shape), expected)
    assert np.shares_memory(windows.view(flat), X)
