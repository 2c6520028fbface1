import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from mlwgpu import MultiOmicsClassifier
from mlwgpu.omics import evaluate, schedule
from tests.omics.cohorts import make_cohort

LAYERS, Y = make_cohort()
MODEL = MultiOmicsClassifier(budget=8, n_trees=6, inner_folds=2, random_state=0)


@pytest.fixture(scope="module")
def study():
    return evaluate(MODEL, LAYERS | {"meth": LAYERS["meth"].iloc[6:]}, Y, folds=2, repeats=2, sweep=[(6, 6), (3, 9)])


def test_out_of_fold_predictions_are_those_of_the_classifier_fitted_on_the_fold(study):
    layers, fold = LAYERS | {"meth": LAYERS["meth"].iloc[6:]}, study.folds[3]
    train, test = (
        {name: frame[frame.index.isin(Y.index[rows])] for name, frame in layers.items()}
        for rows in (fold.train, fold.test)
    )
    expected = clone(MODEL).fit(train, Y).predict_proba(test)
    found = study.predictions().query("repeat == 2 and fold == 2")
    assert found[["p_a", "p_b", "p_c"]].to_numpy() == pytest.approx(expected)


def test_the_figures_follow_from_the_predictions(study):
    predictions = study.predictions()
    assert list(predictions.index) == list(Y.index) * 2
    for name, scores in study.scores.items():
        predicted = predictions["predicted" if name == "mlwgpu" else name]
        assert scores.accuracy.value == pytest.approx((predicted == predictions["label"]).mean())
    assert study.modality_scores["meth"]["svm"].per_class["samples"].sum() == 54
    assert study.beats_majority
    assert study.sweep[6, 6].auc == study.scores["mlwgpu"].auc


def test_the_published_model_is_fused_as_published(study):
    vectors = np.stack([study._vectors("published", 0, name) for name in study.modalities])
    complete = np.isfinite(vectors).all(axis=(0, 2))
    expected = np.tensordot(study._gamma("published", 0), vectors[:, complete], 1)
    assert study._proba["published"][0, study.folds[0].test[complete]] == pytest.approx(expected)


def test_planted_columns_lead_the_features_and_are_always_selected(study):
    top = study.features().query("modality == 'rna'").head(3)
    assert set(top["feature"]) == {"rna_0", "rna_1", "rna_2"}
    assert (top["share_selected"] == 1).all()


def test_every_model_is_at_chance_on_random_labels_with_wide_data_and_repeated_patients():
    rng = np.random.default_rng(0)
    X, y, patients = (np.repeat(a, 2, axis=0) for a in (rng.normal(size=(90, 600)), np.arange(90) % 2, np.arange(90)))
    study = evaluate(clone(MODEL).set_params(budget=30), X, y, groups=patients, folds=3)
    assert max(scores.accuracy.value for scores in study.scores.values()) < 0.65
    assert not study.beats_majority


def test_test_labels_never_reach_a_model():
    split = pd.Series(np.where(np.arange(60) < 40, "train", "test"), Y.index)
    scrambled = Y.where(split == "train", Y.shift(1))
    first, second = (
        evaluate(MODEL, LAYERS, y, split=split).predictions().drop(columns="label") for y in (Y, scrambled)
    )
    pd.testing.assert_frame_equal(first, second)
    assert list(first.index) == list(Y.index[40:])


def test_an_interrupted_study_resumes_only_with_the_same_inputs_and_settings(tmp_path, monkeypatch):
    layers, done, run_task = {"rna": LAYERS["rna"]}, [], schedule.run_task
    expected = evaluate(MODEL, layers, Y, folds=3).predictions()

    def stop_at_the_third(plan, task):
        done.append(task)
        if len(done) == 3:
            raise KeyboardInterrupt
        return run_task(plan, task)

    monkeypatch.setattr(schedule, "run_task", stop_at_the_third)
    with pytest.raises(KeyboardInterrupt):
        evaluate(MODEL, layers, Y, folds=3, checkpoints=tmp_path)
    next(tmp_path.rglob("fold-1-*")).write_bytes(b"damaged")
    resumed = evaluate(clone(MODEL).set_params(n_jobs=1), layers, Y, folds=3, checkpoints=tmp_path)
    assert [task.fold for task in done[3:]] == [1, 2]
    pd.testing.assert_frame_equal(resumed.predictions(), expected)
    assert evaluate(MODEL, {"rna": LAYERS["rna"] + 1}, Y, folds=3, checkpoints=tmp_path).resumed == 0
    assert evaluate(clone(MODEL).set_params(n_trees=3), layers, Y, folds=3, checkpoints=tmp_path).resumed == 0


def test_several_processes_give_the_same_study(monkeypatch):
    layers, model = {name: LAYERS[name] for name in ("rna", "cnv")}, clone(MODEL).set_params(n_jobs=4)
    expected = evaluate(model, layers, Y, folds=2).predictions()
    monkeypatch.setattr(schedule, "_count_processes", lambda plan, tasks: 2)
    monkeypatch.setattr(schedule, "run_task", None)
    pd.testing.assert_frame_equal(evaluate(model, layers, Y, folds=2).predictions(), expected)


def test_dask_workers_give_the_same_study():
    distributed = pytest.importorskip("distributed")
    layers = {name: LAYERS[name] for name in ("rna", "cnv")}
    options = {"processes": False, "n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", protocol="tcp", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        spread = evaluate(MODEL, layers, Y, folds=2, client=client)
    pd.testing.assert_frame_equal(spread.predictions(), evaluate(MODEL, layers, Y, folds=2).predictions())
