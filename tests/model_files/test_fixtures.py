"""Files that were written once keep loading, and keep their predictions."""

import re
import sys
from importlib import import_module

import numpy as np
import pytest
from safetensors.numpy import load_file

import mlwgpu
from mlwgpu.io.model_classes import SUBPACKAGES
from mlwgpu.io.model_file import FORMAT
from mlwgpu.saving import Saveable
from tests.model_files.make_fixtures import FIXTURES, outputs, read_fixture
from tests.model_files.parts import OURS

TRAINING_LIBRARIES = ("skops.io", "torch", "skglm", "imblearn", "statsmodels", "treelite", "rdkit")


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*.mlw")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_kept_file_predicts_what_it_did_with_no_training_library(path, monkeypatch):
    for name in TRAINING_LIBRARIES:
        monkeypatch.setitem(sys.modules, name, None)
    if path.stem == "hierarchy":
        pytest.importorskip("openTSNE")  # it places new samples in a saved embedding
    X, expected = read_fixture(path)
    found = outputs(mlwgpu.load(path), X)
    assert expected
    for name, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, rtol=1e-5, atol=1e-6)  # BLAS rounds by processor
        else:
            assert found[name] == values


def test_every_saveable_class_is_in_a_kept_file():
    texts = (load_file(path)["model"].tobytes().decode() for path in FIXTURES.glob(f"format{FORMAT}/*.mlw"))
    kept = {name for text in texts for name in re.findall(r'"object":\["([\w.]+)"', text)}
    packages = {name: import_module(f"mlwgpu.{name}") for name in SUBPACKAGES}
    exported = {f"{name}.{each}": getattr(module, each) for name, module in packages.items() for each in dir(module)}
    saveable = {name for name, cls in exported.items() if isinstance(cls, type) and issubclass(cls, Saveable)}
    covered = {*OURS, *(base for name in kept for base in exported[name].__mro__)}
    assert not {name for name in saveable if exported[name] not in covered}, "add the model to make_fixtures.py"
