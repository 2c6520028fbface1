"""Every forest and deep estimator, through a model file, pickle and joblib."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import pytest
from sklearn.base import clone

import mlwgpu
from tests.model_files.make_fixtures import forest_models, outputs
from tests.model_files.parts import forge, read_parts

READER = """
import json, pathlib, pickle, sys
sys.modules["skops.io"] = None
import joblib, mlwgpu
from tests.model_files.make_fixtures import outputs

folder = pathlib.Path(sys.argv[1])
readers = {
    "mlw": mlwgpu.load,
    "pickle": lambda path: pickle.loads(path.read_bytes()),
    "joblib": joblib.load,
}
inputs = readers["pickle"](folder / "inputs")
print(json.dumps({
    kind: {name: outputs(read(folder / f"{name}.{kind}"), X) for name, X in inputs.items()}
    for kind, read in readers.items()
}))
"""


@pytest.fixture(scope="module")
def models():
    return forest_models()


@pytest.fixture(autouse=True)
def no_skops(monkeypatch):
    monkeypatch.setitem(sys.modules, "skops.io", None)


def test_a_new_process_predicts_exactly_the_same(models, tmp_path):
    (tmp_path / "inputs").write_bytes(pickle.dumps({name: X for name, (_, X) in models.items()}))
    for name, (model, _) in models.items():
        model.save(tmp_path / f"{name}.mlw")
        (tmp_path / f"{name}.pickle").write_bytes(pickle.dumps(model))
        joblib.dump(model, tmp_path / f"{name}.joblib")
    printed = subprocess.check_output([sys.executable, "-c", READER, tmp_path], cwd=Path(__file__).parents[2])
    expected = {name: outputs(model, X) for name, (model, X) in models.items()}
    assert json.loads(printed) == dict.fromkeys(("mlw", "pickle", "joblib"), expected)


def test_saving_again_gives_the_same_bytes(models, path):
    for model, _ in models.values():
        for each in (model, clone(model)):
            each.save(path)
            first, loaded = path.read_bytes(), mlwgpu.load(path)
            loaded.save(path)
            assert path.read_bytes() == first
            assert repr(loaded) == repr(each)


def test_a_loaded_forest_grows_on_as_if_it_had_never_stopped(path):
    X, y = [[i % 7, i % 5] for i in range(40)], [i % 3 for i in range(40)]
    mlwgpu.RandomForestClassifier(2, warm_start=True, random_state=0).fit(X, y).save(path)
    grown = mlwgpu.load(path).set_params(n_estimators=5).fit(X, y)
    assert outputs(grown, X) == outputs(mlwgpu.RandomForestClassifier(5, random_state=0).fit(X, y), X)


def test_an_altered_file_gives_an_error_or_a_result(tmp_path):
    command = [sys.executable, "-m", "tests.model_files.fuzz", tmp_path, "40"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout)
    assert min(counts["refused"], counts["worked"]) > 80


def test_window_sizes_that_wrap_around_are_refused(models, path):
    """In one byte, 137 × 2 is the 18 values of a sample, while the windows lie far beyond them."""
    models["scanner"][0].save(path)
    parts, tensors = read_parts(path)
    (windows,) = (part["object"][1]["dict"] for part in parts if part.get("object", [0])[0] == "forest.Windows")
    sizes = {"sample_shape": (1, 137, 2), "shape": (1, 2)}
    for pair in windows:
        if pair[0] in sizes:
            pair[1] = {"tuple": [{"scalar": ["|u1", f"{size:02x}"]} for size in sizes[pair[0]]]}
    with pytest.raises(ValueError, match="window has a wrong size"):
        mlwgpu.load(forge(path, parts, tensors))
