import numpy as np
import pytest


@pytest.fixture(autouse=True)
def needs_the_extra():
    pytest.importorskip("skglm")
    pytest.importorskip("imblearn")


@pytest.fixture
def genes():
    """90 samples of 40 standardised columns, of which the first three carry the label, with overlap."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 40))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return X, (X[:, :3] @ [2, -1.5, 1] + rng.logistic(size=90) > 0.8).astype(int)
