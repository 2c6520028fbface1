import pytest


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("descriptors")


@pytest.fixture
def chemistry(monkeypatch, shared_cache):
    """RDKit and Mordred, with a cache that the tests share and that is not the user's."""
    pytest.importorskip("rdkit")
    pytest.importorskip("mordred")
    monkeypatch.setenv("MLWGPU_CACHE", str(shared_cache))
