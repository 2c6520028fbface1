import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

import mlwgpu
from mlwgpu.hierarchy import (
    DropoutNetworkClassifier,
    HierarchicalClassifier,
    InformationGainSelector,
    PCAEmbedding,
    RangeScaler,
    Recipe,
    StageClassifier,
)
from mlwgpu.hierarchy.scoring import score_hierarchy
from mlwgpu.study import RidgeLogisticClassifier

TREE = {"NS": ["AD", "SQ"], "SC": []}
CENTRES = {"AD": [1, 1, 0], "SQ": [1, -1, 0], "SC": [-1, 0, 0], "NS": [1, 0, 0]}


def lung(n=150, spread=0.9, seed=0):
    y = np.resize(list(CENTRES), n)
    return np.array([CENTRES[label] for label in y]) + np.random.default_rng(seed).normal(size=(n, 3)) * spread, y


@pytest.mark.parametrize("weighted", [False, True])
def test_it_equals_two_classifiers_chained_by_hand(weighted):
    X, y = lung(400)
    weights, second = np.linspace(0.1, 3, len(y)) ** weighted, np.isin(y, ["AD", "SQ"])
    is_ns = LogisticRegression().fit(X, y != "SC", weights).predict_proba(X)[:, 1]  # rows labelled NS train this alone
    is_ad = LogisticRegression().fit(X[second], y[second] == "AD", weights[second]).predict_proba(X)[:, 1]
    products = np.column_stack([is_ns * is_ad, 1 - is_ns, is_ns * (1 - is_ad)])
    greedy = np.where(is_ns > 0.5, np.where(is_ad > 0.5, "AD", "SQ"), "SC")

    model = HierarchicalClassifier(LogisticRegression(), TREE).fit(X, y, weights if weighted else None)
    assert model.classes_.tolist() == ["AD", "SC", "SQ"]
    assert model.predict_proba(X) == pytest.approx(products)
    assert np.array_equal(model.predict(X), model.classes_[products.argmax(axis=1)])
    assert (model.predict(X) != greedy).any()
    assert np.array_equal(model.set_params(routing="greedy").predict(X), greedy)


@given(parents=st.lists(st.integers(0, 1000), min_size=2, max_size=14), seed=st.integers(0, 99))
def test_on_any_tree_the_stages_priors_multiply_to_the_leaves_shares(parents, seed):
    tree = {node: [] for node in range(len(parents) + 1)} | {"other": []}
    for child, parent in enumerate(parents, 1):
        tree[parent % child].append(child)
    leaves = [str(node) for node, children in tree.items() if not children]
    y = np.repeat(leaves, np.random.default_rng(seed).integers(1, 5, len(leaves)))
    model = HierarchicalClassifier(DummyClassifier(), tree).fit(np.zeros((len(y), 1)), y)
    assert model.predict_proba([[0]])[0] == pytest.approx([np.mean(y == label) for label in model.classes_])


def test_a_group_with_no_labelled_member_is_a_class_and_labels_keep_their_type():
    X, y = lung()
    numbers = pd.Series(y).map({"AD": 7, "SQ": 7, "NS": 7, "SC": 3})
    model = HierarchicalClassifier(LogisticRegression(), {"7": ["AD", "SQ"], "3": []}).fit(X, numbers)
    assert model.classes_.tolist() == [3, 7]
    assert len(model.stages_) == 1


def test_the_base_estimator_may_lack_probabilities_or_read_text():
    X, y = lung(spread=0.2)
    leaf = y != "NS"
    assert HierarchicalClassifier(LinearSVC(), TREE).fit(X, y).score(X[leaf], y[leaf]) == 1
    texts = [f"{label} lung".lower() for label in y]
    model = HierarchicalClassifier(make_pipeline(CountVectorizer(), MultinomialNB()), TREE).fit(texts, y)
    assert model.predict(["sq", "sc"]).tolist() == ["SQ", "SC"]


def test_each_stage_gets_its_own_rows_groups():
    class Recording(DummyClassifier):
        def fit(self, X, y, groups):
            assert np.array_equal(groups, X[:, 0])
            return super().fit(X, y)

    X, y = lung()
    assert len(HierarchicalClassifier(Recording(), TREE).fit(X, y, groups=X[:, 0]).stages_) == 2


@pytest.mark.parametrize("routing", ["product", "greedy"])
def test_scores_count_leaves_and_give_the_papers_formula(routing):
    (X, y), (new, truth) = lung(), lung(seed=1)
    model = HierarchicalClassifier(LogisticRegression(), TREE, routing=routing).fit(X, y)
    scores = score_hierarchy(model, model.stage_proba(new), model.tree_.find(truth), np.arange(len(new)), 0)
    leaf, second = truth != "NS", np.isin(truth, ["AD", "SQ"])
    first_right = LogisticRegression().fit(X, y == "SC").score(new, truth == "SC")
    second_right = LogisticRegression().fit(X[second], y[second]).score(new[second], truth[second])
    share_sc = np.mean(truth[leaf] == "SC")
    assert [stage.accuracy.value for stage in scores.stages] == pytest.approx([first_right, second_right])
    assert scores.formula == pytest.approx(first_right * (share_sc + (1 - share_sc) * second_right))
    assert scores.leaves.accuracy.value == pytest.approx(model.score(new[leaf], truth[leaf]))


RECIPES = {
    "forest": (Recipe(n_trees=20), []),
    "cascade and PCA": (Recipe("cascade", "pca", n_trees=9), []),
    "network and t-SNE": (Recipe("network", "tsne", epochs=15, n_jobs=1, device="cpu"), ["torch", "openTSNE"]),
}


@pytest.mark.parametrize("name", RECIPES)
def test_a_saved_model_predicts_the_same_with_no_training_library(name, tmp_path, monkeypatch):
    recipe, needed = RECIPES[name]
    for library in needed:
        pytest.importorskip(library)
    (X, y), (new, truth) = lung(80, spread=0.2), lung(40, spread=0.2, seed=1)
    X[::9, 2] = np.nan
    model = recipe.build(TREE).fit(X, y)
    expected = model.predict_proba(new)
    assert model.score(new[truth != "NS"], truth[truth != "NS"]) > 0.9
    assert np.array_equal(clone(model).fit(X, y).predict_proba(new), expected)
    monkeypatch.setitem(sys.modules, "skops.io", None)  # so that only our own arrays can be saved
    model.save(tmp_path / "model.mlw")
    loaded = mlwgpu.load(tmp_path / "model.mlw")
    monkeypatch.setattr("mlwgpu.hierarchy.network.require", None)
    assert np.array_equal(loaded.predict_proba(new), expected)


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model.tree_.parents.fill(2),
        lambda model: model.leaves_.fill(99),
        lambda model: model.stages_[1].children.fill(1),
    ],
)
def test_a_damaged_model_is_refused(damage, tmp_path):
    model = HierarchicalClassifier(RidgeLogisticClassifier(), TREE).fit(*lung())
    damage(model)
    with pytest.raises(ValueError, match="tree"):
        model.save(tmp_path / "model.mlw")


@pytest.mark.parametrize(
    "model",
    [
        HierarchicalClassifier(LogisticRegression(tol=1e-10)),
        StageClassifier(LogisticRegression()),
        InformationGainSelector(),
        RangeScaler(),
        PCAEmbedding(),
        DropoutNetworkClassifier((8,), dropout=0.1, learning_rate=0.1, epochs=25, device="cpu"),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass(model):
    if isinstance(model, DropoutNetworkClassifier):
        pytest.importorskip("torch")
    results = check_estimator(model, on_fail=None)
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []
