import sys

import numpy as np
import pandas as pd
import pytest

import mlwgpu
from mlwgpu.survival import WGCNA, ImageScreen, ParticleSwarm, RadiogenomicSurvival, concordance_index, run_study
from tests.survival.cohorts import cohort

pytest.importorskip("statsmodels")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def small(**settings):
    quick = {"wgcna": WGCNA(min_module_size=8), "swarm": ParticleSwarm(12, 8, 2), "n_folds": 3, "random_state": 0}
    return RadiogenomicSurvival(**quick | settings)


@pytest.fixture(scope="module")
def data():
    return cohort()


@pytest.fixture(scope="module")
def study(data):
    genes, y, _ = data
    clinical = pd.DataFrame({"sex": np.resize(["f", "m", None], len(y)), "marker": genes["G0"]}).iloc[::-1]
    pathways = {"first": genes.columns[:14], "other": genes.columns[14:40]}
    return run_study(*data, 20, model=small(), clinical=clinical, pathways=pathways)


def test_the_planted_feature_becomes_an_index_that_points_the_right_way(study):
    assert study.model.index_names_ == ["Image: rim", "SVM", "Cox"]
    assert min(estimate.value for estimate in study.validation.c_index.values()) > 0.65
    used = study.coefficients.query("index == 'Image: rim'")
    assert used["gene"].iloc[0] in {f"G{number}" for number in range(14)}
    assert used["coefficient"].iloc[0] > 0
    assert study.enrichment.iloc[0][["pool", "set"]].tolist() == ["rim", "first"]


def test_patients_without_images_are_the_validation_set(data, study):
    genes, y, _ = data
    assert study.predictions.index.equals(genes.index[70:])
    figures = study.as_json()["validation"]
    assert figures["c_index"] == study.model.score(genes[70:], y[70:])
    low, high = figures["intervals"]["c_index"]
    assert low < figures["c_index"] < high < low + 0.2
    cox = concordance_index(y[70:], study.predictions["Cox"])
    assert figures["indices"]["Cox"]["whole_model_gain"] == pytest.approx(figures["c_index"] - cox)
    known = study.predictions.query("time > 20 or event == 1")
    assert figures["accuracy"] == pytest.approx(((known["group"] == "high") == (known["time"] <= 20)).mean())


def test_nothing_about_the_validation_patients_reaches_the_model(data, study):
    genes, y, images = (part.copy() for part in data)
    genes.iloc[70:] *= 50
    y[70:] = y[70:][::-1]
    refitted = small().fit(genes, y, images.iloc[::-1])
    np.testing.assert_array_equal(refitted.predict(data[0]), study.model.predict(data[0]))


def test_a_folds_outcomes_and_images_do_not_reach_its_out_of_fold_indices(data, monkeypatch):
    held_out = []
    fold = (np.arange(55), np.arange(55, 70))
    monkeypatch.setattr("mlwgpu.survival.blend.inner_splits", lambda *_, **__: [fold, fold[::-1]])
    monkeypatch.setattr(RadiogenomicSurvival, "_fit_weights", lambda _, indices, *__: held_out.append(indices))
    genes, y, images = (part[:70].copy() for part in data)
    model = small(screen=ImageScreen(0.1, cox_p=0.5))
    model.fit(genes, y, images)
    y[55:] = y[55:][::-1]
    images.iloc[55:] = images.iloc[55:].to_numpy()[::-1]
    assert model.fit(genes, y, images).index_names_[0] == "Image: rim"
    before, after = (indices[:, [0, -2, -1]] for indices in held_out)
    np.testing.assert_array_equal(before[55:], after[55:])
    assert np.ptp(before[55:], axis=0).all()
    assert (before[:55] != after[:55]).any()


def test_the_papers_preset_gives_the_cox_index_no_weight(data):
    model = small(preset="paper").fit(*data)
    assert dict(zip(model.index_names_, model.weights_, strict=True))["Cox"] == 0
    assert model.weights_.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "note", "left"),
    [
        ({"screen": ImageScreen(1e-30)}, "Log-rank test, p < 1e-30", ["SVM", "Cox"]),
        ({"link_p": 1e-90}, r"link step \(p < 1e-90\) found no module for 'rim'", ["SVM", "Cox"]),
        ({"wgcna": WGCNA(), "svm_labels": 1e-4}, "no module of at least 50 among 28", ["Cox"]),
    ],
)
def test_an_empty_step_is_named_and_the_rest_goes_on(data, settings, note, left):
    with pytest.warns(UserWarning, match=note):
        model = small(**settings).fit(*data)
    assert model.index_names_ == left
    assert model.score(data[0][70:], data[1][70:]) > 0.65


def test_with_no_index_left_the_error_says_why(data):
    with pytest.raises(ValueError, match=r"No index is left.*Log-rank.*no SVM index"):
        small(preset="paper", screen=ImageScreen(1e-30), svm_labels=1e-4).fit(*data)


def test_when_everyone_has_images_a_third_is_held_out():
    genes, y, images = cohort(1, n_imaged=90, n_others=0)
    study = run_study(genes.to_numpy(), y, images.to_numpy(), 15, model=small())
    assert (len(study.training), len(study.predictions)) == (60, 30)
    assert "random third" in study.notes[-1]


def test_a_saved_model_is_all_our_own_arrays(data, study, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "skops.io", None)
    study.model.save(tmp_path / "model.mlw")
    loaded = mlwgpu.load(tmp_path / "model.mlw")
    np.testing.assert_array_equal(loaded.predict(data[0]), study.model.predict(data[0]))
    pd.testing.assert_frame_equal(loaded.screen_.table_, study.model.screen_.table_)
    small().save(tmp_path / "unfitted.mlw")
    loaded.indices_[0].genes[0] = 10**6
    with pytest.raises(ValueError, match="do not match its genes"):
        loaded.save(tmp_path / "damaged.mlw")


def test_new_patients_are_matched_by_gene_name_and_checked(data, study):
    genes, model = data[0], study.model
    np.testing.assert_array_equal(model.predict(genes.iloc[:, ::-1].assign(other=1.0)), model.predict(genes))
    with pytest.raises(ValueError, match=r"missing.*'G3'"):
        model.predict(genes.drop(columns="G3"))
    with pytest.raises(ValueError, match="every gene is missing for 'nobody'"):
        model.predict(genes.reindex(["P000", "nobody"]))
    with pytest.raises(ValueError, match="same unit"):
        model.predict(100 * np.exp(genes))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda images: {"images": images[:6]}, "needs 10 patients with images"),
        (lambda images: {"images": images.rename(index=str.lower)}, "none of those is among"),
        (lambda images: {"images": images.to_numpy()}, "70 rows and X has 200"),
        (lambda _: {"horizon": 1e5}, "unit of the times"),
        (lambda _: {"horizon": -1}, "positive time"),
        (lambda _: {"pathways": {"set": ["ENSG1"]}}, "same kind of name"),
        (lambda _: {"validation": [1, 2]}, "True or False"),
        (lambda _: {"model": small(preset="best")}, "preset must be"),
    ],
)
def test_bad_input_names_its_cause(data, change, message):
    genes, y, images = data
    with pytest.raises(ValueError, match=message):
        run_study(genes, y, **{"images": images, "horizon": 20} | change(images))
