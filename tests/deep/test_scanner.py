"""The scanner, against windows that are cut out and walked down its trees one by one."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from mlwgpu import MultiGrainedScanner, hum_score
from mlwgpu.forest.outcome import read_classes
from mlwgpu.kernels.layout import word_tap
from tests.deep.signals import bumps
from tests.forest.oracles import ROUNDING, codes_of, every_split, goes_left, split_impurity, tree_outputs, visit

# name: a sample's shape, the same as (height, width, channels), parameters, and the strides down and across
CASES = {
    "sequence": ((24,), (1, 24, 1), {"windows": [5, 24]}, (1, 1)),
    "strided": ((24,), (1, 24, 1), {"windows": [1, 6], "stride": 4}, (1, 4)),
    "pooled": ((24,), (1, 24, 1), {"windows": [5, 22], "pool_size": 6}, (1, 1)),
    "channels": ((15, 3), (1, 15, 3), {"windows": [4, 9], "stride": 2, "pooling": "max", "pool_size": 4}, (1, 2)),
    "image": ((9, 7), (9, 7, 1), {"windows": [3, (2, 5)], "stride": (2, 1), "pooling": None}, (2, 1)),
    "colour": ((8, 9, 2), (8, 9, 2), {"windows": [(3, 2), 4], "pool_size": (2, 3)}, (1, 1)),
    "colour, max": ((8, 9, 2), (8, 9, 2), {"windows": 3, "stride": 2, "pooling": "max", "pool_size": 2}, (2, 2)),
}


def cut_windows(scanner, X, image_shape, window, stride):
    """Samples by windows down and across by taps: each window's codes, at their distances from its start."""
    window, codes = window if np.ndim(window) else (1, window), codes_of(scanner.scan_.bins, X)
    views = sliding_window_view(codes.reshape(-1, *image_shape), window, axis=(1, 2))[:, :: stride[0], :: stride[1]]
    padded = np.zeros((*views.shape[:3], *image_shape), int)
    padded[:, :, :, : window[0], : window[1]] = np.moveaxis(views, 3, -1)
    return padded.reshape(*views.shape[:3], -1)


