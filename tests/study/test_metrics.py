import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from mlwgpu import hum_score
from mlwgpu.study.hum_interval import hum_without_each, jackknife_margin
from mlwgpu.study.metrics import accuracy_gain, bootstrap, proportion, score_classes
from mlwgpu.study.record import to_json


def tied_predictions(seed, n_classes, n=60):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % n_classes)
    votes = rng.integers(1, 4, (n, n_classes)) + np.eye(n_classes)[y] * rng.integers(0, 3, (n, 1))
    return y, votes / votes.sum(axis=1, keepdims=True)


@given(st.integers(0, 1000), st.integers(2, 4))
def test_scores_equal_scikit_learns_when_probabilities_tie(seed, n_classes):
    y, proba = tied_predictions(seed, n_classes, n=24)
    scores, predicted = score_classes(y, proba), proba.argmax(axis=1)
    expected = metrics.precision_recall_fscore_support(y, predicted, average="macro", zero_division=0)[:3]
    assert [scores.precision.value, scores.recall.value, scores.f1.value] == pytest.approx(expected)
    assert scores.accuracy.value == pytest.approx(metrics.accuracy_score(y, predicted))
    assert scores.auc.value == pytest.approx(metrics.roc_auc_score(np.eye(n_classes)[y], proba))
    assert (scores.confusion == metrics.confusion_matrix(y, predicted)).all()
    assert scores.per_class["specificity"][0] == pytest.approx(metrics.recall_score(y != 0, predicted != 0))


def test_two_class_hum_is_the_auc_and_its_jackknife_agrees_with_the_bootstrap():
    y, proba = tied_predictions(0, 2, n=300)
    hum = score_classes(y, proba).hum
    assert hum.value == pytest.approx(hum_score(y, proba))
    margin = jackknife_margin(hum_without_each(y, proba, np.array_split(np.arange(300), 30)))
    assert margin == pytest.approx((hum.high - hum.low) / 2, rel=0.3)


@pytest.mark.parametrize(("n_classes", "n", "error"), [(3, 60, 1e-12), (5, 40, 1e-12), (4, 120, 0.01), (8, 80, 0)])
def test_hum_without_a_part_is_the_hum_of_the_other_samples(n_classes, n, error):
    y, proba = tied_predictions(0, n_classes, n)
    parts = np.array_split(np.arange(n), 5)
    expected = [hum_score(np.delete(y, part), np.delete(proba, part, axis=0)) for part in parts]
    assert hum_without_each(y, proba, parts) == pytest.approx(expected, abs=error)


def test_a_class_that_one_patient_holds_beside_another_class_still_gives_an_interval():
    y, proba = tied_predictions(0, 3)
    y = np.append(np.arange(59) % 2, 2)
    hum = score_classes(y, proba, groups=np.arange(60) % 59).hum
    assert hum.low < hum.value < hum.high


def test_repeats_and_copies_of_a_patient_do_not_narrow_the_intervals():
    y, proba = tied_predictions(0, 3)
    once, repeated = score_classes(y, proba), score_classes(y, np.stack([proba] * 3))
    copied = score_classes(np.tile(y, 4), np.tile(proba, (4, 1)), groups=np.tile(np.arange(60), 4))
    for other in (repeated, copied):
        assert (*other.accuracy, *other.f1, *other.auc) == pytest.approx((*once.accuracy, *once.f1, *once.auc))


def test_the_bootstrap_interval_of_a_mean_is_the_normal_one():
    values = np.random.default_rng(0).normal(size=400)
    (mean,) = bootstrap(lambda counts: (counts @ values / counts.sum(axis=1))[:, None], np.arange(400))
    assert mean == pytest.approx(values.mean() + np.array([0, -1.96, 1.96]) * values.std() / 20, abs=0.015)


def test_a_perfect_score_on_few_samples_keeps_a_wide_interval():
    assert proportion(1.0, 10) == pytest.approx((1, 10 / (10 + 1.96**2), 1), abs=1e-4)


def test_a_small_lead_over_a_rival_is_within_chance_and_a_large_one_is_not():
    rival = np.arange(100) < 50
    assert accuracy_gain(np.arange(100) >= 46, rival).low < 0 < accuracy_gain(np.arange(100) < 70, rival).low


def test_a_class_that_was_not_tested_is_left_out_of_averages_and_is_null_in_json():
    figures = json.loads(to_json(score_classes([0, 1, 0, 1], np.eye(3)[[0, 1, 0, 1]]).as_json(["a", "b", "c"])))
    assert (figures["recall"], figures["auc"], figures["hum"], figures["per_class"]["c"]["recall"]) == (
        1,
        1,
        None,
        None,
    )
