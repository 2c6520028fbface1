"""Every way of handing over the same samples gives the same model, and bad input an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from tests.forest.estimators import CLASSIFIERS, DEEP, EACH_KIND, FORESTS, small
from tests.forest.oracles import base_input, output


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


FORMS = {
    "list": lambda X, _: X.tolist(),
    "objects": lambda X, _: np.where(np.isnan(X), None, X),
    "Fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: X[::-1, ::-1].repeat(2, axis=1)[::-1, ::-2],
    "read-only": lambda X, _: np.broadcast_to(X.astype(np.float32), X.shape),
    "big-endian": lambda X, _: X.astype(">f4"),
    "half": lambda X, _: X.astype(np.float16),
    "masked": lambda X, _: np.ma.array(np.nan_to_num(X).astype(int), mask=np.isnan(X)),
    "memory map": mapped,
    "csr": lambda X, _: sparse.csr_array(X),
    "csc": lambda X, _: sparse.csc_matrix(X),
    "coo": lambda X, _: sparse.coo_array(X),
    "frame": lambda X, _: pd.DataFrame(X),
    "nullable": lambda X, _: pd.DataFrame(X).astype("Int64").astype({1: "Float32"}),
    "sparse frame": lambda X, _: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "frame of objects": lambda X, _: pd.DataFrame(X).astype("Int64").astype(object),
    "values of a nullable frame": lambda X, _: pd.DataFrame(X).astype("Int64").to_numpy(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["RandomForestRegressor", "MLWGCForestClassifier"])
def test_the_form_of_X_changes_nothing(name, form, tmp_path):
    X, y = base_input(60)
    X = X.round()
    X[::9, 2] = np.nan
    given = FORMS[form](X, tmp_path)
    np.testing.assert_array_equal(output(small(name).fit(given, y), given), output(small(name).fit(X, y), X))


@pytest.mark.parametrize("name", EACH_KIND)
def test_categories_are_matched_by_value_and_unknown_ones_are_missing(name):
    X, y = base_input(60)
    codes = np.column_stack([np.where(X[:, 1] > 1, np.nan, 2 * y + (X[:, 2] > 0)), X[:, 3:5]])
    frame = pd.DataFrame(codes, columns=list("abc"))
    frame["a"] = pd.Categorical.from_codes(np.nan_to_num(codes[:, 0], nan=-1).astype(int), list("zyxw"))
    model, expected = small(name).fit(frame, y), output(small(name).fit(codes, y), codes)
    as_text = frame.astype({"a": object}).fillna({"a": "never seen"})
    for each in (frame, as_text, as_text.astype({"a": "category"})):
        np.testing.assert_array_equal(output(model, each), expected)


def test_an_array_cannot_stand_for_categories():
    frame = pd.DataFrame({"dose": pd.Categorical([10, 20, 30] * 9)})
    model = small("RandomForestClassifier").fit(frame, [0, 1, 2] * 9)
    with pytest.raises(ValueError, match=r"categor.*DataFrame"):
        model.predict(frame.to_numpy())


def test_numbers_cannot_stand_for_categories_of_text():
    model = small(FORESTS[0]).fit(pd.DataFrame({"grade": pd.Categorical(["1", "2"] * 9)}), [0, 1] * 9)
    assert len(model.predict(pd.DataFrame({"grade": ["3", None]}))) == 2
    with pytest.raises(ValueError, match="such as 1, but was fitted on categories such as '1'"):
        model.predict(pd.DataFrame({"grade": [1, 2]}))


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "string", "category", "uint8", "float32", object])
def test_labels_come_back_as_they_were_given(dtype):
    X, y = base_input(60)
    labels = pd.Series(y).astype(dtype)
    for given in (labels, labels.values):
        assert list(map(str, small(FORESTS[0], bootstrap=False).fit(X, given).predict(X))) == list(map(str, labels))


def with_value(X, value):
    X = X.astype(object if isinstance(value, str) else type(value))
    X[3, 5] = value
    return X


BAD_DATA = {
    "one row": (lambda X, y: (X[:1], y[:1]), "1 sample"),
    "no rows": (lambda X, y: (X[:0], y[:0]), "0 sample"),
    "no columns": (lambda X, y: (X[:, :0], y), "no columns"),
    "an empty frame": (lambda X, y: (pd.DataFrame(index=y), y), "no columns"),
    "one axis": (lambda X, y: (X[:, 0], y), r"\(samples, columns\)"),
    "five axes": (lambda X, y: (X.reshape(-1, 2, 2, 2, 1), y), r"\(samples, columns\)"),
    "infinity": (lambda X, y: (with_value(X, -np.inf), y), "Column 5 .* infinity"),
    "too large": (lambda X, y: (with_value(X, 1e39), y), "Column 5 .* float32"),
    "complex": (lambda X, y: (with_value(X, 1j), y), "Complex"),
    "text": (lambda X, y: (with_value(X, "high"), y), "string .* 'high'"),
    "text in a frame": (lambda X, y: (pd.DataFrame(with_value(X, "high")), y), "Column 5 .* text"),
    "dates": (lambda X, y: (pd.DataFrame({"day": pd.to_datetime(y)}), y), "'day' .* datetime"),
    "an array of dates": (lambda X, y: (X.astype(int).astype("datetime64[D]"), y), "datetime"),
    "too wide": (lambda X, y: (sparse.csr_array((len(y), 2**25 + 1)), y), "limits"),
    "no y": (lambda X, y: (X, None), "requires y"),
    "short y": (lambda X, y: (X, y[1:]), "numbers of samples"),
    "missing y": (lambda X, y: (X, np.where(y, np.nan, 1)), "y contains NaN"),
    "masked y": (lambda X, y: (X, np.ma.array(y, mask=y)), "values are missing"),
    "huge weights": (lambda X, y: (X, y, 1e300 + y), "sample_weight .* limit"),
    "infinite y": (lambda X, y: (X, np.where(y, np.inf, 1)), "y contains infinity"),
    "negative weights": (lambda X, y: (X, y, -y), "sample_weight"),
    "no weight": (lambda X, y: (X, y, 0 * y), "sample_weight"),
    "short groups": (lambda X, y: (X, y, None, y[1:]), "groups"),
    "a table of groups": (lambda X, y: (X, y, None, X), "groups has shape"),
    "a list with a missing group": (lambda X, y: (X, y, None, ["a", np.nan] * 15), "groups has a missing value"),
    "text weights": (lambda X, y: (X, y, ["heavy"] * 30), "sample_weight must hold"),
    "missing groups": (lambda X, y: (X, y, None, np.where(y, np.nan, 1)), "groups has a missing value"),
}


@pytest.mark.parametrize("fault", BAD_DATA)
def test_bad_data_is_named_and_the_last_fit_survives(fault):
    (X, y), (spoil, cause) = base_input(30), BAD_DATA[fault]
    for name in EACH_KIND:
        model = small(name).fit(X, y)
        before = output(model, X)
        with pytest.raises(ValueError, match=cause):
            model.fit(*spoil(X, y))
        np.testing.assert_array_equal(output(model, X), before)


@pytest.mark.parametrize("name", [*CLASSIFIERS, "MultiGrainedScanner"])
@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (["a"] * 30, "one class, 'a'"),
        (np.linspace(0, 1, 30), "continuous"),
        (np.eye(2, dtype=int)[[0, 1] * 15], "one label a sample"),
        (np.array([1, "a"] * 15, object), "mixes labels"),
    ],
)
def test_bad_labels_are_named(name, y, cause):
    with pytest.raises(ValueError, match=cause):
        small(name).fit(base_input(30)[0], y)


@pytest.mark.parametrize("name", EACH_KIND)
def test_bad_input_at_prediction_is_named(name):
    X, y = base_input(30)
    with pytest.raises(NotFittedError):
        output(small(name), X)
    model = small(name).fit(X, y)
    for bad, cause in ((X[:, 1:], "7 features.* 8"), (X[0], "Reshape"), (with_value(X, np.inf), "infinity")):
        with pytest.raises(ValueError, match=cause):
            output(model, bad)


def test_images_of_another_shape_are_refused_even_if_as_large():
    X, y = base_input(30, 48)
    model = small("MLWGCForestClassifier").fit(X.reshape(30, 6, 8), y)
    for bad in (X, X.reshape(30, 8, 6)):
        with pytest.raises(ValueError, match=r"fitted on \(6, 8\)"):
            model.predict(bad)


BAD_PARAMETERS = {
    FORESTS[0]: {
        "n_estimators": [0, 2.5, "9", 2**18 + 1],
        "criterion": ["squared_error"],
        "max_depth": [0, -1],
        "max_features": [0, 1.5, "auto", True],
        "min_samples_leaf": [0, 1.5],
        "min_samples_split": [1],
        "max_samples": [0, 2.5, 61],
        "bootstrap": ["no"],
        "oob_score": ["f1"],
        "warm_start": ["no"],
        "class_weight": ["balanced_subsample", {7: 2}, {0: -1}, {0: "a"}, {0: 0, 1: 0}, [1, 2]],
        "ccp_alpha": [0.1],
        "max_leaf_nodes": [8],
        "min_impurity_decrease": [0.1],
        "min_weight_fraction_leaf": [0.6, None],
        "monotonic_cst": [[1] * 8],
        "n_jobs": [0, 1.5],
        "random_state": [-1, "a"],
        "device": ["gpu"],
        "memory_limit": [0, 0.5, "lots"],
        "client": ["tcp://127.0.0.1:8786"],
    },
    FORESTS[1]: {"criterion": ["absolute_error", "poisson", "gini"]},
    DEEP[0]: {
        "n_estimators": [0],
        "n_trees": [0],
        "max_layers": [0],
        "n_tolerant_rounds": [0],
        "delta": [-1, np.nan],
        "metric": ["f1"],
        "n_folds": [1, 256],
        "engine": ["xgboost"],
        "estimators": [[LinearSVC()], [LogisticRegression], LogisticRegression(), None],
        "predictor": ["forest"],
    },
    DEEP[3]: {
        "windows": [9, [], "all", 0, [2.5], [(2, 2)], None],
        "stride": [0, (1, 1)],
        "pooling": ["min"],
        "pool_size": [0],
        "layout": ["image", "text"],
        "forests": [[], ["boosted"], None],
        "max_windows": [0],
        "voting": ["soft"],
        "wiring": ["loop"],
        "max_depth": [0],
        "n_cascade_trees": [0],
        "extra_voters": [[LinearSVC()], LogisticRegression(), [("a", "b", "c")]],
    },
}


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [(name, key, value) for name, faults in BAD_PARAMETERS.items() for key in faults for value in faults[key]],
)
def test_a_bad_parameter_is_named(name, parameter, value):
    with pytest.raises(ValueError, match=f"(?i){parameter.rstrip('s')}"):
        small(name, **{parameter: value}).fit(*base_input(30))


def test_targets_that_a_cascade_cannot_carry_are_refused():
    X, y = base_input(30)
    with pytest.raises(ValueError, match=r"y holds a number of size 1e\+39"):
        small(DEEP[1]).fit(X, -1e39 * y)


@pytest.mark.parametrize("metric", ["auc", "hum"])
def test_a_ranking_metric_needs_two_classes_with_weight(metric):
    X, y = base_input(30)
    with pytest.raises(ValueError, match="weight is above zero"):
        small(DEEP[0], metric=metric).fit(X, y, y)


def test_a_voter_that_would_ignore_the_weights_is_refused():
    X, y = base_input(30)
    with pytest.raises(ValueError, match="takes no sample_weight"):
        small(DEEP[3], extra_voters=[KNeighborsClassifier()]).fit(X, y, 1 + y)


@pytest.mark.parametrize("name", EACH_KIND)
@pytest.mark.parametrize("X", [[[0], [1]], np.zeros((5, 3)), np.full((5, 3), np.nan), np.eye(4) * 3e38 - 1e38])
def test_the_least_and_dullest_data_gives_finite_output(name, X):
    model = small(name).fit(X, np.arange(len(X)) % 2)
    assert np.isfinite(output(model, X)).all() and np.isfinite(model.feature_importances_).all()


@pytest.mark.parametrize("name", [FORESTS[1], DEEP[1]])
def test_targets_that_rounding_would_flatten_are_refused(name):
    X, _ = base_input(60)
    with pytest.raises(ValueError, match=r"Sample 7 is 1e\+20 from the median"):
        small(name).fit(X, np.where(np.arange(60) == 7, 1e20, X[:, 0]))
    with pytest.raises(ValueError, match="differences in column 1 would be rounded away"):
        small(name).fit(X, X[:, :2] * [1e9, 1e-6])
    for targets in (
        np.exp(5 * X[:, 0]),
        np.exp(-50 * X[:, 0] ** 2),
        np.where(X[:, 0] > 1.5, 1e20, 0),
        X[:, :2] * [1, 0],
    ):
        assert np.isfinite(small(name).fit(X, targets).predict(X)).all()


@pytest.mark.parametrize(
    "form",
    [
        lambda ids: pd.Series(2**60 + ids, dtype="Int64"),
        lambda ids: [("site", each) for each in ids],
        lambda ids: pd.DataFrame({"patient": ids.astype(str)}),
        lambda ids: pd.Categorical(ids),
    ],
)
def test_the_form_of_groups_changes_nothing(form):
    (X, y), ids = base_input(60), np.arange(60) // 3
    np.testing.assert_array_equal(*(output(small(FORESTS[0]).fit(X, y, None, each), X) for each in (ids, form(ids))))


def test_class_weights_find_labels_that_are_digits_and_ignore_a_class_that_a_fold_lacks():
    X, y = base_input(60)
    expected = output(small(FORESTS[0], max_depth=1).fit(X, y, 1 + 4 * y), X)
    for named in ({"1": 5}, {"0": 1, "1": 5, "2": 9}):
        model = small(FORESTS[0], max_depth=1, class_weight=named).fit(X, y.astype(str))
        np.testing.assert_array_equal(output(model, X), expected)


def test_other_spellings_of_scikit_learns_mean_the_same():
    X, _ = base_input(60)
    models = small(FORESTS[1], criterion="friedman_mse", max_samples=1.5), small(FORESTS[1], max_samples=90)
    np.testing.assert_array_equal(*(model.fit(X, X[:, 0]).predict(X) for model in models))


@pytest.mark.parametrize(("fitted", "given"), [("float64", "float32"), ("float32", "float64")])
def test_a_category_that_is_a_float_is_known_in_either_width(fitted, given):
    doses, y = pd.DataFrame({"dose": [0.1, 0.2, 0.3] * 9}), [0, 1, 2] * 9
    model = small("RandomForestClassifier").fit(doses.astype(fitted).astype("category"), y)
    assert model.predict(doses.astype(given).astype("category")).tolist() == y
