import io
import sys
import zipfile

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import mlwgpu
from tests.model_files.parts import Box, Halver, box, forge

pytest.importorskip("skops")


def test_a_scikit_learn_estimator_predicts_the_same(reloaded):
    X = np.random.default_rng(0).normal(size=(30, 3))
    voter = LogisticRegression().fit(X, X[:, 0] > 0)
    first, second = reloaded([voter, voter])
    assert first is second
    np.testing.assert_array_equal(first.predict_proba(X), voter.predict_proba(X))


def test_other_types_load_only_when_named(path):
    Box(Halver()).save(path)
    for trusted in ([], [LogisticRegression]):
        with pytest.raises(ValueError, match=r"tests\.model_files\.parts\.Halver.*trusted="):
            mlwgpu.load(path, trusted=trusted)
    for trusted in ([Halver], ["tests.model_files.parts.Halver"]):
        assert mlwgpu.load(path, trusted=trusted).content.predict(4) == 2
    with pytest.raises(TypeError, match="must be a list"):
        mlwgpu.load(path, trusted=True)


def test_scikit_learns_trees_need_trust_since_nothing_checks_their_indices(reloaded):
    tree = DecisionTreeClassifier().fit([[0], [1]], ["a", "b"])
    with pytest.raises(ValueError, match=r"sklearn\.tree\._tree\.Tree"):
        reloaded(tree)
    assert reloaded(tree, trusted=["sklearn.tree._tree.Tree"]).predict([[1]]) == ["b"]


def test_a_lambda_is_refused_when_saving_not_when_loading(path):
    with pytest.raises(ValueError, match=r"need a name in a module.*io\.Box\.content"):
        Box(lambda X: X).save(path)


def test_a_missing_extra_is_named(path, monkeypatch):
    Box(LogisticRegression()).save(path)
    monkeypatch.setitem(sys.modules, "skops.io", None)
    with pytest.raises(ImportError, match=r"\[skops\]"):
        mlwgpu.load(path)


def test_a_compressed_archive_is_not_unpacked(path):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
        members.writestr("schema.json", " " * 10**6)
    with pytest.raises(ValueError, match="would unpack"):
        mlwgpu.load(forge(path, [box({"skops": [{"tensor": ["0"]}]})], {"0": archive.getvalue()}))
