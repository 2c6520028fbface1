"""Every estimator, small enough to fit in a moment."""

import mlwgpu

FORESTS = [
    kind + task
    for kind in ("RandomForest", "ExtraTrees", "CompletelyRandomForest")
    for task in ("Classifier", "Regressor")
]
DEEP = ["CascadeForestClassifier", "CascadeForestRegressor", "MultiGrainedScanner", "MLWGCForestClassifier"]
EACH_KIND = [*FORESTS[:2], *DEEP]
CLASSIFIERS = [name for name in EACH_KIND if name.endswith("Classifier")]


def small(name, **options):
    sizes = {"n_estimators": 12} if name in FORESTS else {"n_trees": 9}
    if name in DEEP and name != "MultiGrainedScanner":
        sizes |= {"n_estimators": 1, "max_layers": 2}
    return getattr(mlwgpu, name)(**sizes | {"random_state": 0} | options)