def pooled(vectors, scanner):
    if scanner.pool_size == "auto":
        return vectors
    size = np.broadcast_to(scanner.pool_size, 2)
    for axis, n_cells in zip((1, 2), np.minimum(size, vectors.shape[1:3]), strict=True):
        cells = np.split(vectors, np.arange(1, n_cells) * vectors.shape[axis] // n_cells, axis)
        vectors = np.stack([cell.max(axis) if scanner.pooling == "max" else cell.mean(axis) for cell in cells], axis)
    return vectors


@pytest.mark.parametrize("case", CASES)
def test_the_output_and_its_weights_follow_the_published_steps(case):
    shape, image_shape, options, stride = CASES[case]
    X, y = bumps(30, shape)
    X[::7, 1] = np.nan
    scanner = MultiGrainedScanner(n_trees=6, random_state=0, **options)
    held_out, folds = scanner.fit_transform(X, y), read_classes(y, 30, None, None, None).with_folds(3, 0).folds
    outputs, abilities = {"held out": [], "all trees": []}, []
    for nth, window in enumerate(scanner.windows_):
        cut = cut_windows(scanner, X, image_shape, window, stride)
        votes = [tree_outputs(trees, cut.reshape(-1, cut.shape[-1])) for trees in scanner.scan_.forests[nth]]
        votes = np.reshape(votes, (2, 6, *cut.shape[:3], 3))  # forests, trees, samples, down, across, classes
        own = np.stack([votes[:, fold::3, sample].mean(axis=1) for sample, fold in enumerate(folds)], axis=1)
        means = own.mean(axis=(2, 3))
        hums = np.array([hum_score(y, each / each.sum(axis=1, keepdims=True)) for each in means])
        np.testing.assert_allclose(scanner.hum_[nth], hums, atol=1e-3)  # rounded leaves can break a tie
        np.testing.assert_allclose(scanner.alpha_[nth], scanner.hum_[nth] / scanner.hum_[nth].sum())
        for name, forests in (("held out", own), ("all trees", votes.mean(axis=1))):
            pairs = zip(scanner.alpha_[nth], forests, strict=True)
            outputs[name].append(np.hstack([alpha * pooled(each, scanner).reshape(30, -1) for alpha, each in pairs]))
        weighted = outputs["held out"][nth]
        abilities.append(np.sort(weighted)[:, -weighted.shape[1] // 3 :].mean())
    np.testing.assert_allclose(scanner.beta_, np.divide(abilities, sum(abilities)), atol=ROUNDING)
    for found, parts in zip((held_out, scanner.transform(X)), outputs.values(), strict=True):
        expected = np.hstack([beta * part for beta, part in zip(scanner.beta_, parts, strict=True)])
        np.testing.assert_allclose(found, expected, atol=ROUNDING)


@pytest.mark.parametrize("case", ["sequence", "channels", "colour"])
def test_scanning_trees_split_the_windows_of_their_samples_well(case, monkeypatch):
    monkeypatch.setattr("mlwgpu.forest.fixed_point.draw_limits", lambda rate: np.array([0] + [1 << 31] * 6))  # once
    shape, image_shape, options, stride = CASES[case]
    X, y = bumps(45, shape)
    scanner = MultiGrainedScanner(n_trees=2, forests=["random"], min_samples_split=10, random_state=0, **options).fit(
        X, y
    )
    cut = cut_windows(scanner, X, image_shape, scanner.windows_[0], stride)
    codes, n_windows, taps = cut.reshape(-1, cut.shape[-1]), cut[0, ..., 0].size, set()
    values, folds = np.eye(3)[y].repeat(n_windows, 0), read_classes(y, 45, None, None, None).with_folds(3, 0).folds
    for fold, tree in enumerate(scanner.scan_.forests[0][0]):
        for node, rows, _ in visit(tree, codes, np.flatnonzero(folds.repeat(n_windows) != fold)):
            assert tree.weights[node] == len(rows)
            np.testing.assert_allclose(tree.means[node], values[rows].mean(axis=0), atol=ROUNDING)
            if (word := int(tree.nodes[node])) >= 0:
                lefts = np.vstack([goes_left(word, codes[rows]), every_split(codes[rows, word_tap(word)], 1)])
                left_over = split_impurity("gini", lefts, np.ones(len(rows)), values[rows])
                assert len(rows) >= 10 and left_over[0] <= left_over.min() + 1e-9
                taps.add(word_tap(word))
    assert taps == set(np.flatnonzero(codes.any(axis=0)))


@pytest.mark.parametrize(
    ("shape", "layout", "windows", "n_positions"),
    [
        ((400,), "series", [100, 200, 300], 301 + 201 + 101),
        ((39,), "series", [9, 19, 29], 31 + 21 + 11),
        ((8192,), "series", [2048, 4096, 6144], 1537 + 1025 + 513),
        ((2,), "series", [1], 2),
        ((50, 3), "series", [12, 25, 37], 39 + 26 + 14),
        ((28, 28), "image", [(7, 7), (14, 14), (21, 21)], 3 * 16),
        ((4, 8, 3), "image", [(1, 2), (2, 4), (3, 6)], 16 + 12 + 6),
    ],
)
def test_default_windows_strides_and_pooling(shape, layout, windows, n_positions):
    X = np.random.default_rng(0).normal(size=(9, *shape))
    scanner = MultiGrainedScanner(n_trees=3).fit(X, np.arange(9) % 3)
    assert (scanner.layout_, scanner.windows_) == (layout, windows)
    assert scanner.transform(X).shape == (9, 2 * n_positions * 3) == (9, len(scanner.get_feature_names_out()))


def test_many_samples_are_pooled_and_a_tree_draws_only_some_windows():
    X, y = bumps(5000, (30,))
    scanner = MultiGrainedScanner([3], n_trees=3, max_windows=20_000, random_state=0).fit(X, y)
    assert scanner.transform(X[:2]).shape == (2, 2 * 8 * 3) and scanner.hum_.min() > 0.5
    assert [tree.weights[0] for tree in scanner.scan_.forests[0][0]] == pytest.approx([20_000 * 4 / 3] * 3, rel=0.05)


def test_a_tree_draws_fewer_windows_the_wider_they_are():
    X, y = np.random.default_rng(0).random((600, 3000)), np.arange(600) % 2
    scanner = MultiGrainedScanner([256, 1024], n_trees=3, forests=["completely_random"], max_depth=1, random_state=0)
    drawn = [np.mean([tree.weights[0] for tree in forests[0]]) for forests in scanner.fit(X, y).scan_.forests]
    assert drawn == pytest.approx([2**18 * 4 / 3, 2**17 * 4 / 3], rel=0.08)


@pytest.mark.parametrize(("n_classes", "least"), [(128, 10), (129, 2)])
def test_very_many_classes_get_whole_scanning_trees(n_classes, least):
    X, y = np.random.default_rng(0).random((4000, 2)), np.arange(4000) % n_classes
    assert MultiGrainedScanner([2], n_trees=3, max_depth=2).fit(X, y).min_samples_split_ == least


def test_importances_point_at_the_pixel_and_channel_that_matter():
    X = np.random.default_rng(0).normal(size=(300, 6, 5, 2))
    scanner = MultiGrainedScanner([(6, 5), (5, 5)], n_trees=30, random_state=0).fit(X, X[:, 4, 1, 1] > 0)
    assert np.unravel_index(scanner.feature_importances_.argmax(), X.shape[1:]) == (4, 1, 1)
    assert scanner.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("column", [0, 2, 5, 7])
def test_importances_find_the_column_that_matters_also_far_from_the_middle(column):
    X = np.random.default_rng(0).normal(size=(200, 8))
    scanner = MultiGrainedScanner(n_trees=30, random_state=0).fit(X, X[:, column] > 0)
    assert scanner.feature_importances_.argmax() == column
