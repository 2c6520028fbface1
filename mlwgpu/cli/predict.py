"""`mlwgpu predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import mlwgpu
from mlwgpu.cli import options
from mlwgpu.cli.models import as_when_fitted, run_on
from mlwgpu.cli.output import profiled, say
from mlwgpu.cli.results import check_result

if TYPE_CHECKING:
    from pandas import DataFrame


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A saved model.")],
    data: options.Data,
    out: options.OutFile,
    smiles: Annotated[str | None, Option(metavar="COLUMN", help="For a hierarchy model: the column of SMILES.")] = None,
    keep_normal: options.KeepNormal = False,
    samples_in: options.SamplesIn = None,
    id_column: options.IdColumn = None,
    decimal: options.Decimal = None,
    missing: options.Missing = None,
    zero: options.Zero = None,
    measure: options.Measure = None,
    device: options.Device = options.DeviceName.auto,
    jobs: options.Jobs = None,
    profile: options.Profile = False,
    quiet: options.Quiet = False,
) -> None:
    """Predict new samples with a saved model, and write a CSV file.

    Reads the models of fit, hierarchy and survival, and any estimator saved from Python. Columns are matched by name.
    A sample that lacks a modality is predicted from the others.

    \b
    Example:
      mlwgpu predict model.mlw --data meth=new_methylation.csv --data rna=new_expression.csv --out predictions.csv
    """
    given = dict(locals())
    from mlwgpu.device import resolve_device
    from mlwgpu.io.safe_csv import write_csv
    from mlwgpu.io.sources import named_paths

    check_result(out, [model, *data])
    resolve_device(str(device))
    with profiled(profile):
        loaded = run_on(mlwgpu.load(model), str(device), jobs)
        frame = _predictions(loaded, named_paths(data), as_when_fitted(loaded, given))
    write_csv(frame, out)
    say(f"Wrote {len(frame):,} rows to {out}")


def _predictions(model: Any, paths: dict[str, str], given: dict[str, Any]) -> "DataFrame":
    kind = type(model).__name__  # by name, since importing a study's class would need its extra
    if kind == "MultiOmicsClassifier":
        return _multi_omics(model, paths, given)
    if len(paths) > 1:
        raise ValueError(f"A {kind} reads one table, but --data names {len(paths)}.")
    (path,) = paths.values()
    if kind == "MetaboliteClassifier":
        return _molecules(model, path, given)
    if kind == "RadiogenomicSurvival":
        return model.predict_table(_read({"genes": path}, {"genes": model.needed_genes_}, given)["genes"])
    return _plain_estimator(model, path, given)


def _read(paths: dict[str, str], features: dict[str, Any], given: dict[str, Any]) -> dict[str, "DataFrame"]:
    from mlwgpu.cli.reading import print_dropped, read_options
    from mlwgpu.io.cohort import read_cohort

    named = {name: names for name, names in features.items() if names is not None and names.dtype.kind != "i"}
    cohort = read_cohort(paths, features=named, keep_normal=bool(given["keep_normal"]), options=read_options(given))
    cohort.log.dropped = [entry for entry in cohort.log.dropped if entry.kind == "sample"]
    print_dropped(cohort.log)
    return cohort.data


def _multi_omics(model: Any, paths: dict[str, str], given: dict[str, Any]) -> "DataFrame":
    from mlwgpu.io.log import examples

    if len(paths) == len(model.modalities_) == 1:
        paths = dict(zip(model.modalities_, paths.values(), strict=True))
    known = {name.casefold(): name for name in model.modalities_}
    if unknown := [name for name in paths if name.casefold() not in known]:
        raise ValueError(
            f"The model has no modality {examples(unknown)}. Give --data NAME=FILE for {examples(model.modalities_)}."
        )
    paths = {name if name in model.modalities_ else known[name.casefold()]: path for name, path in paths.items()}
    return model.predict_frame(_read(paths, model.selected_features_, given))


def _molecules(model: Any, path: str, given: dict[str, Any]) -> "DataFrame":
    """A row for each of the file's, in order. One that cannot be predicted has only its `problem`."""
    from mlwgpu.cli.reading import read_options
    from mlwgpu.hierarchy import Columns, read_molecules
    from mlwgpu.hierarchy.evaluation import predicted_rows

    smiles, reading = given["smiles"], read_options(given)
    if model.descriptors == "padel" and smiles is not None:
        raise ValueError("This model learnt from PaDEL's descriptors, whose values differ from ours. Give PaDEL's CSV.")
    if model.descriptors == "padel":
        molecules = read_molecules(path, Columns(), padel=path, options=reading)
    else:
        molecules = read_molecules(path, Columns(smiles or "smiles"), options=reading)
    molecules.warn_of_problems()
    by_stage = model.stage_proba(molecules.descriptors(model.cache, model.n_jobs, not given["quiet"]))
    predicted = predicted_rows(model.hierarchy_, by_stage, molecules).drop(columns=["name", "label"])
    rows = molecules.rows
    return rows[["name"]].join(predicted).join(rows["problem"]).reset_index().set_index("name").rename_axis("id")


def _plain_estimator(model: Any, path: str, given: dict[str, Any]) -> "DataFrame":
    from pandas import DataFrame

    from mlwgpu.study.predictions import prediction_frame

    if not hasattr(model, "predict"):
        raise ValueError(f"{given['model']} holds a {type(model).__name__}, which does not predict.")
    names = getattr(model, "feature_names_in_", None)
    table = _read({"new": path}, {"new": names}, given)["new"]
    X = table.to_numpy() if names is None else table
    if hasattr(model, "predict_proba"):
        return prediction_frame(model.predict_proba(X), model.classes_, table.index, model.predict(X))
    values = DataFrame(model.predict(X), table.index)
    return values.rename(columns=lambda at: f"predicted_{at + 1}" if values.shape[1] > 1 else "predicted")
