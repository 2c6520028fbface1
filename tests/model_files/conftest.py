import pytest

import mlwgpu.io
from tests.model_files.parts import OURS, Box


@pytest.fixture(autouse=True)
def exported_classes(monkeypatch):
    for cls in OURS:
        monkeypatch.setattr(cls, "__module__", "mlwgpu.io.somewhere")
        monkeypatch.setattr(mlwgpu.io, cls.__name__, cls, raising=False)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mlw"


@pytest.fixture
def reloaded(path):
    def save_and_load(value, **options):
        Box(value).save(path)
        return mlwgpu.load(path, **options).content

    return save_and_load
