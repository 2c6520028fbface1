"""`mlwgpu demo`."""

from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

from typer import Option

import mlwgpu
from mlwgpu.cli import options
from mlwgpu.cli.output import print_table, profiled, say
from mlwgpu.cli.results import check_results
from mlwgpu.device import explain_default, resolve_device

_COLUMN_GROUPS = {"mean": "^mean ", "error": " error$", "worst": "^worst "}


def demo(
    out: Annotated[
        Path | None, Option(file_okay=False, metavar="DIR", help="Also run a small study, and write its report here.")
    ] = None,
    trees: options.Trees = 100,
    seed: options.Seed = 0,
    device: options.Device = options.DeviceName.auto,
    jobs: options.Jobs = None,
    profile: options.Profile = False,
    quiet: options.Quiet = False,
) -> None:
    """Train on real data that scikit-learn ships, beside scikit-learn's forest.

    \b
    Example:
      mlwgpu demo --out demo/
    """
    if out:
        check_results(out, (), ())
    chosen = resolve_device(str(device)).name
    say(f"Device: {chosen} ({explain_default() if device == 'auto' else 'as asked'})")
    shared = {"n_trees": trees, "device": chosen, "n_jobs": jobs, "random_state": seed, "verbose": int(not quiet)}
    with profiled(profile):
        _digits(shared)
        if out:
            _breast_cancer_study(shared, out)


def _digits(shared: dict[str, Any]) -> None:
    from sklearn.datasets import load_digits
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import train_test_split

    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=shared["random_state"])
    say(f"Handwritten digits: {len(y_train):,} to train on and {len(y_test)} to test, with {X.shape[1]} pixels.")
    plain = {
        "n_estimators": shared["n_trees"],
        "n_jobs": shared["n_jobs"] or -1,
        "random_state": shared["random_state"],
    }
    deep = mlwgpu.MLWGCForestClassifier(**shared)
    models = {
        "mlwgpu deep forest": deep,
        "mlwgpu random forest": mlwgpu.RandomForestClassifier(device=shared["device"], **plain),
        "scikit-learn random forest": RandomForestClassifier(**plain),
    }
    say("Loading the kernels. The first run also compiles them, which takes a minute or so.")
    mlwgpu.MLWGCForestClassifier(**shared | {"n_trees": 3, "verbose": 0}).fit(X_train[:200], y_train[:200]).predict(
        X_test
    )
    rows = []
    for name, model in models.items():
        start = perf_counter()
        model.fit(X_train, y_train)
        seconds = perf_counter() - start
        rows.append((name, f"{model.score(X_test, y_test):.3f}", f"{seconds:.2f}"))
    _print_weights(deep)
    print_table(("Model", "Test accuracy", "Fit, s"), rows)


def _print_weights(model: Any) -> None:
    windows = zip(model.windows_, model.hum_, model.alpha_, model.beta_, strict=True)
    print_table(
        ("Window", "HUM random", "HUM completely random", "α random", "α completely random", "β"),
        [(str(length), *(f"{value:.3f}" for value in (*hum, *alpha, beta))) for length, hum, alpha, beta in windows],
    )
    voters = zip(model.voter_names_, model.voter_weights_, strict=True)
    print_table(("Voter", "Weight"), [(name, f"{weight:.3f}") for name, weight in voters])


def _breast_cancer_study(shared: dict[str, Any], out: Path) -> None:
    from sklearn.datasets import load_breast_cancer

    from mlwgpu.cli.study_outputs import print_study, write_study
    from mlwgpu.io.log import ReadLog
    from mlwgpu.omics import MultiOmicsClassifier, evaluate

    say("Breast cancer biopsies (Wisconsin): three groups of measurements of cell nuclei stand in for modalities.")
    biopsies = load_breast_cancer(as_frame=True)
    layers = {name: biopsies.data.filter(regex=pattern) for name, pattern in _COLUMN_GROUPS.items()}
    study = evaluate(MultiOmicsClassifier(**shared), layers, biopsies.target_names[biopsies.target], folds=3)
    settings = {
        "data": "Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian, as scikit-learn ships it",
        "folds": 3,
        "trees": shared["n_trees"],
        "seed": shared["random_state"],
        "device": shared["device"],
    }
    write_study(study, "diagnosis", ReadLog(), settings, out)
    print_study(study, "diagnosis", out)
