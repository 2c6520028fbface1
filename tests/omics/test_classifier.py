import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import mlwgpu
from mlwgpu import MultiOmicsClassifier
from mlwgpu.omics.fusion import fit_sharpness, fuse, fusion_weights
from mlwgpu.study import RidgeLogisticClassifier
from tests.omics.cohorts import make_cohort

LAYERS, Y = make_cohort()
NEW, NEW_Y = make_cohort(seed=1)
QUICK = MultiOmicsClassifier(budget=8, estimator=RidgeLogisticClassifier(), random_state=0)


@pytest.fixture(scope="module")
def model():
    return MultiOmicsClassifier(budget=8, n_trees=12, random_state=0).fit(LAYERS, Y)


def test_the_worked_example_of_fusion():
    gamma = fusion_weights([0.751, 0.689, 0.645])
    vectors = np.array([[[0.7, 0.2, 0.1]], [[0.3, 0.5, 0.2]], [[0.3, 0.4, 0.3]]])
    assert gamma == pytest.approx([0.3602, 0.3305, 0.3094], abs=5e-5)
    assert fuse(vectors, gamma, np.full(3, 1 / 3))[0] == pytest.approx([0.4441, 0.3610, 0.1949], abs=5e-5)


def test_fusion_is_a_sharpened_soft_vote():
    X = pd.concat(LAYERS.values(), axis=1)
    ours = MultiOmicsClassifier({name: name for name in LAYERS}, budget=None, estimator=GaussianNB()).fit(X, Y)
    voters = [
        (name, make_pipeline(ColumnTransformer([(name, "passthrough", list(frame))]), GaussianNB()))
        for name, frame in LAYERS.items()
    ]
    oracle = VotingClassifier(voters, voting="soft", weights=ours.gamma_).fit(X, Y)
    expected = (oracle.predict_proba(X) + 0.001) ** ours.sharpness_[-1]
    assert ours.predict_proba(X) == pytest.approx(expected / expected.sum(axis=1, keepdims=True), abs=1e-5)


@pytest.mark.parametrize("n_modalities", [1, 2, 4])
def test_fused_confidence_matches_accuracy_however_many_modalities_a_patient_has(n_modalities):
    rng = np.random.default_rng(0)
    y, gamma, prior = rng.integers(3, size=4000), np.full(4, 0.25), np.full(3, 1 / 3)
    held_out, new = softmax(rng.normal(size=(2, 4, 4000, 3)) + np.eye(3)[y], axis=3)  # each modality's true posterior
    held_out[rng.random((4, 4000)) < 0.2], new[n_modalities:] = np.nan, np.nan
    published, ours = fuse(new, gamma, prior), fuse(new, gamma, prior, fit_sharpness(held_out, gamma, y))
    assert (ours.argmax(axis=1) == published.argmax(axis=1)).all()
    assert ours.max(axis=1).mean() == pytest.approx(np.mean(ours.argmax(axis=1) == y), abs=0.03)


def test_a_few_patients_with_both_modalities_do_not_set_the_sharpness():
    y = np.arange(100) % 2
    held_out = np.stack([np.eye(2)[y] * 0.2 + 0.4] * 2)
    held_out[0, 55:], held_out[1, :50] = np.nan, np.nan
    assert fit_sharpness(held_out, np.full(2, 0.5), y).tolist() == [1]


def test_it_finds_the_planted_columns_and_trusts_the_noise_least(model):
    assert model.score(NEW, NEW_Y) > 0.85
    assert model.modalities_[model.gamma_.argmin()] == "cnv"
    assert {"rna_0", "rna_1", "rna_2"} <= set(model.selected_features_["rna"])
    assert len(model.selected_features_["cnv"]) == 6
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_[[0, 1, 2, 40, 41, 42]].sum() > 0.35


def test_inner_accuracy_is_at_chance_on_random_labels_though_the_lasso_fits_them():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 2000)), np.arange(120) % 2
    part = MultiOmicsClassifier(budget=40, n_trees=9, random_state=0).fit(X, y).models_["data"]
    assert cross_val_score(RidgeLogisticClassifier(), X[:, part.columns_], y).mean() > 0.85  # the leak
    assert max(part.accuracy_, *part.voter_accuracies_) < 0.65


def test_copies_of_a_patient_stay_in_one_inner_fold():
    rng = np.random.default_rng(0)
    X, y, patients = (np.repeat(a, 3, axis=0) for a in (rng.normal(size=(60, 200)), np.arange(60) % 2, np.arange(60)))
    leaky, honest = (clone(QUICK).set_params(budget=None).fit(X, y, groups) for groups in (None, patients))
    assert honest.models_["data"].accuracy_ < 0.7 < leaky.models_["data"].accuracy_


