"""`mlwgpu evaluate`."""

import re
from typing import Annotated, Any

from typer import Option

from mlwgpu.cli import options
from mlwgpu.cli.options import Protocol
from mlwgpu.cli.output import profiled
from mlwgpu.cli.results import check_results

_UNFINISHED = ".finished-folds"

_FOLDS = {Protocol.default: (5, 3), Protocol.paper: (10, 10)}  # outer, inner


def evaluate(
    data: options.Data,
    out: options.OutFolder,
    labels: options.Labels = None,
    target: options.Target = None,
    folds: Annotated[
        int | None, Option(min=2, metavar="N", help="Outer folds.  [default: 5, or the paper's 10]")
    ] = None,
    repeats: options.Repeats = 1,
    protocol: Annotated[Protocol, Option(help="5 outer by 3 inner folds, or the paper's 10 by 10.")] = Protocol.default,
    split: Annotated[str | None, Option(metavar="COLUMN", help="Use this column's train and test parts.")] = None,
    models: Annotated[
        str | None, Option(metavar="NAMES", help="Also score any of hlr,lasso,elastic_net,ridge,logistic,ann.")
    ] = None,
    sweep: Annotated[
        str | None, Option(metavar="COUNTS", help="Also score these tree counts, as in 30/101,100,500 (scan/cascade).")
    ] = None,
    budget: options.Budget = "200",
    trees: options.Trees = 300,
    cascade_trees: options.CascadeTrees = None,
    voters: options.Voters = None,
    smote: options.Smote = False,
    noise: options.Noise = 0.0,
    top_k: options.TopK = None,
    merge: options.Merge = None,
    drop: options.Drop = None,
    keep_normal: options.KeepNormal = False,
    patient_column: options.PatientColumn = None,
    samples_in: options.SamplesIn = None,
    id_column: options.IdColumn = None,
    decimal: options.Decimal = None,
    missing: options.Missing = None,
    not_missing: options.NotMissing = None,
    zero: options.Zero = None,
    measure: options.Measure = None,
    scheduler: options.Scheduler = None,
    seed: options.Seed = 0,
    device: options.Device = options.DeviceName.auto,
    jobs: options.Jobs = None,
    profile: options.Profile = False,
    quiet: options.Quiet = False,
) -> None:
    """Find out how well a label can be predicted, and write a report.

    Scores the deep forest and six baselines by nested cross-validation, for each modality and fused. Writes
    report.html, metrics.json, predictions.csv and features.csv. After an interruption, the same command resumes.

    \b
    Example:
      mlwgpu evaluate --data meth=methylation.csv.gz --data rna=expression.csv.gz \\
          --labels labels.csv --target pam50 --out study/
    """
    given = dict(locals())
    from mlwgpu import omics
    from mlwgpu.cli import study_inputs, study_outputs
    from mlwgpu.cli.reading import print_changes
    from mlwgpu.cluster import connect

    check_results(out, study_outputs.TABLES, [*data, *(labels or ())])
    if split and (folds or repeats > 1):
        raise ValueError("--split gives the one test part, so it does not go with --folds or --repeats.")
    outer_folds, inner_folds = _FOLDS[protocol]
    rivals, extra_voters = study_inputs.sparse_models(given, "models", "voters")
    model, tree_counts = study_inputs.build_model(given, extra_voters, inner_folds), _tree_counts(sweep)
    design: dict[str, Any] = {"folds": folds or outer_folds, "repeats": repeats, "rivals": rivals, "sweep": tree_counts}
    with profiled(profile), connect(scheduler) as client:
        cohort = study_inputs.read_labelled(given)
        study = omics.evaluate(
            model,
            cohort.data,
            cohort.labels,
            groups=cohort.patients,
            split=cohort.clinical[split] if split else None,
            checkpoints=out / _UNFINISHED,
            client=client,
            **design,
        )
        settings = given | {"folds": len(study.folds) // repeats, "inner_folds": inner_folds, "device": model.device}
        study_outputs.write_study(study, target or "class", cohort.log, settings, out)
    study.forget()
    print_changes(cohort.log)
    study_outputs.print_study(study, target or "class", out)


def _tree_counts(text: str | None) -> list[tuple[int, int]]:
    counts = []
    for entry in text.split(",") if text else ():
        found = re.fullmatch(r"\s*(\d+)\s*(?:/\s*(\d+)\s*)?", entry)
        if not found or min(pair := (int(found[1]), int(found[2] or found[1]))) < 3:
            raise ValueError(f"--sweep takes tree counts of 3 or more, as in 30/101,100,500, not {entry!r}.")
        counts.append(pair)
    return counts
