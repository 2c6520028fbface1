"""From the options that `evaluate` and `fit` share to a cohort and a model."""

from collections.abc import Collection
from typing import Any

from mlwgpu.cli.reading import print_dropped, read_options
from mlwgpu.device import resolve_device
from mlwgpu.io.cohort import Cohort, read_cohort
from mlwgpu.io.labels import parse_merges
from mlwgpu.io.sources import named_paths
from mlwgpu.omics import MultiOmicsClassifier
from mlwgpu.omics.cleaning import drop_mostly_missing
from mlwgpu.omics.evaluation import ALWAYS_SCORED
from mlwgpu.profiling import stage

Arguments = dict[str, Any]  # a command's options, by the names of its parameters


def read_labelled(given: Arguments) -> Cohort:
    labels, split = given["labels"] or [], given["split"]
    if not given["target"] and not any(".cls" in path.lower() for path in labels):
        raise ValueError("Name the column to predict with --target.")
    with stage("reading"):
        cohort = read_cohort(
            named_paths(given["data"]),
            labels,
            target=given["target"],
            columns=[split] if split else [],
            merge=parse_merges(given["merge"] or []),
            drop=given["drop"] or [],
            keep_normal=given["keep_normal"],
            patient_column=given["patient_column"],
            options=read_options(given),
        )
        if split and cohort.clinical[split].isna().any():
            cohort = cohort.subset(cohort.clinical[split].notna(), f"has no value of {split}")
        cohort = drop_mostly_missing(cohort)
    print_dropped(cohort.log)
    return cohort


def _model_names(text: str | None, implied: Collection[str]) -> list[str]:
    names = (name.strip().lower().replace("-", "_") for name in (text or "").split(","))
    return [name for name in names if name and name not in implied]


def sparse_models(given: Arguments, *options: str) -> list[dict[str, Any]]:
    """For each of `options`, the models that it names."""
    names = [_model_names(given[option], ALWAYS_SCORED if option == "models" else ()) for option in options]
    settings = {name: given[name] for name in ("smote", "noise", "top_k")}
    if not any(names):
        if any(settings.values()):
            flags = " or ".join(f"--{option}" for option in options)
            raise ValueError(f"--smote, --noise and --top-k apply to the sparse models. Name one with {flags}.")
        return [{} for _ in options]
    from mlwgpu.sparse import make_model

    return [{name: make_model(name, random_state=given["seed"], **settings) for name in some} for some in names]


def _budget(text: str) -> int | str | None:
    words = {"cv": "cv", "all": None}
    if text.lower() in words:
        return words[text.lower()]
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"--budget takes a positive number of columns, 'cv' or 'all', not {text!r}.")
    return int(text)


def build_model(given: Arguments, voters: dict[str, Any], inner_folds: int) -> MultiOmicsClassifier:
    return MultiOmicsClassifier(
        budget=_budget(given["budget"]),
        n_trees=given["trees"],
        n_cascade_trees=given["cascade_trees"],
        extra_voters=list(voters.items()),
        inner_folds=inner_folds,
        device=resolve_device(str(given["device"])).name,
        n_jobs=given["jobs"],
        random_state=given["seed"],
        verbose=int(not given["quiet"]),
    )