def test_a_patient_who_lacks_a_modality_is_predicted_from_the_others(model):
    without = model.predict_frame({name: NEW[name] for name in ("meth", "cnv")}).iloc[:5]
    blank = NEW["rna"].copy()
    blank.iloc[:5] = np.nan
    for rna in (NEW["rna"].iloc[5:], blank):
        pd.testing.assert_frame_equal(model.predict_frame(NEW | {"rna": rna}).loc[without.index], without)
    assert set(without["modalities"]) == {"meth cnv"}


def test_a_patient_with_nothing_gets_no_prediction_and_a_warning(model):
    rna = NEW["rna"].copy()
    rna.iloc[0] = np.nan
    with pytest.warns(UserWarning, match="P000"):
        assert list(model.predict_frame({"rna": rna})["predicted"].isna()) == [True] + [False] * 59


def test_rows_labels_and_columns_are_matched_by_name():
    shuffled = {name: frame.sample(frac=1, random_state=len(name)) for name, frame in LAYERS.items()}
    fitted = clone(QUICK).fit(shuffled | {"meth": shuffled["meth"].iloc[10:]}, Y.iloc[::-1])
    assert fitted.score(NEW, NEW_Y.iloc[::-1]) > 0.85
    mirrored = {name: frame.iloc[:, ::-1] for name, frame in NEW.items()}
    assert (fitted.predict_proba(mirrored) == fitted.predict_proba(NEW)).all()


def test_frames_with_numbers_for_ids_are_matched_to_labels_by_id():
    numbers = np.arange(60) * 7 + 1000
    layers = {name: frame.set_axis(numbers) for name, frame in LAYERS.items()}
    assert clone(QUICK).fit(layers, Y.set_axis(numbers).iloc[::-1]).score(NEW, NEW_Y) > 0.85


def test_every_way_of_grouping_columns_gives_the_same_model():
    expected = clone(QUICK).fit(LAYERS, Y).predict_proba(LAYERS)
    flat = pd.concat(LAYERS.values(), axis=1)
    for X, modalities in [
        (pd.concat(LAYERS, axis=1), None),
        (flat, {name: list(frame) for name, frame in LAYERS.items()}),
        (flat.to_numpy(), {"rna": slice(40), "meth": range(40, 65), "cnv": np.arange(71) >= 65}),
    ]:
        assert clone(QUICK).set_params(modalities=modalities).fit(X, Y).predict_proba(X) == pytest.approx(expected)
    assert cross_val_score(QUICK, pd.concat(LAYERS, axis=1), Y, cv=3, error_score="raise").mean() > 0.85


def test_a_modality_may_lack_a_class():
    fitted = clone(QUICK).fit(LAYERS | {"meth": LAYERS["meth"][Y != "a"]}, Y)
    assert (fitted.modality_proba(NEW)[1, :, 0] == 0).all()
    assert fitted.predict_proba(NEW).sum(axis=1) == pytest.approx(1)


def test_a_saved_model_is_all_our_own_arrays_and_predicts_the_same(model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "skops.io", None)
    model.save(tmp_path / "model.mlw")
    assert (mlwgpu.load(tmp_path / "model.mlw").predict_proba(NEW) == model.predict_proba(NEW)).all()


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (LAYERS | {"cnv": LAYERS["cnv"].iloc[::-1]}, Y.to_numpy(), "Series indexed by id"),
        (LAYERS, Y.rename(lambda name: name + "x"), "lacks 60 of X's 60 sample ids"),
        ({"a": np.eye(4), "b": np.eye(3)}, [0, 1, 0, 1], "different numbers of rows"),
        (LAYERS | {"cnv": LAYERS["cnv"][Y == "a"]}, Y, "'cnv' has 20 usable training samples in 1 class"),
        (LAYERS, Y.where(Y != "a"), "y is missing for 20 samples"),
    ],
)
def test_bad_training_input_is_named(X, y, message):
    with pytest.raises(ValueError, match=message):
        clone(QUICK).fit(X, y)


def test_a_missing_column_or_unknown_modality_at_predict_is_named(model):
    with pytest.raises(ValueError, match="'rna_0'"):
        model.predict({"rna": NEW["rna"].drop(columns="rna_0")})
    with pytest.raises(ValueError, match="no modality 'mrna'"):
        model.predict({"mrna": NEW["rna"]})


@parametrize_with_checks([MultiOmicsClassifier(estimator=RidgeLogisticClassifier(), inner_folds=2)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
