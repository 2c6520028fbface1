"""The estimators inside scikit-learn's checks and tools."""

import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import mlwgpu
from tests.forest.estimators import CLASSIFIERS, DEEP, FORESTS, small
from tests.forest.oracles import base_input


def excuses(estimator):
    bagged = "as in scikit-learn's forests, a weight does not enter the random draws as repeated rows do"
    found = {f"check_sample_weight_equivalence_on_{kind}_data": bagged for kind in ("dense", "sparse")}
    if hasattr(estimator, "transform"):
        held_out = "fit_transform gives held-out vectors, and transform uses all trees"
        found |= dict.fromkeys(("check_transformer_general", "check_transformer_data_not_an_array"), held_out)
    return found


@parametrize_with_checks([small(name, n_jobs=1) for name in FORESTS + DEEP], expected_failed_checks=excuses)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", FORESTS[:4])
def test_forests_have_every_parameter_of_scikit_learns_with_its_default(name):
    ours = getattr(mlwgpu, name)().get_params()
    for parameter in inspect.signature(getattr(ensemble, name)).parameters.values():
        assert parameter.name == "categorical_features" or ours[parameter.name] == parameter.default


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_parallel_search_over_a_pipeline_finds_what_a_serial_one_does(name):
    X, y = base_input(90)
    pipeline, grid = make_pipeline(StandardScaler(), small(name)), {f"{name.lower()}__n_estimators": [1, 2]}
    serial, parallel = (GridSearchCV(pipeline, grid, cv=2, n_jobs=n, error_score="raise").fit(X, y) for n in (1, 2))
    np.testing.assert_array_equal(serial.cv_results_["mean_test_score"], parallel.cv_results_["mean_test_score"])
    np.testing.assert_array_equal(serial.predict_proba(X), parallel.predict_proba(X))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_calibration_and_permutation_importance(name):
    X, y = base_input()
    assert CalibratedClassifierCV(small(name), cv=2).fit(X, y).score(*base_input(seed=1)) > 0.85
    found = permutation_importance(small(name).fit(X, y), *base_input(seed=1), n_repeats=1, random_state=0)
    assert found.importances_mean[0] > 0.3 > 3 * found.importances_mean[1:].max()


@pytest.mark.parametrize("name", DEEP[:3])
def test_set_output_names_the_columns_and_survives_a_clone(name):
    X, y = base_input(60)
    frame = pd.DataFrame(X, columns=list("abcdefgh"), index=np.arange(60) * 2)
    model = clone(small(name).set_output(transform="pandas"))
    for table, plain in (
        (model.fit_transform(frame, y), small(name).fit_transform(X, y)),
        (model.transform(frame), small(name).fit(X, y).transform(X)),
    ):
        assert list(table.columns) == list(model.get_feature_names_out()) and table.columns.is_unique
        assert table.index.equals(frame.index)
        np.testing.assert_array_equal(table, plain)


def test_a_scanner_feeds_a_pipeline():
    X, y = base_input()
    pipeline = make_pipeline(small("MultiGrainedScanner", windows=[7, 8]), StandardScaler(), LogisticRegression())
    assert pipeline.fit(X, y).score(*base_input(seed=1)) > 0.85
