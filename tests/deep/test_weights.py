"""HUM, the top 1/C, and the weights α, β and γ."""

import math
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import make_scorer, roc_auc_score

from mlwgpu import RandomForestClassifier, hum_score
from mlwgpu.deep.weights import mean_ability, proportional
from mlwgpu.device import CPU
from mlwgpu.forest.runtime import Runtime
from tests.forest.oracles import base_input


def hum_by_enumeration(y, proba):
    corners = np.eye(proba.shape[1])
    orders, credits = np.array(list(permutations(range(len(corners))))), []
    for members in product(*(proba[y == label] for label in np.unique(y))):
        costs = np.linalg.norm(np.array(members) - corners[orders], axis=2).sum(axis=1)
        cheapest = costs <= costs.min() + 1e-9
        credits.append(cheapest[0] / cheapest.sum())
    return np.mean(credits)


def predictions(sizes, levels, seed=0):
    """Better than chance. Few `levels` give many ties."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    votes = rng.integers(1, levels + 1, (len(y), len(sizes)))
    votes[np.arange(len(y)), y] += rng.integers(0, levels, len(y))
    return y, votes / votes.sum(axis=1, keepdims=True)


def test_the_worked_example():
    y = [0, 0, 1, 2]
    random = np.array([[8, 1, 1], [4, 4, 2], [4, 4, 2], [1, 2, 7]]) / 10
    completely_random = np.array([[6, 2, 2], [2, 5, 3], [4, 4, 2], [2, 2, 6]]) / 10
    windows = [[random, completely_random], [np.full((4, 3), 1 / 3)] * 2]
    hums = [[hum_score(y, vectors) for vectors in window] for window in windows]
    np.testing.assert_allclose(hums, [[0.75, 0.5], [1 / 6, 1 / 6]])
    alphas = [proportional(each) for each in hums]
    np.testing.assert_allclose(alphas, [[0.6, 0.4], [0.5, 0.5]])
    abilities = [
        mean_ability(np.stack(window, axis=1, dtype=np.float32), alpha, 3, Runtime(CPU))
        for window, alpha in zip(windows, alphas, strict=True)
    ]
    np.testing.assert_allclose(abilities, [0.2925, 1 / 6], atol=1e-7)
    np.testing.assert_allclose(proportional(abilities), [0.6370, 0.3630], atol=5e-5)
    gamma = proportional([0.751, 0.689, 0.645])
    np.testing.assert_allclose(gamma, [0.3602, 0.3305, 0.3094], atol=5e-5)
    np.testing.assert_allclose(gamma @ [[7, 2, 1], [3, 5, 2], [3, 4, 3]] / 10, [0.4441, 0.3610, 0.1949], atol=5e-5)


def test_forests_with_no_merit_share_alike():
    assert hum_score([0, 1], [[0, 1], [1, 0]]) == 0 and proportional([0, 0]).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("n_classes", [2, 3, 4, 5, 6])
@given(data=st.data(), levels=st.sampled_from([1, 2, 3, 1000]), seed=st.integers(0, 99))
def test_hum_equals_enumeration_also_with_ties(n_classes, data, levels, seed):
    sizes = [data.draw(st.integers(1, 14 // n_classes)) for _ in range(n_classes)]
    y, proba = predictions(sizes, levels, seed)
    assert hum_score(y, proba, details=True) == (pytest.approx(hum_by_enumeration(y, proba), abs=1e-12), "exact", 0)


@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_hum_runs_from_chance_to_one(n_classes):
    y = np.arange(3 * n_classes) % n_classes
    assert hum_score(y, np.eye(n_classes)[y]) == 1
    assert hum_score(y, np.full((len(y), n_classes), 1 / n_classes)) == pytest.approx(1 / math.factorial(n_classes))


@pytest.mark.parametrize("sizes", [(25, 15), (9000, 8000)])
@pytest.mark.parametrize("levels", [3, 1000])
def test_two_class_hum_is_the_auc(sizes, levels):
    y, proba = predictions(sizes, levels)
    assert hum_score(np.array(["a", "b"])[y], proba) == pytest.approx(roc_auc_score(y, proba[:, 1]), abs=1e-12)


@pytest.mark.parametrize("levels", [3, 1000])
def test_past_six_classes_it_is_the_mean_pairwise_auc(levels):
    y, proba = predictions(range(3, 10), levels)
    expected = pytest.approx(roc_auc_score(y, proba, multi_class="ovo"), abs=1e-12)
    assert hum_score(y, proba, details=True) == (expected, "pairwise_auc", 0)


def test_monte_carlo_hum_is_unbiased_and_knows_its_error():
    y, proba = predictions((5, 6, 7), 3)
    exact, many = hum_by_enumeration(y, proba), (np.tile(y, 60), np.tile(proba, (60, 1)))  # copies change no share
    hums = [hum_score(*many, random_state=seed, details=True) for seed in range(20)]
    errors = np.array([(hum.value - exact) / hum.standard_error for hum in hums])
    assert hums[0].method == "monte_carlo" and hums[0].standard_error <= 0.0016
    assert abs(errors.mean()) < 3 / math.sqrt(20) and 0.6 < errors.std() < 1.4
    assert hum_score(*many, n_jobs=1) == hum_score(*many, n_jobs=2) == hums[0].value


@pytest.mark.parametrize(
    ("y", "proba", "cause"),
    [
        ([0, 1, 2], [[0.5, 0.5]] * 3, "a column for each"),
        ([0, 1], [[2, -1], [0, 1]], "must hold probabilities"),
        ([0, 1], [[0.9, 0.9], [0, 1]], "row 0 sums to 1.8"),
        ([0, 1], [[np.nan, 1], [0, 1]], "NaN"),
        ([0, 0], [[1, 0], [0, 1]], "one class"),
        ([0, 1, 1], [[1, 0], [0, 1]], "numbers of samples"),
    ],
)
def test_hum_refuses_what_is_not_a_prediction_of_y(y, proba, cause):
    with pytest.raises(ValueError, match=cause):
        hum_score(y, proba)


def test_hum_is_a_scorer_for_two_classes():
    (X, y), (X_new, y_new) = base_input(60), base_input(60, seed=1)
    forest = RandomForestClassifier(5, random_state=0).fit(X, y)
    expected = roc_auc_score(y_new, forest.predict_proba(X_new)[:, 1])
    assert make_scorer(hum_score, response_method="predict_proba")(forest, X_new, y_new) == pytest.approx(expected)


def test_labels_name_the_columns_when_y_lacks_a_class():
    proba = [[0.1, 0.2, 0.7], [0.6, 0.2, 0.2], [0.5, 0.2, 0.3], [0.7, 0.1, 0.2]]
    assert hum_score(list("aacc"), proba, labels=list("cba")) == 0.75
    for labels in ("cbd", "caa"):
        with pytest.raises(ValueError, match="each class of y once"):
            hum_score(list("aacc"), proba, labels=list(labels))


@given(st.integers(2, 7), st.integers(1, 30), st.integers(1, 3), st.sampled_from([1, 2, 1000]), st.integers(0, 99))
def test_ability_is_the_mean_of_the_top_share_by_sorting(n_classes, n_positions, n_forests, levels, seed):
    proba = predictions([n_forests * n_positions] * n_classes, levels, seed)[1]
    vectors = proba.astype(np.float32).reshape(n_classes, n_forests, -1)
    alpha = np.random.default_rng(seed).dirichlet(np.ones(n_forests))
    expected = np.sort((vectors * alpha[:, None]).reshape(n_classes, -1))[:, -n_forests * n_positions :].mean()
    assert mean_ability(vectors, alpha, n_classes, Runtime(CPU)) == pytest.approx(expected, abs=1e-8)
