import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.neural_network import MLPClassifier
from sklearn.utils.estimator_checks import check_estimator

import mlwgpu
from mlwgpu.sparse import MODEL_NAMES, ANNClassifier, HLRClassifier, RidgeClassifier, make_model


def quick(name, **settings):
    model = make_model(name, random_state=0, **settings)
    return model.set_params(epochs=30) if name == "ann" else model


def test_the_network_solves_xor_and_the_linear_models_cannot():
    X = np.random.default_rng(0).uniform(-1, 1, size=(500, 2))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    scores = {
        name: make_model(name, random_state=0).fit(X[:300], y[:300]).score(X[300:], y[300:]) for name in MODEL_NAMES
    }
    assert scores.pop("ann") > 0.93
    assert max(scores.values()) < 0.7


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_networks_arrays_predict_as_scikit_learn_does(genes, n_classes):
    X, y = genes[0], np.arange(90) % n_classes
    expected = MLPClassifier(max_iter=20, random_state=np.random.RandomState(0).randint(2**31)).fit(X, y)
    model = ANNClassifier(epochs=20, top_k=None, random_state=0).fit(X, y)
    assert model.predict_proba(X) == pytest.approx(expected.predict_proba(X), abs=1e-8)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_a_saved_model_predicts_the_same_and_a_seed_repeats(genes, name, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "skops.io", None)  # so that only our own arrays can be saved
    X, y = pd.DataFrame(genes[0]).add_prefix("g"), np.array(["benign", "tumour"])[genes[1]]
    X.iloc[::7, 1], X["empty"], X["constant"] = np.nan, np.nan, 4.0
    model = quick(name, smote=True, noise=0.1, top_k=12).fit(X, y)
    model.save(tmp_path / "model.mlw")
    for other in (mlwgpu.load(tmp_path / "model.mlw"), quick(name, smote=True, noise=0.1, top_k=12).fit(X, y)):
        assert np.array_equal(other.predict_proba(X), model.predict_proba(X))
    assert 0 < len(model.selected_) <= 12
    assert model.selected_.max() < 40
    assert set(np.flatnonzero(model.feature_importances_)) == set(model.selected_)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_constant_columns_give_the_majority_class(name):
    X, y = np.ones((30, 15)), np.repeat([0, 1], [6, 24])
    assert set(quick(name).fit(X, y).predict(X)) == {1}


@pytest.mark.parametrize(
    "model",
    [HLRClassifier(0.01, 0.01), RidgeClassifier([0.01, 1], top_k=2), ANNClassifier(epochs=40, top_k=None)],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass(model):
    assert {result["status"] for result in check_estimator(model)} <= {"passed", "skipped"}


def test_without_the_extra_fitting_names_it_and_loading_works(genes, tmp_path):
    quick("hlr").fit(*genes).save(tmp_path / "hlr.mlw")
    script = (
        "import sys; sys.modules.update(skglm=None, imblearn=None); import mlwgpu, numpy as np\n"
        "model = mlwgpu.load(sys.argv[1]); X = np.eye(40)\n"
        "print(len(model.predict(X))); model.fit(X, np.arange(40) % 2)"
    )
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "hlr.mlw"], capture_output=True, text=True)
    assert done.stdout.strip() == "40"
    assert "pip install '.[sparse]'" in done.stderr


def test_an_unknown_model_is_named():
    with pytest.raises(ValueError, match=r"no model called 'svm'\. Choose from hlr, lasso"):
        make_model("svm")


def test_hlr_sorts_the_gordon_tumours_with_at_most_20_genes(data_dir):
    X = pd.read_csv(data_dir / "lung_gordon/expression.csv.gz", index_col=0)
    y = X.pop("label").to_numpy()
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    result = cross_validate(HLRClassifier(random_state=0), X.to_numpy(), y, cv=folds, return_estimator=True)
    assert result["test_score"].mean() >= 0.97
    assert max(len(model.selected_) for model in result["estimator"]) <= 20
