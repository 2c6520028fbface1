"""`mlwgpu survival`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from mlwgpu.cli import options
from mlwgpu.cli.models import save_model
from mlwgpu.cli.options import Protocol
from mlwgpu.cli.output import print_table, profiled
from mlwgpu.cli.results import check_results, print_answer, results_folder, settings_of

if TYPE_CHECKING:
    from mlwgpu.io.log import ReadLog
    from mlwgpu.survival import RadiogenomicSurvival
    from mlwgpu.survival.inputs import Inputs
    from mlwgpu.survival.study import SurvivalStudy

_TABLES = ("predictions.csv", "image_features.csv", "modules.csv", "coefficients.csv", "enrichment.csv")


def _threshold(help: str) -> Any:
    return Option(min=0, max=1, metavar="X", help=help)


def survival(
    images: Annotated[str, Option(metavar="FILE", help="Image features of the patients who have them.")],
    genes: Annotated[str, Option(metavar="FILE", help="Expression of all patients, or a GDC folder.")],
    time: Annotated[
        list[str],
        Option(metavar="COLUMNS", help="Follow-up time, or two columns: days_to_death,days_to_last_followup."),
    ],
    event: Annotated[str, Option(metavar="COLUMN", help="The event: 1/0, Dead/Alive, 1:DECEASED and the like.")],
    horizon: Annotated[float, Option(metavar="TIME", help="The time of the AUC, in the unit of --time.")],
    out: options.OutFolder,
    labels: options.Labels = None,
    event_value: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A value of --event that means an event. Repeatable.")
    ] = None,
    clinical: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="Columns, as in age,grade, for a Cox model to compare with."),
    ] = None,
    pathways: Annotated[str | None, Option(metavar="FILE", help="Gene sets (GMT) for enrichment.")] = None,
    split: Annotated[
        str | None, Option(metavar="COLUMN", help="Says train or test.  [default: test on patients without images]")
    ] = None,
    protocol: Annotated[
        Protocol, Option(help="paper: no Cox index, dead-or-alive SVM labels, z-scores.")
    ] = Protocol.default,
    svm_labels: Annotated[
        str | None,
        Option(metavar="TIME|median|status", help="The SVM learns who had the event by then.  [default: by protocol]"),
    ] = None,
    log_rank_p: Annotated[float, _threshold("Keep image features with a lower log-rank p.")] = 0.01,
    max_correlation: Annotated[float, _threshold("Of two image features with a higher |r|, keep one.")] = 0.8,
    cox_p: Annotated[float, _threshold("Keep image features with a lower p in one Cox model.")] = 0.05,
    link_p: Annotated[float, _threshold("Link a feature to the modules with a lower correlation p.")] = 0.05,
    top_variance: Annotated[float, _threshold("The share of genes, by variance, for WGCNA and the SVM.")] = 0.25,
    power: Annotated[float, Option(min=1, metavar="X", help="WGCNA's soft threshold.")] = 5,
    min_module_size: Annotated[int, Option(min=2, metavar="N", help="The fewest genes in a module.")] = 50,
    merge_height: Annotated[float, _threshold("Merge modules that are closer in 1 - r.")] = 0.25,
    folds: options.Folds = 5,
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
    device: Annotated[options.DeviceName, Option(help="Where WGCNA computes.")] = options.DeviceName.auto,
    jobs: options.Jobs = None,
    profile: options.Profile = False,
    quiet: options.Quiet = False,
) -> None:
    """Learn a survival risk from images and genes, and validate it on genes alone.

    Writes report.html, metrics.json, model.mlw, predictions.csv and the tables of each step.

    \b
    Example:
      mlwgpu survival --images radiomics.csv.gz --genes rna.csv.gz --labels labels.csv \\
          --time os_months --event os_event --horizon 36 --clinical age --out study/
    """
    given = dict(locals())
    from mlwgpu.device import resolve_device
    from mlwgpu.io.gene_sets import read_gmt
    from mlwgpu.survival import run_study

    check_results(out, [*_TABLES, "model.mlw"], [images, genes, pathways, *(labels or ())])
    resolve_device(str(device))
    with profiled(profile):
        sets = read_gmt(pathways) if pathways else None
        data = _read(given)
        study = run_study(
            data.genes,
            data.y,
            data.images,
            horizon,
            model=_model(given),
            validation=data.validation,
            clinical=data.clinical,
            pathways=sets,
            seed=seed,
        )
        _write(study, data.log, given)
    _print(study, out)


def _names(entries: list[str]) -> list[str]:
    """`a,b` names two columns, and `Survival, months` one."""
    return [name for entry in entries for name in re.split(",(?! )", entry) if name]


def _read(given: dict[str, Any]) -> "Inputs":
    from mlwgpu.cli.reading import print_dropped, read_options
    from mlwgpu.profiling import stage
    from mlwgpu.survival.inputs import Columns, read_inputs

    columns = Columns(
        time=_names(given["time"]),
        event=given["event"],
        event_values=given["event_value"] or (),
        clinical=_names(given["clinical"] or []),
        split=given["split"],
        patient=given["patient_column"],
    )
    with stage("reading"):
        files = given["images"], given["genes"], given["labels"] or ()
        data = read_inputs(*files, columns, read_options(given), given["keep_normal"])
    print_dropped(data.log)
    return data


def _model(given: dict[str, Any]) -> "RadiogenomicSurvival":
    from mlwgpu.io.numbers import is_number
    from mlwgpu.survival import WGCNA, GeneFilter, ImageScreen, RadiogenomicSurvival

    svm_labels = given["svm_labels"]
    return RadiogenomicSurvival(
        str(given["protocol"]),
        svm_labels=float(svm_labels) if svm_labels and is_number(svm_labels) else svm_labels,
        link_p=given["link_p"],
        screen=ImageScreen(given["log_rank_p"], given["max_correlation"], given["cox_p"]),
        gene_filter=GeneFilter(top_variance=given["top_variance"]),
        wgcna=WGCNA(given["power"], given["min_module_size"], given["merge_height"]),
        n_folds=given["folds"],
        device=str(given["device"]),
        n_jobs=given["jobs"],
        verbose=not given["quiet"],
    )


def _write(study: "SurvivalStudy", log: "ReadLog", given: dict[str, Any]) -> None:
    from dataclasses import asdict

    from mlwgpu.io.safe_csv import write_csv
    from mlwgpu.profiling import stage
    from mlwgpu.report.survival import survival_page
    from mlwgpu.study.record import versions

    settings, libraries = settings_of(given), versions("statsmodels")
    record = {"seed": given["seed"], "settings": settings, "reading": asdict(log), "versions": libraries}
    enrichment = study.enrichment.assign(members=study.enrichment["members"].map("|".join)).set_index("pool")
    coefficients = study.coefficients.set_index("index")
    tables = (study.predictions, study.model.screen_.table_, study.modules.to_frame(), coefficients, enrichment)
    page = survival_page(study, log, settings, libraries)
    with stage("report"), results_folder(given["out"], page, study.as_json() | record) as draft:
        for name, table in zip(_TABLES, tables, strict=True):
            write_csv(table, draft / name)
        save_model(study.model, given, draft / "model.mlw")


def _print(study: "SurvivalStudy", out: Path) -> None:
    from mlwgpu.report.survival import answer, title, with_interval

    scores = study.validation
    rows = [(title(name), with_interval(c), with_interval(scores.auc[name])) for name, c in scores.c_index.items()]
    print_table(("Validation", "C-index", f"AUC at {study.horizon:g}"), rows)
    print_answer(answer(study), out)
