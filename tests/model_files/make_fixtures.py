"""Writes a tiny file of each kind of model, with what it predicts: python -m tests.model_files.make_fixtures

Once a format is released its files are never written again: they prove that later versions still read them.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import mlwgpu
from mlwgpu import hierarchy, omics, sparse, study, survival
from mlwgpu.io.model_file import FORMAT

FIXTURES = Path(__file__).parent / "fixtures"
METHODS = ("predict_proba", "predict", "transform")


def samples(n_samples=24, n_columns=4, seed=0):
    """Values in quarters, which JSON and float32 hold exactly, and three classes that follow column 0."""
    values = np.random.default_rng(seed).integers(0, 8, (n_samples, n_columns)) / 4
    values[:, 0] += np.arange(n_samples) % 3 * 2
    return pd.DataFrame(values).add_prefix("x"), np.array(list("abc"))[np.arange(n_samples) % 3]


def forest_models():
    """Name: (fitted model, its input)."""
    X, y = samples()
    gappy, targets = X.mask(X == 0), X.to_numpy()[:, :2] * [1, 50]
    mixed = gappy.assign(x3=pd.Categorical(np.where(X.x3 > 1, "high", "low")))
    images = samples(n_columns=18)[0].to_numpy().reshape(-1, 3, 3, 2)
    forest = {"n_estimators": 2, "max_depth": 3, "random_state": 0}
    deep = {"n_trees": 3, "random_state": 0}
    cascade = deep | {"n_estimators": 1, "max_layers": 2, "max_depth": 2}
    logistic = study.RidgeLogisticClassifier()
    cases = {
        "random_classifier": (mlwgpu.RandomForestClassifier(oob_score=True, **forest), mixed, y),
        "random_regressor": (mlwgpu.RandomForestRegressor(**forest), gappy, targets),
        "extra_classifier": (mlwgpu.ExtraTreesClassifier(criterion="entropy", **forest), gappy, y),
        "extra_regressor": (mlwgpu.ExtraTreesRegressor(**forest), X, targets[:, 0]),
        "completely_random_classifier": (mlwgpu.CompletelyRandomForestClassifier(**forest), X, y),
        "completely_random_regressor": (mlwgpu.CompletelyRandomForestRegressor(**forest), X, targets[:, 0]),
        "scanner": (mlwgpu.MultiGrainedScanner([2], min_samples_split=30, pool_size=1, **deep), images, y),
        "cascade_classifier": (mlwgpu.CascadeForestClassifier(predictor=logistic, **cascade), X, y),
        "cascade_regressor": (mlwgpu.CascadeForestRegressor(**cascade), gappy, targets),
        "mlw_gcforest": (
            mlwgpu.MLWGCForestClassifier([3, 4], n_estimators=1, max_layers=2, extra_voters=[logistic], **deep),
            X[:9],
            y[:9],
        ),
    }
    return {name: (model.fit(data, outcome), data[:6]) for name, (model, data, outcome) in cases.items()}


def _classifiers():
    X, y = samples()
    logistic = study.RidgeLogisticClassifier()
    network = hierarchy.DropoutNetworkClassifier((3,), epochs=5)
    stages = hierarchy.StageClassifier(network, hierarchy.TSNEEmbedding(perplexity=3, n_jobs=1), n_jobs=1)
    linear_stages = hierarchy.StageClassifier(logistic, hierarchy.PCAEmbedding(), n_jobs=1)
    tree = {"high": ["b", "c"], "a": []}
    modalities = {"rna": slice(2), "meth": slice(2, 4)}
    models = {
        "multi_omics": omics.MultiOmicsClassifier(modalities, budget=2, estimator=logistic, random_state=0),
        "lasso_selector": omics.LassoSelector(2, random_state=0),
        "hlr": sparse.HLRClassifier(0.01, 0.01),
        "elastic_net": sparse.ElasticNetClassifier(0.01, 0.01),
        "lasso": sparse.LassoClassifier(0.01),
        "ridge": sparse.RidgeClassifier(0.1, top_k=2),
        "logistic": sparse.LogisticClassifier(top_k=2),
        "ann": sparse.ANNClassifier((3,), epochs=5, top_k=None, random_state=0),
        "hierarchy": hierarchy.HierarchicalClassifier(stages, tree, random_state=0),
        "metabolites": hierarchy.MetaboliteClassifier(
            hierarchy.HierarchicalClassifier(linear_stages, tree, random_state=0), descriptors="padel"
        ),
    }
    return {name: (model.fit(X, y), X[:6]) for name, model in models.items()}


def _survival_models():
    from tests.survival.cohorts import cohort

    genes, outcome, images = cohort(n_others=0)
    genes = genes.iloc[:, 8:22].round(2)
    model = survival.RadiogenomicSurvival(
        gene_filter=survival.GeneFilter(0, 1),
        screen=survival.ImageScreen(),
        wgcna=survival.WGCNA(min_module_size=4),
        svm=survival.SVMRFE(),
        swarm=survival.ParticleSwarm(4, 2, 1),
        n_folds=3,
        random_state=0,
    )
    return {
        "survival": (model.fit(genes, outcome, images), genes[:4]),
        "gene_lasso": (survival.GeneLasso(3, 0).fit(genes, images["a"] + genes["G8"]), genes[:4]),
        "ridge_cox": (survival.RidgeCox(1.0).fit(genes, outcome), genes[:4]),
        "svm_rfe": (survival.SVMRFE(n_genes=2).fit(genes, genes["G8"] > 0), genes[:4]),
    }


def _checkpoint():
    result = omics.FoldResult(np.arange(2), features={"ours": (np.arange(2), np.array([0.25, 0.75]))})
    result.add("ours", np.eye(2), 0.5)
    return {"checkpoint": (result, None)}


def outputs(model, X):
    """A checkpoint has no input, and stands for the probabilities that it holds."""
    if X is None:
        return {name: proba.tolist() for name, proba in model.proba.items()}
    found = {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
    if hasattr(model, "feature_importances_"):
        found["feature_importances_"] = model.feature_importances_
    return {name: np.asarray(values).tolist() for name, values in found.items()}


def _pack(X):
    return X.to_dict("list") if isinstance(X, pd.DataFrame) else np.asarray(X).tolist()


def read_fixture(path):
    """The input and the expected outputs that go with a model file."""
    stored = json.loads(path.with_suffix(".json").read_text())
    X = stored["X"]
    return pd.DataFrame(X) if isinstance(X, dict) else X and np.array(X), stored["outputs"]


def main():
    folder = FIXTURES / f"format{FORMAT}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, (model, X) in (forest_models() | _classifiers() | _survival_models() | _checkpoint()).items():
        model.save(folder / f"{name}.mlw")
        (folder / f"{name}.json").write_text(json.dumps({"X": _pack(X), "outputs": outputs(model, X)}) + "\n")


if __name__ == "__main__":
    main()
