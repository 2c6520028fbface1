"""`mlwgpu fit`."""

from typing import Annotated

from typer import Option

from mlwgpu.cli import options
from mlwgpu.cli.models import save_model
from mlwgpu.cli.output import print_table, profiled, say
from mlwgpu.cli.results import check_result


def fit(
    data: options.Data,
    out: options.OutFile,
    labels: options.Labels = None,
    target: options.Target = None,
    split: Annotated[str | None, Option(metavar="COLUMN", help="Fit only on this column's train part.")] = None,
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="Fit one of hlr,lasso,elastic_net,ridge,logistic,ann, not the deep forest."),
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
    seed: options.Seed = 0,
    device: options.Device = options.DeviceName.auto,
    jobs: options.Jobs = None,
    profile: options.Profile = False,
    quiet: options.Quiet = False,
) -> None:
    """Fit the multi-omics model on all labelled samples, and save it.

    \b
    Example:
      mlwgpu fit --data meth=methylation.csv.gz --data rna=expression.csv.gz \\
          --labels labels.csv --target pam50 --out model.mlw
    """
    given = dict(locals())
    import numpy as np

    from mlwgpu.cli import study_inputs
    from mlwgpu.cli.reading import print_changes
    from mlwgpu.study.folds import check_class_sizes, given_split

    check_result(out, [*data, *(labels or ())])
    given["model"] = None if model == "mlwgpu" else model
    chosen, extra_voters = study_inputs.sparse_models(given, "model", "voters")
    if len(chosen) > 1 or (chosen and extra_voters):
        raise ValueError("--model takes one name, and replaces the deep forest with its --voters.")
    classifier = study_inputs.build_model(given, extra_voters, inner_folds=3)
    for estimator in chosen.values():
        classifier.set_params(estimator=estimator, budget=None)
    with profiled(profile):
        cohort = study_inputs.read_labelled(given)
        if split:
            train = cohort.ids[given_split(cohort.clinical[split], np.asarray(cohort.labels), cohort.patients)[0].train]
            cohort = cohort.subset(cohort.ids.isin(train), "is in the test part")
        check_class_sizes(np.asarray(cohort.labels), classifier.inner_folds, cohort.patients)
        classifier.fit(cohort.data, cohort.labels, cohort.patients)
    save_model(classifier, given, out)
    print_changes(cohort.log)
    rows = [
        (name, str(len(cohort.data[name])), str(len(part.used_columns)), f"{part.accuracy_:.3f}", f"{gamma:.3f}")
        for (name, part), gamma in zip(classifier.models_.items(), classifier.gamma_, strict=True)
    ]
    print_table(("Modality", "Samples", "Columns used", "Inner-fold accuracy", "γ"), rows)
    say(f"Wrote {out}. For a fair estimate of its accuracy, run mlwgpu evaluate.")
