import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mlwgpu.study import RidgeLogisticClassifier, Standardiser


@pytest.mark.parametrize("n_classes", [2, 3])
def test_ridge_logistic_equals_scikit_learns_pipeline_with_missing_and_constant_columns(n_classes):
    X, y = load_wine(return_X_y=True)
    X[:, 3], y = 0.1, y % n_classes
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    oracle = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), LogisticRegression(C=0.05))
    ours, theirs = (model.fit(X[::2], y[::2]).predict_proba(X) for model in (RidgeLogisticClassifier(), oracle))
    assert ours == pytest.approx(theirs, abs=1e-6)


@parametrize_with_checks([Standardiser(), RidgeLogisticClassifier()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
